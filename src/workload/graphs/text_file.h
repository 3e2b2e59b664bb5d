/* A graph's text, gzipped or not, line by line. */
#pragma once

#include "core/error.h"

/* line is not empty, and has no blanks around it. */
typedef gs_status gs_graph_line_fn(void *context, char *line);

/* A line may be of any length, since it may hold a constant. Messages get the line's number. */
gs_status gs_visit_lines(const char *path, gs_graph_line_fn *visit, void *context, gs_error *err);
