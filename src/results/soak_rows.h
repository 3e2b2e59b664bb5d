/* The rows of `soak` and `peak`: results, with gs_soak_columns. */
#pragma once

#include "measure/soak.h"
#include "results/record.h"

/* Takes over a result, and gives it those columns and the setting named after the command. */
json_t *gs_extend_row(json_t *result, const char *command, const char *kind);

json_t *gs_interval_row(const gs_run *run, const gs_case *problem, const gs_period *interval);

/* floor_tflops is 0 if there is none. */
json_t *gs_soak_summary_row(const gs_run *run, const gs_soak_plan *plan, const gs_period *whole,
                            double floor_tflops);

/* burst is the winner's fresh measurement, and held the soak that followed it, or NULL. */
json_t *gs_peak_row(const gs_run *run, const gs_case *problem, const gs_measurement *burst,
                    const gs_period *held, double floor_tflops);

/* The last row of a device that took no part. */
json_t *gs_lost_verdict_row(const gs_run *run, const gs_case *problem, const gs_error *why,
                            const char *command, const char *kind, double floor_tflops);
