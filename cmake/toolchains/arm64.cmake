# For Linux on Arm with libc++, from Debian's arm64 packages.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(system arm64)
set(triple aarch64-linux-gnu)
set(prefixes /own /root/usr)
include(${CMAKE_CURRENT_LIST_DIR}/common.cmake)

set(CMAKE_SYSROOT ${libraries}/root)
set(CMAKE_LIBRARY_ARCHITECTURE ${triple})
set(ENV{PKG_CONFIG_LIBDIR} ${CMAKE_SYSROOT}/usr/lib/${triple}/pkgconfig:${CMAKE_SYSROOT}/usr/share/pkgconfig)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
set(llvm ${CMAKE_SYSROOT}/usr/lib/llvm-19)
# Its headers must come before the C library's, which some packages name with -isystem.
set(CMAKE_CXX_FLAGS_INIT "-nostdinc++ -I${llvm}/include/c++/v1")
set(CMAKE_CXX_STANDARD_LIBRARIES_INIT "-nostdlib++ ${llvm}/lib/libc++.a ${llvm}/lib/libc++abi.a")
