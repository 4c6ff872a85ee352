# libtilery. Each folder is an object library named tilery_<folder>, unless it has a CMakeLists.txt
# of its own, which then adds what it builds to the target `tilery`.

add_library(tilery SHARED)
add_library(tilery::tilery ALIAS tilery)
target_link_libraries(tilery PUBLIC tilery::headers PRIVATE ${CMAKE_DL_LIBS})
target_link_options(tilery PRIVATE LINKER:-Bsymbolic-functions)
# A wheel cannot hold the links that a versioned name brings.
if(NOT SKBUILD)
  set_target_properties(tilery PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endif()

# The headers under src/, for the library itself, the extension and the tests.
add_library(tilery_internal INTERFACE)
target_include_directories(tilery_internal INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tilery_internal INTERFACE tilery::headers)
target_link_libraries(tilery PRIVATE $<BUILD_INTERFACE:tilery_internal>)

# These are planning and bookkeeping, where -O3 only lengthens the build.
function(tilery_use_library_flags target)
  target_link_libraries(${target} PRIVATE tilery_internal)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O2>)
endfunction()

tilery_add_precompiled_header(tilery_library_header OBJECT ${tilery_standard_headers})
if(TILERY_PRECOMPILE_HEADERS)
  tilery_use_library_flags(tilery_library_header)
endif()

# The object library tilery_<folder>, as a part of libtilery.
function(tilery_add_layer folder)
  add_library(tilery_${folder} OBJECT ${ARGN})
  tilery_use_library_flags(tilery_${folder})
  tilery_reuse_precompiled_header(tilery_${folder} tilery_library_header)
  target_sources(tilery PRIVATE $<TARGET_OBJECTS:tilery_${folder}>)
endfunction()

tilery_subfolders(folders)
foreach(folder IN LISTS folders)
  file(GLOB own_rules CONFIGURE_DEPENDS ${folder}/CMakeLists.txt)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(own_rules)
    add_subdirectory(${folder})
  elseif(sources)
    tilery_add_layer(${folder} ${sources})
  endif()
endforeach()
