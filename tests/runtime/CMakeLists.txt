file(GLOB sources CONFIGURE_DEPENDS *.cpp)
tilery_add_test(runtime LIBRARY ${sources})
target_compile_definitions(test_runtime PRIVATE DATA_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/data")

# A stand-in for the driver. It has the real one's name, so a program that links it makes dlopen
# return it; it lies in a folder of its own so that no other program does.
add_library(fake_driver SHARED driver/fake_driver.cpp)
target_link_libraries(fake_driver PRIVATE tilery_internal)
set_target_properties(fake_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/fake_driver)
tilery_add_test(driver LIBRARY driver/driver_test.cpp LABELS sanitized)
target_sources(test_driver PRIVATE driver/features_test.cpp driver/needs_test.cpp
               driver/results_test.cpp)
target_link_libraries(test_driver PRIVATE fake_driver)
# As RPATH, it is searched before LD_LIBRARY_PATH, which may hold the real driver.
target_link_options(test_driver PRIVATE LINKER:--disable-new-dtags)

set(folder ${PROJECT_BINARY_DIR}/lib/fake_nvrtc)
target_compile_definitions(test_driver PRIVATE FAKE_NVRTC="${folder}")
foreach(minor 3 4)
  add_library(fake_nvrtc_${minor} SHARED driver/fake_nvrtc.cpp)
  target_compile_definitions(fake_nvrtc_${minor} PRIVATE MINOR_VERSION=${minor})
  set_target_properties(fake_nvrtc_${minor} PROPERTIES OUTPUT_NAME nvrtc SOVERSION 12
                        LIBRARY_OUTPUT_DIRECTORY ${folder}/12.${minor})
  add_dependencies(test_driver fake_nvrtc_${minor})
endforeach()

if(tilery_has_nvcc)
  # Compiling it is the test.
  add_library(driver_declarations OBJECT driver/declarations.cpp)
  target_link_libraries(driver_declarations PRIVATE tilery_internal)
  target_include_directories(driver_declarations SYSTEM PRIVATE ${tilery_cuda_bin}/../include)
  add_dependencies(optimized_tests driver_declarations)
endif()
