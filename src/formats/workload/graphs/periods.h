/* Stretches of a profile's time, such as those of one annotation or of a GPU's kernels. */
#pragma once

#include "base/base.h"

typedef struct gs_period {
    double start_us, end_us;
} gs_period;

/* Starts zeroed. The caller frees the list. */
typedef struct gs_periods {
    gs_period *list;
    size_t count, capacity;
} gs_periods;

void gs_add_period(gs_periods *periods, double start_us, double end_us);

/* Sorts the periods and joins those that overlap. Gives the time that they cover. */
double gs_join_periods(gs_periods *periods);

/* The index of the period that holds the instant, or -1. The periods must have been joined. */
int64_t gs_find_period(const gs_periods *periods, double at_us);

/* When a device was busy within each of some windows. Starts zeroed. */
typedef struct gs_activity {
    gs_periods busy;
    gs_periods windows; /* Each runs from the start of its first work to the end of its last. */
} gs_activity;

void gs_add_activity(gs_activity *activity, size_t window, double start_us, double end_us);

/* Gives the time that the windows cover and the part of it with no work, and frees the activity. */
void gs_finish_activity(gs_activity *activity, double *elapsed_us, double *idle_us);

/* Whether --step's text is the name, or a shell pattern that matches it. A number stands for
 * PyTorch's step of that number too. */
bool gs_is_chosen_step(const char *choice, const char *name);
