# One set of test bodies, built for the baseline, for the GPU and for each wider x86 vector.

set(scalar_tests accuracy_test.cpp arithmetic_test.cpp convert_test.cpp)
tilery_add_test(math CUDA ${scalar_tests})
target_sources(test_math PRIVATE simd_test.cpp parallel_test.cpp)

function(tilery_add_vector_test set feature)
  add_library(needs_${set} OBJECT processor_check.cpp)
  target_compile_definitions(needs_${set} PRIVATE TILERY_NEEDED_FEATURE="${feature}")
  tilery_add_test(math_${set} accuracy_test.cpp simd_test.cpp LABELS optimized)
  set_target_properties(test_math_${set} PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
  target_link_libraries(test_math_${set} PRIVATE needs_${set})
  target_compile_options(test_math_${set} PRIVATE ${ARGN})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT TILERY_SANITIZE)
  tilery_add_vector_test(avx2 avx2 -march=haswell)
  add_library(baseline_half OBJECT mixed_sets_test.cpp)
  target_compile_definitions(baseline_half PRIVATE TILERY_BASELINE_HALF)
  target_link_libraries(baseline_half PRIVATE tilery::headers GTest::gtest)
  target_sources(test_math_avx2 PRIVATE mixed_sets_test.cpp)
  target_link_libraries(test_math_avx2 PRIVATE baseline_half)
  # g++ 12 warns of the undefined registers inside its own AVX-512 intrinsics.
  tilery_add_vector_test(avx512 avx512bw -march=skylake-avx512 -Wno-uninitialized
                         $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()
