/* A file, gzipped or not, read through a buffer, and cut into JSON values without parsing them. */
#pragma once

#include "core/error.h"

#include <zlib.h>

typedef struct gs_source {
    gzFile file;
    unsigned char buffer[1 << 16];
    size_t at, size;
    size_t passed; /* Bytes ahead of the buffer. */
    char *value;   /* What gs_cut_value kept. It is not terminated. */
    size_t value_size, value_capacity;
} gs_source;

enum { GS_END_OF_SOURCE = -1 };

/* Reads its first bytes. Call gs_close_source whatever the status. */
gs_status gs_open_source(const char *path, gs_source **out, gs_error *err);
void gs_close_source(gs_source *source);

/* For a source of text that has just been opened. */
void gs_pass_bom(gs_source *source);

/* Adds the buffer as far as `end` to the value, and terminates that. */
gs_status gs_keep_up_to(gs_source *source, size_t end, gs_error *err);

/* Takes all that is left as the value, up to protobuf's limit of 2 GiB. */
gs_status gs_cut_rest(gs_source *source, gs_error *err);

/* Reads on if the buffer is used up. It stays empty at the end of the file. */
gs_status gs_refill(gs_source *source, gs_error *err);

/* Skips white space, and gives the next byte without taking it. */
gs_status gs_peek_token(gs_source *source, int *token, gs_error *err);

/* Takes the JSON value that begins here. Only one that is kept has a limit on its size. */
gs_status gs_cut_value(gs_source *source, bool keep, gs_error *err);

static inline size_t gs_source_offset(const gs_source *source) {
    return source->passed + source->at;
}
