/* Turns a line of JSONL into a row. */
#pragma once

#include "results/reader.h"

/* Sets *row, which the caller then owns, unless the line is blank. */
gs_status gs_json_take_line(const gs_file_kind *kind, const char *line, json_t **row,
                            gs_error *err);
