#include "cli/outputs.h"

#include "base/launcher.h"
#include "cli/cli.h"
#include "io/file.h"
#include "report/report.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct file_type {
    const char *extension;
    bool of_rows;
    gs_markup markup;
} types[] = {{"html", false, GS_HTML}, {"md", false, GS_MARKDOWN}, {"svg", false, GS_SVG},
             {"xml", false, GS_JUNIT}, {"json", false, GS_CONFIG}, {"jsonl", .of_rows = true},
             {"csv", .of_rows = true}};

static const struct file_type *type_of(const char *path) {
    for (size_t i = 0; i < GS_COUNT(types); i++)
        if (gs_has_extension(path, types[i].extension)) return &types[i];
    return NULL;
}

gs_status gs_check_output_name(const gs_command *command, const char *path, bool *of_rows,
                               gs_error *err) {
    const struct file_type *type = type_of(path);
    *of_rows = type && type->of_rows;
    if (type && gs_is_listed(type->extension, command->extensions)) return GS_OK;
    char choices[64] = "";
    const char *last = NULL;
    for (type = types; type < types + GS_COUNT(types); type++) {
        if (!gs_is_listed(type->extension, command->extensions)) continue;
        if (last) gs_append(choices, sizeof choices, ", ", ".%s", last);
        last = type->extension;
    }
    return gs_fail(err, GS_INVALID, "%.300s: expected a name that ends in %s%s.%s", path, choices,
                   choices[0] ? " or " : "", gs_text_or(last, ""));
}

static int count_names_of(const struct stat *file, const char *const *paths, int count) {
    int names = 0;
    for (int i = 0; i < count; i++) {
        struct stat other;
        names += stat(paths[i], &other) == 0 && gs_is_same_file(file, &other);
    }
    return names;
}

gs_status gs_open_output(const gs_io_options *options, const char *path, gs_output *output,
                         gs_error *err) {
    *output = (gs_output){.path = path, .overwrite = options->overwrite, .warn = gs_warn};
    GS_TRY(gs_output_open(output, err));
    struct stat file, stream;
    if (!output->is_regular || fstat(output->descriptor, &file) != 0) return GS_OK;
    if (count_names_of(&file, options->outputs, options->output_count) +
            count_names_of(&file, options->pages, options->page_count) >
        1)
        return gs_fail(err, GS_INVALID, "--output: %.300s is named twice, perhaps through a link",
                       path);
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fstat(descriptor, &stream) == 0 && gs_is_same_file(&file, &stream))
            return gs_fail(err, GS_INVALID, "--output: standard %s also goes to %.300s",
                           descriptor == STDOUT_FILENO ? "output" : "error", path);
    return GS_OK;
}

gs_status gs_open_pages(const gs_io_options *options, gs_pages *pages, gs_error *err) {
    GS_TRY(gs_spare_inputs(options, err));
    for (int i = 0; i < options->page_count; i++)
        GS_TRY(gs_open_output(options, options->pages[i], &pages->files[pages->count++], err));
    return GS_OK;
}

static gs_status write_page(gs_output *file, gs_draw_fn *draw, const void *subject, gs_error *err) {
    char *text = NULL;
    size_t length = 0;
    gs_page page = {.out = gs_allocated(open_memstream(&text, &length)),
                    .markup = type_of(file->path)->markup};
    gs_status status = draw(&page, subject, err);
    if (status != GS_OK) gs_add_context(err, "%.200s", file->path);
    if (fclose(page.out) != 0 && status == GS_OK) status = gs_out_of_memory(err);
    if (status == GS_OK) status = gs_output_replace(file, text, length, err);
    free(text);
    return status;
}

gs_status gs_write_pages(gs_pages *pages, gs_draw_fn *draw, const void *subject, gs_error *err) {
    gs_status status = GS_OK;
    /* If one page fails, the others are still written. */
    for (int i = 0; i < pages->count; i++) {
        gs_error later;
        gs_status own = write_page(&pages->files[i], draw, subject, status == GS_OK ? err : &later);
        if (status == GS_OK) status = own;
    }
    return status;
}

static gs_status draw_report(gs_page *page, const void *model, gs_error *err) {
    return gs_write_report(page, model, err);
}

gs_status gs_write_reports(gs_pages *pages, const gs_collection *all, const gs_account *account,
                           gs_error *err) {
    gs_report_model model;
    gs_page standard = {.out = stdout, .markup = GS_MARKDOWN};
    gs_status status = gs_build_report_model(all, &model, err);
    model.account = account;
    if (status == GS_OK)
        status = pages->count > 0 ? gs_write_pages(pages, draw_report, &model, err)
                                  : gs_write_report(&standard, &model, err);
    gs_report_model_free(&model);
    return status;
}

void gs_close_pages(gs_pages *pages) {
    for (int i = 0; i < pages->count; i++)
        gs_output_close(&pages->files[i]);
}

gs_status gs_collect_input(const gs_io_options *options, size_t index, gs_collection *all,
                           gs_error *err) {
    const char *path = json_string_value(json_array_get(options->inputs, index));
    size_t row = all->count;
    GS_TRY(gs_collect_file(all, path, gs_warn, err));
    while (row < all->count && !all->rows[row].legacy)
        row++;
    if (row < all->count)
        gs_warn("%s has only the Python tool's columns: its rows are read as cache warm and layout "
                "NN, and the fields that they lack match anything",
                path);
    return GS_OK;
}

gs_status gs_open_outputs(const gs_io_options *options, gs_outputs *outputs, gs_error *err) {
    GS_TRY(gs_open_pages(options, &outputs->pages, err));
    for (int i = 0; i < options->output_count; i++)
        GS_TRY(gs_open_output(options, options->outputs[i], &outputs->rows[outputs->count++], err));
    return GS_OK;
}

bool gs_outputs_have_rows(const gs_outputs *outputs) {
    for (int i = 0; i < outputs->count; i++)
        if (!gs_output_is_empty(&outputs->rows[i])) return true;
    return false;
}

gs_status gs_save_row(gs_outputs *outputs, json_t *columns, const json_t *row, gs_error *err) {
    gs_status status = GS_OK;
    /* One file that fails does not cost the others the row. */
    for (int i = 0; i < outputs->count; i++) {
        gs_error later;
        gs_status own =
            gs_output_write(&outputs->rows[i], columns, row, status == GS_OK ? err : &later);
        if (status == GS_OK) status = own;
    }
    return status;
}

gs_status gs_publish_row(gs_outputs *outputs, gs_row_format format, bool is_first, json_t *row,
                         gs_error *err) {
    json_t *columns = gs_keys_of(row);
    gs_status status = gs_save_row(outputs, columns, row, err);
    json_decref(columns);
    gs_print_row(format, is_first, row);
    return status;
}

gs_status gs_sync_outputs(gs_outputs *outputs, gs_error *err) {
    for (int i = 0; i < outputs->count; i++)
        GS_TRY(gs_output_sync(&outputs->rows[i], err));
    return GS_OK;
}

void gs_close_outputs(gs_outputs *outputs) {
    for (int i = 0; i < outputs->count; i++)
        gs_output_close(&outputs->rows[i]);
    gs_close_pages(&outputs->pages);
}

/* Opening the file says what is wrong, if anything is. */
static void make_folders(char *path) {
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
}

static gs_status rename_output(gs_io_options *options, const char **name, gs_error *err) {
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
    gs_add_to_list(&options->output_names, kept);
    *name = json_string_value(kept);
    return GS_OK;
}

gs_status gs_name_outputs(gs_io_options *options, gs_error *err) {
    if (!options->command->measures) return GS_OK;
    for (int i = 0; i < options->output_count; i++)
        GS_TRY(rename_output(options, &options->outputs[i], err));
    for (int i = 0; i < options->page_count; i++)
        GS_TRY(rename_output(options, &options->pages[i], err));
    return GS_OK;
}
