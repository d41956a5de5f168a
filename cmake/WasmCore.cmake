# Links every function of the core into one WebAssembly module, which proves that it needs no exceptions, operating
# system or compiled library.
add_library(fmt::fmt INTERFACE IMPORTED)
# With a fixed separator, fmt leaves out std::locale, which reads the environment.
add_compile_definitions("FMT_STATIC_THOUSANDS_SEPARATOR=','")
file(STRINGS /usr/include/fmt/core.h is_fmt_9 REGEX "define FMT_VERSION 9")
if(is_fmt_9)
  # As headers alone, it adds two seconds to every source file.
  add_library(wasm_fmt STATIC ${CMAKE_CURRENT_LIST_DIR}/wasm_fmt.cpp)
  target_link_libraries(fmt::fmt INTERFACE wasm_fmt)
else()
  target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)
endif()
add_library(nlohmann_json::nlohmann_json INTERFACE IMPORTED)

# Exported functions are kept, and the linker reports undefined symbols only in what it keeps.
add_compile_options(-fvisibility=default -fvisibility-inlines-hidden)

foreach(layer IN LISTS SFUMATO_LAYERS)
  if(SFUMATO_${layer}_PART STREQUAL "core")
    list(APPEND core ${layer})
  endif()
endforeach()
sfumato_add_layers(${core})
list(TRANSFORM core PREPEND sfumato_)

add_executable(core ${CMAKE_CURRENT_LIST_DIR}/wasm_support.c)
set_target_properties(core PROPERTIES SUFFIX .wasm LINKER_LANGUAGE CXX)
target_link_libraries(core PRIVATE -Wl,--whole-archive ${core} -Wl,--no-whole-archive)
target_link_options(core PRIVATE -mexec-model=reactor -Wl,--export-dynamic)
add_custom_command(TARGET core POST_BUILD VERBATIM
  COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DMODULE=$<TARGET_FILE:core> -P ${CMAKE_CURRENT_LIST_DIR}/CheckImports.cmake)

# The module that pages run, with only what its entry points reach. The worker puts the stack pointer back after a
# refusal. The stack goes first, so that overflowing it traps.
add_executable(page_core ${CMAKE_CURRENT_LIST_DIR}/wasm_support.c)
set_target_properties(page_core PROPERTIES SUFFIX .wasm LINKER_LANGUAGE CXX)
target_link_libraries(page_core PRIVATE -Wl,--whole-archive sfumato_web -Wl,--no-whole-archive)
target_link_options(page_core PRIVATE -mexec-model=reactor
                    LINKER:--strip-all,--export=__stack_pointer,--stack-first,-z,stack-size=1048576)
