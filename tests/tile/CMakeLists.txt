add_library(tilery_emulator OBJECT
            ../support/emulator.cpp ../support/emulator_tma.cpp ../support/emulator_wgmma.cpp)
target_include_directories(tilery_emulator PUBLIC ..)
target_compile_options(tilery_emulator PRIVATE -O1 -U_FORTIFY_SOURCE)
target_link_libraries(tilery_emulator PUBLIC tilery::headers)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
file(GLOB host_sources CONFIGURE_DEPENDS host/*.cpp)
tilery_add_test(tile CUDA SHARDS 4 ${sources})
target_sources(test_tile PRIVATE ${host_sources})
target_link_libraries(test_tile PRIVATE tilery_emulator)

# The tests of pipelines run again on an emulated sm_90a, where they use TMA and wgmma.
list(FILTER sources INCLUDE REGEX "(attention|mma_async|mma_panels|pipeline|quantized)[a-z_]*_test")
tilery_add_test(tile_hopper SHARDS 2 ${sources})
set_target_properties(test_tile_hopper PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
target_compile_options(test_tile_hopper PRIVATE "SHELL:-include support/emulator_hopper.hpp")
target_link_libraries(test_tile_hopper PRIVATE tilery_emulator)

foreach(name attention attention_backward linear_attention matmul paged_attention quantized_matmul)
  set(example example_${name}_emulated)
  tilery_add_program(${example} host 1 optimized ${PROJECT_SOURCE_DIR}/examples/${name}.cpp)
  target_compile_options(${example} PRIVATE -O1 "SHELL:-include support/emulated_example.hpp")
  target_link_libraries(${example} PRIVATE tilery_emulator)
endforeach()

if(tilery_has_nvcc)
  foreach(name unmarked_kernel unmarked_helper)
    add_test(NAME fails_tile_${name}
      COMMAND ${TILERY_NVCC} -std=c++20 -ptx -ccbin ${CMAKE_CXX_COMPILER} -I${PROJECT_SOURCE_DIR}/include
              ${CMAKE_CURRENT_SOURCE_DIR}/failures/${name}.cu)
    set_tests_properties(fails_tile_${name} PROPERTIES LABELS compile_failure
                         PASS_REGULAR_EXPRESSION "error[^\n]*: calling a __host__ function")
  endforeach()
endif()
