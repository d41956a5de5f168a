# The merges, as a string literal for vocabulary.cpp to include.
set(merges_file ${CMAKE_CURRENT_LIST_DIR}/clip/merges.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${merges_file})
file(READ ${merges_file} merges)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/clip_merges.inc CONTENT "R\"merges(@merges@)merges\"\n" @ONLY)
target_include_directories(sfumato_text PRIVATE ${PROJECT_BINARY_DIR}/generated)
