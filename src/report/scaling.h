/* The same case and provider, measured with several counts of threads or in several cache modes. */
#pragma once

#include "report/report_model.h"

typedef enum gs_varied { GS_OVER_THREADS, GS_OVER_CACHE_MODES } gs_varied;

/* Each series has two rows or more: by rising threads, or in the order of their set-ups. */
typedef struct gs_scaling_series {
    gs_varied varied;
    gs_result_list *series;
    size_t count, capacity;
    const gs_result **rows; /* Holds the series' rows. */
} gs_scaling_series;

gs_scaling_series gs_find_scaling(const gs_report_model *model, gs_varied varied);
void gs_scaling_free(gs_scaling_series *all);

/* NaN for a row that has none. */
double gs_thread_count(const gs_result *r);

/* The speedup over the series' first row, divided by the growth in threads. */
double gs_scaling_efficiency(const gs_result *first, const gs_result *r);

/* Adds one sentence on the last row of each series against its first, or nothing. */
void gs_add_scaling_conclusion(gs_string *text, const gs_scaling_series *all);
