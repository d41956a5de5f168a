target_include_directories(sfumato_library PUBLIC ${PROJECT_SOURCE_DIR}/include)
