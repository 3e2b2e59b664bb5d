/* Splits a log's line into words and numbers, in place. NULL stands for a missing piece. */
#pragma once

#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static inline bool gs_is_word(const char *text, const char *word) {
    return text && *text == *word && strcmp(text, word) == 0;
}

/* Steps over prefix if it is there. */
static inline bool gs_skip_word(char **text, const char *prefix) {
    size_t length = strlen(prefix);
    if (strncmp(*text, prefix, length) != 0) return false;
    *text += length;
    return true;
}

/* Steps over digits, unless there are none or they overflow. */
static inline bool gs_skip_number(char **text, int64_t *out) {
    char *at = *text;
    int64_t value = 0;
    for (; *at >= '0' && *at <= '9'; at++)
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, *at - '0', &value))
            return false;
    if (at == *text) return false;
    *text = at;
    *out = value;
    return true;
}

/* Cuts the next piece off *rest, which becomes NULL after the last. */
static inline char *gs_cut_at(char **rest, char separator) {
    char *piece = *rest;
    if (piece && (*rest = strchr(piece, separator))) *(*rest)++ = '\0';
    return piece;
}

/* Cuts spaces and quotes off both ends, in place. */
static inline char *gs_unquote(char *text) {
    while (*text == ' ' || *text == '\t' || *text == '"' || *text == '\'')
        text++;
    for (char *end = text + strlen(text); end > text && strchr(" \t\"'", end[-1]);)
        *--end = '\0';
    return text;
}

/* N, T or C, which for real numbers is T. */
static inline bool gs_parse_transposition(const char *text, bool *out) {
    int letter = text[0] && !text[1] ? toupper((unsigned char)text[0]) : 0;
    *out = letter != 'N';
    return letter == 'N' || letter == 'T' || letter == 'C';
}

/* A field that is one number of some unit, in microseconds. NaN for anything else, and for 0, which
 * stands for a call that was not timed. */
static inline double gs_logged_time_us(const char *text, double unit_us) {
    char *end = NULL;
    double time = text ? strtod(text, &end) : NAN;
    return time > 0 && (!*end || *end == ' ' || *end == '\t') ? time * unit_us : NAN;
}

/* The same for a table's cell, in which a spreadsheet may have written a decimal comma. */
static inline double gs_cell_time_us(char *cell, double unit_us) {
    char *comma = strchr(cell, ',');
    if (comma && !strchr(cell, '.')) *comma = '.';
    return gs_logged_time_us(cell, unit_us);
}
