/* Chooses among a plan's candidates by timing them on the trial's own operands and cache mode.
 * These times are thrown away: the winner is proved and measured afresh, so luck is not reported.
 */
#pragma once

#include "measure/worker/trial.h"

gs_status gs_tune(gs_trial *trial, gs_error *err);

/* For a plan with candidates, takes that one without timing any. GS_AUTOMATIC keeps the first. */
gs_status gs_pin_candidate(gs_trial *trial, int number, gs_error *err);
