/* What the commands that measure share. */
#pragma once

#include "cli/options.h"
#include "cli/progress.h"
#include "hardware/catalog.h"
#include "results/summary.h"

/* It draws the bar while it waits, and gives up on Ctrl-C. */
gs_watch gs_watch_with_progress(const gs_options *options, gs_progress *progress);

/* For a crew that has just opened: its warnings, and the user's peaks. */
void gs_greet_device(const gs_options *options, const gs_catalog *catalog, gs_crew *crew);

/* gs_crew_open with those two. It loads the catalog, which must outlive the crew and be freed
 * whatever the status. */
gs_status gs_open_device(const gs_options *options, gs_progress *progress, gs_catalog *catalog,
                         gs_crew *crew, gs_error *err);

/* Makes an open crew grade against the user's peaks, and says whether there are any for it. */
bool gs_use_users_peaks(const gs_catalog *catalog, gs_crew *crew);

/* Loads those that were enlisted. */
gs_status gs_load_providers(gs_crew *crew, gs_error *err);

/* Where the user named no layout and a type has only one that is fast. */
void gs_choose_layouts(const gs_device_info *device, gs_sweep *sweep);

/* The exit status of a finished run. */
int gs_verdict(const gs_summary *summary);
