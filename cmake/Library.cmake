# libsfumato, its headers, and what CMake and pkg-config need to find them: the install component `library`.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# It changes only if a program that was built with an earlier release could no longer run.
set(abi_version 1)
set(exports ${PROJECT_SOURCE_DIR}/src/library/exports.map)

add_library(sfumato_shared SHARED $<TARGET_OBJECTS:sfumato_library>)
add_library(Sfumato::sfumato ALIAS sfumato_shared)
target_link_libraries(sfumato_shared PRIVATE sfumato_library)
target_include_directories(sfumato_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# It converts nothing, and a second protobuf could clash with its host's, such as PyTorch's.
target_link_options(sfumato_shared PRIVATE ${SFUMATO_LINK_LEANLY})
if(APPLE)
  target_link_options(sfumato_shared PRIVATE LINKER:-exported_symbol,_sfumato_*)
else()
  # It stays loaded after `dlclose`, since a GPU's driver or a signal handler may still lead into it.
  target_link_options(sfumato_shared PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
endif()
cmake_path(ABSOLUTE_PATH SFUMATO_BUNDLE_DIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE bundle)
cmake_path(RELATIVE_PATH bundle BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(sfumato_shared PROPERTIES
                      OUTPUT_NAME sfumato EXPORT_NAME sfumato LINKER_LANGUAGE CXX LINK_DEPENDS ${exports}
                      SOVERSION ${abi_version} VERSION ${abi_version}.${PROJECT_VERSION}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib INSTALL_RPATH ${SFUMATO_ORIGIN}/${bundle})
if(NOT EXISTS /etc/debian_version)
  set_target_properties(sfumato_shared PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

install(TARGETS sfumato_shared EXPORT Sfumato COMPONENT library INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/sfumato TYPE INCLUDE COMPONENT library)
install(DIRECTORY examples DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/sfumato COMPONENT library)

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Sfumato)
install(EXPORT Sfumato NAMESPACE Sfumato:: FILE SfumatoConfig.cmake DESTINATION ${cmake_folder} COMPONENT library)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/generated/SfumatoConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/generated/SfumatoConfigVersion.cmake DESTINATION ${cmake_folder} COMPONENT library)

# Its paths start from its own folder, so the installed tree can be moved.
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR} OUTPUT_VARIABLE headers)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/sfumato.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${libdir}/@headers@

Name: Sfumato
Description: Compiler and runtime for Stable Diffusion
Version: @PROJECT_VERSION@
Cflags: -I${includedir}
Libs: -L${libdir} -lsfumato
]])
install(FILES ${PROJECT_BINARY_DIR}/generated/sfumato.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT library)
