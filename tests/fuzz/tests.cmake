target_link_libraries(test_fuzz PRIVATE sfumato_package sfumato_tune sfumato_unicode)
# Only so that every build keeps it compiling.
add_library(fuzzer_main OBJECT fuzz/fuzzer_main.cpp)
target_compile_definitions(fuzzer_main PRIVATE FUZZ_TARGET=pickle)
target_link_libraries(fuzzer_main PRIVATE test_temp)

# The fuzzers, which are built only when asked for. Each compiles just the sources of its parser, with sanitizers, and
# the linker drops whatever in them would need more.
function(add_fuzzed_sources name kind)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  if(kind STREQUAL "program")
    add_executable(${name} EXCLUDE_FROM_ALL ${sources})
  else()
    add_library(${name} STATIC EXCLUDE_FROM_ALL ${sources})
  endif()
  target_link_libraries(${name} PRIVATE fuzzed_settings)
endfunction()

add_library(fuzzed_settings INTERFACE)
set(sanitizers -fsanitize=fuzzer,address,undefined,float-cast-overflow -fno-sanitize-recover=all)
target_compile_options(fuzzed_settings INTERFACE -O1 -g1 -ffunction-sections -fdata-sections ${sanitizers})
target_link_options(fuzzed_settings INTERFACE -Wl,--gc-sections ${sanitizers})
target_compile_definitions(fuzzed_settings INTERFACE _GLIBCXX_ASSERTIONS SFUMATO_TEST_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_include_directories(fuzzed_settings INTERFACE ${SFUMATO_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(fuzzed_settings SYSTEM INTERFACE ${XXHASH_INCLUDE_DIR} ${UTF8PROC_INCLUDE_DIR})
target_link_libraries(fuzzed_settings INTERFACE fmt::fmt nlohmann_json::nlohmann_json ${UTF8PROC_LIBRARY})

add_fuzzed_sources(fuzzed_common library src/base/*.cpp src/formats/*.cpp tests/fuzz/targets.cpp)

add_custom_target(fuzzers)
function(add_fuzzer name)
  add_fuzzed_sources(fuzz_${name} program tests/fuzz/fuzzer_main.cpp ${ARGN})
  target_compile_definitions(fuzz_${name} PRIVATE FUZZ_TARGET=${name})
  target_link_libraries(fuzz_${name} PRIVATE fuzzed_common)
  add_dependencies(fuzzers fuzz_${name})
  add_test(NAME fuzz_${name} CONFIGURATIONS fuzz
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/run.sh $<TARGET_FILE:fuzz_${name}> ${PROJECT_BINARY_DIR}/fuzz/${name})
  set_tests_properties(fuzz_${name} PROPERTIES TIMEOUT 86400)
endfunction()

# A file that is no embedding is told what it is instead, which takes the other kinds' names.
add_fuzzed_sources(fuzzed_tensor_files library tests/fuzz/tensor_files.cpp src/checkpoint/embedding.cpp
                   src/checkpoint/recognition.cpp src/checkpoint/naming.cpp src/checkpoint/tiny_vae.cpp
                   src/checkpoint/upscaler.cpp)
target_link_libraries(fuzzed_tensor_files PRIVATE fuzzed_common)
foreach(format IN ITEMS safetensors pickle gguf)
  add_fuzzer(${format})
  target_link_libraries(fuzz_${format} PRIVATE fuzzed_tensor_files)
endforeach()
add_fuzzer(prompt tests/fuzz/prompt.cpp src/text/prompt.cpp src/text/editing.cpp src/text/emphasis.cpp
           src/text/edited_text.cpp src/text/syntax.cpp src/adapters/tags.cpp src/unicode/database.cpp)
add_fuzzer(parameters tests/fuzz/parameters.cpp src/pipeline/record_reading.cpp src/pipeline/names.cpp
           src/pipeline/upscaler_names.cpp)
add_fuzzer(records tests/fuzz/records.cpp src/tune/records.cpp src/schedule/parameters.cpp src/schedule/schedule.cpp)
add_fuzzer(manifest tests/fuzz/manifest.cpp src/package/manifest.cpp)
