#include "results/json_rows.h"

#include "core/keys.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_SEEN = 4096, MOST_PLACES = 160, LONGEST_KEPT = 110 };

/* What the last line had as its nth member. */
typedef struct place {
    const gs_column *column; /* NULL if it is not wanted. */
    json_t *value;           /* NULL then, and for null. */
    unsigned char key_length, length;
    char text[LONGEST_KEPT]; /* With the comma or brace that ends it. */
} place;

struct gs_json_rows {
    const gs_file_kind *kind;
    json_t *seen; /* Values, by their text. */
    char *scratch;
    size_t capacity;
    place places[MOST_PLACES];
};

gs_json_rows *gs_json_rows_new(const gs_file_kind *kind) {
    gs_json_rows *rows = calloc(1, sizeof *rows);
    if (rows) rows->kind = kind;
    if (rows) rows->seen = json_object();
    return rows;
}

void gs_json_rows_free(gs_json_rows *rows) {
    if (!rows) return;
    for (size_t i = 0; i < MOST_PLACES; i++)
        json_decref(rows->places[i].value);
    json_decref(rows->seen);
    free(rows->scratch);
    free(rows);
}

static const char spaces[] = " \t\r\n";

/* The comma or brace that ends the member at text; NULL if there is none. */
static const char *end_of_member(const char *text) {
    for (int depth = 0; *text; text++) {
        if (depth == 0 && (*text == ',' || *text == '}')) return text;
        depth += (*text == '[' || *text == '{') - (*text == ']' || *text == '}');
        if (*text != '"') continue;
        for (text++; *text != '"'; text += 1 + (*text == '\\'))
            if (!text[0] || !text[1]) return NULL;
    }
    return NULL;
}

/* Gives the length of the key and its colon, or 0 unless they are plain. */
static size_t read_key(const gs_file_kind *kind, const char *member, const gs_column **column) {
    char name[64];
    const char *quote = member + strspn(member, spaces);
    size_t length = *quote == '"' ? strcspn(quote + 1, "\"\\") : sizeof name;
    if (length >= sizeof name || strncmp(quote + 1 + length, "\":", 2) != 0) return 0;
    memcpy(name, quote + 1, length);
    name[length] = '\0';
    *column = kind->find_column(name);
    return (size_t)(quote - member) + length + 3;
}

static const char *skip_digits(const char *text) {
    while (*text >= '0' && *text <= '9')
        text++;
    return text;
}

/* Times and rates differ in every row, and nearly all are plain decimals. NULL for any other. */
static json_t *plain_number(const char *text, const char *end) {
    enum { MOST_DIGITS = 18 };
    const char *point = skip_digits(text);
    if (point == text || point - text > MOST_DIGITS || (*text == '0' && point > text + 1))
        return NULL;
    if (point == end) return json_integer(strtoll(text, NULL, 10));
    bool plain = *point == '.' && end > point + 1 && skip_digits(point + 1) == end;
    return plain ? json_real(strtod(text, NULL)) : NULL;
}

/* A new reference, or NULL if it has a fault. */
static json_t *read_value(json_t *seen, const char *text, const char *end, char *scratch) {
    json_t *value = plain_number(text, end);
    if (value) return value;
    size_t length = (size_t)(end - text);
    memcpy(scratch, text, length);
    scratch[length] = '\0';
    if ((value = json_object_get(seen, scratch))) return json_incref(value);
    if (json_object_size(seen) == MOST_SEEN) json_object_clear(seen);
    value = json_loads(scratch, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
    if (value) json_object_set_nocheck(seen, scratch, value);
    return value;
}

/* Reads the member that follows at into its place, and gives its end; NULL if it has a fault. */
static const char *take_member(gs_json_rows *rows, place *p, const char *at) {
    if (p->length && strncmp(at + 1, p->text, p->length) == 0) return at + p->length;
    const gs_column *column = p->column;
    size_t key_length = p->length && strncmp(at + 1, p->text, p->key_length) == 0
                            ? p->key_length
                            : read_key(rows->kind, at + 1, &column);
    const char *text = at + 1 + key_length, *end = key_length ? end_of_member(text) : NULL;
    if (!end || end == text) return NULL;
    json_t *value =
        column ? read_value(rows->seen, text + strspn(text, spaces), end, rows->scratch) : NULL;
    if (column && !value) return NULL;
    json_decref(p->value);
    p->column = column;
    p->value = json_is_null(value) ? NULL : value;
    p->length = (unsigned char)(end - at <= LONGEST_KEPT ? end - at : 0);
    p->key_length = (unsigned char)key_length;
    memcpy(p->text, at + 1, p->length);
    return end;
}

/* Parsing all of every line would triple the time that a large file takes. Nulls and samples are
 * most of a row, and most of the rest is as in earlier rows. NULL if the line has any fault. */
static json_t *parse_wanted(gs_json_rows *rows, const char *line) {
    const char *at = line + strspn(line, spaces);
    json_t *row = *at == '{' ? json_object() : NULL;
    for (place *p = rows->places; row && *at != '}'; p += p + 1 < rows->places + MOST_PLACES) {
        const char *end = take_member(rows, p, at);
        if (!end) break;
        if (p->value) {
            size_t before = json_object_size(row);
            json_object_set_nocheck(row, p->column->name, p->value);
            if (json_object_size(row) == before) break;
        }
        at = end;
    }
    if (*at == '}' && !at[1 + strspn(at + 1, spaces)]) return row;
    json_decref(row);
    return NULL;
}

gs_status gs_json_take_line(gs_json_rows *rows, const char *line, json_t **row, gs_error *err) {
    const gs_file_kind *kind = rows->kind;
    if (!line[strspn(line, spaces)]) return GS_OK;
    *row = NULL;
    if (!kind->as_written) {
        GS_TRY(GS_RESERVE(rows->scratch, rows->capacity, strlen(line) + 1, err));
        *row = parse_wanted(rows, line);
    }
    json_error_t cause;
    if (!*row) *row = json_loads(line, kind->as_written ? 0 : JSON_REJECT_DUPLICATES, &cause);
    if (json_is_object(*row)) return GS_OK;
    return gs_fail(err, GS_INVALID, "expected a row of JSON on each line: %s",
                   *row ? "this is a list" : cause.text);
}
