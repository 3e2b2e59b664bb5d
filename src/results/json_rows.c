#include "results/json_rows.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_SEEN = 4096, MOST_PLACES = 160, LONGEST_KEPT = 119 };

/* What the last line had as its nth member. */
typedef struct place {
    json_t *member; /* NULL if it was not wanted. */
    unsigned char length;
    char text[LONGEST_KEPT]; /* With the comma or brace that ends it. */
} place;

struct gs_json_rows {
    const gs_file_kind *kind;
    json_t *seen;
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
        json_decref(rows->places[i].member);
    json_decref(rows->seen);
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

static bool is_wanted(const gs_file_kind *kind, const char *member, const char *end) {
    char name[64];
    if (memcmp(end - 4, "null", 4) == 0) return false;
    member += strspn(member, spaces);
    size_t length = *member == '"' ? strcspn(member + 1, "\"") : sizeof name;
    if (length >= sizeof name) return true;
    memcpy(name, member + 1, length);
    name[length] = '\0';
    return kind->find_column(name);
}

/* An object of one member, whose text follows the first of length bytes. It is borrowed. */
static json_t *recall(json_t *seen, char *text, size_t length) {
    text[0] = '{';
    memcpy(text + length, "}", 2);
    json_t *member = json_object_get(seen, text);
    if (member) return member;
    if (json_object_size(seen) == MOST_SEEN) json_object_clear(seen);
    member = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    return json_object_set_new_nocheck(seen, text, member) == 0 ? member : NULL;
}

/* Reads the member that follows at into its place, and gives its end; NULL if it has a fault. */
static const char *take_member(gs_json_rows *rows, place *p, const char *at, char *scratch) {
    if (p->length && strncmp(at + 1, p->text, p->length) == 0) return at + p->length;
    const char *end = end_of_member(at + 1);
    if (!end || end - at < 5) return NULL;
    size_t length = (size_t)(end - at);
    json_t *member = NULL;
    if (is_wanted(rows->kind, at + 1, end)) {
        memcpy(scratch, at, length);
        if (!(member = recall(rows->seen, scratch, length))) return NULL;
    }
    json_decref(p->member);
    p->member = json_incref(member);
    p->length = (unsigned char)(length <= LONGEST_KEPT ? length : 0);
    memcpy(p->text, at + 1, p->length);
    return end;
}

/* Parsing all of every line would triple the time that a large file takes. Nulls and samples are
 * most of a row, and most of the rest is as in earlier rows. NULL if the line has any fault. */
static json_t *parse_wanted(gs_json_rows *rows, const char *line, char *scratch) {
    const char *at = line + strspn(line, spaces);
    json_t *row = *at == '{' ? json_object() : NULL;
    for (place *p = rows->places; row && *at != '}'; p += p + 1 < rows->places + MOST_PLACES) {
        const char *end = take_member(rows, p, at, scratch);
        if (!end) break;
        if (p->member) {
            size_t before = json_object_size(row);
            json_object_update(row, p->member);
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
    char *scratch = kind->as_written ? NULL : malloc(strlen(line) + 2);
    *row = scratch ? parse_wanted(rows, line, scratch) : NULL;
    free(scratch);
    json_error_t cause;
    if (!*row) *row = json_loads(line, kind->as_written ? 0 : JSON_REJECT_DUPLICATES, &cause);
    if (json_is_object(*row)) return GS_OK;
    return gs_fail(err, GS_INVALID, "expected a row of JSON on each line: %s",
                   *row ? "this is a list" : cause.text);
}
