# `cmake --install`, and the Debian package that CPack makes.
include(GNUInstallDirs)

install(TARGETS sfumato sfumato-run COMPONENT program)
# Debian keeps libLLVM where the loader looks. Other systems may not.
if(NOT EXISTS /etc/debian_version)
  set_target_properties(sfumato PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

# The program looks for `-m demo` at ../share/sfumato/demo from its own folder, in the build tree as well.
set(demo_weights ${PROJECT_SOURCE_DIR}/demo-model/weights)
file(GLOB_RECURSE demo_files CONFIGURE_DEPENDS RELATIVE ${demo_weights} ${demo_weights}/*)
foreach(file IN LISTS demo_files)
  configure_file(${demo_weights}/${file} ${PROJECT_BINARY_DIR}/share/sfumato/demo/${file} COPYONLY)
endforeach()
cmake_path(SET demo_destination NORMALIZE ${CMAKE_INSTALL_BINDIR}/../share/sfumato/demo)
install(DIRECTORY ${demo_weights}/ DESTINATION ${demo_destination} COMPONENT program)

set(share ${CMAKE_INSTALL_DATADIR})
# The program writes its own completions, so they cannot fall behind its flags.
if(NOT CMAKE_CROSSCOMPILING AND NOT WIN32)
  set(completions ${PROJECT_BINARY_DIR}/completions)
  file(MAKE_DIRECTORY ${completions})
  add_custom_command(TARGET sfumato POST_BUILD
                     COMMAND sfumato completion bash > ${completions}/sfumato
                     COMMAND sfumato completion zsh > ${completions}/_sfumato
                     COMMAND sfumato completion fish > ${completions}/sfumato.fish
                     BYPRODUCTS ${completions}/sfumato ${completions}/_sfumato ${completions}/sfumato.fish)
  install(FILES ${completions}/sfumato DESTINATION ${share}/bash-completion/completions COMPONENT program)
  install(FILES ${completions}/sfumato.fish DESTINATION ${share}/fish/vendor_completions.d COMPONENT program)
  # Under /usr, Debian's zsh looks only in a folder of its own.
  install(FILES ${completions}/_sfumato DESTINATION ${share}/zsh/site-functions COMPONENT local)
  install(FILES ${completions}/_sfumato DESTINATION ${share}/zsh/vendor-completions COMPONENT debian EXCLUDE_FROM_ALL)
endif()

set(doc ${share}/doc/sfumato)
install(FILES LICENSE NOTICE DESTINATION ${doc} COMPONENT program)
install(DIRECTORY docs/ DESTINATION ${doc} COMPONENT program FILES_MATCHING PATTERN *.md)
install(FILES src/text/clip/LICENSE DESTINATION ${doc}/licenses RENAME clip COMPONENT program)
# Code from these libraries is compiled into the programs. The runner leaves in packages, so it has their licences in
# one file that `build` can copy.
set(runner_licences ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/NOTICE ${PROJECT_SOURCE_DIR}/src/text/clip/LICENSE)
foreach(package IN ITEMS libcli11-dev libexif-dev libfmt-dev libjpeg62-turbo-dev libjpeg-turbo8-dev libutf8proc-dev
                         libvulkan-volk-dev libwebp-dev libxxhash-dev libyaml-cpp-dev nlohmann-json3-dev)
  file(REAL_PATH /usr/share/doc/${package}/copyright licence)
  string(REGEX REPLACE "^lib|3?-dev$" "" library ${package})
  install(FILES ${licence} DESTINATION ${doc}/licenses RENAME ${library} COMPONENT program OPTIONAL)
  list(APPEND runner_licences ${licence})
endforeach()
# Debian's notice for libexif only refers to the text of its licence.
list(APPEND runner_licences /usr/share/common-licenses/LGPL-2.1)
# These are compiled only into the full program. Their names leave room for the folders of the bundled ones.
foreach(package IN ITEMS fonts-dejavu-core glslang-dev spirv-tools)
  file(REAL_PATH /usr/share/doc/${package}/copyright licence)
  install(FILES ${licence} DESTINATION ${doc}/licenses RENAME ${package}-linked COMPONENT program OPTIONAL)
endforeach()
if(SFUMATO_GPU_TOOLS)
  file(GLOB_RECURSE wgpu_licences ${SFUMATO_GPU_TOOLS}/share/licenses/wgpu-native/*)
endif()
set(runner_licence_file ${PROJECT_BINARY_DIR}/share/sfumato/runner-licenses.txt)
file(WRITE ${runner_licence_file} "")
foreach(licence IN LISTS runner_licences wgpu_licences)
  if(EXISTS ${licence})
    file(READ ${licence} text)
    file(APPEND ${runner_licence_file} "${text}\n\n")
  endif()
endforeach()
cmake_path(SET runner_licence_folder NORMALIZE ${CMAKE_INSTALL_BINDIR}/../share/sfumato)
install(FILES ${runner_licence_file} DESTINATION ${runner_licence_folder} COMPONENT program)
install(FILES NOTICE DESTINATION ${doc} RENAME copyright COMPONENT debian EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME sfumato)
set(CPACK_PACKAGE_CONTACT "The Sfumato authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "compiler and runtime for Stable Diffusion")
set(CPACK_PACKAGE_DESCRIPTION
    "Sfumato compiles SD 1.x, SD 2.x and SDXL models for the machine that it\nruns on, and draws pictures with them.")
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};Sfumato;program;/" "${PROJECT_BINARY_DIR};Sfumato;debian;/"
                                 "${PROJECT_BINARY_DIR};Sfumato;library;/")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION graphics)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# For packages that link libsfumato; and it has ldconfig run.
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY >=)
# libcurl only recommends it, but no download works without.
set(CPACK_DEBIAN_PACKAGE_DEPENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libvulkan1)
include(CPack)
