/* Measures one case on a device's providers, which take turns. */
#pragma once

#include "engine/rules/sampling.h"
#include "engine/rules/telemetry.h"
#include "engine/supervisor/worker_group.h"

typedef struct gs_method {
    gs_sampling sampling;
    uint64_t seed;
    double timeout_s; /* For one launch; 0 scales it to the case. */
    gs_cache cache;
    bool compares_timers; /* The timers' offsets are the result, so they cause no warning. */
    bool single_launch;   /* Nothing is timed. */
    bool checks_fully;    /* With single_launch: every check runs, which takes a few launches. */
    bool tries_all_candidates; /* With checks_fully. */
    bool unverified;           /* Nothing is checked or graded, so no row may be written. */
    bool pins_candidate;       /* If false, tuning picks the fastest candidate. */
    int candidate;
} gs_method;

/* The result of one provider on one case. NaN is unknown. */
typedef struct gs_measurement {
    bool wanted;      /* Set by the caller: whether to measure this provider at all. */
    gs_error outcome; /* Unless its status is GS_OK, the figures below must not be shown. */
    gs_benchmark_details details;
    gs_peak peak_tflops, peak_gbps;
    gs_sampler sampler;
    const char *stop_reason;
    gs_estimate time_us;
    double reference_us;
    double launch_floor_us;
    gs_telemetry telemetry;
    int concurrent_devices;    /* Devices under load together; 0 if timing never began. */
    int baseline;              /* The slot that speedup refers to, or -1. */
    gs_estimate speedup;       /* The baseline's time over this one's, turn by turn. */
    double one_device_us;      /* For a sharded product, its time on one of the devices. */
    gs_estimate shard_speedup; /* one_device_us over the sharded time, turn by turn. */
    char warnings[512];
    char loss_reason[384]; /* Why it may be slower than the case's fastest provider. */
} gs_measurement;

/* results has one entry for each slot; only the listed ones need `wanted` set, or give rows.
 * A provider's failure is its own outcome; the status is
 * GS_OK unless the run was interrupted. Call gs_measurements_free afterwards in either case. */
gs_status gs_measure_case(gs_worker_group *workers, const gs_method *method, const gs_case *problem,
                          gs_measurement *results, gs_error *err);

/* The same for one provider under several methods, which differ in timer and batching alone. They
 * take turns on one plan and one set of operands. results has an entry for each method. */
gs_status gs_measure_methods(gs_worker_group *workers, int slot, const gs_method *methods,
                             int count, const gs_case *problem, gs_measurement *results,
                             gs_error *err);

void gs_measurements_free(gs_measurement *results, int count);

/* Leaves the device idle for that long. Returns false if the run was interrupted. */
bool gs_idle(const gs_watchdog *watchdog, double seconds);

/* Sets how long the case's launches and set-up may take before they count as hung. */
void gs_set_time_limits(gs_worker_group *workers, const gs_method *method, const gs_case *problem);

gs_measurement gs_blank_measurement(void);

gs_request gs_prepare_request(const gs_worker_group *workers, int slot, const gs_method *method,
                              const gs_case *problem);

/* The time limit for a launch when there is no case to scale it by. */
enum { GS_DEFAULT_TIMEOUT_S = 60 };
