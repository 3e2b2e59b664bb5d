/* What the commands share. */
#pragma once

#include "cli/options.h"
#include "cli/terminal.h"
#include "formats/trace/trace.h"

enum {
    GS_EXIT_OK = 0,
    GS_EXIT_GATE = 1,
    GS_EXIT_USAGE = 2,
    GS_EXIT_WRONG = 3,
    GS_EXIT_DEVICE = 4,
    GS_EXIT_UNCLEAR = 5,
    GS_EXIT_INTERRUPTED = 130,
};

extern const gs_command gs_run_command, gs_check_command, gs_devices_command, gs_shapes_command,
    gs_roofline_command, gs_plan_command, gs_report_command, gs_compare_command, gs_peak_command,
    gs_soak_command, gs_fleet_command, gs_timers_command, gs_trace_command, gs_inspect_command,
    gs_configs_command;

/* Gives the file of the config with that name, such as "smoke", among those that come with the
 * program. */
bool gs_find_bundled_config(const char *name, char path[PATH_MAX]);

/* What `devices` does, without and with --known. Each returns the exit status. */
int gs_describe_devices(const gs_io_options *io, const gs_device_choice *options);
int gs_list_known_devices(const char *device_table, gs_row_format format);

/* Prints err unless status is GS_OK, and returns the exit status that goes with it. */
int gs_report(gs_status status, const gs_error *err);

void gs_warn(const char *format, ...) GS_PRINTF(1, 2);

/* Prints a line on standard error that is neither a warning nor an error. */
void gs_tell(const char *format, ...) GS_PRINTF(1, 2);

/* Prints a row as CSV or JSONL, and frees it. In a CSV the first row comes after a header of its
 * fields. */
void gs_print_row(gs_row_format format, bool is_first, json_t *row);
/* Pushes standard output out, and says whether all of it could be written. */
gs_status gs_flush_output(gs_error *err);

/* The cases of --shape or the file; an empty sweep if the user named neither. */
gs_status gs_load_sweep(const gs_case_options *options, gs_sweep *sweep, gs_error *err);

/* Fails unless some case belongs to a step. `use` begins the message: "--totals prints". */
gs_status gs_require_steps(const gs_sweep *sweep, const char *use, gs_error *err);

/* Says how many devices it takes to split a tensor-parallel model's share into shards again. */
void gs_explain_shards(const gs_sweep *sweep, int64_t shards);

/* Reads a file or folder, and warns if it is incomplete. Call gs_trace_free whatever the status. */
gs_status gs_load_trace(const char *path, const gs_query *query, gs_trace *trace, gs_error *err);

/* Catches Ctrl-C and its kin from now on, and gives a watch that gives up after one. */
gs_watchdog gs_watchdog_for_interrupts(const gs_device_choice *options);
bool gs_was_interrupted(void);
