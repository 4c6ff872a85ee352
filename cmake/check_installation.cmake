# Installs the build tree BUILD into a scratch folder, then builds and runs CONSUMER against it.

set(scratch ${BUILD}/installation)
file(REMOVE_RECURSE ${scratch})
function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${scratch}/prefix)
run(${CMAKE_COMMAND} -S ${CONSUMER} -B ${scratch}/build -DCMAKE_PREFIX_PATH=${scratch}/prefix
    -DCMAKE_CXX_COMPILER=${COMPILER} -DCMAKE_REQUIRE_FIND_PACKAGE_tilery=ON)
run(${CMAKE_COMMAND} --build ${scratch}/build)
run(${scratch}/build/with_headers)
run(${scratch}/build/with_library)
