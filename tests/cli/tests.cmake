target_link_libraries(test_cli PRIVATE sfumato_seeded test_loopback_hub test_shape_classifier nlohmann_json::nlohmann_json)
target_compile_definitions(test_cli PRIVATE SFUMATO_PROGRAM="$<TARGET_FILE:sfumato>"
                           SFUMATO_CMAKE="${CMAKE_COMMAND}" SFUMATO_BUILD_DIR="${PROJECT_BINARY_DIR}")
add_dependencies(test_cli sfumato)
