/* Holds one GEMM at full load on a crew's first provider, and checks outputs all the while. */
#pragma once

#include "measure/measure.h"

/* One interval of a soak, or all of it. */
typedef struct gs_period {
    /* The time is a mean: of the whole soak, that of its second half. */
    gs_measurement measured;
    gs_tally tally;
    double elapsed_s, wrong_at_s; /* Since the load began. */
    /* Of the whole soak. */
    double burst_us;
    bool complete;
} gs_period;

typedef struct gs_soak_plan {
    const gs_method *method;
    const gs_case *problem;
    double duration_s, interval_s;
    int64_t deadline_ns; /* If not 0, it goes on until then, should that be longer. */
    /* May be NULL. False ends the soak. */
    bool (*on_interval)(const gs_period *interval, void *context);
    void *context;
} gs_soak_plan;

/* However it ends, whole says what was done. Call gs_measurements_free on its `measured`. */
void gs_soak(gs_crew *crew, const gs_soak_plan *plan, gs_period *whole);
