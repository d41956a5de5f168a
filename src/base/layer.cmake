find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
target_include_directories(sfumato_base SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(sfumato_base PUBLIC fmt::fmt)
# In fmt 9, its light header has `format`. Later releases have it there only on request.
if(fmt_VERSION VERSION_GREATER_EQUAL 12)
  target_compile_definitions(sfumato_base PUBLIC FMT_DEPRECATED_HEAVY_CORE)
endif()
