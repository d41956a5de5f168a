target_compile_definitions(test_project PRIVATE SFUMATO_CMAKE="${CMAKE_COMMAND}")
