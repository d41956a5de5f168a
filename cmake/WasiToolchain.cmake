# clang with Debian's wasi-libc and libc++ for wasm32, which have no exceptions.
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR wasm32)
set(WASI ON)
set(CMAKE_C_COMPILER_TARGET wasm32-wasi)
set(CMAKE_CXX_COMPILER_TARGET wasm32-wasi)
# Every browser that has WebGPU has these instructions.
set(CMAKE_CXX_FLAGS_INIT "-fno-exceptions -fno-stack-protector -msimd128 -mbulk-memory -mnontrapping-fptoint")
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)

# The header-only libraries are the host's. The compiler already looks there, after its own C library.
set(CMAKE_INCLUDE_PATH /usr/include)
