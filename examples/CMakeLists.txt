# Each source here is a program, and a test.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  tilery_add_example(${name} ${source})
endforeach()

if(TILERY_BUILD_LIBRARY AND NOT TILERY_SANITIZE)
  add_test(NAME example_consumer
    COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DCOMPILER=${CMAKE_CXX_COMPILER}
            -DCONSUMER=${CMAKE_CURRENT_SOURCE_DIR}/consumer
            -P ${PROJECT_SOURCE_DIR}/cmake/check_installation.cmake)
endif()
