// A run-time shape, set of strides or list of axes, stored inline so that making one costs no
// allocation.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <ranges>
#include <string>

namespace tilery {

inline constexpr int max_rank = 16;

namespace detail {
[[noreturn]] void refuse_rank(std::size_t rank);
}  // namespace detail

/// Up to `max_rank` integers. Going past that throws ty::Error.
class Dims {
 public:
  using value_type = std::int64_t;

  Dims() = default;
  Dims(std::initializer_list<std::int64_t> values) { assign(values); }
  /// From a vector, span or array of integers.
  template <std::ranges::sized_range Range>
    requires std::integral<std::ranges::range_value_t<Range>>
  Dims(const Range& values) {
    assign(values);
  }

  static Dims filled(int size, std::int64_t value) {
    Dims dims;
    for (int i = 0; i < size; ++i) dims.push_back(value);
    return dims;
  }

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] const std::int64_t* data() const { return values_.data(); }
  [[nodiscard]] const std::int64_t* begin() const { return values_.data(); }
  [[nodiscard]] const std::int64_t* end() const { return values_.data() + size_; }
  [[nodiscard]] std::int64_t back() const { return (*this)[size_ - 1]; }
  std::int64_t* data() { return values_.data(); }
  std::int64_t* begin() { return values_.data(); }
  std::int64_t* end() { return values_.data() + size_; }
  std::int64_t operator[](int i) const { return begin()[i]; }
  std::int64_t& operator[](int i) { return begin()[i]; }

  void push_back(std::int64_t value) {
    if (size_ == max_rank) detail::refuse_rank(max_rank + 1);
    (*this)[size_++] = value;
  }

  friend bool operator==(const Dims& a, const Dims& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  void assign(const auto& values) {
    const auto count = static_cast<std::size_t>(std::ranges::size(values));
    if (count > max_rank) detail::refuse_rank(count);
    for (const auto value : values) (*this)[size_++] = static_cast<std::int64_t>(value);
  }

  int size_ = 0;
  std::array<std::int64_t, max_rank> values_ = {};
};

/// As Python prints a tuple: "()", "(3,)" or "(2, 3)".
std::string to_string(const Dims& dims);

/// The strides of a compact tensor whose last axis is fastest.
Dims row_major_strides(const Dims& shape);

}  // namespace tilery
