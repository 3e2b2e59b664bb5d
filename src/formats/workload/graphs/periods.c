#include "formats/workload/graphs/periods.h"

#include "base/words.h"

#include <fnmatch.h>
#include <math.h>

void gs_add_period(gs_periods *periods, double start_us, double end_us) {
    GS_PUSH(periods->list, periods->capacity, periods->count, (gs_period){start_us, end_us});
}

static int earliest_first(const void *a, const void *b) {
    return GS_ORDER(((const gs_period *)a)->start_us, ((const gs_period *)b)->start_us);
}

double gs_join_periods(gs_periods *periods) {
    if (periods->count == 0) return 0;
    qsort(periods->list, periods->count, sizeof *periods->list, earliest_first);
    size_t kept = 0;
    for (const gs_period *next = periods->list; next < periods->list + periods->count; next++) {
        if (!(next->end_us >= next->start_us)) continue;
        if (kept && next->start_us < periods->list[kept - 1].end_us)
            periods->list[kept - 1].end_us = fmax(periods->list[kept - 1].end_us, next->end_us);
        else
            periods->list[kept++] = *next;
    }
    periods->count = kept;
    double covered_us = 0;
    for (size_t i = 0; i < kept; i++)
        covered_us += periods->list[i].end_us - periods->list[i].start_us;
    return covered_us;
}

int64_t gs_find_period(const gs_periods *periods, double at_us) {
    size_t earlier = 0;
    for (size_t end = periods->count; earlier < end;) {
        size_t middle = (earlier + end) / 2;
        if (periods->list[middle].start_us <= at_us)
            earlier = middle + 1;
        else
            end = middle;
    }
    return earlier && at_us <= periods->list[earlier - 1].end_us ? (int64_t)earlier - 1 : -1;
}

void gs_add_activity(gs_activity *activity, size_t window, double start_us, double end_us) {
    gs_add_period(&activity->busy, start_us, end_us);
    while (activity->windows.count <= window)
        gs_add_period(&activity->windows, INFINITY, -INFINITY);
    gs_period *whole = &activity->windows.list[window];
    *whole = (gs_period){fmin(whole->start_us, start_us), fmax(whole->end_us, end_us)};
}

void gs_finish_activity(gs_activity *activity, double *elapsed_us, double *idle_us) {
    *elapsed_us = gs_join_periods(&activity->windows);
    *idle_us = *elapsed_us - gs_join_periods(&activity->busy);
    free(activity->busy.list);
    free(activity->windows.list);
    *activity = (gs_activity){0};
}

bool gs_is_chosen_step(const char *choice, const char *name) {
    const char *number = gs_after(name, "ProfilerStep#");
    return strcmp(choice, name) == 0 || fnmatch(choice, name, 0) == 0 ||
           (number && fnmatch(choice, number, 0) == 0);
}
