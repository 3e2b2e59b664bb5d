/* Whether a device is slower than its peers. */
#include "fleet/hearing.h"
#include "fleet/words.h"
#include "results/likeness.h"

#include <math.h>
#include <stdlib.h>

static int by_ratio(const void *left, const void *right) {
    const gs_attempt *a = *(const gs_attempt *const *)left, *b = *(const gs_attempt *const *)right;
    int order = GS_ORDER(gs_ratio_of(a), gs_ratio_of(b));
    return order ? order : GS_ORDER(a->order, b->order);
}

static bool is_low(const gs_hearing *h, const gs_attempt *t) {
    return gs_ratio_of(t) < 1 - h->fleet->terms.threshold;
}

/* A case of `run` takes a second, and among thousands some will be low by chance. One convicts by
 * itself only if neither its own interval nor the scatter of its peers can explain it. */
static bool is_beyond_noise(const gs_hearing *h, const gs_attempt *t) {
    return t->task->test != GS_TEST_RUN ||
           (t->best_rate / t->peers->reference < 1 - h->fleet->terms.threshold &&
            gs_ratio_of(t) < 1 - GS_NOISE_SIGMAS * t->peers->sigma);
}

static void charge(gs_hearing *h, const gs_attempt *t, size_t low_cases, size_t cases) {
    char tally[96] = "";
    if (cases > 1 && low_cases > 0)
        GS_FORMAT(tally, ", and below the threshold in %zu of %zu cases", low_cases, cases);
    gs_charge(h, GS_RULED_SLOW, "%s of %s in %s%s", gs_ratio_text(gs_ratio_of(t)).text,
              t->peers->devices >= GS_FEWEST_FOR_MEDIAN ? "the median" : "its one peer",
              gs_attempt_name(t).text, tally);
    h->device->shown = t;
}

/* compared is in the order of their ratios. */
static void weigh(gs_hearing *h, const gs_attempt **compared, size_t count) {
    size_t cases = 0, low_cases = 0, seen = 0;
    for (size_t i = 0; i < count; i++) {
        cases += compared[i]->task->test == GS_TEST_RUN;
        low_cases += compared[i]->task->test == GS_TEST_RUN && is_low(h, compared[i]);
    }
    const gs_attempt *typical = NULL, *guilty = NULL;
    for (size_t i = 0; i < count; i++) {
        const gs_attempt *t = compared[i];
        /* The middle case is low just when more than half of them are. */
        bool speaks = t->task->test != GS_TEST_RUN || seen++ == cases / 2;
        if (speaks && (!typical || t->task->test > typical->task->test)) typical = t;
        if (is_low(h, t) && (speaks || is_beyond_noise(h, t)) &&
            (!guilty || t->task->test > guilty->task->test))
            guilty = t;
    }
    h->device->shown = typical;
    h->device->worst_ratio = gs_ratio_of(compared[0]);
    if (guilty)
        charge(h, guilty, low_cases, cases);
    else if (low_cases)
        GS_NOTE(h, "%zu of %zu cases low but within noise, down to %s in %s", low_cases, cases,
                gs_ratio_text(gs_ratio_of(compared[0])).text, gs_attempt_name(compared[0]).text);
}

gs_status gs_check_rates(gs_hearing *h, gs_error *err) {
    gs_unit *m = h->device;
    const gs_attempt **compared = calloc(m->attempt_count, sizeof(gs_attempt *));
    if (!compared) return gs_out_of_memory(err);
    const gs_attempt *best = NULL;
    size_t paired = 0;
    for (const gs_attempt *t = m->attempts; t < m->attempts + m->attempt_count; t++) {
        if (!gs_is_rated(t)) continue;
        m->rated++;
        paired += t->peers->devices == 2;
        if (t->peers->devices > 1) compared[m->compared++] = t;
        if (!best || t->task->test > best->task->test ||
            (t->task->test == best->task->test &&
             fmax(0, gs_tflops_of(t->task, t->rate)) >
                 fmax(0, gs_tflops_of(best->task, best->rate))))
            best = t;
    }
    m->shown = best;
    qsort(compared, m->compared, sizeof(gs_attempt *), by_ratio);
    if (m->compared) weigh(h, compared, m->compared);
    free(compared);
    if (m->rated && !m->compared)
        GS_NOTE(h, "no peers, so its rate was not compared");
    else if (m->compared < m->rated)
        GS_NOTE(h, "no peers in %zu of %zu tests", m->rated - m->compared, m->rated);
    if (paired && paired == m->compared)
        GS_NOTE(h, "only one peer, so compared with the faster of the two");
    else if (paired)
        GS_NOTE(h, "only one peer in %zu of %zu tests", paired, m->rated);
    return GS_OK;
}
