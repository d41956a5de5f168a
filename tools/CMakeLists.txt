add_library(sfumato_seeded STATIC seeded_architecture.cpp seeded_configs.cpp seeded_layout.cpp seeded_lora.cpp seeded_model.cpp
                                  seeded_networks.cpp)
target_include_directories(sfumato_seeded PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(sfumato_seeded PUBLIC sfumato_formats PRIVATE sfumato_os)

add_executable(seeded_model seeded_model_main.cpp)
target_link_libraries(seeded_model PRIVATE sfumato_seeded)
