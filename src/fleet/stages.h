/* The steps of gs_merge_fleet in their order, and what they share. */
#pragma once

#include "fleet/fleet.h"

/* host_list.c: fills fleet->expected. */
gs_status gs_read_host_list(gs_fleet *fleet, gs_error *err);

/* files.c: adds to the list found each named file, and the result files under each folder. */
gs_status gs_find_result_files(const json_t *paths, const char *host_list, json_t *found,
                               gs_error *err);

/* intake.c: makes the attempts, and a unit for each fault, perhaps with no host yet. */
gs_status gs_read_attempts(gs_fleet *fleet, const json_t *paths, gs_error *err);

/* devices.c: makes a unit of each device, with its attempts. */
gs_status gs_gather_devices(gs_fleet *fleet, gs_error *err);

/* retests.c: gives each attempt its standing, and sorts a device's by task. */
void gs_settle_retests(gs_fleet *fleet);
bool gs_began_after(const gs_attempt *new, const gs_attempt *old);

/* departures.c */
void gs_mark_departures(gs_fleet *fleet);

/* peers.c */
gs_status gs_group_peers(gs_fleet *fleet, gs_error *err);

/* verdicts.c, through rates.c, floor.c, coverage.c and differences.c */
gs_status gs_judge_devices(gs_fleet *fleet, gs_error *err);

/* hosts.c: gives each fault its host, and ticks off the expected hosts. */
void gs_place_hosts(gs_fleet *fleet);

/* absent.c: sorts the units, and adds one for all that should be there and is not. */
gs_status gs_add_absent(gs_fleet *fleet, gs_error *err);

gs_status gs_add_unit(gs_fleet *fleet, gs_unit unit, gs_error *err);

const char *gs_fleet_text(gs_fleet *fleet, const char *format, ...) GS_PRINTF(2, 3);

/* The length of the "cuda:" of "cuda:3", the "cpu@" of "cpu@0-3", or the whole of "cpu". */
size_t gs_family_length(const char *device_id);
bool gs_is_accelerator(const char *device_id);

/* Whether the terms for devices mean it. A CPU beside accelerators is not meant. */
bool gs_is_under_terms(const gs_fleet *fleet, const gs_unit *m);
