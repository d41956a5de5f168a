find_package(CURL 7.85 REQUIRED)
target_link_libraries(sfumato_hub PRIVATE CURL::libcurl)
target_compile_definitions(sfumato_hub PRIVATE SFUMATO_VERSION="${PROJECT_VERSION}")
