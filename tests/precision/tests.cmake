target_link_libraries(test_precision PRIVATE sfumato_api test_shape_classifier)
target_compile_definitions(test_precision PRIVATE SFUMATO_DEMO_MODEL="${PROJECT_SOURCE_DIR}/demo-model/weights")
# With no matrix atom, and the VAE's activations in f32.
set_tests_properties(precision PROPERTIES ENVIRONMENT "${SFUMATO_ON_LAVAPIPE}")

# With mma.sync, and those in bf16.
if(TARGET test_libnvrtc)
  add_dependencies(test_precision test_libnvrtc)
  add_test(NAME precision_cuda COMMAND test_precision)
  set_tests_properties(precision_cuda PROPERTIES ENVIRONMENT
      "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:test_libnvrtc>;SFUMATO_TEST_TARGET=cuda:sm_86")
endif()
