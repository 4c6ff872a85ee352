// Headers that the library carries, so that compiling a kernel needs no installed files.
// cmake/embed.cmake writes the definitions.
#pragma once

#include <span>

namespace tilery::detail {

struct EmbeddedFile {
  const char* name;  ///< As an #include spells it.
  const char* text;
};

struct EmbeddedFolder {
  std::span<const EmbeddedFile> files;
  const char* digest;  ///< Of all the names and texts.
};

/// The header-only layers.
extern const EmbeddedFolder embedded_tilery;
/// What those layers include on a CPU.
extern const EmbeddedFolder embedded_xsimd;

}  // namespace tilery::detail
