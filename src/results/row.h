/* A row is a JSON object. docs/rows.md describes its fields. */
#pragma once

#include "core/case.h"

#include <jansson.h>

enum { GS_SCHEMA = 1 };

typedef enum gs_kind { GS_TEXT, GS_INTEGER, GS_NUMBER, GS_NESTED } gs_kind;

/* For messages: "expected ...". */
extern const char *const gs_kind_names[GS_NESTED + 1];

/* A row's `status`. */
typedef enum gs_outcome {
    GS_OUTCOME_OK,
    GS_OUTCOME_WRONG,
    GS_OUTCOME_FAILED,
    GS_OUTCOME_SKIPPED,
    GS_OUTCOMES
} gs_outcome;

extern const char *const gs_outcome_names[GS_OUTCOMES];

typedef struct gs_column {
    const char *name;
    gs_kind kind;
} gs_column;

/* A result's fields in the order that they are written, less the samples. Ends with a NULL name. */
extern const gs_column gs_result_columns[];

/* What the rows of `soak` and `peak` add. */
extern const gs_column gs_soak_columns[];

/* A row's field names in order, as a new list. */
json_t *gs_keys_of(json_t *row);

/* Those of gs_result_columns. */
json_t *gs_result_column_names(void);

/* A result with every field null. */
json_t *gs_new_result(void);

/* NULL, "" and NaN are stored as null. */
void gs_set_text(json_t *row, const char *key, const char *text);
void gs_set_number(json_t *row, const char *key, double number);
void gs_set_integer(json_t *row, const char *key, int64_t number);

/* "" and NaN stand for null. */
const char *gs_get_text(const json_t *row, const char *key);
double gs_get_number(const json_t *row, const char *key);

/* The one copy of text that the object texts holds. NULL for NULL and "", and without memory. */
const char *gs_intern(json_t *texts, const char *text);

/* `settings` gets those that belong to the case. */
void gs_set_case(json_t *row, const gs_case *problem);

/* What makes two rows measurements of the same thing: the case, provider, timer, cache and
 * settings. `math` is part of it too, but is left to the caller, since a row that is yet to be
 * measured or that never ran has none. Returns a new object. */
json_t *gs_row_identity(const json_t *row);
