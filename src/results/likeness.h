/* How results are ordered, and how two of them differ. */
#pragma once

#include "results/collection.h"

#define GS_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Like strcmp. NULL comes first. */
int gs_order_texts(const char *a, const char *b);

/* The op and what gs_case_types_text shows. */
int gs_order_types(const gs_case *a, const gs_case *b);

/* All of the shape but M. */
int gs_order_weights(const gs_case *a, const gs_case *b);

/* By types, weights and M. */
int gs_order_cases(const gs_case *a, const gs_case *b);

/* For qsort over pointers to results. */
static inline const gs_result *gs_result_at(const void *element) {
    return *(const gs_result *const *)element;
}

/* Rows that were made in the same way and place, as --resume tells them apart. */
int gs_order_setups(const gs_result *a, const gs_result *b);

/* Of repeats of one case in one set-up, the one that stands for all: one that was wrong or
 * failed, else the median time, or the slower of the middle two. It reorders them, the timed by
 * time. */
const gs_result *gs_typical_of(const gs_result **repeats, size_t count);

/* The longer side of its interval, as a share of its time. */
double gs_spread_of(const gs_result *r);

bool gs_has_other_math(const gs_result *r);

/* Whether its time can be expected to follow the reference loop's. */
bool gs_follows_reference(const gs_result *r);

/* "isa=avx2, threads=2": those of its settings that other lacks, or with NULL all of them. */
void gs_describe_settings(json_t *settings, const json_t *other, char *text, size_t size);

static inline const char *gs_text_or(const char *text, const char *otherwise) {
    return text ? text : otherwise;
}
