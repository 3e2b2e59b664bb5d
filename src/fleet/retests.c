/* Which attempts count, where a device did a task more than once. */
#include "fleet/stages.h"
#include "results/likeness.h"

#include <math.h>
#include <stdlib.h>

/* The ranks of one job do not all start together, and nothing is repaired in a minute. */
static const double stagger_s = 60;

static int by_run(const void *left, const void *right) {
    return gs_order_texts(((const gs_attempt *)left)->run, ((const gs_attempt *)right)->run);
}

static double known(double value) {
    return isnan(value) ? 0 : value;
}

static int order_kinds(const gs_attempt *a, const gs_attempt *b) {
    int order = GS_ORDER(a->task ? a->task->number + 1 : 0, b->task ? b->task->number + 1 : 0);
    if (!order) order = gs_order_texts(a->math, b->math);
    return order ? order : GS_ORDER(known(a->duration_s), known(b->duration_s));
}

static int by_task_and_rate(const void *left, const void *right) {
    const gs_attempt *a = left, *b = right;
    int order = order_kinds(a, b);
    if (!order) order = GS_ORDER(known(a->rate), known(b->rate));
    return order ? order : GS_ORDER(a->order, b->order);
}

/* Two runs that overlap are no test and re-test, whichever reached a case first. */
static void widen_to_runs(gs_attempt *attempts, size_t count) {
    qsort(attempts, count, sizeof *attempts, by_run);
    for (size_t first = 0, end = 0; first < count; first = end) {
        double began = NAN, ended = NAN;
        for (; end < count && attempts[end].run == attempts[first].run; end++) {
            began = fmin(began, attempts[end].began);
            ended = fmax(ended, attempts[end].ended);
        }
        for (size_t i = first; i < end; i++) {
            attempts[i].began = began;
            attempts[i].ended = ended;
        }
    }
}

bool gs_began_after(const gs_attempt *new, const gs_attempt *old) {
    bool other_rank = new->rank < old->rank || new->rank > old->rank;
    return new->began > old->ended + (other_rank ? stagger_s : 0);
}

static bool takes_place_of(const gs_attempt *new, const gs_attempt *old) {
    if (new->standing == GS_REPLACED || new->status == GS_OUTCOME_SKIPPED) return false;
    /* A short soak cannot answer for a long one. */
    double needed_s = isnan(old->duration_s) ? old->elapsed_s : old->duration_s;
    return gs_began_after(new, old) && !(old->task && new->duration_s < needed_s);
}

/* Corruption comes and goes, so a clean run does not clear a wrong one. */
static void mark_retested(gs_attempt *old, gs_attempt *others, size_t count) {
    if (old->standing != GS_STANDS || old->status == GS_OUTCOME_WRONG || isnan(old->ended)) return;
    for (size_t i = 0; i < count && old->standing == GS_STANDS; i++)
        if (takes_place_of(&others[i], old)) old->standing = GS_RETESTED;
}

/* Nor does a re-test pass by leaving out the floor that the first run had. */
static void carry_floors(gs_attempt *attempts, size_t count) {
    double floor = NAN;
    for (size_t i = 0; i < count; i++)
        if (attempts[i].standing >= GS_RETESTED) floor = fmax(floor, attempts[i].min_tflops);
    for (size_t i = 0; i < count; i++)
        if (gs_counts(&attempts[i]) && isnan(attempts[i].min_tflops))
            attempts[i].min_tflops = floor;
}

/* Of repeats the median speaks, or the slower of the middle two. */
static void mark_repeats(gs_attempt *attempts, size_t count) {
    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t rated = 0, seen = 0;
        for (; end < count && order_kinds(&attempts[first], &attempts[end]) == 0; end++)
            rated += gs_is_rated(&attempts[end]);
        for (size_t i = first; i < end; i++)
            if (gs_is_rated(&attempts[i]) && seen++ != (rated - 1) / 2)
                attempts[i].standing = GS_REPEAT;
    }
}

static void settle(gs_attempt *attempts, size_t count) {
    widen_to_runs(attempts, count);
    qsort(attempts, count, sizeof *attempts, by_task_and_rate);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && attempts[end].task == attempts[first].task)
            end++;
        /* Any later run shows that the device opens now. */
        size_t others = (attempts[first].task ? end : count) - first;
        for (size_t i = first; i < end; i++)
            mark_retested(&attempts[i], attempts + first, others);
        carry_floors(attempts + first, end - first);
    }
    mark_repeats(attempts, count);
}

void gs_settle_retests(gs_fleet *fleet) {
    for (size_t i = 0; i < fleet->unit_count; i++)
        if (fleet->units[i].attempt_count)
            settle(fleet->units[i].attempts, fleet->units[i].attempt_count);
}
