/* What the cases of a workload add up to, measured or predicted. */
#pragma once

#include "results/collection.h"

enum { GS_MOST_SHARES = 48 };

/* The part of a step's time that goes to the cases with one label, or to one unlabelled case. */
typedef struct gs_share {
    double time_us;    /* 0 if none of them has a time. */
    double floor_us;   /* NaN if unknown. */
    const char *bound; /* NULL if unknown, and "mixed" if theirs differ. */
} gs_share;

/* One step's time for one contender: a provider, a set-up, or the device of a prediction. */
typedef struct gs_step_time {
    const char *contender;
    const gs_result *first;
    const gs_result *other_math; /* A case that was multiplied in another type, or NULL. */
    const char
        *does_not_fit; /* Why the device cannot hold the step, which then has no time; or NULL. */
    int64_t cases, timed;
    bool has_loops;                  /* Some grouped case ran as a loop over its groups. */
    uint64_t cases_hash;             /* A hash of its cases and their counts, in any order. */
    bool cases_differ;               /* The contenders ran different cases, so none has a ratio. */
    double time_us, low_us, high_us; /* NaN if unknown. */
    double floor_us;                 /* NaN if unknown. */
    double borrowed_us;              /* Of a prediction. */
    double memory_bound_us;          /* NaN if some case's bound is unknown. */
    double recorded_us;              /* NaN unless every case has a recorded time. */
    double over_best;                /* NaN unless this contender and another timed every case. */
    gs_share shares[GS_MOST_SHARES];
} gs_step_time;

typedef struct gs_share_name {
    gs_string text;
    double launches;
} gs_share_name;

typedef struct gs_step_times {
    gs_step step;
    gs_share_name names[GS_MOST_SHARES]; /* Largest first. The last may sum up all the rest. */
    int share_count;
    gs_step_time *times; /* In the order that the rows have them. */
    size_t count;
} gs_step_times;

typedef struct gs_step_visitor {
    /* Rows belong to one contender if this function returns the same pointer for them. */
    const char *(*contender_of)(void *context, const gs_result *r);
    void (*visit)(void *context, const gs_step_times *step);
    void *context;
} gs_step_visitor;

/* Visits the steps in the order that the rows have them. Equal names of workloads must be the same
 * pointer. A repeated case counts with its median time. */
void gs_add_up_steps(const gs_result *rows, size_t count, const gs_step_visitor *visitor);

/* Whether the contender has a time for each of the step's cases, and for no others. */
bool gs_timed_all(const gs_step *step, const gs_step_time *time);

/* Whether gs_timed_all holds, and no GEMM of the workload was left out of the step's cases. */
bool gs_is_whole_step(const gs_step *step, const gs_step_time *time);

/* Adds to an empty string why the total is incomplete or has no ratio, any other type that a
 * case was multiplied in, and any loop over groups. */
void gs_add_step_remarks(gs_string *remarks, const gs_step *step, const gs_step_time *time);

/* What gs_ms_per_step is called. A profile or a log is one step, however many it recorded. */
static inline const char *gs_total_heading(const gs_step *step) {
    return step->tokens ? "ms per step" : "ms in all";
}

/* In milliseconds: "5.325", "at least 5.325" if it is incomplete, or "-". */
gs_short_text gs_ms_per_step(const gs_step *step, const gs_step_time *time);

/* The step's tokens over its time: "187.8", "at most 187.8" if it is incomplete, or "-". */
gs_short_text gs_tokens_per_s(const gs_step *step, const gs_step_time *time);

/* These three are for predictions. The last is "own", "borrowed" or "35.0% borrowed". */
gs_short_text gs_band_ms(const gs_step *step, const gs_step_time *time);
gs_short_text gs_floor_ms(const gs_step *step, const gs_step_time *time);
gs_short_text gs_step_basis(const gs_step_time *time);

gs_short_text gs_over_best_text(const gs_step_time *time);
gs_short_text gs_memory_bound_text(const gs_step_time *time);
