# Each source here is a program, and a test.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  tilery_add_example(${name} ${source})
endforeach()
