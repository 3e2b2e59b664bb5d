/* What `run` and `roofline` do for cases that come from a profile or a log. */
#pragma once

#include "analysis/profile/account.h"
#include "engine/session.h"

/* Sets `recorded_device`, which is null unless the row has a recorded time. */
void gs_set_recorded_device(json_t *row, const gs_profile *profile);

/* Gives each device the recording's libraries that it has, and then `native`, and tells the user of
 * those that it lacks. A device that has none of them is left with no provider. */
void gs_add_recorded_libraries(gs_device_set *devices, const gs_profile *profile);

/* Sets the sweep's recorded times against their replay on a device. The account is zeroed if there
 * are none. */
gs_account gs_account_for_replay(const gs_sweep *sweep, const gs_catalog *catalog,
                                 const gs_worker_group *workers, const char *host,
                                 const gs_collection *replays);

/* Prints nothing for a zeroed account. */
void gs_print_account(FILE *out, const gs_account *account);
