/* Reads the Trace Event Format, the JSON of Chrome, Perfetto, PyTorch and JAX. */
#pragma once

#include "trace/source.h"
#include "trace/trace.h"

#include <jansson.h>

gs_status gs_read_chrome(gs_trace *trace, gs_source *source, gs_error *err);

/* All of an event's numbers are reals. */
typedef gs_status gs_chrome_event_fn(void *context, json_t *event, gs_error *err);

/* Gives each event in turn, and keeps none. Sets *unclosed if a bare list lacks its end. */
gs_status gs_walk_chrome(gs_source *source, gs_chrome_event_fn *take, void *context, bool *unclosed,
                         gs_error *err);
