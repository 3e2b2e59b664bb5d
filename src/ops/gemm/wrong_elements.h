/* Says how many elements of a wrong product are wrong, and where they lie. */
#pragma once

#include "ops/checker.h"

/* Sets wrong[i] for each of the places. False if it cannot tell. */
typedef bool gs_mark_wrong_fn(void *context, const gs_position *places, int64_t count, bool *wrong);

/* Adds a clause such as "201 of 4489 elements are wrong, in the last 3 columns" to the error. It
 * examines the batch item of `known`, which is a wrong element; of a large product, only the rows
 * and columns at the edges and around that element. */
void gs_survey_wrong_elements(const gs_product *product, gs_position known, gs_mark_wrong_fn *mark,
                              void *context, gs_error *err);
