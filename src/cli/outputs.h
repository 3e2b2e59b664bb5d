/* Pages are the --output files that are written whole at the end, unlike files of rows. */
#pragma once

#include "analysis/profile/account.h"
#include "cli/command.h"
#include "report/page.h"
#include "results/collection.h"
#include "results/output.h"

/* Fails unless the command writes files with that extension. */
gs_status gs_check_output_name(const gs_command *command, const char *path, bool *of_rows,
                               gs_error *err);

/* Starts zeroed. */
typedef struct gs_pages {
    gs_output files[GS_MAX_OUTPUTS];
    int count;
} gs_pages;

/* Opens one --output file without changing its contents. Refuses a file that another output,
 * standard output or standard error also goes to. */
gs_status gs_open_output(const gs_io_options *options, const char *path, gs_output *output,
                         gs_error *err);

/* Opens each page with gs_open_output. Refuses any output, page or rows, that is also an input. */
gs_status gs_open_pages(const gs_io_options *options, gs_pages *pages, gs_error *err);

typedef gs_status gs_draw_fn(gs_page *page, const void *subject, gs_error *err);

gs_status gs_write_pages(gs_pages *pages, gs_draw_fn *draw, const void *subject, gs_error *err);

/* With no files, Markdown goes to standard output. account may be NULL. */
gs_status gs_write_reports(gs_pages *pages, const gs_collection *all, const gs_account *account,
                           gs_error *err);

void gs_close_pages(gs_pages *pages);

/* Reads into all the rows of the file in options->inputs at that index. */
gs_status gs_collect_input(const gs_io_options *options, size_t index, gs_collection *all,
                           gs_error *err);

/* Starts zeroed. */
typedef struct gs_outputs {
    gs_output rows[GS_MAX_OUTPUTS];
    int count;
    gs_pages pages;
} gs_outputs;

/* As gs_open_pages, and the files of rows too. Call gs_close_outputs whatever the status. */
gs_status gs_open_outputs(const gs_io_options *options, gs_outputs *outputs, gs_error *err);

/* Whether any file of rows holds something. */
bool gs_outputs_have_rows(const gs_outputs *outputs);

/* Adds the row to every file of rows. columns are the header of a new CSV. */
gs_status gs_save_row(gs_outputs *outputs, json_t *columns, const json_t *row, gs_error *err);

/* For rows that all have the same fields: saves the row, and passes it to gs_print_row. */
gs_status gs_publish_row(gs_outputs *outputs, gs_row_format format, bool is_first, json_t *row,
                         gs_error *err);
/* Waits until the rows so far would survive a power cut. */
gs_status gs_sync_outputs(gs_outputs *outputs, gs_error *err);

void gs_close_outputs(gs_outputs *outputs);

/* Fills {host} and {rank} into the names, and gives each rank of a job files of its own. */
gs_status gs_name_outputs(gs_io_options *options, gs_error *err);

/* Refuses any output that would replace a file which the command reads. */
gs_status gs_spare_inputs(const gs_io_options *options, gs_error *err);
