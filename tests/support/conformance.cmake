# Devices to run compiled graphs on, and graphs to run.
add_library(test_backends STATIC ${CMAKE_CURRENT_LIST_DIR}/backends.cpp ${CMAKE_CURRENT_LIST_DIR}/examples.cpp)
target_link_libraries(test_backends PUBLIC test_random_graph test_temp sfumato_compiler sfumato_devices
                                           sfumato_toolchain sfumato_weights)
target_compile_definitions(test_backends PRIVATE SFUMATO_NEON_RUNNER="${CMAKE_CURRENT_BINARY_DIR}/neon_runner")

# The suite, which each back end's tests instantiate.
add_library(test_conformance STATIC ${CMAKE_CURRENT_LIST_DIR}/conformance.cpp)
target_link_libraries(test_conformance PUBLIC test_backends GTest::gtest)
