/* gemmscope configs */
#include "backend/loader.h"
#include "cli/cli.h"
#include "cli/columns.h"
#include "formats/config/config.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* In an installation, and in a build folder. */
static bool find_folder(char folder[PATH_MAX]) {
    char found[PATH_MAX];
    return (gs_find_beside_program("/" GS_INSTALLED_CONFIGS, found, sizeof found) ||
            gs_find_beside_program("/bundled-configs", found, sizeof found)) &&
           realpath(found, folder);
}

bool gs_find_bundled_config(const char *name, char path[PATH_MAX]) {
    char folder[PATH_MAX];
    if (strchr(name, '/') || !find_folder(folder)) return false;
    gs_format(path, PATH_MAX, "%s/%s.json", folder, name);
    return access(path, F_OK) == 0;
}

static bool add_path(void *paths, const char *path, const struct stat *file, int depth) {
    (void)file, (void)depth;
    if (gs_has_extension(path, "json")) json_array_append_new(paths, json_string_nocheck(path));
    return false;
}

static gs_status add_row(const char *path, json_t *rows, gs_error *err) {
    json_t *config = NULL;
    gs_sweep sweep;
    gs_status status = gs_read_config(path, &(gs_overrides){0}, gs_warn, &sweep, err);
    if (status == GS_OK) status = gs_read_json_file(path, &config, err);
    if (status == GS_OK) {
        GS_STRING(name);
        gs_add(&name, "%.*s", (int)(strlen(basename(path)) - strlen(".json")), basename(path));
        json_t *row = json_object();
        gs_set_text(row, "name", gs_text(&name));
        gs_set_integer(row, "cases", (int64_t)sweep.count);
        gs_set_text(row, "description", gs_get_text(config, "_comment"));
        gs_set_text(row, "path", path);
        json_array_append_new(rows, row);
    }
    json_decref(config);
    gs_sweep_free(&sweep);
    return status;
}

static void print_table(const json_t *rows, const char *folder) {
    gs_columns table = gs_start_columns("<name|cases|<description");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        gs_add_cell(&table, "%s", gs_get_text(row, "name"));
        gs_add_cell(&table, "%.0f", gs_get_number(row, "cases"));
        gs_add_cell(&table, "%s", gs_get_text(row, "description"));
    }
    gs_print_columns(stdout, &table);
    putchar('\n');
    gs_print_line(stdout, "`gemmscope run NAME` measures one. The files are in %s.", folder);
}

static int configs_main(const void *given) {
    const gs_io_options *io = given;
    gs_error err;
    char folder[PATH_MAX];
    if (!find_folder(folder))
        return gs_report(gs_fail(&err, GS_IO,
                                 "the bundled configs are missing: expected them "
                                 "in " GS_INSTALLED_CONFIGS " from the program's folder"),
                         &err);
    json_t *paths = json_array(), *rows = json_array();
    gs_walk_files(folder, 1, add_path, paths);
    gs_status status = GS_OK;
    for (size_t i = 0; i < json_array_size(paths) && status == GS_OK; i++)
        status = add_row(json_string_value(json_array_get(paths, i)), rows, &err);
    if (status == GS_OK && io->format == GS_TABLE) print_table(rows, folder);
    for (size_t i = 0; i < json_array_size(rows) && status == GS_OK && io->format != GS_TABLE; i++)
        gs_print_row(io->format, i == 0, json_incref(json_array_get(rows, i)));
    json_decref(rows);
    json_decref(paths);
    return gs_report(status, &err);
}

/* clang-format off */
const gs_command gs_configs_command = {
    "configs", "", "the bundled sweeps, which run by name", sizeof(gs_io_options),
    {{.set = &gs_output_set, .except = "--output --overwrite"}},
    .run = configs_main,
    .examples = {""}};
/* clang-format on */
