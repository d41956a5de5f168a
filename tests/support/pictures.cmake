add_library(test_pictures STATIC ${CMAKE_CURRENT_LIST_DIR}/pictures.cpp)
target_compile_definitions(test_pictures PRIVATE SFUMATO_TEST_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(test_pictures PUBLIC test_temp sfumato_api PRIVATE sfumato_cli sfumato_seeded)
