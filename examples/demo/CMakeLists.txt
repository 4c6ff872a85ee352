# The demo has its kernel twice: compiled in for the CPU, and as text for ty::Kernel on a GPU.

set(kernel ${PROJECT_SOURCE_DIR}/examples/kernels/softmax.hpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernel})
file(READ ${kernel} text)
file(CONFIGURE OUTPUT softmax_text.inc CONTENT "R\"kernel(@text@)kernel\"\n" @ONLY)

add_executable(demo demo.cpp)
target_include_directories(demo PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/examples)
target_compile_options(demo PRIVATE $<$<CONFIG:Release>:-O2>)
target_link_libraries(demo PRIVATE tilery::tilery)
if(TILERY_BUILD_TESTS)
  add_test(NAME demo COMMAND demo)
  set_tests_properties(demo PROPERTIES LABELS gpu)
  add_dependencies(optimized_tests demo)
  add_dependencies(gpu_tests demo)
endif()
