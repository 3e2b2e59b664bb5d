/* The pages that explain results, predictions and hardware. docs/report.md describes them. */
#pragma once

#include "analysis/profile/account.h"
#include "report/canvas.h"
#include "report/page.h"
#include "report/report_model.h"

gs_status gs_write_report(gs_page *page, const gs_report_model *model, gs_error *err);

/* Writes a whole page. Each row's `provider` names the device that the prediction is for. */
void gs_write_predicted_workloads(gs_page *page, const gs_result *rows, size_t count,
                                  const gs_account *account);

/* Writes nothing if the account is NULL or zeroed. */
void gs_write_lost_time(gs_page *page, const gs_account *account);

/* The sections of a report that are tables. */
void gs_write_setups(gs_page *page, const gs_report_model *model);
void gs_write_bests(gs_page *page, const gs_report_model *model);
void gs_write_usual_times(gs_page *page, const gs_report_model *model);
void gs_write_all_rows(gs_page *page, const gs_report_model *model);
/* These three write nothing if no row applies to them. */
void gs_write_workloads(gs_page *page, const gs_report_model *model);
void gs_write_losses(gs_page *page, const gs_report_model *model);
void gs_write_code_table(gs_page *page, const gs_report_model *model);

/* Adds a cell that names the row's set-up, unless the report has only one. A long name is
 * shortened at a colon or to its number, since the table of set-ups has all of it. */
void gs_add_setup_cell(gs_page *page, const gs_report_model *model, const gs_result *r);

/* The page of --skip-benchmark. devices is a list of the rows of `devices`. */
void gs_write_hardware_page(gs_page *page, const json_t *devices);

/* The sections that are charts. Each writes nothing if it has no rows to draw. The first also
 * writes a whole SVG file, and then fails if there is nothing to draw. */
gs_status gs_draw_rooflines(gs_page *page, const gs_report_model *model, gs_error *err);
void gs_draw_curves(gs_page *page, const gs_report_model *model);
void gs_draw_heat_maps(gs_page *page, const gs_report_model *model);

/* In Markdown this section is a table. */
void gs_draw_side_by_side(gs_page *page, const gs_report_model *model);
