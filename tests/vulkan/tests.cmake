if(NOT (SFUMATO_HAS_VULKAN AND SFUMATO_HAS_GLSLANG))
  set_target_properties(test_vulkan PROPERTIES EXCLUDE_FROM_ALL ON)
  set_tests_properties(vulkan PROPERTIES DISABLED ON)
  return()
endif()

target_link_libraries(test_vulkan PRIVATE test_conformance test_pictures test_redrawings sfumato_unicode sfumato_volk)
target_compile_definitions(test_vulkan PRIVATE SFUMATO_GPU_TOOLS="${SFUMATO_GPU_TOOLS}")

# Run by hand, the program takes the machine's first GPU. Here it gets a lavapipe, under the validation layers. Nearly
# all the time goes to lavapipe's compiler, so every build shares its cache.
set(lavapipe share/vulkan/icd.d/lvp_icd.${CMAKE_SYSTEM_PROCESSOR}.json)
set(common VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation MESA_SHADER_CACHE_DIR=${PROJECT_SOURCE_DIR}/build)
set(debian ${common} VK_ICD_FILENAMES=/usr/${lavapipe} GALLIVM_PERF=nopt
    VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT)
set(newer ${debian})
if(SFUMATO_GPU_TOOLS)
  # Its layers need its libstdc++. Cooperative matrices compile faster with LLVM's optimiser than without.
  set(newer ${common} VK_ICD_FILENAMES=${SFUMATO_GPU_TOOLS}/${lavapipe} LD_LIBRARY_PATH=${SFUMATO_GPU_TOOLS}/lib
      VK_LAYER_PATH=${SFUMATO_GPU_TOOLS}/share/vulkan/explicit_layer.d VK_LAYER_VALIDATE_SYNC=1
      VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC=1)
endif()

function(run_on_lavapipe name environment filter)
  if(NOT TEST ${name})
    add_test(NAME ${name} COMMAND test_vulkan ${ARGN})
  endif()
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${${environment}};GTEST_FILTER=${filter}" TIMEOUT 1800)
endfunction()

run_on_lavapipe(vulkan debian "VulkanDevice.*:VulkanMemory.IsChosen*:Spirv.*:*/floor")
run_on_lavapipe(vulkan_newer newer "VulkanDevice.*:*/halves:*.Default*/matrices:*.EveryHalf*/matrices")
# The sanitizers see nothing in a whole pipeline that they do not see above.
if(NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
  run_on_lavapipe(vulkan_pipelines debian "Pictures.Sd1*:VulkanMemory.FourTiny*")
endif()
# For `make test-vulkan`.
run_on_lavapipe(vulkan_slow_families debian "Pictures.Sd2:Pictures.Sdxl:Pictures.Redrawn" CONFIGURATIONS slow)
run_on_lavapipe(vulkan_slow_halves newer "Pictures.*InHalves:*.NaN*/matrices:*.Spanned*/matrices" CONFIGURATIONS slow)
# For `make release-check-vulkan`.
run_on_lavapipe(vulkan_slowest newer "Pictures.WithMatrices:*.Random*/matrices" CONFIGURATIONS slowest)
