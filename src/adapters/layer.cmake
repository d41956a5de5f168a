# Without fused multiply-adds, a merged weight has the same bits on every processor.
target_compile_options(sfumato_adapters PRIVATE -ffp-contract=off)
if(WASI)
  # Every browser with WebGPU has SIMD, and this one loop is most of the time that a switch takes.
  set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/low_rank.cpp PROPERTIES COMPILE_OPTIONS "-O2;-msimd128")
endif()
