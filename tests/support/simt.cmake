# Shared, so that the kernels which a test compiles can link it too. It is their inner loop, so it is never instrumented.
add_library(test_simt SHARED ${CMAKE_CURRENT_LIST_DIR}/simt.cpp)
target_include_directories(test_simt PUBLIC ${CMAKE_CURRENT_LIST_DIR}/..)
target_compile_options(test_simt PRIVATE -O2 -fno-sanitize=all -fcf-protection=none -ftls-model=initial-exec)
target_compile_definitions(test_simt INTERFACE SFUMATO_SIMT_LIBRARY="$<TARGET_FILE:test_simt>"
                                               SFUMATO_CXX="${CMAKE_CXX_COMPILER}")

# It uses nothing of the product's, so that a test driver, which is a shared library, can link it.
add_library(test_simt_library STATIC ${CMAKE_CURRENT_LIST_DIR}/simt_library.cpp)
set_target_properties(test_simt_library PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_definitions(test_simt_library PRIVATE SFUMATO_TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(test_simt_library PUBLIC test_simt ${CMAKE_DL_LIBS})
