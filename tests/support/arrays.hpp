// Arrays of any strides and alignment for tests of kernels, and a check that names the coordinate.
#pragma once

#include <array>
#include <functional>
#include <limits>
#include <string>

#include "support/backends.hpp"

namespace support {

using ty::int64;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();

/// A coordinate, extents or strides. Unused axes come last.
using At = std::array<int64, 4>;
using Values = std::function<double(const At&)>;

/// Whole numbers from `low` to `high` that depend on the coordinate alone.
inline Values noise(int low, int high, ty::uint64 seed = 0) {
  return [=](const At& at) {
    ty::uint64 hash = seed;
    for (const int64 i : at) hash = (hash + i + 1 + (hash >> 31)) * 0x9e3779b97f4a7c15;
    return low + static_cast<int>((hash >> 32) % (high - low + 1));
  };
}

inline Values constant(double value) {
  return [=](const At& /*at*/) { return value; };
}

inline void for_each(int rank, const At& extents, const std::function<void(const At&)>& visit) {
  int64 size = 1;
  for (int a = 0; a < rank; ++a) size *= extents[a];
  for (int64 i = 0; i < size; ++i) {
    At at{};
    int64 rest = i;
    for (int a = rank - 1; a >= 0; rest /= extents[a--]) at[a] = rest % extents[a];
    visit(at);
  }
}

inline std::string text(int rank, const At& at) {
  std::string result = "(";
  for (int a = 0; a < rank; ++a) result += std::to_string(at[a]) + (a + 1 < rank ? "," : ")");
  return result;
}

/// Where an array's elements lie in an allocation that is just large enough.
struct Placement {
  At strides{};     ///< All zero for row-major.
  int64 padding{};  ///< After each row, if row-major.
  int64 shift{};    ///< Elements before the lowest address.
};

/// What does not depend on the element type, so that it is compiled once a file.
class Elements {
 public:
  Elements(int rank, At extents, Placement place) : rank_(rank), extents_(extents), place_(place) {
    int64 pitch = 1;
    for (int a = rank - 1; a >= 0 && place.strides == At{}; --a) {
      place_.strides[a] = pitch;
      pitch = pitch * extents[a] + (a == rank - 1 ? place.padding : 0);
    }
    span_ = place.shift + 1;
    for (int a = 0; a < rank; ++a) {
      const int64 reach = std::max<int64>(extents[a] - 1, 0) * place_.strides[a];
      span_ += std::abs(reach);
      place_.shift -= std::min<int64>(reach, 0);
    }
  }

  [[nodiscard]] int64 offset(const At& at) const {
    int64 sum = place_.shift;
    for (int a = 0; a < rank_; ++a) sum += at[a] * place_.strides[a];
    return sum;
  }

 protected:
  /// `memory` reads the allocation, where `gap` must remain between the elements.
  testing::AssertionResult compare(const std::function<double(int64)>& memory, double gap,
                                   const Values& expected, double tolerance) const {
    std::vector<bool> seen(span_);
    std::string fault;
    int faults = 0;
    for_each(rank_, extents_, [&](const At& at) {
      seen[offset(at)] = true;
      const double got = memory(offset(at));
      const double want = expected(at);
      if (matches(got, want, tolerance) || faults++ >= 4) return;
      fault += text(rank_, at) + " is " + testing::PrintToString(got) + ", not " +
               testing::PrintToString(want) + "; ";
    });
    for (int64 i = 0; i < span_; ++i) {
      if (seen[i] || matches(memory(i), gap, 0) || faults++ >= 4) continue;
      fault += "the gap at offset " + std::to_string(i) + " was written; ";
    }
    if (faults == 0) return testing::AssertionSuccess();
    return testing::AssertionFailure()
           << fault << faults << " wrong in extents " << text(rank_, extents_) << ", strides "
           << text(rank_, place_.strides) << ", first at " << place_.shift;
  }

  int rank_;
  At extents_;
  Placement place_;
  int64 span_;
};

/// What an array holds unless it is given values.
constexpr double untouched = 96;

/// The gaps between its elements hold NaN, or `untouched` if T has none.
template <class T, int Rank>
class Array : public Elements {
 public:
  explicit Array(At extents, const Values& values = constant(untouched), Placement place = {})
      : Elements(Rank, extents, place), buffer_(span_, gap) {
    for_each(Rank, extents, [&](const At& at) { buffer_.set(offset(at), values(at)); });
  }

  /// With the static stride 1 along the last axis.
  auto view() { return view(ty::Int<1>{}, std::make_integer_sequence<int, Rank - 1>{}); }
  auto strided_view() {
    return view(place_.strides[Rank - 1], std::make_integer_sequence<int, Rank - 1>{});
  }

  double operator()(const At& at) { return buffer_.at(offset(at)); }
  void add(const At& at, double term) { buffer_.set(offset(at), (*this)(at) + term); }
  /// For views: under nvcc it points into the GPU's memory.
  T* data() { return buffer_.data() + place_.shift; }

  testing::AssertionResult holds(const Values& expected, double tolerance = 0) {
    const double stored_gap = ty::detail::convert<double>(ty::detail::convert<T>(gap));
    return compare([&](int64 i) { return buffer_.at(i); }, stored_gap, expected, tolerance);
  }

 private:
  static constexpr double gap = ty::detail::is_float<T> ? not_a_number : untouched;

  template <int... As>
  auto view(auto last_stride, std::integer_sequence<int, As...> /*axes*/) {
    return ty::view(data(), ty::make_layout(ty::make_tuple(extents_[As]..., extents_[Rank - 1]),
                                            ty::make_tuple(place_.strides[As]..., last_stride)));
  }

  Buffer<T> buffer_;
};

}  // namespace support
