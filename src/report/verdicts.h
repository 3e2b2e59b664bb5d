/* A comparison for people and for CI systems. */
#pragma once

#include "compare/comparison.h"
#include "report/page.h"

#define GS_VERDICT_HEADINGS "<verdict|<dtype|<MxNxK|<run by|old us|new us|ratio|interval|<notes"

typedef struct gs_verdict_line {
    gs_verdict_kind verdict;
    gs_note cells[9];
} gs_verdict_line;

gs_verdict_line gs_verdict_line_of(const gs_run_comparison *c, const gs_match *match);

/* As HTML, Markdown or JUnit XML. */
void gs_write_verdicts(gs_page *page, const gs_run_comparison *c);
