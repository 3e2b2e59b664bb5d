/* A result file. Each row goes to the disk in one write, and a failed write is taken back. */
#pragma once

#include "results/reader.h"

/* Starts zeroed. */
typedef struct gs_output {
    const char *path; /* NULL while it is not open. */
    int descriptor;
    gs_row_format format;
    json_t *columns;
    int64_t size;
    bool is_regular, created;
} gs_output;

/* Opens and locks the file, and leaves what it holds alone. */
gs_status gs_output_open(gs_output *output, const char *path, gs_error *err);

/* Keeps what `end` describes, or with NULL nothing, and makes the file ready for rows. */
gs_status gs_output_begin(gs_output *output, const gs_file_end *end, gs_error *err);

/* Keeps nothing, and makes the file ready for rows with these columns. */
gs_status gs_output_begin_with(gs_output *output, json_t *columns, gs_error *err);

gs_status gs_output_write(gs_output *output, const json_t *row, gs_error *err);

/* For a file that is not of rows: makes text all that it holds. */
gs_status gs_output_replace(gs_output *output, const char *text, size_t length, gs_error *err);

/* Waits until the rows so far would survive a power cut. */
gs_status gs_output_sync(gs_output *output, gs_error *err);

/* A file that it created but never began is removed again. */
void gs_output_close(gs_output *output);
