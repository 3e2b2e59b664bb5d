/* How a row's provider and case are named for the user, and the summary of a run under those names.
 */
#pragma once

#include "model/row.h"

#include <limits.h>

typedef struct gs_provider_text {
    char text[PATH_MAX + 128];
} gs_provider_text;

/* "openblas (Haswell kernels, by OPENBLAS_CORETYPE)", or the provider alone if handicap is "". */
gs_provider_text gs_provider_with_handicap(const char *provider, const char *handicap);

/* The same text from a row's `provider` and `handicap`. */
gs_provider_text gs_row_provider_text(const json_t *row);

typedef struct gs_value_range {
    int64_t count;
    double least, most, total;
} gs_value_range;

/* The `ok` GEMMs of the same device, types and provider, which therefore share one peak. */
typedef struct gs_summary_group {
    char *dtype, *math, *provider;
    gs_value_range tflops, mfu_percent, roofline_percent;
    gs_short_text device_id, types, best_shape;
    char peak[256]; /* The peak and its source; "" if the peak was measured. */
} gs_summary_group;

/* Starts zeroed. */
typedef struct gs_summary {
    int64_t ok, wrong, failed, skipped;
    gs_summary_group *groups;
    size_t group_count, group_capacity;
} gs_summary;

void gs_summary_add(gs_summary *summary, const json_t *row);
void gs_summary_free(gs_summary *summary);

/* "95% of bandwidth", "61% of peak" or "83% is launch": how near a time is to what limits it.
 * bound and percent are a row's `bound` and `roofline_percent`. "-" if either is unknown. */
gs_short_text gs_limit_text(const char *bound, double percent);

/* gs_shape_text and gs_case_types_text of a row's case. */
gs_short_text gs_row_shape_text(const json_t *row);
gs_short_text gs_row_types_text(const json_t *row);
