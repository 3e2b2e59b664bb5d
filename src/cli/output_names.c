#include "cli/output_names.h"

#include "cli/cli.h"
#include "core/launcher.h"

#include <string.h>
#include <sys/stat.h>

/* Opening the file says what is wrong, if anything is. */
static void make_folders(char *path) {
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
}

static gs_status rename_output(gs_options *options, const char **name, gs_error *err) {
    char path[PATH_MAX];
    gs_rank rank = gs_own_rank();
    bool is_pattern = strstr(*name, "{host}") || strstr(*name, "{rank}");
    GS_TRY(gs_name_output(*name, gs_own_host().text, rank, path, sizeof path, err));
    if (strcmp(path, *name) == 0) return GS_OK;
    if (is_pattern) make_folders(path);
    if (!is_pattern && rank.rank <= 1)
        gs_warn("each rank has a file of its own, such as %s; {host} and {rank} choose the names",
                path);
    json_t *kept = json_string_nocheck(path);
    if (!options->output_names) options->output_names = json_array();
    if (json_array_append_new(options->output_names, kept) != 0) return gs_out_of_memory(err);
    *name = json_string_value(kept);
    return GS_OK;
}

gs_status gs_name_outputs(gs_options *options, gs_error *err) {
    if (!(options->command & (GS_RUN | GS_TIMERS | GS_PEAK | GS_SOAK))) return GS_OK;
    for (int i = 0; i < options->output_count; i++)
        GS_TRY(rename_output(options, &options->outputs[i], err));
    for (int i = 0; i < options->page_count; i++)
        GS_TRY(rename_output(options, &options->pages[i], err));
    return GS_OK;
}
