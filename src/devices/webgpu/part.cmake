if(SFUMATO_GPU_TOOLS)
  sfumato_add_part()
  # Searched last, because the folder also holds newer copies of the system's headers.
  set(SFUMATO_WEBGPU_OPTIONS -idirafter${SFUMATO_GPU_TOOLS}/include)
  set_source_files_properties(${part_sources} PROPERTIES COMPILE_OPTIONS ${SFUMATO_WEBGPU_OPTIONS})
  sfumato_bundle(wgpu-native libwgpu_native.so)
endif()
