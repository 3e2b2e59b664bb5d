/* The three stages of `peak` on one device: search, measure the winner afresh, and hold it. */
#pragma once

#include "measure/search.h"
#include "measure/soak.h"

/* The caller sets the first three, and zeroes the rest. */
typedef struct gs_summit {
    gs_case problem; /* The search gives it its shape. */
    const gs_method *method;
    int64_t deadline_ns;

    double duration_s;
    gs_winner winner;
    int64_t failures; /* Shapes on which the provider crashed or hung, and why the first did. */
    gs_error first_failure;
    gs_measurement burst;
    bool was_held;
    gs_period held;
} gs_summit;

void gs_search_summit(gs_crew *crew, gs_summit *summit);
void gs_measure_summit(gs_crew *crew, gs_summit *summit);
void gs_hold_summit(gs_crew *crew, gs_summit *summit);
void gs_summit_free(gs_summit *summit);
