/* Results arranged for a report. */
#pragma once

#include "results/likeness.h"

enum { GS_MOST_SETUPS = 20000 };

typedef struct gs_name {
    char text[400];
} gs_name;

/* The rows that were made in one way, in one place. */
typedef struct gs_setup {
    const gs_result *first;
    gs_name name; /* What tells it from the others; "" if there are none. */
    uint32_t
        machine; /* Set-ups with one model of device, and as many threads or shards, share one. */
    size_t rows;
} gs_setup;

typedef struct gs_span {
    const gs_result **rows;
    size_t count;
} gs_span;

typedef struct gs_study {
    const gs_collection *all;
    gs_setup *setups; /* In the order that the rows have them. */
    size_t setup_count;
    uint32_t *setup_numbers; /* For each row. */
    size_t counts[GS_OUTCOMES], repeats;
    const gs_result *least_repeatable[2]; /* The fastest and slowest of one case, or NULL. */
    /* A timed row for each case of each set-up: of repeats, the median. */
    gs_span points;  /* The GEMMs, by machine, types, set-up, math, weights and M. */
    gs_span by_case; /* Every op, by case and set-up. */
    gs_span *curves; /* Two points or more of one set-up and type: over M, or over cubes. */
    size_t curve_count, curve_capacity;
    const gs_result **cubes;
} gs_study;

/* Call gs_study_free afterwards, whatever the status. */
gs_status gs_study_rows(const gs_collection *all, gs_study *study, gs_error *err);
void gs_study_free(gs_study *study);

static inline uint32_t gs_setup_number(const gs_study *study, const gs_result *r) {
    return study->setup_numbers[r->order];
}

static inline const gs_setup *gs_setup_of(const gs_study *study, const gs_result *r) {
    return &study->setups[gs_setup_number(study, r)];
}

/* What the rows of a group have in common. */
enum {
    GS_BY_MACHINE = 1,
    GS_BY_TYPES = 2,
    GS_BY_SETUP = 4,
    GS_BY_MATH = 8,
    GS_BY_WEIGHTS = 16,
    GS_BY_M = 32,
    GS_BY_SERIES = GS_BY_TYPES | GS_BY_SETUP | GS_BY_MATH,
    GS_BY_CASE = GS_BY_TYPES | GS_BY_WEIGHTS | GS_BY_M
};

/* Like strcmp, by those of the keys that are given, in the order above. */
int gs_order_by(const gs_study *study, unsigned keys, const gs_result *a, const gs_result *b);

/* Moves *group, which starts zeroed, on to the next neighbours in all that agree in the keys. */
bool gs_next_group(const gs_study *study, gs_span all, unsigned keys, gs_span *group);

/* The highest rate among them. */
const gs_result *gs_fastest_of(gs_span span);

static inline bool gs_is_cube(const gs_case *c) {
    return c->m == c->n && c->n == c->k && c->batch == 1;
}

static inline bool gs_is_of_cubes(gs_span curve) {
    return curve.rows[0]->problem.n != curve.rows[1]->problem.n;
}
