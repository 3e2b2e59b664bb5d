# The native GEMM's tests in two builds that need no other part of the program: under
# ThreadSanitizer, and for Arm under QEMU. `make test-all` runs this from the top folder.
KERNELS := $(wildcard src/backend/cpu/kernels/*.c)
X86_ONLY := $(filter %_avx2.c %_avx512.c %_amx.c,$(KERNELS))
ARM_ONLY := $(filter %_neon.c %_neon_extended.c,$(KERNELS))
SOURCES := $(KERNELS) $(wildcard src/backend/cpu/native/*.c) \
	$(addprefix src/backend/cpu/,isa.c peak_loops.c) \
	$(addprefix src/base/,error.c intern_table.c memory.c pool.c string_buffer.c text.c) \
	$(addprefix src/model/,case.c case_axes.c dtype.c gemm_rules.c gguf.c matrix.c ops.c routing.c)
FOR_ARM := $(filter-out $(X86_ONLY),$(SOURCES))
ifeq ($(shell uname -m),x86_64)
FOR_HERE := $(filter-out $(ARM_ONLY),$(SOURCES))
ARM_BUILDS := arm
else
FOR_HERE := $(FOR_ARM)
ARM_BUILDS := arm threads
endif

FLAGS = -std=c11 -D_GNU_SOURCE -Wall -Wextra -Werror -fopenmp-simd -Iinclude -Isrc -MMD -MP
$(ARM_BUILDS:%=build/%/src/backend/cpu/peak_loops.o): FLAGS += -march=armv8.6-a+fp16
$(ARM_BUILDS:%=build/%/src/backend/cpu/kernels/kernels_neon_extended.o): \
	FLAGS += -march=armv8.2-a+dotprod+bf16+i8mm

.PHONY: arm threads cortex-a53 neoverse-n1 max
.SECONDARY:

arm: cortex-a53 neoverse-n1 max

# ThreadSanitizer cannot start where Linux randomises more than 28 bits of an address. Docker forbids
# turning that off.
UNRANDOMISED = $(shell setarch -R true 2>/dev/null && echo setarch -R)
threads: build/threads/kernels build/threads/pool
	for test in $^; do $(UNRANDOMISED) $$test >$$test.log 2>&1 || { cat $$test.log; exit 1; }; done

# Cores with no extension, with dot products alone, and with BF16 and I8MM too.
cortex-a53 neoverse-n1 max: build/arm/kernels
	qemu-aarch64 -cpu $@ $< >$<.$@.log 2>&1 || { cat $<.$@.log; exit 1; }
	$(if $(filter max,$@),grep -q neon_bf16_mmla $<.$@.log && grep -q neon_i8_mmla $<.$@.log)

build/threads/%.o: %.c
	@mkdir -p $(@D)
	@$(CC) $(FLAGS) -O1 -g -fsanitize=thread -DGS_KEEP_LOOPS -c $< -o $@

build/threads/kernels build/threads/pool: build/threads/%: build/threads/tests/unit/%.o \
		$(FOR_HERE:%.c=build/threads/%.o)
	@$(CC) -fsanitize=thread -pthread $^ -lcmocka -lm -o $@

build/arm/%.o: %.c
	@mkdir -p $(@D)
	@aarch64-linux-gnu-gcc $(FLAGS) -O3 -Itests/standins/cmocka -c $< -o $@

build/arm/kernels: build/arm/tests/unit/kernels.o $(FOR_ARM:%.c=build/arm/%.o)
	@aarch64-linux-gnu-gcc -static -pthread $^ -lm -o $@

-include $(shell find build/threads build/arm -name '*.d' 2>/dev/null)
