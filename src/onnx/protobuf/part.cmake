# The ONNX project's schema, as its own library has it compiled. ONNXConfig.cmake would also ask for protoc.
find_path(SFUMATO_ONNX_INCLUDE_DIR onnx/onnx-ml.pb.h)
find_library(SFUMATO_ONNX_LIBRARY onnx_proto)
find_package(PkgConfig REQUIRED)
pkg_check_modules(SFUMATO_PROTOBUF QUIET IMPORTED_TARGET protobuf)
if(SFUMATO_ONNX_INCLUDE_DIR AND SFUMATO_ONNX_LIBRARY AND SFUMATO_PROTOBUF_FOUND)
  sfumato_add_part()
  set_source_files_properties(${part_sources} PROPERTIES COMPILE_DEFINITIONS
                                                         "ONNX_ML;SFUMATO_VERSION=\"${PROJECT_VERSION}\"")
  target_include_directories(sfumato_onnx SYSTEM PRIVATE ${SFUMATO_ONNX_INCLUDE_DIR})
  target_link_libraries(sfumato_onnx PRIVATE ${SFUMATO_ONNX_LIBRARY} PkgConfig::SFUMATO_PROTOBUF)
endif()
