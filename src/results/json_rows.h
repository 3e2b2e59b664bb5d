/* Turns a line of JSONL into a row. */
#pragma once

#include "results/reader.h"

/* Sets *row, which the caller then owns, unless the line is blank. */
/* seen is an object, at first empty, that is kept from line to line. */
gs_status gs_json_take_line(const gs_file_kind *kind, json_t *seen, const char *line, json_t **row,
                            gs_error *err);
