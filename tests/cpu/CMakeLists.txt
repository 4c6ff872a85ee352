file(GLOB sources CONFIGURE_DEPENDS *.cpp)
# Only the release has every instruction set.
tilery_add_test(cpu LIBRARY ${sources} LABELS sanitized optimized)
if(TILERY_SANITIZE)
  # These only make long runs through code that the others reach.
  set_property(TEST test_cpu APPEND PROPERTY ENVIRONMENT GTEST_FILTER=-*LongSums*:*Past32Bits)
  set_property(TEST test_cpu PROPERTY COST 100)
endif()

add_test(NAME cpu_isolation
  COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM}
          "-DOBJECTS=$<TARGET_PROPERTY:tilery_cpu,TILERY_ISOLATED_OBJECTS>"
          -P ${CMAKE_CURRENT_SOURCE_DIR}/isolation.cmake)

# Other builds do not inline the prefetches into the loops.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND NOT TILERY_SANITIZE)
  add_test(NAME cpu_prefetches
    COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/prefetches.sh ${CMAKE_OBJDUMP}
            "$<TARGET_PROPERTY:tilery_cpu,TILERY_ISOLATED_OBJECTS>" COMMAND_EXPAND_LISTS)
endif()
