# Not by find_package: Debian's configuration is an error unless glslang's programs are installed too. Which of these
# libraries exist depends on the release.
find_path(GLSLANG_INCLUDE_DIR glslang/Public/resource_limits_c.h)
set(glslang_libraries "")
foreach(name IN ITEMS glslang-default-resource-limits SPIRV glslang MachineIndependent OGLCompiler OSDependent
                      GenericCodeGen SPIRV-Tools-opt SPIRV-Tools)
  find_library(GLSLANG_LIBRARY_${name} ${name})
  if(GLSLANG_LIBRARY_${name})
    list(APPEND glslang_libraries ${GLSLANG_LIBRARY_${name}})
  endif()
endforeach()

if(GLSLANG_INCLUDE_DIR AND GLSLANG_LIBRARY_glslang-default-resource-limits AND GLSLANG_LIBRARY_SPIRV-Tools-opt)
  sfumato_add_part()
  target_include_directories(sfumato_toolchain SYSTEM PRIVATE ${GLSLANG_INCLUDE_DIR})
  target_link_libraries(sfumato_toolchain PRIVATE ${glslang_libraries})
  # For cooperative matrices, which the glslang that is linked in may predate.
  sfumato_bundle(glslang libglslang.so.16)
  sfumato_bundle(spirv-tools libSPIRV-Tools.so libSPIRV-Tools-opt.so)
endif()
