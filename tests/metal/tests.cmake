if(NOT (SFUMATO_HAS_METAL AND SFUMATO_HAS_MSL))
  message(STATUS "The Metal back end is left out, so its tests are too")
  set_target_properties(test_metal PROPERTIES EXCLUDE_FROM_ALL ON)
  set_tests_properties(metal PROPERTIES DISABLED ON)
  return()
endif()

# The stand-in for macOS. SFUMATO_METAL_LIBRARY makes the real device load it.
file(GLOB driver_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/driver/*.cpp)
add_library(test_metal_driver SHARED ${driver_sources})
target_link_libraries(test_metal_driver PRIVATE test_simt_library fmt::fmt Threads::Threads)
target_compile_definitions(test_metal_driver PRIVATE SFUMATO_SHIM_FOLDER="${CMAKE_CURRENT_LIST_DIR}/driver"
                           INTERFACE SFUMATO_METAL_DRIVER="$<TARGET_FILE:test_metal_driver>")
# Its ids are integers, where the device declares pointers.
target_compile_options(test_metal_driver PRIVATE -fno-sanitize=function)

target_link_libraries(test_metal PRIVATE test_conformance test_metal_driver test_pictures test_seeded)
