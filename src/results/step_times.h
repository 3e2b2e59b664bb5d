/* What the cases of a workload add up to, measured or predicted. */
#pragma once

#include "results/collection.h"

enum { GS_MOST_SHARES = 48 };

/* The cases with one label, or a case that has none. */
typedef struct gs_share {
    double time_us;    /* 0 if none of them has a time. */
    const char *bound; /* NULL if unknown, and "mixed" if theirs differ. */
} gs_share;

/* One step, where and how one contender ran it. */
typedef struct gs_step_time {
    const char *contender;
    const gs_result *first;
    const gs_result *other_math; /* A case that was multiplied in another type, or NULL. */
    int64_t cases, timed;
    uint64_t work;                   /* A hash of its cases and their counts, in any order. */
    bool is_unlike;                  /* The contenders ran different cases, so none has a ratio. */
    double time_us, low_us, high_us; /* NaN if unknown. */
    double memory_bound_us;          /* NaN if some case's bound is unknown. */
    double over_best;                /* NaN unless it and another timed every case. */
    gs_share shares[GS_MOST_SHARES];
} gs_step_time;

typedef struct gs_share_name {
    char text[200];
    double launches;
} gs_share_name;

typedef struct gs_step_times {
    gs_step step;
    gs_share_name names[GS_MOST_SHARES]; /* Largest first. Of too many, the last is the rest. */
    int share_count;
    gs_step_time *times; /* In the order that the rows have them. */
    size_t count;
} gs_step_times;

typedef struct gs_step_visitor {
    /* Rows are of one contender if it gives the same pointer for them. */
    const char *(*contender_of)(void *context, const gs_result *r);
    gs_status (*visit)(void *context, const gs_step_times *step, gs_error *err);
    void *context;
} gs_step_visitor;

/* Visits the steps in the order that the rows have them. Equal names of workloads must be the same
 * pointer. Of repeats, the median counts. */
gs_status gs_add_up_steps(const gs_result *rows, size_t count, const gs_step_visitor *visitor,
                          gs_error *err);

bool gs_is_whole_step(const gs_step *step, const gs_step_time *time);

/* Why the total is incomplete or has no ratio, and what it multiplied in; or "". */
gs_step_text gs_step_remarks(const gs_step *step, const gs_step_time *time);

/* In milliseconds: "5.325", "over 5.325" if it is incomplete, or "-". */
gs_short_text gs_ms_per_step(const gs_step *step, const gs_step_time *time);
gs_short_text gs_ms_per_token(const gs_step *step, const gs_step_time *time);
gs_short_text gs_over_best_text(const gs_step_time *time);
gs_short_text gs_memory_bound_text(const gs_step_time *time);
