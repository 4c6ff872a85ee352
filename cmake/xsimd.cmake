# Sets tilery_xsimd_include: from TILERY_XSIMD_DIR, else the system's xsimd, else a download.

set(TILERY_XSIMD_DIR "$ENV{TILERY_XSIMD_DIR}" CACHE PATH "A folder that holds xsimd/xsimd.hpp")

if(TILERY_XSIMD_DIR)
  if(NOT EXISTS ${TILERY_XSIMD_DIR}/xsimd/xsimd.hpp)
    message(FATAL_ERROR "TILERY_XSIMD_DIR is ${TILERY_XSIMD_DIR}, which has no xsimd/xsimd.hpp")
  endif()
  set(tilery_xsimd_include ${TILERY_XSIMD_DIR})
  return()
endif()

# No version is passed: xsimd's package takes each major version as incompatible with the last.
find_package(xsimd CONFIG QUIET)
if(xsimd_FOUND AND xsimd_VERSION VERSION_GREATER_EQUAL 8.1)
  get_target_property(tilery_xsimd_include xsimd INTERFACE_INCLUDE_DIRECTORIES)
  return()
endif()

message(STATUS "xsimd 8.1 or newer is not installed: downloading 14.2.0")
include(FetchContent)
# Only the headers are wanted, so SOURCE_SUBDIR names a folder that has no CMakeLists.txt.
FetchContent_Declare(tilery_xsimd GIT_REPOSITORY https://github.com/xtensor-stack/xsimd.git
                     GIT_TAG 14.2.0 GIT_SHALLOW ON SOURCE_SUBDIR include)
FetchContent_MakeAvailable(tilery_xsimd)
set(tilery_xsimd_include ${tilery_xsimd_SOURCE_DIR}/include)
