# The one measurement that Python cannot make.
add_executable(host_time host_time.cpp)
target_compile_options(host_time PRIVATE $<$<CONFIG:Release>:-O2>)
target_link_libraries(host_time PRIVATE tilery::tilery tilery_internal)
