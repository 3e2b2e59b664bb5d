#include "cli/cli.h"

#include "input/config.h"
#include "workload/steps.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>

void gs_print_plain(FILE *out, const char *text) {
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        bool c1_control = c[0] == 0xC2 && c[1] >= 0x80 && c[1] < 0xA0;
        fputc(*c < ' ' || *c == 0x7F || c1_control ? '?' : *c, out);
        c += c1_control;
    }
}

void gs_print_line(FILE *out, const char *format, ...) {
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    gs_print_plain(out, text);
    fputc('\n', out);
}

static void print_message(const char *prefix, const char *text) {
    fputs(prefix, stderr);
    gs_print_plain(stderr, text);
    fputc('\n', stderr);
}

int gs_report(gs_status status, const gs_error *err) {
    if (status == GS_OK) return GS_EXIT_OK;
    print_message("gemmscope: ", err->text);
    if (status == GS_INTERRUPTED) return GS_EXIT_INTERRUPTED;
    return status == GS_INVALID || status == GS_IO ? GS_EXIT_USAGE : GS_EXIT_DEVICE;
}

void gs_warn(const char *format, ...) {
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    print_message("gemmscope: warning: ", text);
}

gs_status gs_flush_output(gs_error *err) {
    if (fflush(stdout) == 0 && !ferror(stdout)) return GS_OK;
    return gs_fail(err, GS_IO, "cannot write to standard output: %s", strerror(errno));
}

GS_PRINTF(1, 2) static void tell(const char *format, ...) {
    char text[2400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    gs_print_line(stderr, "%s", text);
}

gs_status gs_load_sweep(const gs_options *options, gs_sweep *sweep, gs_error *err) {
    *sweep = gs_empty_sweep();
    const gs_overrides *overrides = &options->overrides;
    if (options->config)
        GS_TRY(gs_load_cases(options->config, &options->workload, overrides, gs_warn, tell, sweep,
                             err));
    else if (options->shapes)
        GS_TRY(gs_sweep_of_shapes(options->shapes, overrides, sweep, err));
    else if (options->op == GS_OP_TOPK_SOFTMAX)
        GS_TRY(gs_router_sweep(overrides, sweep, err));
    return options->workload.largest ? gs_keep_largest(sweep, options->workload.largest, tell, err)
                                     : GS_OK;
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

gs_watch gs_watch_for_interrupts(const gs_options *options) {
    enum { SETUP_LIMIT_S = 1800 }; /* Compilers for accelerators can take many minutes. */
    /* A second Ctrl-C ends the program at once, and the workers die with it. */
    struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    /* A scheduler and its launcher may each send one, and SIGKILL follows anyway. */
    action.sa_flags = SA_RESTART;
    sigaction(SIGTERM, &action, NULL);
    double timeout_s = options->timeout_s > 0 ? options->timeout_s : GS_DEFAULT_TIMEOUT_S;
    return (gs_watch){timeout_s, fmax(timeout_s, SETUP_LIMIT_S), 0, not_interrupted, NULL};
}
