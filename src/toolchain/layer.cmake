# Cached kernels are keyed by the code that made them, so a change here can never meet a stale one.
file(GLOB_RECURSE makers ${CMAKE_CURRENT_LIST_DIR}/* ${SFUMATO_SOURCE_DIR}/codegen/*)
list(APPEND makers ${SFUMATO_SOURCE_DIR}/kernel/kernel.h ${SFUMATO_SOURCE_DIR}/runtime/cpu_binary.h
     ${SFUMATO_SOURCE_DIR}/runtime/gpu_binary.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${makers})
set(revision "")
foreach(maker IN LISTS makers)
  file(SHA256 ${maker} digest)
  string(SHA256 revision ${revision}${digest})
endforeach()
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/toolchain.cpp
                            PROPERTIES COMPILE_DEFINITIONS SFUMATO_TOOLCHAIN_REVISION="${revision}")
