include_guard(GLOBAL)
find_program(SFUMATO_ESBUILD esbuild)

# Compiles `entry`, a script or a style sheet under web/, and all that it imports. Further arguments go to esbuild.
function(sfumato_esbuild entry output)
  set(web ${PROJECT_SOURCE_DIR}/web)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${web}/*.ts ${web}/*.css)
  add_custom_command(OUTPUT ${output} DEPENDS ${sources} WORKING_DIRECTORY ${web} VERBATIM
                     COMMAND ${SFUMATO_ESBUILD} ${entry} --bundle --minify --target=es2022 --log-level=warning
                             --outfile=${output} ${ARGN})
endfunction()
