# The Python package, which is also a prefix, with its own bin, lib and share.
#
# pip builds it through pyproject.toml, and installs the components `program` and `python`. An ordinary build has the
# target `python`, which lays it out in python/sfumato for the virtual environment that `make test` keeps here, if there
# is one. Either sets SFUMATO_HAS_PYTHON.
if(NOT SKBUILD)
  file(GLOB python_environment CONFIGURE_DEPENDS ${PROJECT_BINARY_DIR}/venv/installed)
  if(NOT python_environment)
    return()
  endif()
  set(Python_EXECUTABLE ${PROJECT_BINARY_DIR}/venv/bin/python)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                  OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE lacks_nanobind ERROR_QUIET)
  if(lacks_nanobind)
    message(WARNING "Leaving out the Python package, since build/venv is outdated. Remove it, and run `make test`.")
    return()
  endif()
elseif(SFUMATO_WITH_LLVM AND NOT SFUMATO_HAS_LLVM)
  # pip shows nothing of a build that succeeds, so the first sign would be a package that cannot draw.
  message(FATAL_ERROR "LLVM 19 is missing, and Sfumato compiles for the CPU with it. Install llvm-19-dev.")
endif()
set(SFUMATO_HAS_PYTHON ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)
nanobind_add_module(sfumato_native NB_SUPPRESS_WARNINGS STABLE_ABI python/native/module.cpp)
target_link_libraries(sfumato_native PRIVATE Sfumato::sfumato)
set(python_package ${PROJECT_BINARY_DIR}/python/sfumato)
set_target_properties(sfumato_native PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${python_package}
                                                INSTALL_RPATH ${SFUMATO_ORIGIN}/lib)
# nanobind's own sources are not ours to lint, or to be warned of.
foreach(library IN ITEMS nanobind-static nanobind-static-abi3 nanobind-static-ft)
  if(TARGET ${library})
    set_target_properties(${library} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    target_compile_options(${library} PRIVATE -w)
  endif()
endforeach()

add_custom_target(python)
add_dependencies(python sfumato_native sfumato)

if(SKBUILD)
  # A wheel holds no links, so the library gets just the name that the loader asks for.
  set_property(TARGET sfumato_shared PROPERTY VERSION)
  set_target_properties(sfumato_shared PROPERTIES INSTALL_RPATH ${SFUMATO_ORIGIN}/../${SFUMATO_BUNDLE_DIR})
  install(TARGETS sfumato_shared LIBRARY DESTINATION lib COMPONENT python NAMELINK_SKIP)
  install(TARGETS sfumato_native LIBRARY DESTINATION . COMPONENT python)
  return()
endif()

# Links, so that an edit needs no build.
block()
  set(from ${PROJECT_SOURCE_DIR}/python/sfumato)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${from} ${from}/*.py ${from}/*.pyi ${from}/py.typed)
  file(GLOB_RECURSE earlier ${python_package}/*.py ${python_package}/*.pyi)
  file(REMOVE ${python_package}/bin ${earlier})
  foreach(file IN LISTS files)
    cmake_path(GET file PARENT_PATH folder)
    file(MAKE_DIRECTORY ${python_package}/${folder})
    file(CREATE_LINK ${from}/${file} ${python_package}/${file} SYMBOLIC)
  endforeach()
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/bin ${python_package}/bin SYMBOLIC)
endblock()
