target_link_libraries(test_webgpu PRIVATE test_conformance test_pictures sfumato_codegen)
if(SFUMATO_HAS_WEBGPU)
  set_source_files_properties(webgpu/fault_test.cpp PROPERTIES COMPILE_OPTIONS ${SFUMATO_WEBGPU_OPTIONS})
else()
  set_source_files_properties(webgpu/fault_test.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()

# Run by hand, the program takes the machine's first GPU. Here it gets lavapipe, which compiles faster unoptimised.
set(lavapipe ${SFUMATO_GPU_TOOLS}/share/vulkan/icd.d/lvp_icd.${CMAKE_SYSTEM_PROCESSOR}.json)
set_tests_properties(webgpu PROPERTIES ENVIRONMENT "VK_ICD_FILENAMES=${lavapipe};GALLIVM_PERF=nopt")
