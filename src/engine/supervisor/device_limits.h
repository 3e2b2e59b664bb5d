/* The limits that results are compared with: peak rates and the launch floor. All providers share
 * them. A NaN rate is unknown: the device has no such peak, it could not be measured, or the worker
 * was lost while measuring it. */
#pragma once

#include "engine/supervisor/worker_group.h"

/* A measured peak only rises. `achieved` is the rate about to be graded, or 0. If a measured peak
 * is below that rate, the peak is first measured again for longer. */
gs_peak gs_peak_tflops(gs_worker_group *workers, gs_dtype math, double achieved);

/* The same for a GEMM that is multiplied in that math. */
gs_peak gs_peak_for_case(gs_worker_group *workers, const gs_case *problem, gs_dtype math,
                         double achieved);

/* A measured bandwidth is the best of `tries` readings taken now or, with 0, the latest result. */
gs_peak gs_peak_gbps(gs_worker_group *workers, int tries);

/* A rate to guess durations by. Never NaN. */
double gs_nominal_tflops(gs_worker_group *workers);

/* A timer's offset gets a warning from this share of the measured time. */
#define GS_NOTICEABLE_SHARE 0.05

/* The launch floor: what the timer reads for each launch of an empty kernel, when a sample holds
 * that many launches. NaN if the device has no empty kernel, or its timer failed. It is measured
 * once in a run. */
double gs_launch_floor_us(gs_worker_group *workers, gs_timer timer, int launches);

/* Launches the empty kernel a few times, if the device has one. */
void gs_launch_empty(gs_worker_group *workers);
