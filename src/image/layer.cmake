find_package(PNG REQUIRED)
target_link_libraries(sfumato_image PRIVATE PNG::PNG)
