/* The untimed launches by which a trial proves its product. Their results go to its findings. */
#pragma once

#include "measure/worker/trial.h"

/* Runs the checks that precede timing, unless unproved, and leaves the timed operands in every
 * copy. */
gs_status gs_prove_before_timing(gs_trial *trial, bool unproved, gs_error *err);

/* Checks what the last timed launches wrote, and then one more launch into a poisoned C. */
gs_status gs_prove_after_timing(gs_trial *trial, gs_error *err);

/* In place of both, for an outside profiler: one launch on the timed operands, and its check. */
gs_status gs_prove_one_launch(gs_trial *trial, gs_error *err);
