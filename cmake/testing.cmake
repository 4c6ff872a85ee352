# Functions that make tests. Programs land in bin/, and those that nvcc builds end in _cuda.

find_package(GTest REQUIRED)

set(TILERY_CUDA_ARCHITECTURE 90a CACHE STRING "The GPU that nvcc builds the tests and examples for")
set(TILERY_TEST_OPTIMIZATION -O1 CACHE STRING "The optimisation level of the tests")
option(TILERY_BUILD_CUDA_TESTS "Build tests and examples again with nvcc, where there is one" ON)
if(TILERY_BUILD_CUDA_TESTS)
  find_program(TILERY_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
endif()

# Compiles `source` as CUDA into `target`. CMake's own CUDA language is not used because older
# releases know neither C++20 for it nor architectures such as 90a.
function(tilery_add_nvcc_source target source)
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${source})
  set(object ${PROJECT_BINARY_DIR}/nvcc/${name}.o)
  get_filename_component(folder ${object} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  set(includes ${tilery_xsimd_include} $<TARGET_PROPERTY:GTest::gtest,INTERFACE_INCLUDE_DIRECTORIES>)
  # Naming a standard folder would reorder the standard library's own search.
  set(includes "$<FILTER:${includes},EXCLUDE,^(/usr/include)?$>")
  set(gpu ${TILERY_CUDA_ARCHITECTURE})
  add_custom_command(OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d
    COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${TILERY_NVCC} -x cu -std=c++20
            -ccbin ${CMAKE_CXX_COMPILER} -gencode=arch=compute_${gpu},code=sm_${gpu}
            ${TILERY_TEST_OPTIMIZATION} -Xcompiler=-fopenmp,-fPIC -I${PROJECT_SOURCE_DIR}/include
            -I${PROJECT_SOURCE_DIR}/tests "$<$<BOOL:${includes}>:-isystem;$<JOIN:${includes},;-isystem;>>"
            -MD -MF ${object}.d -c ${source} -o ${object}
    WORKING_DIRECTORY ${PROJECT_BINARY_DIR} COMMENT "Building CUDA object ${name}.o"
    COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(${target} PRIVATE ${object})
endfunction()

# One program, and the test that runs it. It links the library only if a source needs it.
function(tilery_add_program target compiler)
  add_executable(${target})
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(${target} PRIVATE tilery::headers)
  foreach(source IN LISTS ARGN)
    get_filename_component(source ${source} ABSOLUTE)
    file(STRINGS ${source} uses_library REGEX
         "#include (<tilery/(tilery|tensor|device|kernel).hpp>|\"(runtime|graph|ops|plan|cpu|cuda|api)/)")
    if(uses_library)
      target_link_libraries(${target} PRIVATE tilery::tilery tilery_internal)
    endif()
    if(compiler STREQUAL "nvcc")
      tilery_add_nvcc_source(${target} ${source})
    else()
      target_sources(${target} PRIVATE ${source})
    endif()
  endforeach()
  add_test(NAME ${target} COMMAND ${target})
  set_tests_properties(${target} PROPERTIES SKIP_RETURN_CODE 77)
  if(compiler STREQUAL "nvcc")
    file(REAL_PATH ${TILERY_NVCC} nvcc)
    get_filename_component(bin ${nvcc} DIRECTORY)
    find_library(TILERY_CUDART cudart_static HINTS ${bin}/../lib64 ${bin}/../lib REQUIRED)
    target_link_libraries(${target} PRIVATE ${TILERY_CUDART} ${CMAKE_DL_LIBS} rt pthread)
    target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests/support/skip_without_gpu.cpp)
    set_tests_properties(${target} PROPERTIES LABELS cuda)
  endif()
endfunction()

# tilery_add_test(<name> [CUDA] [LIBRARY] <sources>...)
# The GoogleTest program test_<name>. LIBRARY links libtilery and gives the headers under src/. CUDA
# also builds test_<name>_cuda from the same sources, which skips itself where there is no GPU.
function(tilery_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "CUDA;LIBRARY" "" "")
  tilery_add_program(test_${name} host ${test_UNPARSED_ARGUMENTS})
  set(targets test_${name})
  if(test_CUDA AND TILERY_BUILD_CUDA_TESTS AND TILERY_NVCC)
    tilery_add_program(test_${name}_cuda nvcc ${test_UNPARSED_ARGUMENTS})
    list(APPEND targets test_${name}_cuda)
  endif()
  foreach(target IN LISTS targets)
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_compile_options(${target} PRIVATE ${TILERY_TEST_OPTIMIZATION} -UNDEBUG)
    target_link_libraries(${target} PRIVATE GTest::gtest GTest::gtest_main)
    if(test_LIBRARY)
      target_link_libraries(${target} PRIVATE tilery::tilery tilery_internal)
    endif()
  endforeach()
endfunction()

# tilery_add_example(<name> <source>)
# The program example_<name>, which passes by exiting with 0. A source that mentions __CUDACC__ has
# a GPU branch, and is built again by nvcc as example_<name>_cuda.
function(tilery_add_example name source)
  tilery_add_program(example_${name} host ${source})
  file(STRINGS ${source} has_gpu_branch REGEX "__CUDACC__|#include \"[a-z_/]*target.hpp\"")
  if(has_gpu_branch AND TILERY_BUILD_CUDA_TESTS AND TILERY_NVCC)
    tilery_add_program(example_${name}_cuda nvcc ${source})
  endif()
endfunction()

# tilery_add_compile_failure(<name> <source>)
# A test that `source` does not compile. See expect_failure.cmake for the comments that it holds.
function(tilery_add_compile_failure name source)
  get_filename_component(source ${source} ABSOLUTE)
  add_test(NAME fails_${name}
    COMMAND ${CMAKE_COMMAND} -DCOMPILER=${CMAKE_CXX_COMPILER} -DSOURCE=${source}
            -DINCLUDE=${PROJECT_SOURCE_DIR}/include -DXSIMD=${tilery_xsimd_include}
            -P ${PROJECT_SOURCE_DIR}/cmake/expect_failure.cmake)
  set_tests_properties(fails_${name} PROPERTIES LABELS compile_failure)
endfunction()
