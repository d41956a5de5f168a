#!/usr/bin/env bash
# Installs the packages that are missing for each purpose named: scripts/setup.sh [PURPOSE...]
# It knows Debian's, Ubuntu's and Homebrew's. It keeps to bash 3.2, which is what macOS has.
# The purpose `gpu` adds newer tools from conda-forge, in the folder that cmake/GpuTools.cmake looks in.
set -euo pipefail

debian_packages() {
  case $1 in
    build)
      echo ccache clang-19 cmake lld-19 llvm-19-dev make esbuild ninja-build pkgconf ca-certificates libcli11-dev \
        libcpp-httplib-dev libcurl4-openssl-dev libexif-dev libfmt-dev libgmock-dev libgtest-dev libjpeg-dev \
        libpng-dev libssl-dev libutf8proc-dev libwebp-dev libxxhash-dev libyaml-cpp-dev nlohmann-json3-dev \
        glslang-dev libvulkan-dev libvulkan-volk-dev spirv-tools libonnx-dev libprotobuf-dev libmicrohttpd-dev \
        libfreetype-dev fonts-dejavu-core
      ;;
    test) echo chromium chromium-driver fish mesa-vulkan-drivers nodejs qemu-user vulkan-validationlayers zsh ;;
    gpu) ;;
    package) echo dpkg-dev file ;;
    lint) echo clang-format-19 clang-tidy-19 git libclang-19-dev node-typescript shellcheck ;;
    wasm) echo libc++-19-dev-wasm32 libc++abi-19-dev-wasm32 libclang-rt-19-dev-wasm32 wasi-libc ;;
    web) echo esbuild ;;
    sanitize) echo libclang-rt-19-dev ;;
    python) echo python3 python3-dev python3-venv ;;
    cluster) echo iproute2 mount util-linux ;;
    kit) echo binutils git python3-pip ;;
    release) echo autoconf automake autopoint binutils dpkg-dev g++-mingw-w64-x86-64-posix libtool ;;
    emulate) echo bubblewrap wine wine64 xauth xvfb ;;
    *)
      echo "setup.sh: no such purpose: $1. Choose from: build test gpu package lint wasm web sanitize python" \
        "cluster kit release emulate" >&2
      return 2
      ;;
  esac
}

name_on_ubuntu() {
  case $1 in
    chromium) echo chromium-browser ;;
    chromium-driver) echo chromium-chromedriver ;;
    libjpeg-dev) echo libjpeg-turbo8-dev ;;
    *) echo "$1" ;;
  esac
}

# A Mac builds the program, the library and the server's page. The rest is done under Linux.
install_from_homebrew() {
  local package
  if ! command -v brew >/dev/null; then
    echo "setup.sh: the libraries come from Homebrew, which is missing. Install it and run this again." >&2
    exit 1
  fi
  for package in ccache cli11 cmake curl esbuild fmt jpeg-turbo libexif libmicrohttpd libpng llvm@19 ninja \
    nlohmann-json openssl@3 pkgconf utf8proc webp xxhash yaml-cpp freetype font-dejavu; do
    brew list "$package" >/dev/null 2>&1 || brew install "$package"
  done
}

install_gpu_tools() {
  local prefix=${SFUMATO_GPU_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/sfumato-gpu-tools}
  local list action=create package unpacked
  list=$(dirname "$0")/gpu-tools.txt
  if cmp --silent "$list" "$prefix/installed.txt"; then return; fi
  if ! command -v micromamba >/dev/null; then
    echo "setup.sh: the GPU tools come from conda-forge, and micromamba is missing. Install it and run this again." >&2
    echo "Sfumato builds without them, but then has no WebGPU, and no cooperative matrices on Vulkan." >&2
    exit 1
  fi
  echo "Installing with micromamba, into $prefix: $(grep -v '^#' "$list" | xargs)"
  if [[ -d $prefix/conda-meta ]]; then action=install; fi
  micromamba "$action" --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge --file "$list"
  # Sfumato's packages bundle these, and micromamba leaves their licences in its own cache.
  for package in glslang spirv-tools wgpu-native; do
    unpacked=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$prefix/conda-meta/$package"-[0-9]*.json)
    install -D --mode=644 --target-directory="$prefix/share/licenses/$package" "$unpacked"/info/licenses/*
  done
  cp "$list" "$prefix/installed.txt"
}

if [[ $(uname) == Darwin ]]; then
  install_from_homebrew
  exit
fi

wanted=()
for purpose in "${@:-build}"; do
  names=$(debian_packages "$purpose")
  for package in $names; do
    # Mint and Pop!_OS name it in ID_LIKE.
    if grep -qsE '^ID(_LIKE)?=.*ubuntu' /etc/os-release; then package=$(name_on_ubuntu "$package"); fi
    wanted+=("$package")
  done
done

if [[ " $* " == *" gpu "* ]]; then install_gpu_tools; fi
((${#wanted[@]} > 0)) || exit 0

if ! command -v apt-get >/dev/null; then
  echo "This is neither Debian nor Ubuntu, so nothing is installed. It needs its equivalents of: ${wanted[*]}"
  exit 0
fi

missing=()
for package in "${wanted[@]}"; do
  [[ $(dpkg-query --show --showformat='${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] ||
    missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

as_root=()
if ((EUID != 0)); then
  if ! command -v sudo >/dev/null; then
    echo "Some packages are missing. As root, run: apt-get install ${missing[*]}" >&2
    exit 1
  fi
  as_root=(sudo)
fi

echo "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
# One broken source fails the update, yet the others may have all that is needed.
"${as_root[@]}" apt-get update -qq || true
if [[ " ${missing[*]} " == *" clang-19 "* ]] && ! apt-cache show clang-19 >/dev/null 2>&1; then
  echo "setup.sh: this release has no clang 19. Build on Debian 12 or Ubuntu 24.04, or later." \
    "The tarball and the wheel run here as they are; see docs/platforms.md." >&2
  exit 1
fi
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
