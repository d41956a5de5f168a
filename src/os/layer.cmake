target_link_libraries(sfumato_os PUBLIC Threads::Threads)
target_compile_definitions(sfumato_os PRIVATE _FILE_OFFSET_BITS=64)
