find_package(yaml-cpp REQUIRED)
# Its target was renamed in 0.8.
target_link_libraries(sfumato_api PRIVATE $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
target_compile_definitions(sfumato_api PRIVATE SFUMATO_VERSION="${PROJECT_VERSION}")
