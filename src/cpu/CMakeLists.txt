# The CPU back end: the evaluator, and its routines once for each instruction set.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
tilery_add_layer(cpu ${sources})

# The linker keeps one copy of each inline function, so an AVX-512 copy could end up serving the
# baseline. Each set is therefore linked on its own, and all its symbols but the table made local.
function(tilery_add_routines set sources)
  set(target tilery_routines_${set})
  add_library(${target} OBJECT ${sources})
  target_link_libraries(${target} PRIVATE tilery_internal)
  target_compile_definitions(${target} PRIVATE TILERY_ROUTINES=${target})
  # Without contraction a step has the same bits whether or not it is fused with its neighbours.
  target_compile_options(${target} PRIVATE ${ARGN} -ffp-contract=off -fno-math-errno -fno-trapping-math
    -fvisibility=hidden -fno-lto $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
  # Lets g++ interleave the four batches of an unrolled loop, which it does not by default on x86.
  target_compile_options(${target} PRIVATE "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
  # Optimised in every build: xsimd 8's AVX-512 code does not compile otherwise.
  target_compile_options(${target} PRIVATE $<IF:$<BOOL:${TILERY_SANITIZE}>,-Og,-O2> $<$<CONFIG:Debug>:-g1>)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${set}.o)
  add_custom_command(OUTPUT ${object} DEPENDS ${target} $<TARGET_OBJECTS:${target}>
    COMMAND ${CMAKE_LINKER} -r --force-group-allocation $<TARGET_OBJECTS:${target}> -o ${object}
    COMMAND ${CMAKE_OBJCOPY} --keep-global-symbol=${target} ${object}
    COMMENT "Isolating the ${set} routines" COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(${target}_isolated DEPENDS ${object})
  add_dependencies(tilery ${target}_isolated)
  set_source_files_properties(${object} TARGET_DIRECTORY tilery PROPERTIES GENERATED ON EXTERNAL_OBJECT ON)
  target_sources(tilery PRIVATE ${object})
  set_property(TARGET tilery_cpu APPEND PROPERTY TILERY_ISOLATED_OBJECTS ${object})
endfunction()

set(routines routines/table.cpp routines/matrix.cpp routines/moves.cpp)
tilery_add_routines(baseline "${routines}")
# Sanitizers find the same faults in any set, and triple the cost of building each.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT TILERY_SANITIZE)
  target_compile_definitions(tilery_cpu PRIVATE TILERY_X86_EXTENSIONS)
  set(avx2 -mavx2 -mfma -mf16c)
  tilery_add_routines(avx2 "${routines}" ${avx2})
  # g++ 12 warns of the undefined registers inside its own AVX-512 intrinsics.
  set(avx512 ${avx2} -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl
             $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized> -Wno-uninitialized)
  tilery_add_routines(avx512 "${routines}" ${avx512})
  tilery_add_routines(dot_units routines/dot_units.cpp ${avx512})
  # These loops fill the registers, and would spill if they were interleaved.
  target_compile_options(tilery_routines_dot_units PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
endif()
