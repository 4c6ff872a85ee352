# A project of your own that uses tilery: an installed one, or else the checkout around this folder.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

find_package(tilery 0.2 QUIET)
if(NOT tilery_FOUND)
  include(FetchContent)
  FetchContent_Declare(tilery SOURCE_DIR ${CMAKE_CURRENT_SOURCE_DIR}/../..)
  FetchContent_MakeAvailable(tilery)
endif()

add_executable(with_headers with_headers.cpp)
target_link_libraries(with_headers PRIVATE tilery::headers)

add_executable(with_library with_library.cpp)
target_link_libraries(with_library PRIVATE tilery::tilery)
