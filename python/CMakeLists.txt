# The extension tilery._core. In a build tree, this folder is the one to put on PYTHONPATH.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/tilery)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS bindings/*.cpp)
# NOMINSIZE: host time a call matters more here than the size that nanobind's -Os saves.
nanobind_add_module(_core NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE NB_DOMAIN tilery ${sources})
target_compile_options(_core PRIVATE $<$<CONFIG:Release>:-O2>)
# A call zeroes several Dims, and g++ would use `rep stos`, whose start takes longer than memset does.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(_core PRIVATE -mstringop-strategy=libcall)
endif()
target_compile_options(_core PRIVATE -fno-plt)
target_include_directories(_core PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(_core PRIVATE tilery::tilery tilery_internal)
if(TILERY_PRECOMPILE_HEADERS)
  target_precompile_headers(_core PRIVATE <nanobind/nanobind.h> ${tilery_standard_headers})
endif()
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})

if(SKBUILD)
  set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS _core tilery LIBRARY DESTINATION tilery COMPONENT python)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/tilery ${tilery_xsimd_include}/xsimd
          DESTINATION tilery/include COMPONENT python)
endif()

# The Python files are linked, so an edit needs no build; the links are relative, so they move with
# the checkout.
file(GLOB_RECURSE built ${package}/*)
foreach(path IN LISTS built)
  if(IS_SYMLINK ${path})
    file(REMOVE ${path})
  endif()
endforeach()
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tilery
     tilery/*.py tilery/*.pyi tilery/py.typed)
foreach(name IN LISTS files)
  get_filename_component(folder ${package}/${name} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  file(RELATIVE_PATH original ${folder} ${CMAKE_CURRENT_SOURCE_DIR}/tilery/${name})
  file(CREATE_LINK ${original} ${package}/${name} SYMBOLIC)
endforeach()
file(MAKE_DIRECTORY ${package}/include)
file(RELATIVE_PATH original ${package}/include ${PROJECT_SOURCE_DIR}/include/tilery)
file(CREATE_LINK ${original} ${package}/include/tilery SYMBOLIC)
file(CREATE_LINK ${tilery_xsimd_include}/xsimd ${package}/include/xsimd SYMBOLIC)

# torch.compile finds its backends among the entry points of the packages on the path.
set(metadata ${CMAKE_CURRENT_BINARY_DIR}/tilery.dist-info)
file(STRINGS ${PROJECT_SOURCE_DIR}/pyproject.toml backend REGEX "^tilery = ")
string(REPLACE "\"" "" backend "${backend}")
file(WRITE ${metadata}/METADATA "Name: tilery\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt "[torch_dynamo_backends]\n${backend}\n")
