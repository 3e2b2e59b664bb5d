/* Finds the fastest shape by successive halving. These rules see only numbers. */
#pragma once

#include "measure/suited_shapes.h"

typedef struct gs_try {
    double tflops;  /* NaN if the shape would not run. */
    double spent_s; /* With setting up. Negative to end the search. */
} gs_try;

typedef struct gs_search {
    const gs_device_info *device;
    gs_shape hint; /* To try first, unless it is zero. */
    double budget_s;
    /* Samples for about that long. */
    gs_try (*try_shape)(void *context, gs_shape shape, double seconds);
    void *context;
} gs_search;

typedef struct gs_winner {
    gs_shape shape; /* If none would run, one that was tried. */
    int shapes_tried;
    double set_up_s; /* What a try of it took beyond its sampling. */
} gs_winner;

gs_winner gs_find_fastest_shape(const gs_search *search);
