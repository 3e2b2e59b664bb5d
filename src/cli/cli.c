#include "cli/cli.h"

#include "formats/config/config.h"
#include "formats/workload/workload.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <string.h>

const gs_command *const gs_commands[] = {
    &gs_run_command,     &gs_check_command,    &gs_peak_command,   &gs_soak_command,
    &gs_timers_command,  &gs_roofline_command, &gs_plan_command,   &gs_report_command,
    &gs_compare_command, &gs_fleet_command,    &gs_trace_command,  &gs_inspect_command,
    &gs_devices_command, &gs_configs_command,  &gs_shapes_command, NULL};

void gs_print_row(gs_row_format format, bool is_first, json_t *row) {
    json_t *columns = gs_keys_of(row);
    if (is_first) gs_write_header(stdout, format, columns);
    if (format != GS_TABLE) gs_write_row(stdout, format, columns, row);
    json_decref(columns);
    json_decref(row);
}

int gs_report(gs_status status, const gs_error *err) {
    if (status == GS_OK) return GS_EXIT_OK;
    gs_print_line(stderr, "gemmscope: %s", err->text);
    if (status == GS_INTERRUPTED) return GS_EXIT_INTERRUPTED;
    return status == GS_INVALID || status == GS_IO ? GS_EXIT_USAGE : GS_EXIT_DEVICE;
}

void gs_warn(const char *format, ...) {
    GS_STRING(text);
    GS_ADD_ARGUMENTS(&text, format);
    gs_print_line(stderr, "gemmscope: warning: %s", gs_text(&text));
}

gs_status gs_flush_output(gs_error *err) {
    if (fflush(stdout) == 0 && !ferror(stdout)) return GS_OK;
    return gs_fail(err, GS_IO, "cannot write to standard output: %s", strerror(errno));
}

void gs_tell(const char *format, ...) {
    GS_STRING(text);
    GS_ADD_ARGUMENTS(&text, format);
    gs_print_line(stderr, "%s", gs_text(&text));
}

void gs_explain_shards(const gs_sweep *sweep, int64_t shards) {
    int64_t tp = sweep->weights.tp;
    if (tp <= 1 || shards <= 1) return;
    gs_tell("--tp %" PRId64 " with --shards %" PRId64 " means %" PRId64
            " devices: the share of each "
            "tensor-parallel device is split again. For %" PRId64 " devices, leave out --shards",
            tp, shards, tp * shards, tp);
}

gs_status gs_load_sweep(const gs_case_options *options, gs_sweep *sweep, gs_error *err) {
    *sweep = gs_empty_sweep();
    const gs_overrides *overrides = &options->overrides;
    if (options->config)
        GS_TRY(gs_load_cases(options->config, &options->workload, overrides, gs_warn, gs_tell,
                             sweep, err));
    else if (options->shapes)
        GS_TRY(gs_sweep_of_shapes(options->shapes, overrides, sweep, err));
    else if (gs_ops[options->op].default_sizes)
        GS_TRY(gs_default_sweep(options->op, overrides, sweep, err));
    if (options->workload.largest) gs_keep_largest(sweep, options->workload.largest, gs_tell);
    return GS_OK;
}

gs_status gs_require_steps(const gs_sweep *sweep, const char *use, gs_error *err) {
    for (size_t i = 0; i < sweep->count; i++)
        if (sweep->cases[i].step.workload) return GS_OK;
    return gs_fail(err, GS_INVALID,
                   "%s the total of a model, graph, log or list, and these cases are of none; "
                   "--format csv prints their rows",
                   use);
}

static atomic_bool interrupted;

static void note_interrupt(int signal_number) {
    (void)signal_number;
    interrupted = true;
}

bool gs_was_interrupted(void) {
    return interrupted;
}

static bool not_interrupted(void *context) {
    (void)context;
    return !interrupted;
}

gs_watchdog gs_watchdog_for_interrupts(const gs_device_choice *options) {
    enum { SETUP_LIMIT_S = 1800 }; /* Compilers for accelerators can take many minutes. */
    /* A second Ctrl-C ends the program at once, and the workers die with it. */
    struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    /* A scheduler and its launcher may each send one, and SIGKILL follows anyway. */
    action.sa_flags = SA_RESTART;
    sigaction(SIGTERM, &action, NULL);
    double timeout_s = options->timeout_s > 0 ? options->timeout_s : GS_DEFAULT_TIMEOUT_S;
    return (gs_watchdog){timeout_s, fmax(timeout_s, SETUP_LIMIT_S), 0, not_interrupted, NULL,
                         gs_warn};
}
