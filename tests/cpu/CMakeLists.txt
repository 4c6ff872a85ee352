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
