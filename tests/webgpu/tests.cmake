target_link_libraries(test_webgpu PRIVATE test_conformance test_pictures sfumato_codegen)
if(SFUMATO_HAS_WEBGPU)
  set_source_files_properties(webgpu/fault_test.cpp PROPERTIES COMPILE_OPTIONS ${SFUMATO_WEBGPU_OPTIONS})
else()
  set_source_files_properties(webgpu/fault_test.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()

# Run by hand, the program takes the machine's first GPU. Here it gets lavapipe, which compiles faster unoptimised.
set(lavapipe ${SFUMATO_GPU_TOOLS}/share/vulkan/icd.d/lvp_icd.${CMAKE_SYSTEM_PROCESSOR}.json)
set(on_lavapipe VK_ICD_FILENAMES=${lavapipe} GALLIVM_PERF=nopt)
set(other_families WebGpuPicture.Sd2*:WebGpuPicture.Sdxl*)
set(left_out ${other_families})
if(CMAKE_BUILD_TYPE STREQUAL "Debug")
  # The sanitizers would see nothing new in these. Lavapipe leaks, from libraries that are unloaded before the report.
  set(left_out WebGpuPicture.*:*.RandomSchedules/*)
  list(APPEND on_lavapipe ASAN_OPTIONS=detect_leaks=0)
endif()
set_tests_properties(webgpu PROPERTIES ENVIRONMENT "${on_lavapipe};GTEST_FILTER=-${left_out}")

# For `make release-check-webgpu`.
add_test(NAME webgpu_families COMMAND test_webgpu --gtest_filter=${other_families} CONFIGURATIONS slowest)
set_tests_properties(webgpu_families PROPERTIES ENVIRONMENT "${on_lavapipe}")
