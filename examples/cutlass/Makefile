# Builds libgemmscope-cutlass.so, with no GPU. README.md lists the variables.
CUTLASS_VERSION = 4.2.0.0

checkout := $(if $(wildcard ../../include/gemmscope/provider.h),$(abspath ../..))
OUT ?= $(if $(checkout),$(checkout)/build/contenders/cutlass,\
	$(error name a folder for the library, as in OUT=~/cutlass))
LIBRARY ?= $(OUT)/libgemmscope-cutlass.so
ONLY ?= %
PYTHON ?= python3
NVCC ?= $(firstword $(shell command -v nvcc) \
	$(realpath $(checkout)/build/cuda/bin/nvcc /usr/local/cuda/bin/nvcc))
# Installed, this folder is PREFIX/share/gemmscope/examples/cutlass. A copy of it asks pkg-config.
prefix := $(or $(checkout),$(if $(wildcard ../../../../include/gemmscope),$(abspath ../../../..)))
GEMMSCOPE_CFLAGS ?= $(if $(prefix),-I$(prefix)/include,$(shell pkg-config --cflags gemmscope))

include kernels.mk
selected := $(filter $(ONLY),$(KERNELS))
$(foreach pattern,$(ONLY),$(if $(filter $(pattern),$(KERNELS)),,\
	$(error no kernel matches $(pattern); `make list` names them)))

work := $(OUT)/cutlass-$(CUTLASS_VERSION)
headers := $(work)/package/cutlass_library/source/include

part = $(word $1,$(subst _, ,$2))
# Kernels that differ only in type and layout compile together, in under half the time.
unit_of = $(call part,1,$1)_$(call part,4,$1)_$(call part,5,$1)_$(call part,6,$1)
units := $(addprefix $(work)/,$(sort $(foreach kernel,$(selected),$(call unit_of,$(kernel)))))
members = $(foreach kernel,$(selected),$(if $(filter $1,$(call unit_of,$(kernel))),$(kernel)))
objects := $(patsubst %,$(work)/%.o,provider candidates runtime tensor_map) $(units:=.o)

nvcc = $(or $(NVCC),$(error nvcc was not found; put it on PATH, or name it in NVCC))
compile = $(nvcc) -std=c++17 -O3 -DNDEBUG -Xcompiler -fPIC,-fvisibility=hidden,-fno-strict-aliasing \
	$(GEMMSCOPE_CFLAGS) -isystem $(headers) -MMD -MP -c

.PHONY: library sample list FORCE
.DELETE_ON_ERROR:

# Always linked, since the selection may have changed. PyPI's nvcc does not look in its own lib/.
library: $(objects) exports.map
	@$(nvcc) -shared -Xlinker --version-script=exports.map,--no-undefined $(objects) \
		-L$(dir $(nvcc))../lib $(LDFLAGS) -o $(LIBRARY)
	@echo "$(LIBRARY): $(words $(selected)) kernels"

# Under a name of its own, so that `--provider cutlass` never takes it for the tuned contender.
sample:
	@$(MAKE) --no-print-directory library ONLY='$(SAMPLE)' LIBRARY=$(OUT)/libcutlass-sample.so

list:
	@printf '%s\n' $(selected)

$(work)/installed:
	@mkdir -p $(work)
	$(PYTHON) -m pip install -q --no-deps --no-compile --upgrade --target $(work)/package \
		nvidia-cutlass==$(CUTLASS_VERSION)
	@touch $@

$(work)/%.o: %.cpp $(work)/installed Makefile
	@$(compile) -Xcompiler -Wall,-Wextra $< -o $@

# A unit's source is a line for each kernel's name, and is replaced only if that list has changed.
$(units:=.cu): $(work)/%.cu: FORCE
	@mkdir -p $(work)
	@{ echo '#include "$(if $(filter sm80_%,$*),multistage,warp_specialized).cuh"'; \
		printf '%s\n' $(call members,$*) | sed -E -f instantiate.sed; } >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

# ptxas only mentions spills, and wgmma that it had to serialise (notes C75xx). Either would make
# the kernel an unfair contender.
$(units:=.o): target = $(patsubst 90,90a,$(patsubst sm%,%,$(call part,1,$*)))
$(units:=.o): $(work)/%.o: $(work)/%.cu $(work)/installed Makefile
	@echo "nvcc $*"
	@$(compile) -I. --expt-relaxed-constexpr -DCUTLASS_ENABLE_DIRECT_CUDA_DRIVER_CALL -Xptxas -v \
		-gencode arch=compute_$(target),code=sm_$(target) $< -o $@ 2>$(@:.o=.log) || \
		{ cat $(@:.o=.log) >&2; exit 1; }
	@! grep -E '\(C75[0-9]+\)| [1-9][0-9]* bytes spill' $(@:.o=.log) >&2

-include $(objects:.o=.d)
