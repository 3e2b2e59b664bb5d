/* What the terminal and the pages both say about a fleet: names, rows, the conclusion, the criteria
 * and the cautions. */
#pragma once

#include "analysis/fleet/fleet.h"
#include "base/text.h"

/* "30m soak of bfloat16 8192x8192x8192 NN". Like all names here, it belongs to the fleet. */
const char *gs_task_name(const gs_fleet *fleet, const gs_task *task, double duration_s);

/* gs_task_name, and then the provider. The result must have a task. */
const char *gs_result_name(const gs_fleet *fleet, const gs_test_result *result);

/* "node07 cuda:3", with the rank and the UUID where they are known. */
const char *gs_entry_name(const gs_fleet *fleet, const gs_fleet_entry *entry);

/* Iterates over the entries that are not ok, the worst first. A host's absent devices make one
 * suspect. Starts zeroed. */
typedef struct gs_suspect {
    const gs_fleet_entry *entry;
    size_t count;
} gs_suspect;

bool gs_next_suspect(const gs_fleet *fleet, gs_suspect *s);

/* The entry's name, or "node40, 8 devices". */
const char *gs_suspect_name(const gs_fleet *fleet, gs_suspect s);

/* "94.9%", rounded down so that a slow device never reads as on the limit. */
gs_short_text gs_ratio_text(double ratio);

/* "30m", in the form that --duration takes. */
gs_short_text gs_duration_text(double seconds);

/* The rate that is reported for the entry, and the rate of its peers. */
double gs_entry_tflops(const gs_fleet_entry *entry);
double gs_entry_peer_tflops(const gs_fleet_entry *entry);

/* NULL if no row has it. */
const char *gs_entry_serial(const gs_fleet_entry *entry);

/* The entry's row, as a new object. docs/fleet.md describes the fields. */
json_t *gs_entry_row(const gs_fleet *fleet, const gs_fleet_entry *entry);

/* "Not passed: 509 ok, 2 slow, 1 wrong. The results cover 512 devices on 64 hosts." */
const char *gs_fleet_conclusion(const gs_fleet *fleet);

/* These two return a new object, with sentences by their headings. The criteria say what each
 * verdict means and what the evidence is. The cautions say what the verdicts may have missed. */
json_t *gs_describe_criteria(const gs_fleet *fleet);
json_t *gs_list_cautions(const gs_fleet *fleet);
