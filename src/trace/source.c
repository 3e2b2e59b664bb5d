#include "trace/source.h"

#include "core/keys.h"
#include "core/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_VALUE_MIB = 4 };

gs_status gs_refill(gs_source *source, gs_error *err) {
    if (source->at < source->size) return GS_OK;
    int size = gzread(source->file, source->buffer, sizeof source->buffer);
    source->passed += source->size;
    source->at = 0;
    source->size = size > 0 ? (size_t)size : 0;
    int code = Z_OK;
    gzerror(source->file, &code);
    if (code == Z_OK) return GS_OK;
    if (code == Z_ERRNO) return gs_fail(err, GS_IO, "cannot read: %s", strerror(errno));
    if (code == Z_MEM_ERROR) return gs_out_of_memory(err);
    return gs_fail(err, GS_INVALID, "%s gzip data", code == Z_BUF_ERROR ? "truncated" : "corrupt");
}

gs_status gs_open_source(const char *path, gs_source **out, gs_error *err) {
    if (!(*out = calloc(1, sizeof **out))) return gs_out_of_memory(err);
    (*out)->file = gzopen(path, "rbe");
    if (!(*out)->file) return gs_fail(err, GS_IO, "cannot open: %s", strerror(errno));
    return gs_refill(*out, err);
}

void gs_close_source(gs_source *source) {
    if (!source) return;
    gzclose(source->file);
    free(source->value);
    free(source);
}

void gs_pass_bom(gs_source *source) {
    const char *head = (const char *)source->buffer;
    source->at = (size_t)(gs_skip_bom(head) - head);
}

gs_status gs_keep_up_to(gs_source *source, size_t end, gs_error *err) {
    size_t size = source->value_size + end - source->at;
    if (size > INT32_MAX) return gs_fail(err, GS_INVALID, "it passes the limit of 2 GiB");
    GS_TRY(GS_RESERVE(source->value, source->value_capacity, size + 1, err));
    memcpy(source->value + source->value_size, source->buffer + source->at, end - source->at);
    source->value[source->value_size = size] = '\0';
    source->at = end;
    return GS_OK;
}

gs_status gs_cut_rest(gs_source *source, gs_error *err) {
    source->value_size = 0;
    while (source->size > 0) {
        GS_TRY(gs_keep_up_to(source, source->size, err));
        GS_TRY(gs_refill(source, err));
    }
    return GS_OK;
}

static bool is_space(unsigned char c) {
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

gs_status gs_peek_token(gs_source *source, int *token, gs_error *err) {
    for (;; source->at++) {
        GS_TRY(gs_refill(source, err));
        *token = source->size ? source->buffer[source->at] : GS_END_OF_SOURCE;
        if (!source->size || !is_space(source->buffer[source->at])) return GS_OK;
    }
}

typedef struct scan {
    size_t depth;
    bool in_string, escaped;
} scan;

/* Advances to the end of the value or of the buffer, and says whether the value ended. */
static bool scan_buffer(gs_source *source, scan *state) {
    for (; source->at < source->size; source->at++) {
        unsigned char c = source->buffer[source->at];
        bool closes = false;
        if (state->in_string) {
            closes = c == '"' && !state->escaped;
            state->in_string = !closes;
            state->escaped = c == '\\' && !state->escaped;
        } else if (c == '"') {
            state->in_string = true;
        } else if (c == '{' || c == '[') {
            state->depth++;
        } else if (state->depth == 0) {
            if (c == ',' || c == '}' || c == ']' || is_space(c)) return true;
        } else if (c == '}' || c == ']') {
            state->depth--;
            closes = true;
        }
        if (closes && state->depth == 0) {
            source->at++;
            return true;
        }
    }
    return false;
}

gs_status gs_cut_value(gs_source *source, bool keep, gs_error *err) {
    size_t start = gs_source_offset(source);
    source->value_size = 0;
    scan state = {0};
    for (bool ended = false; !ended;) {
        GS_TRY(gs_refill(source, err));
        if (!source->size)
            return gs_fail(err, GS_INVALID, "truncated JSON: the value at byte %zu has no end",
                           start);
        size_t from = source->at;
        ended = scan_buffer(source, &state);
        if (!keep) continue;
        size_t size = source->value_size + source->at - from;
        if (size > LARGEST_VALUE_MIB * GS_MIB)
            return gs_fail(err, GS_INVALID,
                           "the value at byte %zu is corrupt, or passes the limit of %d MiB", start,
                           LARGEST_VALUE_MIB);
        GS_TRY(GS_RESERVE(source->value, source->value_capacity, size + 1, err));
        memcpy(source->value + source->value_size, source->buffer + from, source->at - from);
        source->value_size = size;
    }
    if (gs_source_offset(source) > start) return GS_OK;
    return gs_fail(err, GS_INVALID, "corrupt JSON: expected a value at byte %zu", start);
}
