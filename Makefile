# CMake builds; these are the short ways to drive it. Each target installs what it lacks.
JOBS ?= $(shell nproc)
CTEST = ctest --output-on-failure --no-tests=error --test-dir
PYTEST = build/venv/bin/python -m pytest -q -rs -p no:cacheprovider --numprocesses 2 --dist worksteal
WITH_PEERS = LD_LIBRARY_PATH="$(CURDIR)/build/peers/lib$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}"
WITH_NVCC = PATH="$$PATH:$(CURDIR)/build/cuda/bin:/usr/local/cuda/bin"
TRITON_SOURCES = $(wildcard examples/triton/*.py examples/triton/*.txt)
TILELANG_SOURCES = $(wildcard examples/tilelang/*.py examples/tilelang/*.txt)
EXPORT_TILELANG = $(WITH_NVCC) build/torch/bin/python examples/tilelang/export.py $(@D) --jobs $(JOBS)
PACKED = build/pack/contenders

# $(call build,FOLDER,CMAKE OPTIONS)
build = cmake -S . -B $1 $2 --log-level=WARNING && \
	cmake --build $1 --parallel $(JOBS) -- --no-print-directory
# Only the compiler's warnings and errors are shown, and they go to standard error.
BUILD_QUIETLY = { test -e build/gemmscope || echo "Building build/gemmscope, which takes a minute or two" >&2; } && \
	{ $(call build,build); } >/dev/null
BUILD_TESTS = $(call build,build/test,-DGS_TESTS=ON -DGS_WERROR=ON)

.PHONY: all run test test-all test-extended test-slow examples lint docs fits accuracy \
	bench bench-gate bench-honest bench-peak dist check-contenders check-pack install clean \
	wheel deb test-packages
.NOTPARALLEL:

all:
	@scripts/need build
	@$(BUILD_QUIETLY)

run: all
	@build/gemmscope run $(ARGS)

test:
	@scripts/need build test
	@$(BUILD_TESTS)
	$(CTEST) build/test --parallel $(JOBS)
	$(PYTEST) tests/cli --build build/test --suite quick

test-all: test test-extended test-slow

# The second build finds nvcc and the plugins' headers, and with them has more unit tests.
test-extended:
	@scripts/need build test extended python peers plugins cuda disassemblers triton wheel deb
	@$(BUILD_TESTS)
	@$(call build,build/sanitized,-DGS_TESTS=ON -DGS_SANITIZE=ON -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_FLAGS_RELEASE=-O1)
	$(CTEST) build/test --parallel $(JOBS)
	$(CTEST) build/sanitized --parallel $(JOBS)
	$(MAKE) --no-print-directory -f tests/native.mk -j $(JOBS) threads
	$(WITH_PEERS) $(PYTEST) tests/cli --build build/test --suite extended
	$(PYTEST) tests/cli --build build/sanitized --suite sanitized

test-slow:
	@scripts/need build test extended python plugins cuda
	@$(BUILD_TESTS)
	$(MAKE) --no-print-directory -f tests/native.mk -j $(JOBS) arm
	$(PYTEST) tests/cli --build build/test --suite slow

# A sample of each framework's kernels, kept where no run looks for a contender. Their READMEs say
# how to build them all.
examples: build/samples/triton/manifest.json build/samples/tilelang/manifest.json
	@scripts/need build test python cuda disassemblers
	@$(BUILD_TESTS)
	$(WITH_NVCC) $(MAKE) --no-print-directory -C examples/cutlass -j $(JOBS) sample \
		OUT="$(CURDIR)/build/samples/cutlass" PYTHON="$(CURDIR)/build/venv/bin/python"
	$(WITH_NVCC) $(PYTEST) tests/examples --build build/test

build/samples/triton/manifest.json $(PACKED)/triton/manifest.json: $(TRITON_SOURCES)
	@scripts/need triton
	build/torch/bin/python -B examples/triton/export.py $(@D) --dtype bfloat16 --layout NN

build/samples/tilelang/manifest.json: $(TILELANG_SOURCES)
	@scripts/need cuda tilelang
	$(EXPORT_TILELANG) --only 'sm90a_bf16_nn_128x256*' --only 'sm80_fp16_tt_128x128x32_3stages'

lint:
	@scripts/need build test extended lint python plugins cuda
	@$(BUILD_TESTS)
	scripts/lint build/test

docs:
	@scripts/need build test
	@$(BUILD_TESTS)
	build/venv/bin/python scripts/generate_docs.py build/test/tests/print_tables

# Both read measurements that are not in the repository; docs/expected.md says which. The servers'
# constants are fitted with a build that has the GEMMs' new ones.
fits:
	@scripts/need build test python
	@$(BUILD_TESTS)
	build/venv/bin/python -B scripts/prediction/fit.py build/test $(DATA)
	@$(BUILD_TESTS)
	build/venv/bin/python -B scripts/prediction/serving.py build/test $(DATA)

accuracy:
	@scripts/need build test python
	@$(BUILD_TESTS)
	build/venv/bin/python -B scripts/prediction/accuracy.py build/test $(DATA:%=--data %) $(ARGS)

bench: all
	@scripts/need bench peers
	$(WITH_PEERS) scripts/bench $(ARGS)

bench-gate: all
	@scripts/need bench peers
	$(WITH_PEERS) scripts/bench-gate $(ARGS)

bench-honest: all
	@scripts/need bench peers plugins
	$(WITH_PEERS) scripts/bench-honest

bench-peak: all
	@scripts/need bench
	scripts/bench-peak $(ARGS)

dist:
	@scripts/need build nvcc
	@$(call build,build)
	scripts/dist build

wheel:
	@scripts/need build nvcc wheel
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) scripts/wheel build -Cbuild-dir=build/wheel

deb:
	@scripts/need build nvcc deb
	@$(call build,build)
	cpack --config build/CPackConfig.cmake

# Installs as a user would. pip compiles the program anew, which takes too long for `make test-all`.
test-packages: dist wheel
	@scripts/need test package-tests
	$(PYTEST) tests/packages

check-pack: check-contenders
	@scripts/need build cuda
	@$(call build,build)
	scripts/dist build $(PACKED)

# The kernels that check-gpu runs: every tile for bfloat16 in layout NN. They have a folder of their
# own, so that they never replace a full build in build/contenders.
check-contenders: $(PACKED)/triton/manifest.json $(PACKED)/tilelang/manifest.json
	@scripts/need python cuda
	$(WITH_NVCC) $(MAKE) --no-print-directory -C examples/cutlass -j $(JOBS) \
		ONLY='sm80_bf16_nn_% sm90_bf16_nn_%' \
		OUT="$(CURDIR)/$(PACKED)/cutlass" PYTHON="$(CURDIR)/build/venv/bin/python"

$(PACKED)/tilelang/manifest.json: $(TILELANG_SOURCES)
	@scripts/need cuda tilelang
	$(EXPORT_TILELANG) --only '*_bf16_nn_*'

install: all
	cmake --install build $(if $(PREFIX),--prefix "$(PREFIX)")

clean:
	rm -rf build
