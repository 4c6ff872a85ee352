cmake_minimum_required(VERSION 3.22)
project(tilery VERSION 0.2.0 LANGUAGES CXX
        DESCRIPTION "Tile programming for GPUs and CPUs, with fused operators")

option(TILERY_BUILD_LIBRARY "Build the compiled library; the language needs only its headers" ON)
option(TILERY_BUILD_PYTHON "Build the Python extension" OFF)
option(TILERY_BUILD_TESTS "Build the tests and the examples" OFF)
option(TILERY_WARNINGS_AS_ERRORS "Fail on a compiler warning" OFF)
set(TILERY_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(GNUInstallDirs)
include(cmake/options.cmake)
include(cmake/precompile.cmake)
include(cmake/xsimd.cmake)
find_package(OpenMP REQUIRED COMPONENTS CXX)

# The header-only layers: layouts, transforms, the tile language and the schedules.
add_library(tilery_headers INTERFACE)
add_library(tilery::headers ALIAS tilery_headers)
set_target_properties(tilery_headers PROPERTIES EXPORT_NAME headers)
target_compile_features(tilery_headers INTERFACE cxx_std_20)
target_include_directories(tilery_headers INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_include_directories(tilery_headers SYSTEM INTERFACE $<BUILD_INTERFACE:${tilery_xsimd_include}>)
target_link_libraries(tilery_headers INTERFACE OpenMP::OpenMP_CXX)
# The standard and OpenMP reach only C++ files. Before 3.25.2 CMake cannot ask nvcc for cuda_std_20.
target_compile_options(tilery_headers INTERFACE
  $<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:-std=c++20$<SEMICOLON>-Xcompiler=-fopenmp>)

if(TILERY_BUILD_LIBRARY)
  add_subdirectory(src)
endif()
if(TILERY_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(TILERY_BUILD_TESTS)
  enable_testing()
  include(cmake/testing.cmake)
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
if(TILERY_BUILD_LIBRARY AND PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  add_subdirectory(examples/demo)
  add_subdirectory(examples/llama)
endif()
include(cmake/install.cmake)
