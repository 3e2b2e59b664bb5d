/* Reading and setting the fields of JSON objects, which is how rows of every kind are held. */
#pragma once

#include "base/error.h"

#include <jansson.h>

typedef enum gs_kind { GS_TEXT, GS_INTEGER, GS_NUMBER, GS_NESTED } gs_kind;

/* For messages: "expected ...". */
extern const char *const gs_kind_names[GS_NESTED + 1];

typedef struct gs_column {
    const char *name;
    gs_kind kind;
} gs_column;

/* A row's field names in order, as a new list. */
json_t *gs_keys_of(json_t *row);

/* NULL, "" and NaN are stored as null. */
json_t *gs_text_json(const char *text);
void gs_set_text(json_t *row, const char *key, const char *text);
void gs_set_number(json_t *row, const char *key, double number);
void gs_set_count(json_t *object, const char *key, double count); /* As an integer. */
void gs_set_integer(json_t *row, const char *key, int64_t number);

/* "" and NaN stand for null. */
const char *gs_get_text(const json_t *row, const char *key);
double gs_get_number(const json_t *row, const char *key);

/* The one copy of text that the object texts holds. NULL for NULL and "". */
const char *gs_intern(json_t *texts, const char *text);

/* Fails with: expected <expectation>, not <value>. */
gs_status gs_unexpected(const json_t *value, const char *expectation, gs_error *err);
