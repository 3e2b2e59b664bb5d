#include "io/source.h"

#include "base/intern_table.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LARGEST_VALUE_MIB = 4 };

/* Past its first UNCHECKED_MIB, a gzipped file may unzip to only so many times its size. A log that
 * repeats one line stays under 350 times, and a gzip bomb reaches 1,000. The limit is lower for
 * data that must be held in memory at once. */
enum { UNCHECKED_MIB = 32, MOST_EXPANSION = 400, MOST_HELD_EXPANSION = 100 };

static gs_status check_expansion(const gs_source *source, size_t bytes, int most, gs_error *err) {
    if (bytes <= UNCHECKED_MIB * GS_MIB || !gs_is_gzipped(source)) return GS_OK;
    z_off_t zipped = gzoffset(source->file); /* A pipe has no offset, and no size to compare. */
    if (zipped < 0 || bytes / (size_t)most <= (size_t)zipped) return GS_OK;
    return gs_fail(err, GS_INVALID,
                   "it unzips to over %d times its size, which is the limit; if it is not a gzip "
                   "bomb, unzip it first",
                   most);
}

static int read_more(gs_source *source) {
    size_t size = sizeof source->buffer - 1;
    if (source->file) return gzread(source->file, source->buffer, (unsigned)size);
    if (size > source->memory_size - source->passed) size = source->memory_size - source->passed;
    memcpy(source->buffer, source->memory + source->passed, size);
    return (int)size;
}

gs_status gs_refill(gs_source *source, gs_error *err) {
    if (source->at < source->size) return GS_OK;
    source->passed += source->size;
    int size = read_more(source);
    source->at = 0;
    source->size = size > 0 ? (size_t)size : 0;
    source->buffer[source->size] = '\0';
    int code = Z_OK;
    if (source->file) gzerror(source->file, &code);
    if (code == Z_OK) return check_expansion(source, source->passed, MOST_EXPANSION, err);
    if (code == Z_ERRNO) return gs_fail(err, GS_IO, "cannot read: %s", strerror(errno));
    if (code == Z_MEM_ERROR) return gs_out_of_memory(err);
    return gs_fail(err, GS_INVALID, "%s gzip data", code == Z_BUF_ERROR ? "truncated" : "corrupt");
}

/* Takes ownership of file. A negative file is a failed open, with the reason in errno. */
static gs_status start_source(int file, gs_source **out, gs_error *err) {
    *out = NULL;
    if (file < 0) return gs_fail(err, GS_IO, "cannot open: %s", strerror(errno));
    *out = gs_allocate(1, sizeof **out);
    (*out)->file = gs_allocated(gzdopen(file, "rb"));
    return gs_refill(*out, err);
}

gs_status gs_open_source(const char *path, gs_source **out, gs_error *err) {
    return start_source(open(path, O_RDONLY | O_CLOEXEC), out, err);
}

gs_status gs_open_descriptor(int file, gs_source **out, gs_error *err) {
    return start_source(fcntl(file, F_DUPFD_CLOEXEC, 0), out, err);
}

gs_status gs_open_memory(const char *bytes, size_t size, gs_source **out, gs_error *err) {
    *out = gs_allocate(1, sizeof **out);
    (*out)->memory = bytes;
    (*out)->memory_size = size;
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
    if (size > INT32_MAX) return gs_fail(err, GS_INVALID, "it exceeds the limit of 2 GiB");
    GS_TRY(check_expansion(source, size, MOST_HELD_EXPANSION, err));
    if (!gs_try_reserve(&source->value, &source->value_capacity, size + 1, 1))
        return gs_out_of_memory(err);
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
                           "the value at byte %zu is corrupt, or exceeds the limit of %d MiB",
                           start, LARGEST_VALUE_MIB);
        GS_RESERVE(source->value, source->value_capacity, size + 1);
        memcpy(source->value + source->value_size, source->buffer + from, source->at - from);
        source->value_size = size;
    }
    if (gs_source_offset(source) > start) return GS_OK;
    return gs_fail(err, GS_INVALID, "corrupt JSON: expected a value at byte %zu", start);
}
