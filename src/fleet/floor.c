/* --min-tflops. It is meant for a sustained rate, so the small cases of a sweep are not held to it.
 */
#include "fleet/hearing.h"
#include "fleet/words.h"

#include <math.h>
#include <string.h>

static bool is_candidate(const gs_terms *terms, const gs_attempt *t) {
    return gs_is_rated(t) && t->task->op == GS_OP_GEMM &&
           (!terms->has_floor_dtype || t->task->dtype == terms->floor_dtype);
}

/* Its slowest soak, else its slowest peak, else its fastest case. NULL if it has none. */
static const gs_attempt *held_to_floor(const gs_terms *terms, const gs_unit *m) {
    const gs_attempt *held = NULL;
    for (const gs_attempt *t = m->attempts; t < m->attempts + m->attempt_count; t++) {
        if (!is_candidate(terms, t) || (held && t->task->test < held->task->test)) continue;
        if (!held || t->task->test > held->task->test ||
            (t->task->test == GS_TEST_RUN ? t->rate > held->rate : t->rate < held->rate))
            held = t;
    }
    return held;
}

/* One rate cannot serve two types: float8 would pass for a slow bfloat16, or float32 always fail.
 */
gs_status gs_choose_floor_dtype(gs_fleet *fleet, gs_error *err) {
    gs_terms *terms = &fleet->terms;
    if (!(terms->min_tflops > 0) || terms->has_floor_dtype) return GS_OK;
    gs_test highest = GS_TEST_RUN;
    const gs_task *chosen[GS_TESTS] = {0}, *other[GS_TESTS] = {0};
    for (const gs_unit *m = fleet->units; m < fleet->units + fleet->unit_count; m++)
        for (size_t i = 0; i < m->attempt_count && gs_is_under_terms(fleet, m); i++) {
            const gs_task *task = m->attempts[i].task;
            if (!is_candidate(terms, &m->attempts[i])) continue;
            if (task->test > highest) highest = task->test;
            if (!chosen[task->test]) chosen[task->test] = task;
            if (chosen[task->test]->dtype != task->dtype) other[task->test] = task;
        }
    if (other[highest])
        return gs_fail(err, GS_INVALID,
                       "--min-tflops: the results have both %s and %s; say with --dtype which type "
                       "it is for",
                       gs_dtype_name(chosen[highest]->dtype), gs_dtype_name(other[highest]->dtype));
    terms->has_floor_dtype = chosen[highest] != NULL;
    if (chosen[highest]) terms->floor_dtype = chosen[highest]->dtype;
    return GS_OK;
}

static void charge(gs_hearing *h, const gs_attempt *t, const char *whose, double floor) {
    if (h->device->ruling < GS_RULED_SLOW) h->device->shown = t;
    gs_charge(h, GS_RULED_SLOW, "%.6g TFLOPS in %s is under %s floor of %g", t->rate,
              gs_attempt_name(t).text, whose, floor);
}

static void check_own_floors(gs_hearing *h) {
    const gs_unit *m = h->device;
    for (const gs_attempt *t = m->attempts; t < m->attempts + m->attempt_count; t++) {
        if (!gs_counts(t) || !(t->rate > 0)) continue;
        if (t->rate < t->min_tflops)
            charge(h, t, "its own run's", t->min_tflops);
        else if (t->called_slow)
            gs_charge(h, GS_RULED_SLOW, "its own run called it slow in %s",
                      gs_attempt_name(t).text);
        else
            continue;
        return;
    }
}

void gs_check_floors(gs_hearing *h) {
    const gs_terms *terms = &h->fleet->terms;
    const gs_unit *m = h->device;
    if (terms->min_tflops > 0 && m->rated && gs_is_under_terms(h->fleet, m)) {
        const gs_attempt *held = held_to_floor(terms, m);
        if (!held)
            gs_charge(h, GS_RULED_MISSING, "it has no %s rate to hold against the floor",
                      terms->has_floor_dtype ? gs_dtype_name(terms->floor_dtype) : "GEMM");
        else if (held->rate < terms->min_tflops)
            charge(h, held, "the", terms->min_tflops);
    }
    check_own_floors(h);
}
