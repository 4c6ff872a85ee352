# The fuzzers: a project of its own, since libFuzzer needs clang++. `make fuzz` runs them.
cmake_minimum_required(VERSION 3.22)
project(tilery_fuzzers LANGUAGES CXX)
enable_testing()

separate_arguments(options UNIX_COMMAND "${TILERY_FUZZ_OPTIONS}")
set(CMAKE_CXX_STANDARD 20)
set(root ${PROJECT_SOURCE_DIR}/../..)
include_directories(${root}/include ${root}/src)
add_compile_options(-O1 -g1 -Wall -Wextra -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=fuzzer,address,undefined)

function(tilery_add_fuzzer name seeds)
  add_executable(fuzz_${name} ${name}.cpp ${ARGN})
  # libFuzzer writes what it finds into the first folder, and only reads the others.
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/found/${name})
  add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${options} found/${name} ${seeds})
endfunction()

# A cubin is an ELF file, and so is this.
file(CONFIGURE OUTPUT variable.cpp CONTENT "int x = 1;\n")
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/elf)
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -c variable.cpp -o elf/variable.o
                WORKING_DIRECTORY ${PROJECT_BINARY_DIR} COMMAND_ERROR_IS_FATAL ANY)

set(runtime ${root}/src/runtime)
tilery_add_fuzzer(layout ${PROJECT_SOURCE_DIR}/seeds)
tilery_add_fuzzer(cache_entry elf ${runtime}/cache_entry.cpp ${runtime}/elf.cpp)
tilery_add_fuzzer(tuning_file ${root}/tests/runtime/data ${runtime}/cache_entry.cpp
                  ${runtime}/tuning_text.cpp)
