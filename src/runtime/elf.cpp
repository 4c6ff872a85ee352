#include "runtime/elf.hpp"

#include <elf.h>

#include <cstring>

#include "runtime/message.hpp"

namespace tilery::detail {
namespace {

std::string_view part(std::string_view bytes, std::size_t offset, std::size_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) {
    throw_error(Error::Kind::runtime, "a cubin is cut short or is not an ELF file");
  }
  return bytes.substr(offset, size);
}

template <class T>
T item(std::string_view bytes, std::size_t offset, std::size_t index = 0) {
  T value;
  std::memcpy(&value, part(bytes, offset + index * sizeof(T), sizeof(T)).data(), sizeof(T));
  return value;
}

}  // namespace

void read_symbol(std::string_view image, std::string_view name, void* value, std::size_t bytes) {
  const auto header = item<Elf64_Ehdr>(image, 0);
  const auto section = [&](std::size_t i) { return item<Elf64_Shdr>(image, header.e_shoff, i); };
  const auto contents = [&](const Elf64_Shdr& s) { return part(image, s.sh_offset, s.sh_size); };
  for (std::size_t s = 0; s < header.e_shnum; ++s) {
    if (section(s).sh_type != SHT_SYMTAB) continue;
    const std::string_view symbols = contents(section(s));
    const std::string_view names = contents(section(section(s).sh_link));
    for (std::size_t i = 0; i < symbols.size() / sizeof(Elf64_Sym); ++i) {
      const auto symbol = item<Elf64_Sym>(symbols, 0, i);
      const std::string_view rest = part(names, symbol.st_name, names.size() - symbol.st_name);
      if (rest.substr(0, rest.find('\0')) != name || symbol.st_size != bytes) continue;
      const Elf64_Shdr home = section(symbol.st_shndx);
      if (home.sh_type == SHT_NOBITS) {
        std::memset(value, 0, bytes);
      } else {
        std::memcpy(value, part(contents(home), symbol.st_value, bytes).data(), bytes);
      }
      return;
    }
  }
  throw_error(Error::Kind::runtime, "the cubin has no variable ", name, " of ", bytes, " bytes");
}

}  // namespace tilery::detail
