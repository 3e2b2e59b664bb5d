/* Results grouped into the set-ups, points and curves of a report, and the names of those. */
#pragma once

#include "results/result_order.h"

#include <math.h>

enum { GS_MOST_SETUPS = 20000 };

/* The rows that share a device, host, provider, timing method and settings. */
typedef struct gs_setup {
    const gs_result *first;
    gs_string name; /* What tells it from the other set-ups; if there are none, its provider. */
    gs_string machine_name; /* "Google TPU v7 (Ironwood), 1/2 of a chip", "AMD EPYC, 2 threads" */
    gs_string title;  /* For a chart: the name, or for a lone set-up its machine and handicap. */
    gs_string suffix; /* " (NAME)", to follow a case; empty for a lone set-up with no handicap. */
    uint32_t machine; /* Set-ups with the same machine_name have the same number. */
    size_t rows, wrong_rows, failed_rows;
    double time_us; /* Of all its cases, each multiplied by its calls. */
} gs_setup;

typedef struct gs_result_list {
    const gs_result **rows;
    size_t count;
} gs_result_list;

typedef struct gs_report_model {
    const gs_collection *all;
    const struct gs_account *account; /* For the replay of a recording. May be NULL. */
    gs_setup *setups;                 /* In the order that the rows have them. */
    size_t setup_count;
    uint32_t *setup_numbers; /* For each row. */
    /* For each row of by_case, how often the workloads call its case; 1 outside any workload. */
    double *calls;
    uint32_t *type_numbers; /* For each row of by_case. */
    uint32_t machine_count;
    size_t counts[GS_OUTCOMES], repeats;
    /* The fastest and slowest repeat of the case whose repeats differ most, or NULL. */
    const gs_result *least_repeatable[2];
    /* These lists have one timed row for each case of each set-up: the median of its repeats. */
    gs_result_list points;  /* The GEMMs, by machine, types, set-up, math, weights and M. */
    gs_result_list by_case; /* Every op, by case and set-up. */
    gs_result_list *curves; /* Two points or more of one set-up and type: over M, or over cubes. */
    size_t curve_count, curve_capacity;
    const gs_result **cubes; /* Holds the rows of the curves over cubes (M = N = K). */
} gs_report_model;

/* Call gs_report_model_free afterwards, whatever the status. */
gs_status gs_build_report_model(const gs_collection *all, gs_report_model *model, gs_error *err);
void gs_report_model_free(gs_report_model *model);

static inline uint32_t gs_setup_number(const gs_report_model *model, const gs_result *r) {
    return model->setup_numbers[r - model->all->rows];
}

static inline double gs_calls_in_workloads(const gs_report_model *model, const gs_result *r) {
    return model->calls[r - model->all->rows];
}

static inline const gs_setup *gs_setup_of(const gs_report_model *model, const gs_result *r) {
    return &model->setups[gs_setup_number(model, r)];
}

/* The time that the workloads spend in a row of by_case. */
static inline double gs_weighted_us(const gs_report_model *model, const gs_result *r) {
    return gs_calls_in_workloads(model, r) * r->time_us;
}

/* Colours stand for the set-ups of a report, or for the types if it has one set-up. */
static inline size_t gs_series_number(const gs_report_model *model, const gs_result *r) {
    return model->setup_count > 1 ? gs_setup_number(model, r)
                                  : model->type_numbers[r - model->all->rows];
}

static inline bool gs_has_measured_peak(const gs_result *r) {
    return gs_order_texts(r->peak_source, "measured") == 0;
}

static inline bool gs_is_memory_bound(const gs_result *r) {
    return gs_order_texts(r->bound, "memory") == 0;
}

/* The share of its limit that a row reaches: that of the peak, the bandwidth or the launch,
 * whichever allows least. NaN if unknown. */
static inline double gs_share_of_limit(const gs_result *r) {
    return isnan(r->floor_us) ? r->mfu_percent / 100 : r->floor_us / r->time_us;
}

/* Under this share of its limit, a case is worth looking into. */
#define GS_LOW_SHARE_OF_LIMIT 0.6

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

/* Like strcmp. keys is a set of GS_BY_ flags, which are compared in the order above. */
int gs_order_by(const gs_report_model *model, unsigned keys, const gs_result *a,
                const gs_result *b);

/* Iterates over the runs of adjacent rows that agree in the keys. *group starts zeroed. Returns
 * false at the end. */
bool gs_next_group(const gs_report_model *model, gs_result_list all, unsigned keys,
                   gs_result_list *group);

/* A copy of the list, sorted by each set of keys in turn; the sets end with 0. The caller frees its
 * rows. */
gs_result_list gs_sorted_by(const gs_report_model *model, gs_result_list list,
                            const unsigned *keys);

/* The row with the most TFLOPS. The list must not be empty. */
const gs_result *gs_fastest_of(gs_result_list list);

/* Cubes of one type and layout differ in nothing but their side. */
static inline bool gs_is_cube(const gs_case *c) {
    return c->op == GS_OP_GEMM && c->m == c->n && c->n == c->k && c->batch == 1 &&
           !c->padding[GS_A] && !c->padding[GS_B] && !c->padding[GS_C];
}

static inline bool gs_is_of_cubes(gs_result_list curve) {
    return curve.rows[0]->problem.n != curve.rows[1]->problem.n;
}

/* Fills in the names and the machine number of each set-up. */
void gs_name_setups(gs_setup *setups, size_t count);

/* These three give the texts of the row's set-up. */
static inline const char *gs_setup_name(const gs_report_model *model, const gs_result *r) {
    return gs_text(&gs_setup_of(model, r)->name);
}

static inline const char *gs_machine_name(const gs_report_model *model, const gs_result *r) {
    return gs_text(&gs_setup_of(model, r)->machine_name);
}

static inline const char *gs_setup_suffix(const gs_report_model *model, const gs_result *r) {
    return gs_text(&gs_setup_of(model, r)->suffix);
}

/* Made of the names of types and of numbers, so its length is bounded. */
typedef struct gs_case_text {
    char text[464];
} gs_case_text;

/* The case's types, with "as bfloat16" if the provider multiplied in another type. */
gs_case_text gs_arithmetic_name(const gs_result *r);

/* The same for a name that has no shape, which therefore begins with "grouped" if the case is. */
gs_case_text gs_series_name(const gs_result *r);

/* "128x4096x4096 NN", with "(B as stored)" or "(a loop over the groups)" if the row says so. */
gs_case_text gs_shape_as_run(const gs_result *r);

/* "bfloat16 128x4096x4096 NN" */
gs_case_text gs_case_name(const gs_result *r);

/* The batch, strides and groups that the cases of a curve over M share, or "". */
gs_short_text gs_curve_details(const gs_case *c);

/* "N=4096 K=7168" or "cubes", with the layout, batch, strides and groups unless they are the
 * defaults. */
gs_short_text gs_curve_name(gs_result_list curve);

/* Adds the text of a point's tooltip: its case, figures, kernel and label. */
void gs_add_tooltip(gs_string *text, const gs_report_model *model, const gs_result *r);
