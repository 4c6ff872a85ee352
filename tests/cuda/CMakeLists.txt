tilery_add_test(cuda LIBRARY SHARDS 16 programs_test.cpp tiling_test.cpp workspace_test.cpp)
tilery_add_gpu_check(test_cuda 1 memcheck --gtest_filter=Shard/*/0)

tilery_add_test(cuda_attention LIBRARY attention_test.cpp)
tilery_add_gpu_check(test_cuda_attention 1 "memcheck;racecheck")

# Its time goes to NVRTC, which AddressSanitizer slows and cannot check.
tilery_add_test(cuda_compile LIBRARY SHARDS 2 compile_test.cpp warp_products_test.cpp
                LABELS optimized)

tilery_add_test(cuda_contractions LIBRARY SHARDS 16 contractions_test.cpp)
tilery_add_shards(test_cuda_contractions_as_sm_80 16 gpu ${CMAKE_COMMAND} -E env
                  TILERY_GPU_FEATURES=sm_80 $<TARGET_FILE:test_cuda_contractions> --gtest_filter=Shard*)

# Compiles generated kernels for the host while it runs; they call back into its emulator.
tilery_add_test(cuda_emulated LIBRARY emulated_test.cpp LABELS sanitized)
target_link_libraries(test_cuda_emulated PRIVATE tilery_emulator ${CMAKE_DL_LIBS})
set(includes ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/tests ${tilery_xsimd_include})
list(JOIN includes "' -I'" includes)
target_compile_definitions(test_cuda_emulated PRIVATE
  HOST_COMPILER="${CMAKE_CXX_COMPILER}" INCLUDES="-I'${includes}'")
set_target_properties(test_cuda_emulated PROPERTIES ENABLE_EXPORTS ON)
