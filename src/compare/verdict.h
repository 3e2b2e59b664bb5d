/* Whether a case has changed its speed. docs/compare.md gives the method. */
#pragma once

#include "compare/matching.h"

typedef enum gs_verdict_kind {
    GS_SAME,
    GS_FASTER,
    GS_SLOWER,
    GS_UNCLEAR,
    GS_MISSING,
    GS_VERDICTS
} gs_verdict_kind;

extern const char *const gs_verdict_names[GS_VERDICTS];

/* Shares: 0.05 is 5%. */
typedef struct gs_criterion {
    double threshold;
    double drift;    /* Between runs. NaN leaves it to the rows. */
    double widening; /* See gs_widening_for. */
} gs_criterion;

/* By how much each of that many intervals must grow for all to hold together. */
double gs_widening_for(size_t cases);

/* Ratios are new over old. NaN is unknown. */
typedef struct gs_judgement {
    gs_verdict_kind verdict;
    double ratio, low, high;
    double time_ratio, reference_ratio;
    bool net; /* ratio is time_ratio over reference_ratio, and not time_ratio itself. */
} gs_judgement;

bool gs_is_comparable(const gs_match *match);
gs_judgement gs_judge(const gs_match *match, const gs_criterion *criterion);

/* Beyond what its own noise would give. */
bool gs_has_moved(double ratio);
