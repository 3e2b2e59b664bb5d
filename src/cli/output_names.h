/* Gives each rank of a job files of its own. */
#pragma once

#include "cli/options.h"

/* Replaces the names of --output, and makes the folders of those with {host} or {rank}. */
gs_status gs_name_outputs(gs_options *options, gs_error *err);
