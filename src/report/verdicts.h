/* Writes a comparison as tables for people, and as JUnit XML for CI systems. */
#pragma once

#include "analysis/compare/notes.h"
#include "report/page.h"

#define GS_VERDICT_HEADINGS "<!verdict|<dtype|<MxNxK|<run by|?old us|?new us|ratio|interval|<notes"
#define GS_STEP_VERDICT_HEADINGS                                                                   \
    "<!verdict|<step of|?cases|<run by|?old ms|?new ms|ratio|interval|<notes"

/* A line of the table of cases, or of the table of steps. */
typedef struct gs_verdict_line {
    gs_verdict_kind verdict;
    gs_string cells[9];
} gs_verdict_line;

/* The caller frees the line. */
gs_verdict_line gs_case_line_of(const gs_run_comparison *c, const gs_compared_case *entry);
gs_verdict_line gs_step_line_of(const gs_run_comparison *c, const gs_compared_step *step);
void gs_verdict_line_free(gs_verdict_line *line);

/* As HTML, Markdown or JUnit XML. */
void gs_write_verdicts(gs_page *page, const gs_run_comparison *c);
