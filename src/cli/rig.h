/* The open devices of a command that can load several, and what their rows have in common. */
#pragma once

#include "cli/measuring.h"
#include "measure/node.h"
#include "results/record.h"

/* Starts zeroed, and must not move. Arrays are by a post's number. */
typedef struct gs_rig {
    const gs_options *options;
    gs_catalog catalog;
    gs_progress progress;
    gs_node node;
    gs_method methods[GS_MAX_DEVICES];
    gs_run runs[GS_MAX_DEVICES];
    int seen;          /* By a census; 0 if there was none. */
    bool may_lose_all; /* Set by a command that has rows to write even then. */
} gs_rig;

/* Opens what --device names, and fails only if none of that opens, unless may_lose_all. Call
 * gs_rig_close afterwards, whatever the status. */
gs_status gs_rig_open(gs_rig *rig, const gs_options *options, gs_error *err);

/* Loads the providers that each crew has enlisted. Likewise. */
gs_status gs_rig_load_providers(gs_rig *rig, gs_error *err);

/* --timer, or the device's default. */
gs_status gs_choose_timer(const gs_options *options, const gs_crew *crew, gs_timer *out,
                          gs_error *err);

/* Says so, if fewer devices work than --expect-devices asks for. */
bool gs_rig_lacks_devices(const gs_rig *rig);

/* For the column of device_id; 0 with one device. */
int gs_rig_id_width(const gs_rig *rig);

void gs_rig_close(gs_rig *rig);
