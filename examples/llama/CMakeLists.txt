# Any C++ compiler builds this: the library compiles its GPU kernels at run time.

add_executable(llama llama.cpp)
target_compile_options(llama PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(llama PRIVATE tilery::tilery ${CMAKE_DL_LIBS})
if(TILERY_BUILD_TESTS)
  add_test(NAME llama COMMAND llama)
  set_tests_properties(llama PROPERTIES LABELS "optimized;gpu")
  add_dependencies(optimized_tests llama)
  add_dependencies(gpu_tests llama)
endif()
