/* Text of any size, line by line. Lines may end in LF, CRLF or CR. */
#pragma once

#include "core/error.h"

/* Starts zeroed, but for the first two. */
typedef struct gs_lines {
    int file;
    gs_error *err;
    gs_status status; /* After a failure there are no more lines. */
    char *buffer;
    size_t at, size, capacity;
    bool ended;
    const char *put_back; /* A line to give again. */
} gs_lines;

/* Reads until the buffer holds `size` bytes or the whole file, without taking any. */
void gs_look_ahead(gs_lines *lines, size_t size);

/* The next line that is not blank, without the blanks around it; NULL at the end. It is valid
 * until the next call. */
const char *gs_next_line(gs_lines *lines);

/* Leaves the file open. */
void gs_lines_free(gs_lines *lines);
