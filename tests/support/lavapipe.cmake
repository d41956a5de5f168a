# For tests that draw on Vulkan: an environment that gives them the quicker of the two lavapipes.
set(lavapipe_manifest share/vulkan/icd.d/lvp_icd.${CMAKE_SYSTEM_PROCESSOR}.json)
if(SFUMATO_GPU_TOOLS)
  set(SFUMATO_ON_LAVAPIPE GALLIVM_PERF=nopt VK_ICD_FILENAMES=${SFUMATO_GPU_TOOLS}/${lavapipe_manifest})
else()
  set(SFUMATO_ON_LAVAPIPE GALLIVM_PERF=nopt VK_ICD_FILENAMES=/usr/${lavapipe_manifest})
endif()
