/* Runs one GEMM at full load on a device's first provider, and checks outputs all the while. */
#pragma once

#include "engine/measure.h"
#include "engine/rules/soak.h"

/* One interval of a soak, or all of it. */
typedef struct gs_soak_result {
    /* Its time is a mean. For the whole soak, it is the mean of the second half. */
    gs_measurement measured;
    gs_soak_totals totals;
    double elapsed_s, wrong_at_s; /* Since the load began. */
    double load_s;                /* The part of elapsed_s for which the device was under load. */
    /* The remaining fields are set only for the whole soak. */
    gs_dip dip;
    double burst_us;
    bool complete;
    gs_health health_before, health_after;
} gs_soak_result;

typedef struct gs_soak_plan {
    const gs_method *method;
    const gs_case *problem;
    double duration_s, interval_s;
    int64_t deadline_ns; /* If not 0, the soak lasts at least until then. */
    /* May be NULL. False ends the soak. */
    bool (*on_interval)(const gs_soak_result *interval, void *context);
    void *context;
    bool fills_memory; /* The rotated operands cycle through most of the free memory. */
} gs_soak_plan;

/* Fills in `whole` however the soak ends. Call gs_measurements_free on whole->measured. */
void gs_soak(gs_worker_group *workers, const gs_soak_plan *plan, gs_soak_result *whole);
