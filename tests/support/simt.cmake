# Shared, so that the kernels which a test compiles can link it too. It is their inner loop, so it is never instrumented.
add_library(test_simt SHARED ${CMAKE_CURRENT_LIST_DIR}/simt.cpp)
target_include_directories(test_simt PUBLIC ${CMAKE_CURRENT_LIST_DIR}/..)
target_compile_options(test_simt PRIVATE -O2 -fno-sanitize=all -fcf-protection=none -ftls-model=initial-exec)
target_compile_definitions(test_simt INTERFACE SFUMATO_SIMT_LIBRARY="$<TARGET_FILE:test_simt>"
                                               SFUMATO_CXX="${CMAKE_CXX_COMPILER}")
