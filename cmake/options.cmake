# How everything in this project is compiled and where it is put.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  # The build tree still works after it is moved to another folder or machine.
  set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  # Programs need no new link when only the library's insides change.
  set(CMAKE_LINK_DEPENDS_NO_SHARED ON)
  find_program(TILERY_CCACHE ccache)
  if(TILERY_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_CXX_COMPILER_LAUNCHER ${TILERY_CCACHE})
  endif()
endif()

add_compile_options(-Wall -Wextra -fno-semantic-interposition)
if(TILERY_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()
if(TILERY_SANITIZE)
  add_compile_options(-fsanitize=${TILERY_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${TILERY_SANITIZE})
  # These shorten the build markedly: checks become calls, and a null pointer faults anyway.
  add_compile_options(-fno-sanitize=null
    $<$<CXX_COMPILER_ID:GNU>:--param=asan-instrumentation-with-call-threshold=0>)
  # From here on only its truth matters, and a comma would split a generator expression.
  set(TILERY_SANITIZE ON)
endif()

# Sets `result` to the names of the folders directly inside the current source folder.
function(tilery_subfolders result)
  file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} [a-z]*)
  set(folders)
  foreach(entry IN LISTS entries)
    if(IS_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/${entry})
      list(APPEND folders ${entry})
    endif()
  endforeach()
  set(${result} ${folders} PARENT_SCOPE)
endfunction()
