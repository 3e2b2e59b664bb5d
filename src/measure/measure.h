/* Measures one case on a crew's providers, side by side. */
#pragma once

#include "measure/crew.h"
#include "measure/sampling.h"
#include "measure/telemetry.h"

typedef struct gs_method {
    gs_sampling sampling;
    uint64_t seed;
    double timeout_s; /* For one launch; 0 scales it to the case. */
    gs_cache cache;
    bool studies_timers; /* Their offsets are the result, and no cause for a warning. */
    bool single_launch;  /* Nothing is timed. */
    bool unproved;       /* Nothing is checked or graded, so no row may come of it. */
    bool pins_candidate; /* If not, the fastest is taken. */
    int candidate;
} gs_method;

/* What became of one provider. NaN is unknown. */
typedef struct gs_measurement {
    bool wanted;      /* Set by the caller: whether to measure this provider at all. */
    gs_error outcome; /* Unless its status is GS_OK, the figures below must not be shown. */
    gs_findings findings;
    gs_peak peak_tflops, peak_gbps;
    gs_sampler sampler;
    const char *stop_reason;
    gs_estimate time_us;
    double reference_us;
    double launch_floor_us;
    gs_telemetry telemetry;
    int concurrent_devices;    /* That were loaded together; 0 if it did not get that far. */
    int baseline;              /* The slot that speedup refers to, or -1. */
    gs_estimate speedup;       /* The baseline's time over this one's, turn by turn. */
    double one_device_us;      /* For a sharded product, its time on one of the devices. */
    gs_estimate shard_speedup; /* That over its own, turn by turn. */
    char warnings[512];
} gs_measurement;

/* results has one entry for each slot; only the listed ones need `wanted` set, or give rows.
 * A provider's failure is its own outcome; the status is
 * GS_OK unless the run was interrupted. Call gs_measurements_free afterwards in either case. */
gs_status gs_measure_case(gs_crew *crew, const gs_method *method, const gs_case *problem,
                          gs_measurement *results, gs_error *err);

/* The same for one provider under several methods, which differ in timer and batching alone. They
 * take turns on one plan and one set of operands. results has an entry for each method. */
gs_status gs_measure_methods(gs_crew *crew, int slot, const gs_method *methods, int count,
                             const gs_case *problem, gs_measurement *results, gs_error *err);

void gs_measurements_free(gs_measurement *results, int count);

/* Sets how long the case's launches and set-up may take before they count as hung. */
void gs_set_time_limits(gs_crew *crew, const gs_method *method, const gs_case *problem);

gs_measurement gs_blank_measurement(void);

gs_request gs_prepare_request(const gs_crew *crew, int slot, const gs_method *method,
                              const gs_case *problem);

/* The limit for a launch that has no case to scale it by. */
enum { GS_DEFAULT_TIMEOUT_S = 60 };
