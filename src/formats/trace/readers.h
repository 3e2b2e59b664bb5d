/* Reads a profiler's file of any format, or the files of a profile folder, into a trace. */
#pragma once

#include "formats/trace/trace.h"
#include "io/source.h"

#include <jansson.h>

/* Detects the file's format from its content. */
gs_status gs_read_trace_file(gs_trace *trace, const char *path, gs_error *err);

/* Reads a file, or a folder with a file for each host, which may lie in plugins/profile/<run>. Of
 * several runs it reads the last by name, which is a date. note is told which files were chosen. */
gs_status gs_read_trace(gs_trace *trace, const char *path, gs_warn_fn *note, gs_error *err);

bool gs_holds_profile(const char *folder);

/* The reader of each format. Of an XSpace, only planes whose names have the prefix are added. */
gs_status gs_read_xspace(gs_trace *trace, const void *data, size_t size, const char *plane_prefix,
                         gs_error *err);
gs_status gs_read_nsys(gs_trace *trace, gs_source *source, gs_error *err);
gs_status gs_read_chrome(gs_trace *trace, gs_source *source, gs_error *err);

/* Every number in event is a JSON real, even a whole one. */
typedef gs_status gs_chrome_event_fn(void *context, json_t *event, gs_error *err);

/* Passes each event of a JSON trace to take, and keeps none. members is NULL, or an object whose
 * values are replaced by the trace's own members with the same keys. Sets *unclosed if the file is
 * a bare list that lacks its closing bracket. */
gs_status gs_walk_chrome(gs_source *source, gs_chrome_event_fn *take, void *context,
                         json_t *members, bool *unclosed, gs_error *err);

/* Reads an event's `ts` or `dur`, which some vendors write as strings. */
gs_status gs_read_chrome_time(const json_t *event, const char *key, double *us, gs_error *err);
