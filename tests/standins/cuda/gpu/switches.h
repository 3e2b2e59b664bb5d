/* The environment's switches, which ../README.md lists. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum fault {
    FAULT_WRONG_ELEMENT,
    FAULT_SKIP_LAST_K,
    FAULT_OVERRUN,
    FAULT_MODIFY_A,
    FAULT_TF32,
    FAULT_IGNORE_SCALES,
    FAULT_NO_OUTPUT,
    FAULT_ILLEGAL_ADDRESS,
    FAULT_HANG,
    FAULT_MATMUL_SYNCS,
    FAULT_FAST_CLOCK,
    FAULT_THROTTLED,
    FAULT_IDLE_KERNELS,
    FAULT_CUPTI_DROPS,
    FAULT_CUPTI_ZEROS,
    FAULT_LOST_COPIES,
    FAULT_LAUNCHES_BLOCK,
    FAULT_SPLIT_K_DROPS_TAIL,
    FAULT_SPLIT_K_UNDECLARED,
    FAULT_POWER_LIMITED,
    FAULT_FORGETS_SCALES,
    FAULT_UNDERRUN,
    FAULT_IDLES_UNLESS_NAN,
    FAULT_REMEMBERS,
    FAULT_IGNORE_BETA,
    FAULT_IGNORE_BIAS,
    FAULT_IGNORE_LDA,
    FAULT_WRITES_PADDING,
    FAULT_SKIP_LAST_GROUP,
    FAULT_CORRECTED_ECC,
    FAULT_UNCORRECTED_ECC,
    FAULT_XID,
    FAULT_COUNT
} fault;

double switch_number(const char *name, double fallback);
int switch_driver_version(void);

bool fault_is_on(fault which);
/* A bit for each fault that strikes the nth product of the process. */
unsigned faults_of_product(int64_t nth, const char *kernel);
bool call_should_fail(const char *function, int64_t nth);

/* Says why a call was refused or is stuck, under STANDIN_VERBOSE. Returns `status`. */
int explain(int status, const char *reason);
const char *last_explanation(void);
/* For a test that is itself mistaken, or has run out of memory. */
_Noreturn void give_up(const char *problem, const char *subject);
void *allocate_zeroed(uint64_t bytes);
