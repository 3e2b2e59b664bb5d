#include "results/json_rows.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_SEEN = 4096 };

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

/* Parsing all of every line would triple the time that a large file takes. Nulls and samples are
 * most of a row, and most of the rest is as in earlier rows. NULL if the line has any fault. */
static json_t *parse_wanted(const gs_file_kind *kind, json_t *seen, const char *line,
                            char *scratch) {
    const char *at = line + strspn(line, spaces);
    json_t *row = *at == '{' ? json_object() : NULL;
    while (row && *at != '}') {
        const char *end = end_of_member(at + 1);
        bool sound = end && end - at >= 5;
        if (sound && is_wanted(kind, at + 1, end)) {
            size_t before = json_object_size(row);
            memcpy(scratch, at, (size_t)(end - at));
            json_object_update(row, recall(seen, scratch, (size_t)(end - at)));
            sound = json_object_size(row) > before;
        }
        if (!sound) break;
        at = end;
    }
    if (*at == '}' && !at[1 + strspn(at + 1, spaces)]) return row;
    json_decref(row);
    return NULL;
}

gs_status gs_json_take_line(const gs_file_kind *kind, json_t *seen, const char *line, json_t **row,
                            gs_error *err) {
    if (!line[strspn(line, spaces)]) return GS_OK;
    char *scratch = kind->as_written ? NULL : malloc(strlen(line) + 2);
    *row = scratch ? parse_wanted(kind, seen, line, scratch) : NULL;
    free(scratch);
    json_error_t cause;
    if (!*row) *row = json_loads(line, kind->as_written ? 0 : JSON_REJECT_DUPLICATES, &cause);
    if (json_is_object(*row)) return GS_OK;
    return gs_fail(err, GS_INVALID, "expected a row of JSON on each line: %s",
                   *row ? "this is a list" : cause.text);
}
