find_package(CURL 7.85 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
target_link_libraries(sfumato_hub PRIVATE CURL::libcurl OpenSSL::Crypto)
target_compile_definitions(sfumato_hub PRIVATE SFUMATO_VERSION="${PROJECT_VERSION}")
