# The runtime, with the headers that it hands to compilers.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
tilery_add_layer(runtime ${sources})

function(tilery_embed variable root)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${variable}.cpp)
  set(script ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
  list(TRANSFORM ARGN PREPEND ${root}/ OUTPUT_VARIABLE paths)
  add_custom_command(OUTPUT ${output} DEPENDS ${paths} ${script}
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${output} -DVARIABLE=${variable} -DROOT=${root}
            "-DFILES=${ARGN}" -P ${script}
    VERBATIM)
  target_sources(tilery_runtime PRIVATE ${output})
endfunction()

# Everything in a subfolder is header-only, and so is the <tilery/NAME.hpp> that gathers a subfolder.
set(include ${PROJECT_SOURCE_DIR}/include)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${include} ${include}/tilery/*.hpp)
list(FILTER headers INCLUDE REGEX "^tilery/(core|layout|transform|math|tile|kernels|fusion)[/.]")
tilery_embed(embedded_tilery ${include} ${headers})

file(GLOB_RECURSE headers RELATIVE ${tilery_xsimd_include} ${tilery_xsimd_include}/xsimd/*)
tilery_embed(embedded_xsimd ${tilery_xsimd_include} ${headers})
