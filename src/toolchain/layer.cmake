find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19)
target_include_directories(sfumato_toolchain SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(sfumato_toolchain PRIVATE LLVM)

# Cached kernels are keyed by the code that made them, so a change here can never meet a stale one.
file(GLOB makers ${CMAKE_CURRENT_LIST_DIR}/llvm/* ${SFUMATO_SOURCE_DIR}/kernel/kernel.h
     ${SFUMATO_SOURCE_DIR}/runtime/cpu_binary.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${makers})
set(revision ${LLVM_PACKAGE_VERSION})
foreach(maker IN LISTS makers)
  file(SHA256 ${maker} digest)
  string(SHA256 revision ${revision}${digest})
endforeach()
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/cpu_toolchain.cpp
                            PROPERTIES COMPILE_DEFINITIONS SFUMATO_TOOLCHAIN_REVISION="${revision}")
