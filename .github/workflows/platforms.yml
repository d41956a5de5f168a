# Builds, tests and packages on each system itself. The files to download are each job's artifact.
name: platforms

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    container:
      image: debian:12
      # The bare roots need namespaces of their own.
      options: --privileged
    strategy:
      fail-fast: false
      matrix:
        command: [.ci/run, make release-check-platforms]
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends bzip2 ca-certificates curl git make
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: ${{ matrix.command }}
      - if: matrix.command != '.ci/run'
        uses: actions/upload-artifact@v4
        with:
          name: from-linux
          path: |
            build/dist
            build/share/sfumato/kernels
            build/share/sfumato/web

  ubuntu:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: make demo

  macos:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: make release-macos
      - run: build/venv/bin/python -m pytest tests/platforms/every_system_check.py
      - uses: actions/upload-artifact@v4
        with:
          name: macos
          path: build/dist

  windows:
    # Only Linux's build can fill the kernel stores.
    needs: linux
    runs-on: windows-2025
    timeout-minutes: 90
    defaults:
      run:
        shell: msys2 {0}
    steps:
      - run: git config --global core.autocrlf false
        shell: pwsh
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: from-linux
          path: build
      - uses: msys2/setup-msys2@v2
        with:
          msystem: UCRT64
          pacboy: >-
            binutils:p clang:p cli11:p cmake:p curl-winssl:p esbuild:p fmt:p freetype:p gcc:p libexif:p libiconv:p
            libjpeg-turbo:p libmicrohttpd:p libpng:p libutf8proc:p libwebp:p lld:p ninja:p nlohmann-json:p openssl:p
            pkgconf:p python:p python-numpy:p python-pillow:p python-pyelftools:p python-pytest:p ttf-dejavu:p
            vulkan-headers:p vulkan-volk:p xxhash:p yaml-cpp:p
      - name: Test the zip that was cross-built
        run: python -m pytest tests/platforms/every_system_check.py
      - name: Build and package here
        run: |
          rm build/dist/*
          cmake --preset msys2
          cmake --build --preset msys2 --target sfumato
          python scripts/release/package.py windows
      - run: python -m pytest tests/platforms/every_system_check.py
      - uses: actions/upload-artifact@v4
        with:
          name: windows
          path: build/dist
