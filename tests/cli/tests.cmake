target_link_libraries(test_cli PRIVATE sfumato_seeded nlohmann_json::nlohmann_json)
target_compile_definitions(test_cli PRIVATE SFUMATO_PROGRAM="$<TARGET_FILE:sfumato>")
add_dependencies(test_cli sfumato)
