find_package(CLI11 REQUIRED)
target_link_libraries(sfumato_cli PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

add_executable(sfumato ${CMAKE_CURRENT_LIST_DIR}/main.cpp)
target_link_libraries(sfumato PRIVATE sfumato_cli)
