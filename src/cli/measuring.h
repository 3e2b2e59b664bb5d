/* What the measuring commands share: opening devices as the options ask, and the exit status. */
#pragma once

#include "cli/options.h"
#include "cli/progress.h"
#include "engine/session.h"
#include "model/devices/catalog.h"
#include "results/record.h"
#include "results/summary.h"

/* Opens one device, prints its warnings and applies the user's peaks. Waiting for a worker then
 * draws the progress bar, and ends on Ctrl-C. It loads the catalog, which must outlive the workers
 * and be freed whatever the status. */
gs_status gs_open_device(const gs_device_choice *options, gs_progress *progress,
                         gs_catalog *catalog, gs_worker_group *workers, gs_error *err);

/* The same for all the devices that --device names, with a catalog that is already loaded. runs
 * gets an entry for each device. */
gs_status gs_open_session(const gs_device_choice *options, gs_progress *progress,
                          const gs_catalog *catalog, gs_session *session, gs_run *runs,
                          gs_error *err);

/* Makes an open device's results use the user's peaks. False if the user gave none for it. */
bool gs_apply_user_peaks(const gs_catalog *catalog, gs_worker_group *workers);

/* Takes the value of --timer, or else the device's default. */
gs_status gs_choose_timer(int timer, const gs_worker_group *workers, gs_timer *out, gs_error *err);

/* Replaces a default timer that could not see the work of a loaded provider. */
void gs_suit_timers_to_providers(gs_session *session);

/* Prints a message and returns true if fewer devices work than --expect-devices asks for. */
bool gs_report_missing_devices(const gs_device_choice *options, const gs_session *session,
                               const char *host);

/* The width of a table's device column; 0 with one device. */
int gs_session_id_width(const gs_session *session);

/* Where the user named no layout and the device is fast in only one for that type, chooses it. */
void gs_choose_layouts(const gs_device_info *device, gs_sweep *sweep);

/* The exit status of a finished run. */
int gs_run_exit_status(const gs_summary *summary);
