/* The untimed launches that check a benchmark's product. Their results go to its details. */
#pragma once

#include "engine/worker/operand_view.h"

/* Runs the checks before timing, unless `unverified`, and puts the timed operands in every copy. */
gs_status gs_check_before_timing(gs_benchmark *bench, bool unverified, gs_error *err);

/* Between blocks: checks the latest launch's output, unless such checks have taken too long. */
gs_status gs_check_latest_output(gs_benchmark *bench, gs_error *err);

/* Checks what the last timed launches wrote, a further run of launches, and one into a poisoned C.
 * Then it looks for shortcuts. */
gs_status gs_check_after_timing(gs_benchmark *bench, const gs_verify_request *request,
                                gs_error *err);

/* Replaces the three above for an outside profiler: one checked launch on the timed operands. */
gs_status gs_check_one_launch(gs_benchmark *bench, gs_error *err);

/* For tuning: every kind of check on the plan as it stands, with no timing in between. */
gs_status gs_check_candidate(gs_benchmark *bench, gs_error *err);

/* The same for `check`, on the candidates that the request names. */
gs_status gs_check_untimed(gs_benchmark *bench, const gs_benchmark_request *request, gs_error *err);

typedef struct gs_op_checks {
    /* Runs the checks that precede timing, and leaves the timed inputs in the view. */
    gs_status (*before)(gs_operand_view *view, gs_error *err);
    /* Checks a fetched output of the timed inputs. */
    gs_status (*verify)(gs_operand_view *view, gs_error *err);
    /* Makes the timed inputs, and launches nothing. */
    gs_status (*fill)(gs_operand_view *view, gs_error *err);
    /* Sees each fetched output of the timed inputs whose bits are new. Optional. */
    gs_status (*compare)(gs_operand_view *view, gs_error *err);
} gs_op_checks;

extern const gs_op_checks gs_gemm_checks, gs_topk_checks;

/* Fills every input of a GEMM, its bias and old C included, with random values. */
gs_status gs_fill_gemm_inputs(gs_operand_view *view, const gs_filling *filling, gs_error *err);

static inline gs_status gs_name_check(gs_status status, const char *check, gs_error *err) {
    if (status == GS_WRONG) gs_add_context(err, "%s", check);
    return status;
}

/* GS_WRONG if a provider on a CPU uses more cores than the run has threads. It may launch again. */
gs_status gs_check_cores_used(gs_benchmark *bench, double launch_us, gs_error *err);

/* On a CPU, launches for a moment more to fill in the details' `cpu`. */
gs_status gs_count_cpu_events(gs_benchmark *bench, double launch_us, gs_error *err);

gs_checker gs_device_checker(gs_device *device, const gs_kernel_runner *runner);

/* Tests the checker before it is trusted, since its kernels may have come from any compiler. */
gs_status gs_test_device_checker(const gs_worker_device *worker, gs_error *err);
