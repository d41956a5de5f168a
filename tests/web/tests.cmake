# These tests are in JavaScript, since most of what they run is. The sanitizers would see none of it.
if(NOT SFUMATO_WITH_WEB)
  return()
endif()
add_executable(compare_pictures ${CMAKE_CURRENT_LIST_DIR}/compare_main.cpp)
target_link_libraries(compare_pictures PRIVATE sfumato_image sfumato_os test_shape_classifier)
add_test(NAME web COMMAND ${CMAKE_CURRENT_LIST_DIR}/run.sh ${PROJECT_BINARY_DIR})
add_test(NAME web_served COMMAND ${CMAKE_CURRENT_LIST_DIR}/run.sh ${PROJECT_BINARY_DIR} served_test.mjs)
add_test(NAME web_quantised COMMAND ${CMAKE_CURRENT_LIST_DIR}/run.sh ${PROJECT_BINARY_DIR} quantised_test.mjs)
# It is the longest, so it goes first.
set_tests_properties(web PROPERTIES COST 1000)
