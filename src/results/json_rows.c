#include "results/json_rows.h"

#include <stdlib.h>
#include <string.h>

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
    member += strspn(member, spaces);
    size_t length = *member == '"' ? strcspn(member + 1, "\"") : sizeof name;
    if (length >= sizeof name) return true;
    memcpy(name, member + 1, length);
    name[length] = '\0';
    return strncmp(end - 4, "null", 4) != 0 && kind->find_column(name);
}

/* Nulls and samples are most of a row, and parsing them would triple the time that a large file
 * takes. False if the line is not one whole object. */
static bool copy_wanted(const gs_file_kind *kind, const char *line, char *out) {
    const char *at = line + strspn(line, spaces);
    if (*at != '{') return false;
    size_t used = 0;
    while (*at != '}') {
        const char *end = end_of_member(at + 1);
        if (!end || end - at < 5) return false;
        if (is_wanted(kind, at + 1, end)) {
            memcpy(out + used, at, (size_t)(end - at));
            used += (size_t)(end - at);
        }
        at = end;
    }
    out[0] = '{';
    memcpy(out + used + !used, "}", 2);
    return !at[1 + strspn(at + 1, spaces)];
}

gs_status gs_json_take_line(const gs_file_kind *kind, const char *line, json_t **row,
                            gs_error *err) {
    if (!line[strspn(line, spaces)]) return GS_OK;
    char *wanted = kind->as_written ? NULL : malloc(strlen(line) + 2);
    json_error_t cause;
    *row = json_loads(wanted && copy_wanted(kind, line, wanted) ? wanted : line,
                      kind->as_written ? 0 : JSON_REJECT_DUPLICATES, &cause);
    free(wanted);
    if (json_is_object(*row)) return GS_OK;
    return gs_fail(err, GS_INVALID, "expected a row of JSON on each line: %s",
                   *row ? "this is a list" : cause.text);
}
