# `cmake --install`: after it, find_package(tilery) gives tilery::headers and tilery::tilery.

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tilery)

install(DIRECTORY include/tilery TYPE INCLUDE)
install(TARGETS tilery_headers EXPORT tilery)
if(TILERY_BUILD_LIBRARY)
  install(TARGETS tilery EXPORT tilery)
endif()

# The xsimd that this build used goes along, in a folder that cannot hide the system's from others.
set(bundled ${CMAKE_INSTALL_INCLUDEDIR}/tilery/bundled)
install(DIRECTORY ${tilery_xsimd_include}/xsimd DESTINATION ${bundled})
target_include_directories(tilery_headers INTERFACE $<INSTALL_INTERFACE:${bundled}>)

install(EXPORT tilery NAMESPACE tilery:: FILE tilery-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(tilery-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/tilery-config.cmake ${PROJECT_BINARY_DIR}/tilery-config-version.cmake
        DESTINATION ${package_folder})
