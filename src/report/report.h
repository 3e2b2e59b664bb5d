/* The page that explains a set of results. docs/report.md describes it. */
#pragma once

#include "report/page.h"
#include "report/study.h"

gs_status gs_write_report(gs_page *page, const gs_study *study, gs_error *err);

/* Its sections that are tables. */
void gs_write_setups(gs_page *page, const gs_study *study);
void gs_write_bests(gs_page *page, const gs_study *study);
void gs_write_all_rows(gs_page *page, const gs_study *study);
