find_package(PkgConfig REQUIRED)
pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)
add_library(test_loopback_hub STATIC ${CMAKE_CURRENT_LIST_DIR}/loopback_hub.cpp)
target_link_libraries(test_loopback_hub PUBLIC test_temp PRIVATE PkgConfig::HTTPLIB OpenSSL::Crypto Threads::Threads)
