# The reference cases are compiled in, so the program runs from any folder or machine.

foreach(name layout-cases layout-cases-undefined)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS data/${name}.tsv)
  file(READ data/${name}.tsv rows)
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "R\"rows(@rows@)rows\"\n" @ONLY)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
tilery_add_test(layout ${sources})
target_include_directories(test_layout PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
