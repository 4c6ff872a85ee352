# Functions that make tests. Programs land in bin/, and those that nvcc builds end in _cuda.
#
# Compiling the tests takes far longer than running them, so `make test` builds each program once.
# A test's labels say which tree runs it, and the target <label>_tests builds what they need:
#   sanitized  the sanitize preset
#   optimized  the release preset, which leaves out only what is marked `elsewhere`
#   gpu        `make test-gpu`

find_package(GTest REQUIRED)
include(${CMAKE_CURRENT_LIST_DIR}/nvcc.cmake)

set(TILERY_TEST_OPTIMIZATION -O1 CACHE STRING "The optimisation level of the tests")
foreach(label sanitized optimized gpu)
  add_custom_target(${label}_tests)
endforeach()

# Runs a command as `shards` tests, each with its share of a GoogleTest program's cases.
function(tilery_add_shards name shards labels)
  if(NOT optimized IN_LIST labels)
    list(APPEND labels elsewhere)
  endif()
  foreach(number RANGE 1 ${shards})
    set(test ${name})
    if(shards GREATER 1)
      string(APPEND test .${number})
    endif()
    math(EXPR index "${number} - 1")
    add_test(NAME ${test} COMMAND ${ARGN})
    set_tests_properties(${test} PROPERTIES LABELS "${labels}" SKIP_RETURN_CODE 77 COST ${shards}
                         ENVIRONMENT "GTEST_TOTAL_SHARDS=${shards};GTEST_SHARD_INDEX=${index}")
  endforeach()
endfunction()

# Runs a program, with any further arguments, under each of compute-sanitizer's `tools`. Errors that
# the driver returns are not findings: tests provoke them.
function(tilery_add_gpu_check target shards tools)
  if(NOT TILERY_COMPUTE_SANITIZER)
    return()
  endif()
  foreach(tool IN LISTS tools)
    tilery_add_shards(${tool}_${target} ${shards} "gpu;compute_sanitizer" ${TILERY_COMPUTE_SANITIZER}
      --tool ${tool} --error-exitcode 1 --report-api-errors no $<TARGET_FILE:${target}> ${ARGN})
  endforeach()
endfunction()

# One program, and the tests that run it. It links the library only if a source needs it.
function(tilery_add_program target compiler shards labels)
  add_executable(${target})
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(${target} PRIVATE tilery::headers)
  foreach(source IN LISTS ARGN)
    get_filename_component(source ${source} ABSOLUTE)
    file(STRINGS ${source} uses_library REGEX
         "#include (<tilery/(tilery|tensor|device|kernel).hpp>|\"(runtime|graph|ops|plan|cpu|cuda|families|exec)/)")
    if(uses_library)
      target_link_libraries(${target} PRIVATE tilery::tilery tilery_internal)
    endif()
    if(compiler STREQUAL "nvcc")
      tilery_add_nvcc_source(${target} ${source})
    else()
      target_sources(${target} PRIVATE ${source})
    endif()
  endforeach()
  tilery_add_shards(${target} ${shards} "${labels}" ${target})
  foreach(label IN LISTS labels)
    add_dependencies(${label}_tests ${target})
  endforeach()
  if(compiler STREQUAL "nvcc")
    target_link_libraries(${target} PRIVATE ${TILERY_CUDART} ${CMAKE_DL_LIBS} rt pthread)
    target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests/support/skip_without_gpu.cpp)
    tilery_add_gpu_check(${target} ${shards} "memcheck;racecheck")
  endif()
endfunction()

function(tilery_use_googletest target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(${target} PRIVATE ${TILERY_TEST_OPTIMIZATION} -UNDEBUG)
  target_link_libraries(${target} PRIVATE tilery::headers GTest::gtest GTest::gtest_main)
endfunction()

# A program rather than a library, so that its header is compiled with the tests' own flags.
tilery_add_precompiled_header(tilery_test_header EXECUTABLE
  ${tilery_standard_headers} <filesystem> <random> <gtest/gtest.h> <xsimd/xsimd.hpp>)
if(TILERY_PRECOMPILE_HEADERS)
  tilery_use_googletest(tilery_test_header)
endif()

# tilery_add_test(<name> [CUDA] [LIBRARY] [SHARDS <count>] <sources>... [LABELS <labels>...])
# The GoogleTest program test_<name>. LIBRARY links libtilery and gives the headers under src/. CUDA
# also builds test_<name>_cuda from the same sources, which skips itself where there is no GPU.
# The labels are by default `sanitized`, and with LIBRARY also `gpu`.
function(tilery_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "CUDA;LIBRARY" SHARDS LABELS)
  if(NOT test_SHARDS)
    set(test_SHARDS 1)
  endif()
  if(NOT test_LABELS)
    set(test_LABELS sanitized)
    if(test_LIBRARY)
      list(APPEND test_LABELS gpu)
    endif()
  endif()
  tilery_add_program(test_${name} host ${test_SHARDS} "${test_LABELS}" ${test_UNPARSED_ARGUMENTS})
  tilery_reuse_precompiled_header(test_${name} tilery_test_header)
  set(targets test_${name})
  if(test_CUDA AND tilery_has_nvcc)
    tilery_add_program(test_${name}_cuda nvcc ${test_SHARDS} gpu ${test_UNPARSED_ARGUMENTS})
    list(APPEND targets test_${name}_cuda)
  endif()
  foreach(target IN LISTS targets)
    tilery_use_googletest(${target})
    if(test_LIBRARY)
      target_link_libraries(${target} PRIVATE tilery::tilery tilery_internal)
    endif()
  endforeach()
endfunction()

# tilery_add_example(<name> <source>)
# The program example_<name>, which passes by exiting with 0. A source that mentions __CUDACC__ has
# a GPU branch, and is built again by nvcc as example_<name>_cuda. `make test` builds only two of
# those, as its check that nvcc takes the language.
function(tilery_add_example name source)
  tilery_add_program(example_${name} host 1 optimized ${source})
  file(STRINGS ${source} has_gpu_branch REGEX "__CUDACC__|#include \"[a-z_/]*target.hpp\"")
  if(has_gpu_branch AND tilery_has_nvcc)
    set(labels gpu)
    if(name MATCHES "^(readme|matmul)$")
      list(APPEND labels optimized)
    endif()
    tilery_add_program(example_${name}_cuda nvcc 1 "${labels}" ${source})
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
