# Precompiles other projects' headers. Ours are left out, so that an edit rebuilds only its users.

# ccache does not reuse what was compiled with such a header, and saves more.
if(CMAKE_CXX_COMPILER_LAUNCHER)
  set(wanted OFF)
else()
  set(wanted ON)
endif()
option(TILERY_PRECOMPILE_HEADERS "Precompile the standard library's headers" ${wanted})

set(tilery_standard_headers <algorithm> <array> <cmath> <functional> <map> <memory> <mutex> <optional>
    <ostream> <span> <stdexcept> <string> <unordered_map> <variant> <vector>)

# tilery_add_precompiled_header(<target> EXECUTABLE|OBJECT <headers>...)
# The target must then be given the same flags as those that reuse it.
function(tilery_add_precompiled_header target kind)
  if(NOT TILERY_PRECOMPILE_HEADERS)
    return()
  endif()
  set(empty ${PROJECT_BINARY_DIR}/${target}.cpp)
  file(CONFIGURE OUTPUT ${empty} CONTENT "\n")
  if(kind STREQUAL "EXECUTABLE")
    add_executable(${target} EXCLUDE_FROM_ALL ${empty})
  else()
    add_library(${target} OBJECT EXCLUDE_FROM_ALL ${empty})
  endif()
  target_precompile_headers(${target} PRIVATE ${ARGN})
endfunction()

function(tilery_reuse_precompiled_header target owner)
  if(TILERY_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} REUSE_FROM ${owner})
  endif()
endfunction()
