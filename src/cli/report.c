/* gemmscope report */
#include "cli/cli.h"
#include "cli/pages.h"
#include "results/part_rows.h"

static gs_status write_report(const gs_options *options, gs_catalog *catalog, gs_collection *all,
                              gs_pages *pages, gs_error *err) {
    if (!options->inputs)
        return gs_fail(err, GS_INVALID, "report: expected result files, as `run --output` writes");
    GS_TRY(gs_load_catalog(options->device_table, gs_warn, catalog, err));
    for (size_t i = 0; i < json_array_size(options->inputs); i++)
        GS_TRY(gs_collect_input(options, i, all, err));
    GS_TRY(gs_open_pages(options, pages, err));
    return gs_write_reports(pages, all, err);
}

int gs_report_command(const gs_options *options) {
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
