/* A plan in words and cells, which the terminal and the page lay out. */
#pragma once

#include "analysis/plan/plan.h"

typedef struct gs_plan_table {
    gs_string headings; /* Separated by '|'. A column is aligned left if it begins with '<'. */
    json_t *lines;      /* A list of lists of texts. */
} gs_plan_table;

typedef struct gs_plan_advice {
    gs_string title, premises;
    gs_plan_table setups;    /* Each at its best batch size, or at all that the user listed. */
    gs_plan_table targets;   /* The best of each, the cheapest first. */
    gs_plan_table breakdown; /* The time of those. */
    json_t *answer;          /* A list of pairs of texts: a lead, and its sentences. */
} gs_plan_advice;

gs_plan_advice gs_advise_on_plan(const gs_serving_plan *plan);
void gs_plan_advice_free(gs_plan_advice *advice);

#define GS_DATASHEET_LEGEND "\"datasheet\" marks a device on which nothing was measured."
#define GS_PLAN_LEGEND                                                                             \
    "A set-up is one copy of the model on tp devices. Weights are those of one device. "           \
    "\"most fit\" is how many sequences its memory holds. TPOT is the time per output token: "     \
    "a step, and the wait for other requests' prefills. " GS_DATASHEET_LEGEND

/* With no more digits than an estimate deserves. */
gs_short_text gs_plan_figure(double value);

/* "fp8, tp 4" */
gs_short_text gs_setup_text(const gs_serving_setup *setup);

/* Appends its speeds and cost, and gives the whole text. */
const char *gs_add_estimate_text(gs_string *text, const gs_serving_point *e);
