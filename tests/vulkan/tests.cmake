if(NOT (SFUMATO_HAS_VULKAN AND SFUMATO_HAS_GLSLANG))
  set_target_properties(test_vulkan PROPERTIES EXCLUDE_FROM_ALL ON)
  set_tests_properties(vulkan PROPERTIES DISABLED ON)
  return()
endif()

target_link_libraries(test_vulkan PRIVATE test_conformance test_seeded sfumato_pipeline sfumato_unicode sfumato_volk)
target_compile_definitions(test_vulkan PRIVATE SFUMATO_GPU_TOOLS="${SFUMATO_GPU_TOOLS}")

# Run by hand, the program takes the machine's first GPU. Here it gets a lavapipe, under the validation layers.
set(lavapipe share/vulkan/icd.d/lvp_icd.${CMAKE_SYSTEM_PROCESSOR}.json)
set(common GALLIVM_PERF=nopt VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation)
set(debian ${common} VK_ICD_FILENAMES=/usr/${lavapipe}
    VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT)
set_tests_properties(vulkan PROPERTIES ENVIRONMENT "${debian};GTEST_FILTER=Vulkan*:Spirv*:*/floor")
