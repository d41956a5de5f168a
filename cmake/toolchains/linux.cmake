# For any x86-64 Linux: conda-forge's glibc 2.28 and libraries.
set(system linux)
set(triple x86_64-conda-linux-gnu)
set(prefixes /conda /own)
include(${CMAKE_CURRENT_LIST_DIR}/common.cmake)

set(CMAKE_SYSROOT ${libraries}/conda/${triple}/sysroot)
set(CMAKE_C_COMPILER_EXTERNAL_TOOLCHAIN ${libraries}/conda)
set(CMAKE_CXX_COMPILER_EXTERNAL_TOOLCHAIN ${libraries}/conda)
foreach(kind IN ITEMS EXE SHARED MODULE)
  string(APPEND CMAKE_${kind}_LINKER_FLAGS_INIT " -L${libraries}/conda/lib -Wl,-rpath,${libraries}/conda/lib")
endforeach()
# glibc's own needs conversion modules that small containers leave out.
set(Iconv_IS_BUILT_IN OFF)
# A wheel's build brings its own Python and nanobind.
list(APPEND CMAKE_FIND_ROOT_PATH ${Python_ROOT_DIR} ${CMAKE_PREFIX_PATH})
