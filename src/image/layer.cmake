find_package(PNG REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
target_link_libraries(sfumato_image PRIVATE PNG::PNG OpenSSL::Crypto nlohmann_json::nlohmann_json)
