/* What a set of rows comes to. */
#pragma once

#include "results/row.h"

typedef struct gs_spread {
    int64_t count;
    double least, most, total;
} gs_spread;

/* The `ok` GEMMs of the same device, types and provider, and so of one peak. */
typedef struct gs_group {
    char *dtype, *math, *provider;
    gs_spread tflops, mfu_percent;
    gs_short_text device_id, types, best_shape;
    char peak[256]; /* The figure and its origin, unless it was measured. */
} gs_group;

/* Starts zeroed. */
typedef struct gs_summary {
    int64_t ok, wrong, failed, skipped;
    gs_group *groups;
    size_t group_count;
} gs_summary;

gs_status gs_summary_add(gs_summary *summary, const json_t *row, gs_error *err);
void gs_summary_free(gs_summary *summary);

/* gs_shape_text and gs_case_types_text of a row's case. */
gs_short_text gs_shape_of(const json_t *row);
gs_short_text gs_types_of(const json_t *row);
