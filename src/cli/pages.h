/* The files of --output that are written whole, once all is known. */
#pragma once

#include "cli/options.h"
#include "report/page.h"
#include "results/collection.h"
#include "results/output.h"

/* Fails unless the command writes files with that extension. */
gs_status gs_check_output_name(gs_command command, const char *path, bool *of_rows, gs_error *err);

/* Starts zeroed. */
typedef struct gs_pages {
    gs_output files[GS_MAX_OUTPUTS];
    int count;
} gs_pages;

/* Leaves what they hold alone. Refuses any output, of rows too, that is one of the inputs. */
gs_status gs_open_pages(const gs_options *options, gs_pages *pages, gs_error *err);

typedef gs_status gs_draw_fn(gs_page *page, const void *subject, gs_error *err);

gs_status gs_write_pages(gs_pages *pages, gs_draw_fn *draw, const void *subject, gs_error *err);

/* With no files, Markdown goes to standard output. */
gs_status gs_write_reports(gs_pages *pages, const gs_collection *all, gs_error *err);

void gs_close_pages(gs_pages *pages);

/* Adds the file of options->inputs at that index. */
gs_status gs_collect_input(const gs_options *options, size_t index, gs_collection *all,
                           gs_error *err);
