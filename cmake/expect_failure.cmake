# Passes if SOURCE fails to compile with one error that says what its comments expect:
#   // error: <words that the message holds>
#   // lines: <the most lines that the compiler may print; 20 if left out>

file(READ ${SOURCE} text)
if(NOT text MATCHES "// error: ([^\n]+)")
  message(FATAL_ERROR "${SOURCE} has no `// error:` comment")
endif()
set(expected "${CMAKE_MATCH_1}")
set(most_lines 20)
if(text MATCHES "// lines: ([0-9]+)")
  set(most_lines ${CMAKE_MATCH_1})
endif()

execute_process(
  COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C
          ${COMPILER} -std=c++20 -fopenmp -fsyntax-only -I${INCLUDE} -I${XSIMD} ${SOURCE}
  RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)

string(FIND "${output}" "${expected}" position)
string(REGEX MATCHALL "\n" lines "${output}")
string(REGEX MATCHALL "[0-9]: error: " errors "${output}")
list(LENGTH lines line_count)
list(LENGTH errors error_count)
if(status EQUAL 0)
  message(FATAL_ERROR "${SOURCE} compiled")
elseif(position EQUAL -1)
  message(FATAL_ERROR "the compiler did not say \"${expected}\":\n${output}")
elseif(NOT error_count EQUAL 1 OR line_count GREATER most_lines)
  message(FATAL_ERROR "${error_count} errors in ${line_count} lines, where one error in at most "
                      "${most_lines} lines is allowed:\n${output}")
endif()
