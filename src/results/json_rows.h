/* Turns a line of JSONL into a row. */
#pragma once

#include "results/reader.h"

typedef struct gs_json_rows gs_json_rows;

gs_json_rows *gs_json_rows_new(const gs_file_kind *kind);
void gs_json_rows_free(gs_json_rows *rows);

/* Sets *row, which the caller then owns, unless the line is blank. */
gs_status gs_json_take_line(gs_json_rows *rows, const char *line, json_t **row, gs_error *err);
