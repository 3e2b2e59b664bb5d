/* gemmscope report */
#include "cli/cli.h"
#include "cli/outputs.h"
#include "results/device_spec_rows.h"

typedef struct report_options {
    gs_io_options io;
    const char *device_table;
} report_options;

static gs_status write_report(const report_options *options, gs_catalog *catalog,
                              gs_collection *all, gs_pages *pages, gs_error *err) {
    if (!options->io.inputs)
        return gs_fail(err, GS_INVALID, "report: expected result files, as `run --output` writes");
    GS_TRY(gs_load_catalog(options->device_table, gs_warn, catalog, err));
    for (size_t i = 0; i < json_array_size(options->io.inputs); i++)
        GS_TRY(gs_collect_input(&options->io, i, all, err));
    GS_TRY(gs_open_pages(&options->io, pages, err));
    return gs_write_reports(pages, all, NULL, err);
}

static int report_main(const void *given) {
    const report_options *options = given;
    gs_error err;
    gs_catalog catalog = {0};
    gs_collection all = {.catalog = &catalog};
    gs_pages pages = {0};
    gs_status status = write_report(options, &catalog, &all, &pages, &err);
    gs_close_pages(&pages);
    gs_collection_free(&all);
    gs_catalog_free(&catalog);
    return gs_report(status, &err);
}

/* clang-format off */
static const gs_option peak_options[] = {
    {"--device-table", "FILE", "peaks for rows that have none", gs_text_option,
        GS_MEMBER(report_options, device_table), .traits = GS_NAMES_INPUT, .expected = "one file"},
    {0},
};

static const gs_option_set peak_set = {.heading = "Peaks", .options = peak_options};

const gs_command gs_report_command = {
    "report", "FILE...", "turn result files into a page with charts", sizeof(report_options),
    {{.set = &peak_set}, {.set = &gs_output_set, .except = "--format"}},
    {{"--output", ".html, .md, or .svg for the roofline alone; repeatable (default: Markdown on "
                  "standard output)"}},
    .most_inputs = SIZE_MAX, .extensions = "html md svg", .run = report_main,
    .group = "Explain",
    .examples = {"rows.jsonl -o report.html",
                 "h100.jsonl b200.jsonl -o report.html"}};
/* clang-format on */
