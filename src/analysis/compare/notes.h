/* Describes a comparison: the notes on its cases and steps, and its rows for --format. */
#pragma once

#include "analysis/compare/comparison.h"
#include "base/headings.h"

/* These four write into an empty string, which they may leave empty. */

/* Why the case is missing, or what else has changed, and the warnings of its rows. */
void gs_add_case_note(gs_string *note, const gs_compared_case *entry, double threshold);

/* What the step's total leaves out. */
void gs_add_step_note(gs_string *note, const gs_compared_step *step);

/* "3 same, 0 faster, ...", and the geometric mean. */
void gs_add_conclusion(gs_string *text, const gs_run_comparison *c);

typedef struct gs_comparison_answer {
    const char *headline; /* "Slower" */
    gs_tone tone;
} gs_comparison_answer;

/* Adds one sentence that goes with the exit status: what won or lost, and by how much. */
gs_comparison_answer gs_add_answer(gs_string *text, const gs_run_comparison *c);

/* The provider that ran the case, with the host and device if those tell cases apart. */
void gs_add_run_by(gs_string *text, const gs_run_comparison *c, const gs_match *match);

/* For --format and --output. */
json_t *gs_verdict_row(const gs_run_comparison *c, const gs_compared_case *entry);
