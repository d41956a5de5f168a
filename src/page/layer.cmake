# The page for a server, compiled into a source file. That takes esbuild, but none of the WebAssembly tools.
include(${PROJECT_SOURCE_DIR}/cmake/Bundle.cmake)
if(NOT SFUMATO_ESBUILD)
  message(WARNING "esbuild is missing, so `sfumato serve` will have no page. scripts/setup.sh installs it.")
  return()
endif()

block()
  set(to ${PROJECT_BINARY_DIR}/generated/page)
  set(html ${PROJECT_SOURCE_DIR}/web/page/index.html)
  set(script ${CMAKE_CURRENT_LIST_DIR}/embed.cmake)
  # Of the module, it needs only the class of its errors.
  sfumato_esbuild(served/main.ts ${to}/page.js --format=esm --alias:sfumato=./shared/errors.ts)
  sfumato_esbuild(served/served.css ${to}/page.css)
  add_custom_command(OUTPUT ${to}/contents.cc DEPENDS ${script} ${html} ${to}/page.js ${to}/page.css VERBATIM
                     COMMAND ${CMAKE_COMMAND} -DHTML=${html} -DFOLDER=${to} -P ${script})
  target_sources(sfumato_page PRIVATE ${to}/contents.cc)
  target_compile_definitions(sfumato_page PRIVATE SFUMATO_HAS_PAGE)
endblock()
