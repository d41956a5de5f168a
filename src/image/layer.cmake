find_package(PNG REQUIRED)
target_link_libraries(sfumato_image PRIVATE PNG::PNG nlohmann_json::nlohmann_json)
