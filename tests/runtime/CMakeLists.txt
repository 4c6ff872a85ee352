file(GLOB sources CONFIGURE_DEPENDS *.cpp)
tilery_add_test(runtime LIBRARY ${sources})

# A stand-in for the driver. It has the real one's name, so a program that links it makes dlopen
# return it; it lies in a folder of its own so that no other program does.
add_library(fake_driver SHARED driver/fake_driver.cpp)
target_link_libraries(fake_driver PRIVATE tilery_internal)
set_target_properties(fake_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/fake_driver)
tilery_add_test(driver LIBRARY driver/driver_test.cpp)
target_link_libraries(test_driver PRIVATE fake_driver)
# As RPATH, it is searched before LD_LIBRARY_PATH, which may hold the real driver.
target_link_options(test_driver PRIVATE LINKER:--disable-new-dtags)

if(TILERY_NVCC)
  file(REAL_PATH ${TILERY_NVCC} nvcc)
  get_filename_component(bin ${nvcc} DIRECTORY)
  target_sources(test_driver PRIVATE driver/declarations.cpp)
  target_include_directories(test_driver SYSTEM PRIVATE ${bin}/../include)
endif()
