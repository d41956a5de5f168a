if(NOT SFUMATO_HAS_CUDA OR NOT SFUMATO_HAS_NVRTC)
  message(STATUS "The CUDA back end is left out, so its tests are too")
  set_target_properties(test_cuda PROPERTIES EXCLUDE_FROM_ALL ON)
  set_tests_properties(cuda PROPERTIES DISABLED ON)
  return()
endif()
set(here ${CMAKE_CURRENT_LIST_DIR})

# With the real NVRTC, and on a real GPU if there is one.
target_link_libraries(test_cuda PRIVATE test_conformance)
set(toolkits ${SFUMATO_GPU_TOOLS}/targets/${CMAKE_SYSTEM_PROCESSOR}-linux $ENV{CUDA_HOME} /usr/local/cuda)
find_path(SFUMATO_CUDA_HEADERS cuda.h HINTS ${toolkits} PATH_SUFFIXES include)
if(SFUMATO_CUDA_HEADERS)
  set_source_files_properties(${here}/declarations_test.cpp PROPERTIES COMPILE_OPTIONS -idirafter${SFUMATO_CUDA_HEADERS})
endif()
if(SFUMATO_GPU_TOOLS)
  # Where the product will look for it, among other places.
  set_tests_properties(cuda PROPERTIES ENVIRONMENT CONDA_PREFIX=${SFUMATO_GPU_TOOLS})
endif()

add_executable(time_cuda_ops ${here}/time_ops_main.cpp ${here}/heavy_ops.cpp)
target_link_libraries(time_cuda_ops PRIVATE test_backends)

# For `make release-check-spills`.
add_executable(check_cuda_spills EXCLUDE_FROM_ALL ${here}/spills_main.cpp)
target_link_libraries(check_cuda_spills PRIVATE test_seeded sfumato_pipeline sfumato_toolchain)

# Stand-ins for NVIDIA's two libraries, under their names. Any program uses them if LD_LIBRARY_PATH names their folder.
set(stand_ins ${PROJECT_BINARY_DIR}/tests/cuda-stand-ins)
add_library(test_libcuda SHARED ${here}/emulated/driver_kernels.cpp ${here}/emulated/driver_memory.cpp
                                ${here}/emulated/emulator.cpp ${here}/emulated/ptx.cpp)
target_include_directories(test_libcuda PUBLIC ${SFUMATO_SOURCE_DIR})
target_link_libraries(test_libcuda PUBLIC test_simt PRIVATE test_simt_library fmt::fmt-header-only)
target_compile_definitions(test_libcuda PRIVATE SFUMATO_TEST_DRIVER="$<TARGET_FILE:test_libcuda>")
set_source_files_properties(${here}/emulated/ptx.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")
add_library(test_libnvrtc SHARED ${here}/emulated/test_nvrtc.cpp)
target_link_libraries(test_libnvrtc PUBLIC test_libcuda)
set_target_properties(test_libcuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${stand_ins})
set_target_properties(test_libnvrtc PROPERTIES OUTPUT_NAME nvrtc SOVERSION 13 LIBRARY_OUTPUT_DIRECTORY ${stand_ins})

# A program of its own, since a process can have only one library of each name.
add_executable(test_cuda_emulated ${here}/emulated/device_test.cpp)
target_link_libraries(test_cuda_emulated PRIVATE test_libnvrtc test_conformance test_pictures GTest::gmock GTest::gtest_main)
add_test(NAME cuda_emulated COMMAND test_cuda_emulated)
set_tests_properties(cuda_emulated PROPERTIES ENVIRONMENT SFUMATO_NVRTC=)
