# CMake builds; these are the short ways to drive it. Each target installs what it lacks.
JOBS ?= $(shell nproc)
CTEST = ctest --output-on-failure --no-tests=error --test-dir
PYTEST = build/venv/bin/python -m pytest -q -rs -p no:cacheprovider --numprocesses 2 --dist worksteal
WITH_PEERS = LD_LIBRARY_PATH="$(CURDIR)/build/peers/lib$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}"
WITH_NVCC = PATH="$$PATH:$(CURDIR)/build/cuda/bin:/usr/local/cuda/bin"

# $(call build,FOLDER,CMAKE OPTIONS)
build = cmake -S . -B $1 $2 --log-level=WARNING && \
	cmake --build $1 --parallel $(JOBS) -- --no-print-directory

.PHONY: all run test examples lint bench bench-gate bench-peak dist install clean
.NOTPARALLEL:

all:
	@scripts/need build
	@$(call build,build)

run: all
	build/gemmscope run $(ARGS)

test: all
	@scripts/need test python peers plugins cuda disassemblers
	@$(call build,build/test,-DGS_TESTS=ON -DGS_WERROR=ON)
	@$(call build,build/sanitized,-DGS_TESTS=ON -DGS_SANITIZE=ON -DCMAKE_BUILD_TYPE=RelWithDebInfo)
	$(CTEST) build/test --parallel $(JOBS)
	$(CTEST) build/sanitized --parallel $(JOBS)
	$(MAKE) --no-print-directory -f tests/native.mk -j $(JOBS)
	$(WITH_PEERS) $(PYTEST) tests/cli --build build/test
	$(PYTEST) tests/cli --build build/sanitized -m "not unsanitized"

# A sample of each framework's kernels, kept where no run looks for a contender. Their READMEs say
# how to build them all.
examples: build/samples/triton/manifest.json build/samples/tilelang/manifest.json
	@scripts/need build test python cuda disassemblers
	@$(call build,build/test,-DGS_TESTS=ON -DGS_WERROR=ON)
	$(WITH_NVCC) $(MAKE) --no-print-directory -C examples/cutlass -j $(JOBS) sample \
		OUT="$(CURDIR)/build/samples/cutlass" PYTHON="$(CURDIR)/build/venv/bin/python"
	$(WITH_NVCC) $(PYTEST) tests/examples --build build/test

build/samples/triton/manifest.json: $(wildcard examples/triton/*.py examples/triton/*.txt)
	@scripts/need triton
	build/triton/bin/python -B examples/triton/export.py $(@D) --dtype bfloat16 --layout NN

build/samples/tilelang/manifest.json: $(wildcard examples/tilelang/*.py examples/tilelang/*.txt)
	@scripts/need cuda tilelang
	$(WITH_NVCC) build/tilelang/bin/python examples/tilelang/export.py $(@D) --jobs $(JOBS) \
		--only 'sm90a_bf16_nn_128x256*' --only 'sm80_fp16_tt_128x128x32_3stages'

lint:
	@scripts/need build test lint python plugins cuda
	@$(call build,build/test,-DGS_TESTS=ON -DGS_WERROR=ON)
	scripts/lint build/test

bench: all
	@scripts/need bench peers
	$(WITH_PEERS) scripts/bench $(ARGS)

bench-gate: all
	@scripts/need bench peers
	$(WITH_PEERS) scripts/bench-gate $(ARGS)

bench-peak: all
	@scripts/need bench
	scripts/bench-peak $(ARGS)

dist:
	@scripts/need build cuda
	@$(call build,build)
	scripts/dist build

install: all
	cmake --install build $(if $(PREFIX),--prefix "$(PREFIX)")

clean:
	rm -rf build
