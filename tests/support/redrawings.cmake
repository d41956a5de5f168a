# Requests over pictures, and what diffusers drew for them.
add_library(test_redrawings STATIC ${CMAKE_CURRENT_LIST_DIR}/redrawings.cpp)
target_compile_definitions(test_redrawings PRIVATE SFUMATO_TEST_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(test_redrawings PUBLIC test_backends test_seeded sfumato_pipeline PRIVATE sfumato_unicode)
