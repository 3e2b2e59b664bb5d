#include "cli/cli.h"
#include "cli/outputs.h"
#include "engine/protocol.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static void print_help(const gs_command *named) {
    if (named) {
        printf("gemmscope %s [OPTIONS]%s%s: %s\n", named->name, named->arguments[0] ? " " : "",
               named->arguments, named->summary);
    } else {
        puts("gemmscope: how fast does this device multiply matrices, and how far is its limit?\n");
        for (const gs_command *const *c = gs_commands; *c; c++)
            printf("  gemmscope %-9s%-9s%s\n", (*c)->name, (*c)->arguments, (*c)->summary);
        puts("\nOptions with no command mean `run`. Each command has its own --help.");
    }
    gs_print_options(stdout, named ? named : gs_commands[0]);
    puts("\nTIME is 0.5, 10s, 30m or 2h.\n"
         "Exit status: 0 fine; 1 a case or device is slow or missing; 2 bad usage, input or "
         "output;\n"
         "3 a wrong product or an impossible figure; 4 a device or provider is absent, crashed or\n"
         "hung; 5 too noisy to decide; 130 interrupted.");
}

static gs_status find_command(const char *word, const gs_command **named, gs_error *err) {
    GS_STRING(names);
    for (const gs_command *const *c = gs_commands; *c; c++) {
        if (strcmp(word, (*c)->name) == 0) *named = *c;
        gs_add_item(&names, ", ", "%s", (*c)->name);
    }
    if (*named || word[0] == '-' || strpbrk(word, "./") || access(word, F_OK) == 0) return GS_OK;
    if (gs_find_bundled_config(word, (char[PATH_MAX]){0})) return GS_OK;
    return gs_fail(err, GS_INVALID, "unknown command \"%.100s\": expected one of %s; see --help",
                   word, gs_text(&names));
}

/* Jansson would otherwise leave a field out of a row when memory runs out. */
static void *allocate_json(size_t size) {
    return gs_allocated(malloc(size));
}

int main(int argc, char **argv) {
    json_set_alloc_funcs(allocate_json, free);
    if (argc == 2 && strcmp(argv[1], GS_WORKER_ARGUMENT) == 0) return gs_worker_main();
    if (argc == 2 && strcmp(argv[1], GS_SHARED_PROCESS_ARGUMENT) == 0)
        return gs_shared_process_main();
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
    const gs_command *named = NULL;
    if (argc > 1 && find_command(argv[1], &named, &err) != GS_OK)
        return gs_report(GS_INVALID, &err);
    const gs_command *command = named ? named : gs_commands[0];
    int skipped = named != NULL;
    gs_io_options *options = NULL;
    int code =
        gs_report(gs_parse_options(command, argc - skipped, argv + skipped, &options, &err), &err);
    if (code == GS_EXIT_OK) {
        if (options->help)
            print_help(named);
        else if (options->version)
            puts("gemmscope " GS_VERSION);
        else if ((code = gs_report(gs_name_outputs(options, &err), &err)) == GS_EXIT_OK)
            code = command->run(options);
    }
    gs_free_options(options);
    return code == GS_EXIT_OK ? gs_report(gs_flush_output(&err), &err) : code;
}
