#include "cli/cli.h"
#include "cli/output_names.h"
#include "measure/worker/worker.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

typedef struct command_row {
    const char *name, *arguments, *summary;
    gs_command command;
    int (*run)(const gs_options *options);
} command_row;

/* The first is the default. */
static const command_row commands[] = {
    {"run", "[FILE]", "measure and verify GEMMs", GS_RUN, gs_run_command},
    {"devices", "", "list what is here, with its peaks, providers and timers", GS_DEVICES,
     gs_devices_command},
    {"shapes", "FILE", "print the cases of a config, model, graph, profile, log or list", GS_SHAPES,
     gs_shapes_command},
    {"roofline", "[FILE]", "predict the limits of cases on a --target, with no hardware",
     GS_ROOFLINE, gs_roofline_command},
    {"report", "FILE...", "explain result files, with charts", GS_REPORT, gs_report_command},
    {"compare", "OLD NEW", "say which cases have become slower or faster", GS_COMPARE,
     gs_compare_command},
    {"peak", "", "search for the highest rate that a device really reaches", GS_PEAK,
     gs_peak_command},
    {"soak", "", "hold a GEMM at full load, and check its outputs all the while", GS_SOAK,
     gs_soak_command},
    {"fleet", "FILE...", "name the slow, wrong and missing among many devices", GS_FLEET,
     gs_fleet_command},
    {"timers", "[ROWS]", "time the same kernels under every timer, and compare them", GS_TIMERS,
     gs_timers_command},
    {"trace", "FILE", "read device times out of a profiler's file", GS_TRACE, gs_trace_command},
    {"inspect", "FILE...", "say what compiled kernels really use", GS_INSPECT, gs_inspect_command},
};

static void print_help(const command_row *named) {
    if (named) {
        printf("gemmscope %s [OPTIONS] %s: %s\n", named->name, named->arguments, named->summary);
    } else {
        puts("gemmscope: how fast does this device multiply matrices, and how far is its limit?\n");
        for (size_t i = 0; i < GS_COUNT(commands); i++)
            printf("  gemmscope %-9s%-9s%s\n", commands[i].name, commands[i].arguments,
                   commands[i].summary);
        puts("\nOptions with no command mean `run`. Each command has its own --help.");
    }
    putchar('\n');
    gs_print_options(stdout, (named ? named : commands)->command);
    puts("\nTIME is 0.5, 10s, 30m or 2h.\n"
         "Exit status: 0 fine; 1 a case or device is slow or missing; 2 bad usage, input or "
         "output; 3 a "
         "wrong\n"
         "product or an impossible figure; 4 a device or provider is absent, crashed or hung; 5 "
         "too\n"
         "noisy to decide; 130 interrupted.");
}

static gs_status find_command(const char *word, const command_row **named, gs_error *err) {
    char names[128] = "";
    for (size_t i = 0; i < GS_COUNT(commands); i++) {
        if (strcmp(word, commands[i].name) == 0) *named = &commands[i];
        gs_append(names, sizeof names, ", ", "%s", commands[i].name);
    }
    if (*named || word[0] == '-' || strpbrk(word, "./") || access(word, F_OK) == 0) return GS_OK;
    return gs_fail(err, GS_INVALID, "unknown command \"%.100s\": expected one of %s; see --help",
                   word, names);
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], GS_WORKER_ARGUMENT) == 0) return gs_worker_main();
    if (argc == 2 && strcmp(argv[1], GS_HALL_ARGUMENT) == 0) return gs_hall_main();
    /* If a standard descriptor is closed, a result file would take its place. */
    int spare = 0;
    while ((spare = open("/dev/null", O_RDWR)) >= 0 && spare <= STDERR_FILENO) {
    }
    close(spare);
    /* A file-size limit should be an error like a full disk, not a silent death. */
    signal(SIGXFSZ, SIG_IGN);
    /* If the launcher ignores SIGCHLD, dead workers vanish before they can be examined. */
    signal(SIGCHLD, SIG_DFL);

    gs_error err;
    const command_row *named = NULL;
    if (argc > 1 && find_command(argv[1], &named, &err) != GS_OK)
        return gs_report(GS_INVALID, &err);
    const command_row *command = named ? named : commands;
    int skipped = named != NULL;
    gs_options options;
    int code = gs_report(
        gs_parse_options(command->command, argc - skipped, argv + skipped, &options, &err), &err);
    if (code == GS_EXIT_OK) {
        if (options.help)
            print_help(named);
        else if (options.version)
            puts("gemmscope " GS_VERSION);
        else if ((code = gs_report(gs_name_outputs(&options, &err), &err)) == GS_EXIT_OK)
            code = command->run(&options);
    }
    gs_options_free(&options);
    return code == GS_EXIT_OK ? gs_report(gs_flush_output(&err), &err) : code;
}
