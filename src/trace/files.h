/* Reads a profiler's file of any kind, or the files of a profile folder. */
#pragma once

#include "trace/trace.h"

/* Tells the kind by the content. */
gs_status gs_read_trace_file(gs_trace *trace, const char *path, gs_error *err);

/* Takes a file, or a folder with a file for each host, which may lie in plugins/profile/<run>.
 * Of several runs it takes the last by name, which is a date. note is told what a folder gave. */
gs_status gs_read_trace(gs_trace *trace, const char *path, gs_warn_fn *note, gs_error *err);

bool gs_holds_profile(const char *folder);
