/* The page that explains a set of results. docs/report.md describes it. */
#pragma once

#include "report/page.h"
#include "report/study.h"

gs_status gs_write_report(gs_page *page, const gs_study *study, gs_error *err);

/* A page of its own. Each row's `provider` says what the prediction is for. */
gs_status gs_write_predicted_workloads(gs_page *page, const gs_result *rows, size_t count,
                                       gs_error *err);

/* Its sections that are tables. */
void gs_write_setups(gs_page *page, const gs_study *study);
void gs_write_bests(gs_page *page, const gs_study *study);
void gs_write_all_rows(gs_page *page, const gs_study *study);
/* These write nothing if the rows give them none. */
gs_status gs_write_workloads(gs_page *page, const gs_study *study, gs_error *err);
gs_status gs_write_losses(gs_page *page, const gs_study *study, gs_error *err);
gs_status gs_write_code_table(gs_page *page, const gs_study *study, gs_error *err);

/* Adds none if there is one set-up. A long name is left to the table of set-ups. */
void gs_add_setup_cell(gs_page *page, const gs_study *study, const gs_result *r);
