find_package(yaml-cpp REQUIRED)
target_link_libraries(sfumato_api PRIVATE yaml-cpp)
target_compile_definitions(sfumato_api PRIVATE SFUMATO_VERSION="${PROJECT_VERSION}")
