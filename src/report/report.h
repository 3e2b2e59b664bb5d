/* The pages that explain results, predictions and hardware. docs/report.md describes them. */
#pragma once

#include "analysis/profile/account.h"
#include "report/plot.h"
#include "report/report_model.h"

gs_status gs_write_report(gs_page *page, const gs_report_model *model, gs_error *err);

/* Writes a whole page. Each row's `provider` names the device that the prediction is for. */
void gs_write_predicted_workloads(gs_page *page, const gs_result *rows, size_t count,
                                  const gs_account *account);

/* The page of --skip-benchmark. devices is a list of the rows of `devices`. */
void gs_write_hardware_page(gs_page *page, const json_t *devices);

/* Begins the page, with its title, its verdict and its headline figures. */
void gs_write_opening(gs_page *page, const gs_report_model *model);

/* Adds "A", "A and B" or "3 workloads", without their types. Gives false if there are none. */
bool gs_add_workload_names(gs_string *text, const gs_result *rows, size_t count);

/* Headline figures for the steps of the workloads. Gives false, and writes nothing, if no step has
 * a time. */
bool gs_write_step_figures(gs_page *page, const gs_report_model *model);

/* These three are about a recording, and do nothing if the account is NULL or zeroed. The first
 * gives whether it wrote a verdict and figures. */
bool gs_write_account_answer(gs_page *page, const gs_account *account);
void gs_draw_account(gs_gallery *gallery, const gs_account *account);
void gs_write_lost_time(gs_page *page, const gs_account *account);

/* The sections of a report that are tables. Each writes nothing if no row applies to it. */
void gs_write_workloads(gs_page *page, const gs_report_model *model);
void gs_write_bests(gs_page *page, const gs_report_model *model);
void gs_write_usual_times(gs_page *page, const gs_report_model *model);
void gs_write_side_by_side(gs_page *page, const gs_report_model *model);
void gs_write_losses(gs_page *page, const gs_report_model *model);
void gs_write_code_table(gs_page *page, const gs_report_model *model);
void gs_write_setups(gs_page *page, const gs_report_model *model);
void gs_write_all_rows(gs_page *page, const gs_report_model *model);

/* Adds a cell that names the row's set-up, unless the report has only one. */
void gs_add_setup_cell(gs_page *page, const gs_report_model *model, const gs_result *r);

/* The sections that are charts. Their subject is a gs_report_model. */
gs_drawer_fn gs_draw_lost_time, gs_draw_workloads, gs_draw_scaling, gs_draw_relative_speeds,
    gs_draw_rooflines, gs_draw_curves, gs_draw_heat_maps, gs_draw_side_by_side;

/* Whether all the GEMMs lie on the curves of one chart. */
bool gs_is_one_sweep(const gs_report_model *model);

static inline int gs_colour_of(const gs_report_model *model, const gs_result *r) {
    return gs_series_colour(gs_series_number(model, r));
}

/* Draws a row as a mark, whose tooltip describes it. */
void gs_plot_result(gs_plot *plot, const gs_report_model *model, const gs_result *r, gs_point at,
                    int shape);
