/* What a report calls things. */
#pragma once

#include "report/study.h"

/* Gives each its name and its machine. */
gs_status gs_name_setups(gs_setup *setups, size_t count, gs_error *err);

/* "Google TPU v7 (Ironwood), 1/2 of a chip", or "AMD EPYC, 2 threads". */
gs_name gs_machine_name(const gs_result *r);

/* The types, and "as bfloat16" if it multiplied in another. */
gs_name gs_arithmetic_name(const gs_result *r);

/* "bfloat16 128x4096x4096 NN" */
gs_name gs_case_name(const gs_result *r);

/* "N=4096 K=7168", with the layout and the batch unless they are the usual; or "cubes". */
gs_short_text gs_curve_name(gs_span curve);

/* " (NAME)" of its set-up, or "" if there is only one. */
gs_name gs_where(const gs_study *study, const gs_result *r);

/* All that is worth knowing about a point. */
typedef struct gs_details {
    char text[1024];
} gs_details;

gs_details gs_details_of(const gs_study *study, const gs_result *r);
