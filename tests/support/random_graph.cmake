add_library(test_random_graph STATIC ${CMAKE_CURRENT_LIST_DIR}/random_graph.cpp)
target_include_directories(test_random_graph PUBLIC ${CMAKE_CURRENT_LIST_DIR}/..)
target_link_libraries(test_random_graph PUBLIC sfumato_graph)
