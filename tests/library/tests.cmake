# Through the shared library, as users are, and not through the layer that it is made of.
set_property(TARGET test_library PROPERTY LINK_LIBRARIES Sfumato::sfumato sfumato_os sfumato_seeded test_temp
                                                         GTest::gmock GTest::gtest_main)
target_compile_definitions(test_library PRIVATE SFUMATO_PROGRAM="$<TARGET_FILE:sfumato>"
                           SFUMATO_CMAKE="${CMAKE_COMMAND}" SFUMATO_BUILD_DIR="${PROJECT_BINARY_DIR}"
                           SFUMATO_LIBDIR="${CMAKE_INSTALL_LIBDIR}" SFUMATO_READELF="${CMAKE_READELF}"
                           SFUMATO_CC="${CMAKE_C_COMPILER}" SFUMATO_CXX="${CMAKE_CXX_COMPILER}"
                           SFUMATO_FLAGS="$<$<CONFIG:Debug>:${CMAKE_CXX_FLAGS_DEBUG}>")
add_dependencies(test_library sfumato)
