/* Cuts bytes into lines of plain text, in bounded memory. */
#pragma once

#include "core/error.h"

enum { GS_LONGEST_RECORD = 1 << 20 };

typedef struct gs_line {
    char *text; /* Without colour codes or other controls but tabs. */
    size_t length;
    int64_t number;
    /* If not 0, the line goes on and text must not be changed. This many bytes are then dropped,
     * each of which is more than GS_LONGEST_RECORD from its end, and the rest come again. */
    size_t dropping;
    bool unended; /* The file ends within it. */
} gs_line;

typedef gs_status gs_line_fn(void *context, const gs_line *line, gs_error *err);

/* The file may be gzipped, or a pipe. Empty lines are not passed on. */
gs_status gs_lines_of_file(const char *path, gs_line_fn *take, void *context, gs_error *err);

gs_status gs_lines_of_bytes(const char *bytes, size_t size, gs_line_fn *take, void *context,
                            gs_error *err);
