add_library(test_seeded STATIC ${CMAKE_CURRENT_LIST_DIR}/seeded_files.cpp)
target_include_directories(test_seeded PUBLIC ${CMAKE_CURRENT_LIST_DIR}/..)
target_link_libraries(test_seeded PUBLIC sfumato_checkpoint sfumato_seeded)
