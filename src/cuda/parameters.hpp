// The one struct that a generated kernel takes: its declaration, and its bytes for each call.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <tilery/dtype.hpp>

#include "plan/launch.hpp"
#include "runtime/bad_index.hpp"

namespace tilery::detail::emitter {

/// The C++ name of a dtype's element.
std::string_view type_name(DType dtype);

/// Each function adds a member, unless it has that name already, and returns the expression that
/// reads it. Every member takes whole 8-byte words, so the host needs no layout rules.
class Parameters {
 public:
  std::string integer(const std::string& name, std::int64_t value);
  std::string divisor(const std::string& name, std::int64_t value);
  /// To the element `moved` after the one at index zero.
  std::string pointer(const std::string& name, const std::string& type, const StridedArray& array,
                      std::int64_t moved = 0) {
    return add_pointer(name, type, array.buffer, (array.offset + moved) * size_of(array.dtype));
  }
  /// `value` as it lies in memory, which `type` names on the GPU.
  template <class T>
  std::string object(const std::string& type, const std::string& name, const T& value) {
    const auto words = std::bit_cast<std::array<std::uint64_t, sizeof(T) / 8>>(value);
    return add(type, name, {words.begin(), words.end()});
  }
  std::string scalar(int slot, DType type);
  std::string scratch();
  /// The kernels::IndexCheck of a rule. It reports nothing if the rule has no label.
  std::string index_check(const std::string& name, const IndexRule& rule);
  /// Which of a split kernel's launches this is.
  std::string launch();

  /// Adds another's words, with no declaration. Its numbers start at the slot `first_scalar`.
  void append(const Parameters& other, int first_scalar);

  [[nodiscard]] std::string declaration() const {
    return "struct Parameters {\n" + members_ + "};\n";
  }
  [[nodiscard]] std::size_t words() const { return words_.size(); }

  [[nodiscard]] bool reports_bad_indices() const;

  void fill(std::uint64_t* words, const Bindings& bindings, int launch) const;

 private:
  enum class From : std::uint8_t { buffer, real32, number, scratch, launch, bad_index };

  /// A word that changes from call to call.
  struct Patch {
    From from;
    int slot;
    std::size_t word;
  };

  std::string add_pointer(const std::string& name, const std::string& type, int buffer,
                          std::int64_t bytes);
  std::string add(const std::string& type, const std::string& name,
                  const std::vector<std::uint64_t>& words, const std::vector<Patch>& patch = {});

  std::string members_;
  std::map<std::string, std::string> expressions_;
  std::vector<std::uint64_t> words_;
  std::vector<Patch> patches_;
};

}  // namespace tilery::detail::emitter
