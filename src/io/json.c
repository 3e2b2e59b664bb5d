#include "io/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const gs_kind_names[] = {"text in UTF-8", "a whole number", "a number", "JSON"};

json_t *gs_keys_of(json_t *row) {
    json_t *names = json_array();
    for (void *field = json_object_iter(row); field; field = json_object_iter_next(row, field))
        json_array_append_new(names, json_string(json_object_iter_key(field)));
    return names;
}

json_t *gs_text_json(const char *text) {
    if (!text) text = "";
    json_t *value = text[0] ? json_string(text) : json_null();
    if (!value) {
        /* A path need not be UTF-8, and a message may have been cut inside a character. */
        char *ascii = strdup(text);
        for (char *c = ascii; c && *c; c++)
            if ((unsigned char)*c > 127) *c = '?';
        value = json_string(ascii);
        free(ascii);
    }
    return value;
}

void gs_set_text(json_t *row, const char *key, const char *text) {
    json_object_set_new(row, key, gs_text_json(text));
}

void gs_set_count(json_t *object, const char *key, double count) {
    json_object_set_new(object, key, isnan(count) ? json_null() : json_integer((json_int_t)count));
}

void gs_set_number(json_t *row, const char *key, double number) {
    json_object_set_new(row, key, isfinite(number) ? json_real(number) : json_null());
}

void gs_set_integer(json_t *row, const char *key, int64_t number) {
    json_object_set_new(row, key, json_integer(number));
}

const char *gs_get_text(const json_t *row, const char *key) {
    const char *text = json_string_value(json_object_get(row, key));
    return text ? text : "";
}

double gs_get_number(const json_t *row, const char *key) {
    const json_t *value = json_object_get(row, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

const char *gs_intern(json_t *texts, const char *text) {
    if (!text || !text[0]) return NULL;
    if (!json_object_get(texts, text))
        json_object_set_new_nocheck(texts, text, json_string_nocheck(text));
    return json_string_value(json_object_get(texts, text));
}

gs_status gs_unexpected(const json_t *value, const char *expectation, gs_error *err) {
    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    gs_set_error(err, GS_INVALID, "expected %s, not %.60s", expectation, text ? text : "that");
    free(text);
    return GS_INVALID;
}
