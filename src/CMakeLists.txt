# libtilery. Each folder is an object library named tilery_<folder>, unless it has a CMakeLists.txt
# of its own, which then adds what it builds to the target `tilery`.

add_library(tilery SHARED)
add_library(tilery::tilery ALIAS tilery)
target_link_libraries(tilery PUBLIC tilery::headers PRIVATE ${CMAKE_DL_LIBS})
target_link_options(tilery PRIVATE LINKER:-Bsymbolic-functions)

# The headers under src/, for the library itself, the extension and the tests.
add_library(tilery_internal INTERFACE)
target_include_directories(tilery_internal INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tilery_internal INTERFACE tilery::headers)
target_link_libraries(tilery PRIVATE $<BUILD_INTERFACE:tilery_internal>)

tilery_subfolders(folders)
foreach(folder IN LISTS folders)
  file(GLOB own_rules CONFIGURE_DEPENDS ${folder}/CMakeLists.txt)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(own_rules)
    add_subdirectory(${folder})
  elseif(sources)
    add_library(tilery_${folder} OBJECT ${sources})
    target_link_libraries(tilery_${folder} PRIVATE tilery_internal)
    # This is planning and bookkeeping, where -O3 only lengthens the build.
    target_compile_options(tilery_${folder} PRIVATE $<$<CONFIG:Release>:-O2>)
    target_sources(tilery PRIVATE $<TARGET_OBJECTS:tilery_${folder}>)
  endif()
endforeach()
