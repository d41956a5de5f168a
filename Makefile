# Short names for the CMake presets. docs/development.md describes each target.

PYTHON ?= python3
VENV := build/venv
ACTIONLINT := build/actionlint/bin/actionlint
PRESET := $(if $(filter Darwin,$(shell uname)),macos,release)
BIOME := build/biome/bin/biome
PEERS_PYTHON ?= $$(python3 -m bench.environment $(1))
# Tracked or new, but not ignored.
files = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))
CXX_FILES = $(call files,'*.h' '*.hpp' '*.cpp' '*.cc' '*.c')

.PHONY: all configure programs demo deb test sanitize wasm format lint lint-format lint-scripts lint-tidy bench \
        release-check release-check-pictures release-check-limits release-check-scaling release-check-plans release-check-spills \
        release-check-sanitize release-check-targets release-check-vulkan release-check-webgpu test-vulkan gpu-kit \
        web lint-web release-check-load release-check-browser release-check-fuzz clean \
        wheel stub release-check-wheel release-check-diffusers release-check-batch release-check-convert \
        release-check-quantised release release-linux release-wheels release-windows release-macos kernel-stores \
        release-check-platforms release-check-docs lint-systems lint-workflow
# The targets share build folders, and Ninja already uses every core.
.NOTPARALLEL:

all: configure
	cmake --build --preset $(PRESET) --target sfumato sfumato_shared web

configure:
	@command -v cmake >/dev/null || { echo 'CMake is missing. `make demo` installs what the build needs.'; exit 1; }
	cmake --preset $(PRESET) --log-level=WARNING >/dev/null

programs: setup-build configure
	cmake --build --preset $(PRESET) --target sfumato seeded_model

setup-%:
	@scripts/setup.sh $*

demo: web
	build/bin/sfumato generate -m demo -p "a happy yellow star on a black background" --seed 1 -o demo.png
	@echo "That was the built-in toy model, which knows only a few shapes. For other pictures, give"
	@echo "build/bin/sfumato generate a Stable Diffusion checkpoint with -m."

# Without the GPU tools, setup.sh says what the package will lack.
deb: setup-build setup-wasm setup-web setup-package
	@scripts/setup.sh gpu || true
	$(MAKE) all
	cd build && cpack

wheel: setup-build setup-wasm setup-web $(VENV)/installed
	rm -f build/dist/sfumato-*-linux_*.whl
	$(VENV)/bin/pip wheel --no-deps --wheel-dir build/dist .

# The files to download, in build/dist.
release: release-linux release-wheels release-windows

# Builds the targets $(2) with the preset $(1), which is for another system.
define build_for
	scripts/release/libraries.sh $(1)
	cmake --preset $(1) --log-level=WARNING >/dev/null
	cmake --build --preset $(1) --target $(2)
endef

release-linux: setup-release setup-gpu web $(VENV)/installed
	$(call build_for,linux,sfumato sfumato_shared)
	$(VENV)/bin/python scripts/release/package.py linux

release-wheels: setup-release setup-gpu web $(VENV)/installed
	for each in linux python-3.11 python-3.12; do scripts/release/libraries.sh $$each || exit; done
	$(VENV)/bin/python scripts/release/package.py wheels

kernel-stores: setup-build setup-gpu configure
	cmake --build --preset release --target fill_kernel_stores
	build/bin/fill_kernel_stores build/share/sfumato/kernels cpu:x86-64-v3 cpu:x86-64-v4 vulkan vulkan:f16 vulkan:matrix

release-windows: setup-release web kernel-stores $(VENV)/installed
	$(call build_for,windows,sfumato)
	$(VENV)/bin/python scripts/release/package.py windows

# On a Mac.
release-macos: setup-build all $(VENV)/installed
	$(VENV)/bin/python scripts/release/package.py macos

release-check-platforms: setup-emulate setup-test release programs
	$(call build_for,arm64,sfumato)
	$(VENV)/bin/python -m pytest tests/platforms/*_check.py $(ARGS)

stub: setup-build $(VENV)/installed configure
	cmake --build --preset release --target python
	$(VENV)/bin/python -m nanobind.stubgen -i build/python -m sfumato._native -o python/sfumato/_native.pyi

# ctest hides the output of a program that passes, so what it skipped is shown afterwards.
define run_tests
	cmake --build --preset $(1) $(addprefix --target test_,$(3))
	ctest --preset $(1) --parallel $$(nproc) $(if $(3),-R '^($(subst $() ,|,$(strip $(3))))$$')
	@sed -n '/: Skipped$$/{n;s/^/skipped: /p};s/^SKIPPED /skipped: /p' $(2)/Testing/Temporary/LastTest.log | sort | uniq -c
endef

test: setup-build setup-wasm setup-web setup-test $(VENV)/installed configure
	$(call run_tests,release,build)

define run_vulkan_tests
	cmake --build --preset release --target test_vulkan
	ctest --preset release --parallel $$(nproc) --build-config $(1) --tests-regex vulkan_$(1)
endef

test-vulkan: setup-build setup-test setup-gpu configure
	$(call run_vulkan_tests,slow)

# Those that read strangers' bytes. The others link the compiler, and a second build of that would take a cold CI run
# past an hour.
SANITIZED = base checkpoint formats hub image os raster text
sanitize: setup-build setup-test setup-sanitize
	cmake --preset debug --log-level=WARNING >/dev/null
	$(call run_tests,debug,build/debug,$(SANITIZED))

release-check-docs: web programs $(VENV)/installed
	$(VENV)/bin/python tests/project/check_docs.py

release-check-sanitize:
	$(MAKE) sanitize SANITIZED=

wasm: setup-build setup-wasm
	cmake --preset wasm --log-level=WARNING >/dev/null
	cmake --build --preset wasm

web: setup-build setup-wasm setup-web all

$(VENV)/installed: scripts/requirements.txt | setup-python
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

$(BIOME):
	@command -v micromamba >/dev/null || { echo 'Biome comes from conda-forge. Install micromamba first.'; exit 1; }
	micromamba create --quiet --yes --prefix $(CURDIR)/build/biome --override-channels --channel conda-forge biome=2.4.10

$(ACTIONLINT): | $(BIOME)
	micromamba create --quiet --yes --prefix $(CURDIR)/build/actionlint --override-channels --channel conda-forge actionlint=1.7

format: setup-lint $(VENV)/installed $(BIOME)
	$(BIOME) check --write --linter-enabled=false
	@clang-format-19 -i $(CXX_FILES)
	$(VENV)/bin/ruff format

lint: lint-format lint-scripts lint-web lint-workflow lint-tidy lint-systems

lint-format: setup-lint $(VENV)/installed
	@clang-format-19 --dry-run --Werror $(or $(CXX_FILES),$(error git lists no sources here))
	$(VENV)/bin/ruff format --check

lint-scripts: setup-lint $(VENV)/installed
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy
	$(VENV)/bin/mypy --config-file python/mypy.ini
	shellcheck .ci/run $(call files,'*.sh')

lint-web: setup-lint $(BIOME)
	$(BIOME) ci --error-on-warnings --colors=off
	tsc --project web/tsconfig.page.json
	tsc --project web/tsconfig.worker.json

lint-tidy: setup-build setup-lint $(VENV)/installed configure
	python3 scripts/tidy.py

lint-systems: setup-build setup-lint $(VENV)/installed
	$(VENV)/bin/python scripts/tidy_other_systems.py

lint-workflow: setup-lint $(ACTIONLINT)
	$(ACTIONLINT) $(call files,'.github/workflows/*')

bench: programs setup-python
	python3 -m bench $(ARGS)

release-check: release-check-sanitize release-check-pictures release-check-limits release-check-scaling release-check-plans release-check-spills release-check-targets \
               release-check-load release-check-vulkan release-check-webgpu release-check-fuzz release-check-wheel release-check-diffusers \
               release-check-batch release-check-convert release-check-quantised release-check-onnx release-check-platforms \
               release-check-docs

release-check-convert: programs setup-python
	python=$(PEERS_PYTHON) && "$$python" tests/oracle/converted_in_diffusers.py
	python=$(call PEERS_PYTHON,--sdcpp) && "$$python" tests/oracle/converted_in_sdcpp.py $(ARGS)

release-check-pictures: programs setup-python
	python=$(PEERS_PYTHON) && "$$python" tests/oracle/full_size.py --work build/bench $(ARGS)

release-check-scaling: programs setup-python
	python3 -m bench.scaling $(ARGS)

release-check-quantised: programs setup-python
	python3 -m bench.quantised $(ARGS)

release-check-limits: programs setup-python
	python3 -m bench.limits $(ARGS)

release-check-targets: setup-build setup-test setup-gpu configure
	cmake --build --preset release --target check_targets
	CONDA_PREFIX=$${SFUMATO_GPU_TOOLS:-$${XDG_CACHE_HOME:-$$HOME/.cache}/sfumato-gpu-tools} \
	    build/tests/bin/check_targets $(ARGS)

release-check-webgpu: setup-build setup-test setup-gpu configure
	cmake --build --preset release --target test_webgpu
	ctest --preset release --build-config slowest --tests-regex webgpu_families

release-check-plans: programs
	cmake --build --preset release --target test_pipeline
	build/tests/bin/test_pipeline --gtest_also_run_disabled_tests --gtest_filter='FullSize.DISABLED_*'

release-check-spills: setup-build configure
	cmake --build --preset release --target check_cuda_spills
	build/tests/bin/check_cuda_spills $(or $(LEVELS),75 86 89 90 120)

release-check-fuzz: setup-build setup-test setup-sanitize configure
	cmake --build --preset release --target fuzzers
	ctest --preset release --parallel $$(nproc) --build-config fuzz --tests-regex fuzz_ --verbose

release-check-load: setup-build $(VENV)/installed configure
	cmake --build --preset release --target python
	$(VENV)/bin/python tests/server/check_load.py $(ARGS)

release-check-wheel: wheel
	$(VENV)/bin/python tests/python/check_wheel.py build/dist/sfumato-*-linux_*.whl $(ARGS)

release-check-diffusers: programs setup-python
	python=$(PEERS_PYTHON) && "$$python" -m pip install --quiet --no-deps --upgrade --target build/beside-diffusers . && \
	    PYTHONPATH=build/beside-diffusers "$$python" tests/oracle/python_calls.py build/bin/seeded_model

# With the Python of build/venv, for which the package is built.
build/ray/installed: tests/batch/requirements.txt | $(VENV)/installed
	$(VENV)/bin/python -m venv build/ray
	build/ray/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

release-check-batch: setup-build setup-cluster build/ray/installed configure
	cmake --build --preset release --target python
	build/ray/bin/python tests/batch/check_ray.py build

ONNX_CHECKS := $(addprefix release-check-onnx-,pipelines optimiser full-size time)
OPTIMUM := build/bench/optimum
WITH_OPTIMUM = python=$(PEERS_PYTHON) && HF_HUB_OFFLINE=1 ORT_DISABLE_TELEMETRY=1 PYTHONPATH=$(OPTIMUM) "$$python"
.PHONY: release-check-onnx $(ONNX_CHECKS)

$(OPTIMUM)/installed: bench/optimum.txt | setup-python
	rm -rf $(OPTIMUM)
	python=$(PEERS_PYTHON) && "$$python" -m pip install --quiet --no-deps --no-compile --target $(OPTIMUM) -r $<
	touch $@

release-check-onnx: $(ONNX_CHECKS)

$(ONNX_CHECKS): programs $(OPTIMUM)/installed

$(filter-out %-time,$(ONNX_CHECKS)): release-check-onnx-%:
	$(WITH_OPTIMUM) tests/oracle/onnx_$(subst -,_,$*).py $(ARGS)

release-check-onnx-time:
	$(WITH_OPTIMUM) -m bench.onnx_export $(ARGS)

gpu-kit: setup-build setup-kit
	python3 -m bench.gpu.kit $(ARGS)

release-check-vulkan: setup-build setup-test setup-gpu configure
	$(call run_vulkan_tests,slowest)

release-check-browser: web programs setup-test
	cmake --build --preset release --target compare_pictures
	CI=true tests/web/run.sh build full_size_test.mjs

clean:
	rm -rf build build-wheel
