/* The steps of a page's workloads, added up for its table and its charts. */
#pragma once

#include "base/intern_table.h"
#include "report/report.h"
#include "results/step_times.h"

typedef struct gs_workloads {
    const gs_report_model *model; /* NULL for predictions, whose contender is their `provider`. */
    gs_string only_setup;         /* The contender if the model has one set-up. */
    gs_intern_table contenders;   /* Their pointers, in the order of the rows. */
    gs_step_times *steps;
    size_t count, capacity;
} gs_workloads;

void gs_find_workloads(const gs_report_model *model, gs_workloads *w);
void gs_workloads_free(gs_workloads *w);

/* A total that lacks cases would look faster than the others, so it is not set beside them. */
static inline bool gs_can_be_ranked(const gs_step_times *s, const gs_step_time *t) {
    return t->timed > 0 && (s->count == 1 || gs_timed_all(&s->step, t));
}

/* Its subject is a gs_workloads. */
gs_drawer_fn gs_draw_steps;
