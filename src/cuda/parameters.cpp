#include "cuda/parameters.hpp"

#include <algorithm>
#include <bit>

#include <tilery/core/fast_divide.hpp>

namespace tilery::detail::emitter {

std::string_view type_name(DType dtype) {
#define TILERY_ROW(enumerator, type, name) #type,
  constexpr std::string_view names[] = {TILERY_DETAIL_DTYPES(TILERY_ROW)};
#undef TILERY_ROW
  return names[static_cast<std::size_t>(dtype)];
}

std::string Parameters::add(const std::string& type, const std::string& name,
                            const std::vector<std::uint64_t>& words,
                            const std::vector<Patch>& patch) {
  const auto [entry, fresh] = expressions_.try_emplace(name, "p." + name);
  if (fresh) {
    members_ += "  " + type + " " + name + ";\n";
    words_.insert(words_.end(), words.begin(), words.end());
    patches_.insert(patches_.end(), patch.begin(), patch.end());
  }
  return entry->second;
}

std::string Parameters::integer(const std::string& name, std::int64_t value) {
  return add("int64", name, {static_cast<std::uint64_t>(value)});
}

std::string Parameters::divisor(const std::string& name, std::int64_t value) {
  return object("FastDivisor", name, FastDivisor(value));
}

std::string Parameters::add_pointer(const std::string& name, const std::string& type, int buffer,
                                    std::int64_t bytes) {
  return add(type + "*", name, {static_cast<std::uint64_t>(bytes)},
             {{buffer == in_scratch ? From::scratch : From::buffer, buffer, words()}});
}

std::string Parameters::scalar(int slot, DType type) {
  // An int32 is the low half of its word.
  const From from = type == DType::float32 ? From::real32 : From::number;
  const std::string spelt(type_name(type));
  return add("alignas(8) " + spelt, spelt + "_" + std::to_string(slot), {0},
             {{from, slot, words()}});
}

std::string Parameters::scratch() {
  return add("uint8*", "scratch", {0}, {{From::scratch, 0, words()}});
}

std::string Parameters::index_check(const std::string& name, const IndexRule& rule) {
  const auto word = [](std::int64_t value) { return static_cast<std::uint64_t>(value); };
  std::vector<Patch> record;
  if (rule.label != 0) record.push_back({From::bad_index, 0, words() + 3});
  return add("IndexCheck", name, {word(rule.low), word(rule.high), word(rule.code()), 0}, record);
}

bool Parameters::reports_bad_indices() const {
  return std::ranges::count(patches_, From::bad_index, &Patch::from) != 0;
}

std::string Parameters::launch() {
  return add("int64", "launch", {0}, {{From::launch, 0, words()}});
}

void Parameters::append(const Parameters& other, int first_scalar) {
  for (const auto& [from, slot, word] : other.patches_) {
    const bool is_number = from == From::real32 || from == From::number;
    patches_.push_back({from, slot + (is_number ? first_scalar : 0), word + words()});
  }
  words_.insert(words_.end(), other.words_.begin(), other.words_.end());
}

void Parameters::fill(std::uint64_t* words, const Bindings& bindings, int launch) const {
  std::ranges::copy(words_, words);
  for (const auto& [from, slot, word] : patches_) {
    switch (from) {
      case From::buffer:
        words[word] += std::bit_cast<std::uint64_t>(bindings.buffers[slot]);
        break;
      case From::real32:
        words[word] = std::bit_cast<std::uint32_t>(static_cast<float>(bindings.scalars[slot].real));
        break;
      case From::number:
        words[word] = std::bit_cast<std::uint64_t>(bindings.scalars[slot]);
        break;
      case From::scratch:
        words[word] += std::bit_cast<std::uint64_t>(bindings.scratch);
        break;
      case From::bad_index:
        words[word] = std::bit_cast<std::uint64_t>(bindings.bad_index);
        break;
      case From::launch:
        words[word] = launch;
        break;
    }
  }
}

}  // namespace tilery::detail::emitter
