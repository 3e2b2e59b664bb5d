/* Running NVIDIA's disassemblers. */
#pragma once

#include "inspect/lines.h"

typedef gs_status gs_output_fn(gs_lines *output, void *context);

enum { GS_MOST_TOOL_OPTIONS = 8 };

/* Runs "cuobjdump" or "nvdisasm" on an open file, and lets `take` read what it prints. The options
 * end with NULL. GS_ABSENT if the tool is not installed. */
gs_status gs_run_tool(const char *tool, const char *const *options, int file, gs_output_fn *take,
                      void *context, gs_error *err);
