#!/usr/bin/env bash
# Gathers the libraries for another system in build/libraries/SYSTEM, where its toolchain file looks for them:
#   scripts/release/libraries.sh linux|windows|arm64|python-VERSION
# They are conda-forge's or Debian's builds. Where neither has one that suits, it is built from Debian's source.
set -euo pipefail
cd "$(dirname "$0")/../.."
system=${1:?Name a system: linux, windows or arm64}
root=$PWD/build/libraries/$system
toolchain=$PWD/cmake/toolchains/$system.cmake
work=$root/work

# Each step is done once for each list of arguments.
once() {
  local mark
  mark=$root/done/$(cksum <<<"$*" | cut -d' ' -f1)
  [[ -e $mark ]] && return
  echo "libraries.sh: $1 $2"
  mkdir -p "$root/done" "$work"
  ("$@") >"$work/log" 2>&1 &
  wait $! || { tail -n 40 "$work/log" >&2; exit 1; }
  touch "$mark"
}

from_conda() {
  rm -rf "$root/conda"
  CONDA_OVERRIDE_GLIBC=2.28 CONDA_OVERRIDE_WIN=10 micromamba create --yes --prefix "$root/conda" --override-channels \
    --channel conda-forge --platform "$@"
}

# With lists of its own, so that nothing of the system's changes.
own_apt() {
  apt-get -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=- -o Dir::State::Lists="$work/lists" \
    -o Dir::State::Status=/dev/null -o Dir::Cache="$work/cache" -o APT::Architecture=arm64 -o APT::Architectures=arm64 \
    -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)" "$@"
}

list_debian() {
  mkdir -p "$work/lists/partial" "$work/cache/archives/partial"
  for kind in "$@"; do
    apt-get indextargets --no-release-info --format "$kind \$(REPO_URI) \$(RELEASE) main" 'Identifier: Packages'
  done | sort -u >"$work/sources.list"
  own_apt update
}

from_debian_arm64() {
  own_apt install --yes --download-only --no-install-recommends "$@"
  for package in "$work"/cache/archives/*.deb; do dpkg --extract "$package" "$root/root"; done
  find "$root/root" -type l -lname '/*' | while read -r link; do
    ln --symbolic --force --no-dereference --relative "$root/root$(readlink "$link")" "$link"
  done
}

# Libraries that are only headers are the same everywhere.
headers_of() {
  dpkg --listfiles "$@" | grep -E '^/usr/(include|share/cmake|lib/cmake)/' | while read -r file; do
    [[ -d $file ]] || install -D --mode=644 "$file" "$root/own/${file#/usr/}"
  done
}

enter_source() {
  rm -rf "${work:?}/$1"
  mkdir "$work/$1"
  cd "$work/$1"
  own_apt source "$1"
  cd -- */
}

with_cmake() {
  enter_source "$1"
  cmake -B out -G Ninja --toolchain "$toolchain" --install-prefix "$root/own" -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_INSTALL_LIBDIR:PATH=lib -DBUILD_SHARED_LIBS=OFF -DBUILD_TESTING=OFF -DCMAKE_POSITION_INDEPENDENT_CODE=ON "${@:2}"
  cmake --build out --target install
}

with_mingw_autotools() {
  enter_source "$1"
  [[ -x configure ]] || autoreconf --install
  ./configure --host=x86_64-w64-mingw32 CC=x86_64-w64-mingw32-gcc-posix CFLAGS=-O2 --prefix="$root/own" \
    --disable-shared --disable-nls --disable-dependency-tracking "${@:3}"
  make -j"$(nproc)" -C "$2" install
  make install-pkgconfigDATA
}

# Others' builds of these are for another C++ library.
cxx_libraries() {
  once with_cmake fmtlib -DFMT_TEST=OFF -DFMT_DOC=OFF
  once with_cmake yaml-cpp -DYAML_CPP_BUILD_TOOLS=OFF -DYAML_CPP_BUILD_TESTS=OFF
  once headers_of libcli11-dev libxxhash-dev nlohmann-json3-dev
}

case $system in
  linux)
    once from_conda linux-64 sysroot_linux-64=2.28 libgcc-devel_linux-64=12.4 libstdcxx-devel_linux-64=12.4 libstdcxx \
      llvmdev=19.1.7 glslang=16.6.0 spirv-tools=2026.4 libonnx=1.22 cli11 fmt=12 libcurl libexif libiconv libjpeg-turbo \
      freetype libmicrohttpd libpng libutf8proc libwebp-base nlohmann_json openssl=3 patchelf xxhash yaml-cpp zlib
    ;;
  windows)
    once from_conda win-64 libcurl libiconv libpng libwebp-base openssl=3 zlib
    once list_debian deb-src
    cxx_libraries
    once with_cmake libjpeg-turbo -DENABLE_SHARED=OFF -DWITH_SIMD=OFF -DWITH_TURBOJPEG=OFF
    once with_cmake freetype -DFT_DISABLE_{BROTLI,BZIP2,HARFBUZZ,PNG,ZLIB}=ON
    once with_cmake utf8proc -DUTF8PROC_ENABLE_TESTING=OFF
    once with_mingw_autotools libexif libexif --disable-docs
    once with_mingw_autotools libmicrohttpd src --disable-https --disable-doc --disable-examples --disable-curl
    ;;
  python-*)
    once from_conda linux-64 "${system/-/=}" pip
    exit
    ;;
  arm64)
    once list_debian deb deb-src
    once from_debian_arm64 libc6-dev libgcc-12-dev libc++-19-dev libc++abi-19-dev libcurl4-openssl-dev libexif-dev \
      libfreetype-dev libjpeg-dev libmicrohttpd-dev libpng-dev libssl-dev libutf8proc-dev libwebp-dev
    cxx_libraries
    ;;
  *)
    echo "libraries.sh: no such system: $system. Choose linux, windows or arm64." >&2
    exit 2
    ;;
esac
once headers_of libvulkan-dev libvulkan-volk-dev
