# Sets SFUMATO_GPU_TOOLS to the folder that `scripts/setup.sh gpu` filled, or to nothing if it has not been run.
if(NOT "$ENV{SFUMATO_GPU_TOOLS}" STREQUAL "")
  set(SFUMATO_GPU_TOOLS $ENV{SFUMATO_GPU_TOOLS})
elseif(NOT "$ENV{XDG_CACHE_HOME}" STREQUAL "")
  set(SFUMATO_GPU_TOOLS $ENV{XDG_CACHE_HOME}/sfumato-gpu-tools)
else()
  set(SFUMATO_GPU_TOOLS $ENV{HOME}/.cache/sfumato-gpu-tools)
endif()
if(NOT EXISTS ${SFUMATO_GPU_TOOLS}/installed.txt OR CMAKE_CROSSCOMPILING)
  set(SFUMATO_GPU_TOOLS "")
endif()

# Programs look for the libraries that they load at run time in a folder of their own, before the system's.
set(SFUMATO_BUNDLE_DIR lib/sfumato)
set(CMAKE_BUILD_RPATH ${PROJECT_BINARY_DIR}/${SFUMATO_BUNDLE_DIR})
set(CMAKE_INSTALL_RPATH ${SFUMATO_ORIGIN}/../${SFUMATO_BUNDLE_DIR})
file(REMOVE_RECURSE ${CMAKE_BUILD_RPATH})
file(MAKE_DIRECTORY ${CMAKE_BUILD_RPATH})

# Puts libraries of one of the tools' packages in that folder, both here and when installed, with their licences.
function(sfumato_bundle package)
  if(NOT SFUMATO_GPU_TOOLS)
    return()
  endif()
  foreach(library IN LISTS ARGN)
    file(REAL_PATH ${SFUMATO_GPU_TOOLS}/lib/${library} file)
    file(CREATE_LINK ${file} ${CMAKE_BUILD_RPATH}/${library} SYMBOLIC)
    install(FILES ${file} DESTINATION ${SFUMATO_BUNDLE_DIR} RENAME ${library} COMPONENT program)
  endforeach()
  install(DIRECTORY ${SFUMATO_GPU_TOOLS}/share/licenses/${package} DESTINATION share/doc/sfumato/licenses
          COMPONENT program)
endfunction()
