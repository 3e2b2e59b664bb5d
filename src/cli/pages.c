#include "cli/pages.h"

#include "cli/cli.h"
#include "report/report.h"

#include <stdlib.h>
#include <sys/stat.h>

static const struct file_type {
    const char *extension;
    unsigned commands;
    bool of_rows;
    gs_markup markup;
} types[] = {
    {"html", GS_RUN | GS_ROOFLINE | GS_REPORT | GS_COMPARE | GS_FLEET, false, GS_HTML},
    {"md", GS_RUN | GS_ROOFLINE | GS_REPORT | GS_COMPARE | GS_FLEET, false, GS_MARKDOWN},
    {"svg", GS_RUN | GS_REPORT, false, GS_SVG},
    {"xml", GS_COMPARE, false, GS_JUNIT},
    {"json", GS_SHAPES, false, GS_CONFIG},
    {"jsonl", GS_RUN | GS_TIMERS | GS_PEAK | GS_SOAK | GS_COMPARE | GS_FLEET, .of_rows = true},
    {"csv", GS_RUN | GS_TIMERS | GS_PEAK | GS_SOAK | GS_COMPARE | GS_FLEET, .of_rows = true},
};

static const struct file_type *type_of(const char *path) {
    for (size_t i = 0; i < GS_COUNT(types); i++)
        if (gs_has_extension(path, types[i].extension)) return &types[i];
    return NULL;
}

gs_status gs_check_output_name(gs_command command, const char *path, bool *of_rows, gs_error *err) {
    const struct file_type *type = type_of(path);
    *of_rows = type && type->of_rows;
    if (type && type->commands & command) return GS_OK;
    char choices[64] = "";
    const char *last = NULL;
    for (type = types; type < types + GS_COUNT(types); type++) {
        if (!(type->commands & command)) continue;
        if (last) gs_append(choices, sizeof choices, ", ", ".%s", last);
        last = type->extension;
    }
    return gs_fail(err, GS_INVALID, "%.300s: expected a name that ends in %s%s.%s", path, choices,
                   choices[0] ? " or " : "", gs_text_or(last, ""));
}

static bool is_same_file(const char *one, const char *other) {
    struct stat a, b;
    return other && stat(one, &a) == 0 && stat(other, &b) == 0 && S_ISREG(a.st_mode) &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static gs_status spare_inputs(const gs_options *options, const char *path, gs_error *err) {
    bool is_input =
        is_same_file(path, options->device_table) || is_same_file(path, options->config);
    for (size_t i = 0; i < json_array_size(options->inputs); i++)
        is_input |= is_same_file(path, json_string_value(json_array_get(options->inputs, i)));
    return is_input ? gs_fail(err, GS_INVALID, "--output: %.300s is also an input", path) : GS_OK;
}

gs_status gs_open_pages(const gs_options *options, gs_pages *pages, gs_error *err) {
    for (int i = 0; i < options->output_count; i++)
        GS_TRY(spare_inputs(options, options->outputs[i], err));
    for (int i = 0; i < options->page_count; i++) {
        GS_TRY(spare_inputs(options, options->pages[i], err));
        GS_TRY(gs_output_open(&pages->files[pages->count++], options->pages[i], err));
    }
    return GS_OK;
}

static gs_status write_page(gs_output *file, gs_draw_fn *draw, const void *subject, gs_error *err) {
    char *text = NULL;
    size_t length = 0;
    gs_page page = {.out = open_memstream(&text, &length), .markup = type_of(file->path)->markup};
    if (!page.out) return gs_out_of_memory(err);
    gs_status status = draw(&page, subject, err);
    if (status != GS_OK) gs_add_context(err, "%.200s", file->path);
    if (fclose(page.out) != 0 && status == GS_OK) status = gs_out_of_memory(err);
    if (status == GS_OK) status = gs_output_replace(file, text, length, err);
    free(text);
    return status;
}

gs_status gs_write_pages(gs_pages *pages, gs_draw_fn *draw, const void *subject, gs_error *err) {
    gs_status status = GS_OK;
    /* One that fails does not cost the others. */
    for (int i = 0; i < pages->count; i++) {
        gs_error later;
        gs_status own = write_page(&pages->files[i], draw, subject, status == GS_OK ? err : &later);
        if (status == GS_OK) status = own;
    }
    return status;
}

static gs_status draw_report(gs_page *page, const void *study, gs_error *err) {
    return gs_write_report(page, study, err);
}

gs_status gs_write_reports(gs_pages *pages, const gs_collection *all, gs_error *err) {
    gs_study study;
    gs_page standard = {.out = stdout, .markup = GS_MARKDOWN};
    gs_status status = gs_study_rows(all, &study, err);
    if (status == GS_OK)
        status = pages->count > 0 ? gs_write_pages(pages, draw_report, &study, err)
                                  : gs_write_report(&standard, &study, err);
    gs_study_free(&study);
    return status;
}

void gs_close_pages(gs_pages *pages) {
    for (int i = 0; i < pages->count; i++)
        gs_output_close(&pages->files[i]);
}

gs_status gs_collect_input(const gs_options *options, size_t index, gs_collection *all,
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
