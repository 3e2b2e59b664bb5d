/* A trial's launches, under any timer. */
#pragma once

#include "measure/worker/trial.h"

/* Launches on the next sets in turn. timing gets the mean time of a launch in each sample. */
gs_status gs_trial_time(gs_trial *trial, const gs_block *block, gs_block_times *timing,
                        gs_error *err);

/* One launch, waited for. Its time on the host's clock goes to the findings. */
gs_status gs_trial_launch(gs_trial *trial, gs_error *err);

/* Where the back end can tell, the findings get the names of the kernels that a launch runs. */
gs_status gs_trial_name_kernels(gs_trial *trial, gs_error *err);
