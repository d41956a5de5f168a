# The target `web`: the page, the ES module and the core as WebAssembly, which `sfumato build` copies into a site. They
# go in share/sfumato/web, here and when installed. Sets SFUMATO_HAS_WEB if the tools are there.
option(SFUMATO_WITH_WEB "Build the web page, if what it needs is found" ON)
include(${CMAKE_CURRENT_LIST_DIR}/Bundle.cmake)
find_file(SFUMATO_WASI_LIBCXX libc++.a PATHS /usr/lib/wasm32-wasi NO_DEFAULT_PATH)
if(NOT (SFUMATO_WITH_WEB AND SFUMATO_ESBUILD AND SFUMATO_WASI_LIBCXX))
  add_custom_target(web VERBATIM COMMAND ${CMAKE_COMMAND} -E echo
                    "Skipping the web page, which needs esbuild and WASI. 'make web' installs them and builds it.")
  return()
endif()
set(SFUMATO_HAS_WEB ON)

block()
  set(from ${PROJECT_SOURCE_DIR}/web)
  set(to ${PROJECT_BINARY_DIR}/share/sfumato/web)

  function(bundle entry output format)
    sfumato_esbuild(${entry} ${to}/${output} --format=${format} ${ARGN})
    set(files ${files} ${to}/${output} PARENT_SCOPE)
  endfunction()
  bundle(module/index.ts sfumato.js esm)
  bundle(worker/main.ts worker.js iife)
  bundle(offline/main.ts offline.js iife)
  bundle(site/main.ts page.js esm --alias:sfumato=./sfumato.js --external:./sfumato.js)

  foreach(file IN ITEMS page/index.html page/page.css module/sfumato.d.ts)
    cmake_path(GET file FILENAME name)
    add_custom_command(OUTPUT ${to}/${name} DEPENDS ${from}/${file} VERBATIM
                       COMMAND ${CMAKE_COMMAND} -E copy ${from}/${file} ${to}/${name})
    list(APPEND files ${to}/${name})
  endforeach()

  # Of all that is compiled into core.wasm.
  set(licences ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/NOTICE ${PROJECT_SOURCE_DIR}/src/text/clip/LICENSE)
  foreach(package IN ITEMS libc++-19-dev-wasm32 libfmt-dev libxxhash-dev nlohmann-json3-dev wasi-libc)
    if(EXISTS /usr/share/doc/${package}/copyright)
      list(APPEND licences /usr/share/doc/${package}/copyright)
    endif()
  endforeach()
  add_custom_command(OUTPUT ${to}/licenses.txt DEPENDS ${licences} VERBATIM
                     COMMAND ${CMAKE_COMMAND} -E cat ${licences} > ${to}/licenses.txt)

  # Another compiler target needs a build of its own.
  set(wasm ${PROJECT_BINARY_DIR}/wasm)
  add_custom_command(OUTPUT ${wasm}/build.ninja WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} VERBATIM
                     COMMAND ${CMAKE_COMMAND} --preset wasm -B ${wasm} --log-level=WARNING)
  add_custom_target(web ALL DEPENDS ${files} ${to}/licenses.txt ${wasm}/build.ninja USES_TERMINAL VERBATIM
                    COMMAND ${CMAKE_COMMAND} --build ${wasm} --target page_core
                    COMMAND ${CMAKE_COMMAND} -E copy_if_different ${wasm}/bin/page_core.wasm ${to}/core.wasm)

  cmake_path(SET destination NORMALIZE ${CMAKE_INSTALL_BINDIR}/../share/sfumato/web)
  install(DIRECTORY ${to}/ DESTINATION ${destination} COMPONENT program OPTIONAL)
endblock()
