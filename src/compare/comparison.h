/* Two sets of results, judged case by case. */
#pragma once

#include "compare/verdict.h"

enum { GS_MOST_REMARKS = 16 };

typedef struct gs_note {
    char text[768];
} gs_note;

typedef struct gs_run_comparison {
    gs_matches matches; /* Less the cases that were skipped both times. */
    gs_criterion criterion;
    size_t counts[GS_VERDICTS], judged, skipped;
    bool any_wrong, any_failed; /* Among the new rows. */
    double geometric_mean, geometric_time_ratio;
    gs_note remarks[GS_MOST_REMARKS]; /* What holds for many cases. */
    int remark_count;
} gs_run_comparison;

/* As gs_match_rows. Free c->matches whatever the status. */
gs_status gs_compare_runs(const gs_collection *all, size_t old_count, gs_criterion criterion,
                          bool force, gs_run_comparison *c, gs_error *err);

/* Why it is missing, or what else has changed; "" if nothing. */
gs_note gs_note_of(const gs_match *match, const gs_judgement *judgement);

/* "3 same, 0 faster, ...", and the geometric mean. */
gs_note gs_conclusion_of(const gs_run_comparison *c);

/* Who ran it, and where if that tells cases apart. */
gs_note gs_runner_of(const gs_run_comparison *c, const gs_match *match);

static inline const gs_result *gs_either_of(const gs_match *match) {
    return match->new ? match->new : match->old;
}

/* For --format and --output. */
json_t *gs_verdict_row(const gs_run_comparison *c, const gs_match *match);
