file(GLOB sources CONFIGURE_DEPENDS *.cpp)
# Only the release has every instruction set.
tilery_add_test(cpu LIBRARY ${sources} LABELS sanitized optimized)

add_test(NAME cpu_isolation
  COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM}
          "-DOBJECTS=$<TARGET_PROPERTY:tilery_cpu,TILERY_ISOLATED_OBJECTS>"
          -P ${CMAKE_CURRENT_SOURCE_DIR}/isolation.cmake)
