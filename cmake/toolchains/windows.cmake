# For x64 Windows: Debian's MinGW-w64, with clang as on every system. A kernel store is found by the kernels' IR, and
# another compiler could evaluate arguments, and so emit that IR, in another order.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(system windows)
set(triple x86_64-w64-mingw32)
set(prefixes /own /conda/Library)
execute_process(COMMAND ${triple}-g++-posix -print-file-name= OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
set(link_flags "-L${runtime} -static -pthread")
include(${CMAKE_CURRENT_LIST_DIR}/common.cmake)

set(CMAKE_RC_COMPILER ${triple}-windres)
# clang would take the libstdc++ that has no threads. And GCC built this one with emulated thread-local storage.
set(headers ${runtime}include/c++)
set(CMAKE_CXX_FLAGS_INIT "-femulated-tls -nostdinc++ -isystem ${headers} -isystem ${headers}/${triple}")
