/* What the rows show, in sentences. docs/report.md gives the rules. */
#pragma once

#include "report/names.h"
#include "report/page.h"

enum { GS_MOST_OF_A_KIND = 8 };

/* The weightiest findings of one kind. Starts zeroed. */
typedef struct gs_shortlist {

    struct gs_finding {
        double weight;
        char text[2000];
    } findings[GS_MOST_OF_A_KIND];
    size_t offered;
} gs_shortlist;

/* An empty finding to write into, or NULL if it would not be shown. */
struct gs_finding *gs_offer(gs_shortlist *list, double weight);

/* Adds a sentence. */
#define GS_SAY(finding, ...) gs_append((finding)->text, sizeof(finding)->text, " ", __VA_ARGS__)

typedef gs_status gs_finder_fn(const gs_study *study, gs_shortlist *list, gs_error *err);

/* Of single rows. */
gs_finder_fn gs_find_wrong, gs_find_failed, gs_find_skipped, gs_find_launch_floor,
    gs_find_throttling, gs_find_drift, gs_find_noise, gs_find_unrepeatable, gs_find_impossible,
    gs_find_warnings;
/* Along curves. */
gs_finder_fn gs_find_flat_time, gs_find_cliffs;
/* Among types, and among set-ups. */
gs_finder_fn gs_find_best, gs_find_weak_types, gs_find_other_math, gs_find_gaps;

gs_status gs_write_findings(gs_page *page, const gs_study *study, gs_error *err);
