/* What proving is for each op. */
#pragma once

#include "measure/worker/view.h"

typedef struct gs_op_proof {
    /* The checks that precede timing. It leaves the timed inputs in the view. */
    gs_status (*before)(gs_view *view, gs_error *err);
    /* Checks a fetched output of the timed inputs. */
    gs_status (*verify)(gs_view *view, gs_error *err);
    /* Makes the timed inputs, and launches nothing. */
    gs_status (*fill)(gs_view *view, gs_error *err);
} gs_op_proof;

extern const gs_op_proof gs_gemm_proof, gs_topk_proof;

static inline gs_status gs_name_check(gs_status status, const char *check, gs_error *err) {
    if (status == GS_WRONG) gs_add_context(err, "%s", check);
    return status;
}
