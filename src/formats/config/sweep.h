/* The cases that an input yields, and the settings that came with them. */
#pragma once

#include "model/profile.h"
#include "model/weights.h"

#include <jansson.h>

enum { GS_MAX_CASES = 1000000 };

typedef struct gs_sweep {
    gs_case *cases;
    size_t count;
    int64_t warmup, prof_iter; /* Or GS_AUTOMATIC. */
    int cache;                 /* A gs_cache, or GS_AUTOMATIC. */
    json_t *labels;            /* Keeps the cases' texts alive. */
    json_t *step_names;        /* Holds each name once. NULL if no case belongs to a step. */
    /* What flags did to a recorded workload. For each step's name, left_out has the "calls" that
     * could not take them and the first "rule" that one broke. It may be NULL. */
    json_t *left_out;
    bool has_refitted_epilogues;
    gs_profile profile; /* If the cases are those of a profile or a log. */
    gs_weights weights; /* If the cases are those of a model. */
} gs_sweep;

static inline gs_sweep gs_empty_sweep(void) {
    return (gs_sweep){.warmup = GS_AUTOMATIC, .prof_iter = GS_AUTOMATIC, .cache = GS_AUTOMATIC};
}

/* Draws the routing of the grouped GEMMs from this seed, where a config has not given another. */
void gs_seed_routing(gs_sweep *sweep, int64_t seed);

void gs_sweep_free(gs_sweep *sweep);
