#!/usr/bin/env bash
# Installs the Debian packages that are missing for each purpose named: scripts/setup.sh [PURPOSE...]
# The purpose `gpu` adds newer tools from conda-forge, in the folder that cmake/GpuTools.cmake looks in.
set -euo pipefail

declare -A packages_for=(
  [build]="ccache clang-19 cmake lld-19 llvm-19-dev make esbuild ninja-build pkgconf ca-certificates libcli11-dev
           libcpp-httplib-dev libcurl4-openssl-dev libexif-dev libfmt-dev libgmock-dev libgtest-dev libjpeg-dev
           libpng-dev libssl-dev libutf8proc-dev libwebp-dev libxxhash-dev libyaml-cpp-dev nlohmann-json3-dev
           glslang-dev libvulkan-dev libvulkan-volk-dev spirv-tools libonnx-dev libprotobuf-dev libmicrohttpd-dev
           libstb-dev fonts-dejavu-core"
  [test]="chromium chromium-driver fish mesa-vulkan-drivers nodejs qemu-user vulkan-validationlayers zsh"
  [gpu]=""
  [package]="dpkg-dev file"
  [lint]="clang-format-19 clang-tidy-19 git libclang-19-dev node-typescript shellcheck"
  [wasm]="libc++-19-dev-wasm32 libc++abi-19-dev-wasm32 libclang-rt-19-dev-wasm32 wasi-libc"
  [web]="esbuild"
  [sanitize]="libclang-rt-19-dev"
  [python]="python3 python3-dev python3-venv"
  [cluster]="iproute2 mount util-linux"
  [kit]="binutils git python3-pip"
)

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

wanted=()
for purpose in "${@:-build}"; do
  if [[ ! -v packages_for[$purpose] ]]; then
    echo "setup.sh: no such purpose: $purpose. Choose from: ${!packages_for[*]}" >&2
    exit 2
  fi
  read -ra names <<<"${packages_for[$purpose]//$'\n'/ }"
  wanted+=("${names[@]}")
done

if [[ " $* " == *" gpu "* ]]; then install_gpu_tools; fi
((${#wanted[@]} > 0)) || exit 0

if ! command -v apt-get >/dev/null; then
  echo "This is not a Debian system, so nothing is installed. It needs its equivalents of: ${wanted[*]}"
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
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
