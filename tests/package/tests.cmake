target_link_libraries(test_package PRIVATE sfumato_api sfumato_seeded)
target_compile_definitions(test_package PRIVATE SFUMATO_PROGRAM="$<TARGET_FILE:sfumato>")
add_dependencies(test_package sfumato)
set_tests_properties(package PROPERTIES ENVIRONMENT "${SFUMATO_ON_LAVAPIPE}")

# For `make release-check-targets`.
add_executable(check_targets ${CMAKE_CURRENT_LIST_DIR}/check_targets_main.cpp)
target_link_libraries(check_targets PRIVATE test_seeded sfumato_pipeline sfumato_toolchain)
