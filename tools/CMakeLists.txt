add_library(sfumato_seeded STATIC seeded_architecture.cpp seeded_configs.cpp seeded_layout.cpp seeded_lora.cpp seeded_model.cpp
                                  seeded_networks.cpp memory_files.cpp)
target_include_directories(sfumato_seeded PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(sfumato_seeded PUBLIC sfumato_checkpoint PRIVATE sfumato_os)

add_executable(seeded_model seeded_model_main.cpp)
target_link_libraries(seeded_model PRIVATE sfumato_seeded)

add_executable(fill_kernel_stores fill_kernel_stores_main.cpp)
target_link_libraries(fill_kernel_stores PRIVATE sfumato_seeded sfumato_api)
