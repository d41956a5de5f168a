find_package(OpenSSL REQUIRED COMPONENTS Crypto)
target_link_libraries(sfumato_digest PRIVATE OpenSSL::Crypto)
