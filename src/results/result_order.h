/* How results are ordered, and how two of them differ. */
#pragma once

#include "results/collection.h"

/* For qsort over pointers to results. */
static inline const gs_result *gs_result_at(const void *element) {
    return *(const gs_result *const *)element;
}

/* Like strcmp. Gives 0 for rows that were measured in the same way on the same device, by the
 * fields that --resume compares. */
int gs_order_setups(const gs_result *a, const gs_result *b);

/* Chooses the row that represents the repeats of one case in one set-up: one that was wrong or
 * failed, else the median time, or the slower of the middle two. Sorts the repeats by status, and
 * then by time. */
const gs_result *gs_typical_of(const gs_result **repeats, size_t count);

/* The longer side of the row's interval, as a share of its time. */
double gs_spread_of(const gs_result *r);

/* One of gs_load_names, or NULL for a row that ran under neither load. */
const char *gs_load_of(const gs_result *r);

/* Whether the row is a time of ours on one device, with no handicap and no soak. */
bool gs_ran_plainly(const gs_result *r);

/* The row's gs_precision. */
int gs_precision_of(const gs_result *r);

bool gs_has_other_math(const gs_result *r);

/* A case's name says that it is packed or grouped. These say that the provider did otherwise. */
bool gs_left_b_as_stored(const gs_result *r);
bool gs_looped_over_groups(const gs_result *r);

/* "B as stored", "a loop over the groups", both, or "". */
gs_short_text gs_fallbacks_text(const gs_result *r);

/* The types, for a name with no shape to show that its cases are grouped: "grouped bfloat16". */
gs_short_text gs_series_types_text(const gs_case *c);

/* Whether the row's time can be expected to follow the reference loop's. */
bool gs_follows_reference(const gs_result *r);

/* Adds items such as "isa=avx2, threads=2" to a list: the settings that other lacks, or with NULL
 * all. */
void gs_add_settings(gs_string *text, json_t *settings, const json_t *other);
