// Compiles C++ for this processor with the host's compiler, and loads the result.
#pragma once

#include <string>

namespace tilery::detail {

/// The `extern "C"` function `symbol` of `text`, which may include the header-only <tilery/...>
/// headers. It goes through the memory and disk caches, and stays for the life of the process.
void* load_host_function(const std::string& text, const std::string& symbol);

/// Whether the compiler accepts such a text. It makes no code, and the answer is cached on disk.
bool compiles_for_host(const std::string& text);

}  // namespace tilery::detail
