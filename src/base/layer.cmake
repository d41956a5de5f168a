find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
target_include_directories(sfumato_base SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(sfumato_base PUBLIC fmt::fmt)
