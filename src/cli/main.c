#include "base/spelling.h"
#include "cli/cli.h"
#include "cli/help.h"
#include "cli/outputs.h"
#include "engine/protocol.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static gs_status find_command(const char *word, const gs_command **named, gs_error *err) {
    gs_spelling closest = {.typed = word};
    for (const gs_command *const *c = gs_commands; *c; c++) {
        if (strcmp(word, (*c)->name) == 0) *named = *c;
        gs_offer_spelling(&closest, (*c)->name);
    }
    if (*named) return GS_OK;
    if (closest.best)
        return gs_fail(err, GS_INVALID, "unknown command \"%.100s\"; did you mean `%s`?", word,
                       closest.best);
    return gs_fail(err, GS_INVALID, "unknown command \"%.100s\"; `gemmscope help` lists them",
                   word);
}

/* With no command, the arguments are those of the first. */
static bool is_argument(const char *word) {
    return word[0] == '-' || strpbrk(word, "./") || access(word, F_OK) == 0 ||
           gs_find_bundled_config(word, (char[PATH_MAX]){0});
}

static int help_on(const char *topic) {
    gs_error err;
    const gs_command *named = NULL;
    if (topic && topic[0] != '-' && find_command(topic, &named, &err) != GS_OK)
        return gs_report(GS_INVALID, &err);
    gs_print_help(named);
    return gs_report(gs_flush_output(&err), &err);
}

static int run_command(const gs_command *command, gs_io_options *options) {
    gs_error err;
    if (command->measures) gs_name_rank_in_lines(options->format != GS_TABLE);
    int code = gs_report(gs_name_outputs(options, &err), &err);
    return code == GS_EXIT_OK ? command->run(options) : code;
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
    if (argc > 1 && strcmp(argv[1], "help") == 0) return help_on(argv[2]);
    if (argc > 1 && find_command(argv[1], &named, &err) != GS_OK && !is_argument(argv[1]))
        return gs_report(GS_INVALID, &err);
    const gs_command *command = named ? named : gs_commands[0];
    int skipped = named != NULL;
    gs_io_options *options = NULL;
    int code =
        gs_report(gs_parse_options(command, argc - skipped, argv + skipped, &options, &err), &err);
    if (code == GS_EXIT_OK) {
        if (options->help)
            gs_print_help(named);
        else if (options->version)
            puts("gemmscope " GS_VERSION);
        else
            code = run_command(command, options);
    }
    gs_free_options(options);
    return code == GS_EXIT_OK ? gs_report(gs_flush_output(&err), &err) : code;
}
