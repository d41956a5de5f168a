target_link_libraries(sfumato_os PUBLIC Threads::Threads)
target_compile_definitions(sfumato_os PRIVATE _FILE_OFFSET_BITS=64)
target_link_libraries(sfumato_os PRIVATE ${CMAKE_DL_LIBS})

if(WIN32)
  enable_language(RC)
  target_link_libraries(sfumato_os PRIVATE ws2_32)
  target_sources(sfumato_os INTERFACE $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:${CMAKE_CURRENT_LIST_DIR}/windows/program.rc>)
  # Each thread's stack is as large as on Linux. Kernels do not touch it page by page, so they find it committed.
  target_link_options(sfumato_os INTERFACE "SHELL:-Xlinker --stack=0x800000,0x100000")
endif()
