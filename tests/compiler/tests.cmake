target_link_libraries(test_compiler PRIVATE test_conformance)

# Freestanding, so that clang and lld alone can build it for Arm.
find_program(CROSS_CLANG NAMES clang++-19 clang++)
if(CROSS_CLANG)
  add_custom_command(
    OUTPUT neon_runner
    COMMAND ${CROSS_CLANG} --target=aarch64-linux-gnu -std=c++20 -O2 -ffreestanding -fno-exceptions -nostdlib -static
            -fuse-ld=lld ${CMAKE_CURRENT_LIST_DIR}/neon/runner.cc -o neon_runner
    DEPENDS ${CMAKE_CURRENT_LIST_DIR}/neon/runner.cc)
  add_custom_target(build_neon_runner DEPENDS neon_runner)
  add_dependencies(test_compiler build_neon_runner)
endif()
