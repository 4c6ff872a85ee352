# Builds tests and examples with nvcc. CMake's own CUDA language is not used because older releases
# know neither C++20 for it nor architectures such as 90a.

set(TILERY_CUDA_ARCHITECTURE 90a CACHE STRING "The GPU that nvcc builds the tests and examples for")
option(TILERY_BUILD_CUDA_TESTS "Build tests and examples again with nvcc, where there is one" ON)
if(TILERY_BUILD_CUDA_TESTS)
  find_program(TILERY_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
endif()
if(TILERY_BUILD_CUDA_TESTS AND TILERY_NVCC)
  set(tilery_has_nvcc ON)
  file(REAL_PATH ${TILERY_NVCC} nvcc)
  get_filename_component(tilery_cuda_bin ${nvcc} DIRECTORY)
  find_library(TILERY_CUDART cudart_static REQUIRED
               HINTS ${tilery_cuda_bin}/../lib64 ${tilery_cuda_bin}/../lib)
  find_program(TILERY_COMPUTE_SANITIZER compute-sanitizer HINTS ${tilery_cuda_bin})
endif()

# Compiles `source` as CUDA into `target`.
function(tilery_add_nvcc_source target source)
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${source})
  set(object ${PROJECT_BINARY_DIR}/nvcc/${name}.o)
  get_filename_component(folder ${object} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  set(includes ${tilery_xsimd_include} $<TARGET_PROPERTY:GTest::gtest,INTERFACE_INCLUDE_DIRECTORIES>)
  # Naming a standard folder would reorder the standard library's own search.
  set(includes "$<FILTER:${includes},EXCLUDE,^(/usr/include)?$>")
  set(gpu ${TILERY_CUDA_ARCHITECTURE})
  add_custom_command(OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d
    COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${TILERY_NVCC} -x cu -std=c++20
            -ccbin ${CMAKE_CXX_COMPILER} -gencode=arch=compute_${gpu},code=sm_${gpu}
            ${TILERY_TEST_OPTIMIZATION} -Xcompiler=-fopenmp,-fPIC -I${PROJECT_SOURCE_DIR}/include
            -I${PROJECT_SOURCE_DIR}/tests "$<$<BOOL:${includes}>:-isystem;$<JOIN:${includes},;-isystem;>>"
            -MD -MF ${object}.d -c ${source} -o ${object}
    WORKING_DIRECTORY ${PROJECT_BINARY_DIR} COMMENT "Building CUDA object ${name}.o"
    COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(${target} PRIVATE ${object})
endfunction()
