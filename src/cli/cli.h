/* What the commands share. */
#pragma once

#include "cli/options.h"

enum {
    GS_EXIT_OK = 0,
    GS_EXIT_GATE = 1,
    GS_EXIT_USAGE = 2,
    GS_EXIT_WRONG = 3,
    GS_EXIT_DEVICE = 4,
    GS_EXIT_UNCLEAR = 5,
    GS_EXIT_INTERRUPTED = 130,
};

/* Each returns the exit status. */
int gs_run_command(const gs_options *options);
int gs_devices_command(const gs_options *options);
int gs_shapes_command(const gs_options *options);
int gs_timers_command(const gs_options *options);
int gs_trace_command(const gs_options *options);
int gs_inspect_command(const gs_options *options);
int gs_roofline_command(const gs_options *options);
int gs_report_command(const gs_options *options);
int gs_compare_command(const gs_options *options);
int gs_peak_command(const gs_options *options);
int gs_soak_command(const gs_options *options);
int gs_fleet_command(const gs_options *options);
int gs_list_known_devices(const gs_options *options);

/* Prints err unless status is GS_OK, and returns the exit status that goes with it. */
int gs_report(gs_status status, const gs_error *err);

void gs_warn(const char *format, ...) GS_PRINTF(1, 2);

/* Prints text that may have come from a file, with control characters made harmless. */
void gs_print_plain(FILE *out, const char *text);
void gs_print_line(FILE *out, const char *format, ...) GS_PRINTF(2, 3);

/* Pushes standard output out, and says whether all of it could be written. */
gs_status gs_flush_output(gs_error *err);

/* The cases of --shape or the file; an empty sweep if the user named neither. */
gs_status gs_load_sweep(const gs_options *options, gs_sweep *sweep, gs_error *err);

/* Catches Ctrl-C and its kin from now on, and gives a watch that gives up after one. */
gs_watch gs_watch_for_interrupts(const gs_options *options);
bool gs_was_interrupted(void);
