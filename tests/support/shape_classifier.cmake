add_library(test_shape_classifier STATIC ${CMAKE_CURRENT_LIST_DIR}/shape_classifier.cpp)
target_include_directories(test_shape_classifier PUBLIC ${CMAKE_CURRENT_LIST_DIR}/..)
