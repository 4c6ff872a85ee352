# The public kernels, as a user would instantiate them. The emulated GPU is an sm_90a.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
tilery_add_test(kernels CUDA ${sources})
set_target_properties(test_kernels PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
target_compile_options(test_kernels PRIVATE "SHELL:-include support/emulator_hopper.hpp")
target_link_libraries(test_kernels PRIVATE tilery_emulator)
