target_compile_definitions(sfumato_web PRIVATE SFUMATO_VERSION="${PROJECT_VERSION}")
