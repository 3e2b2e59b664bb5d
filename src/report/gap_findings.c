/* Findings between two set-ups that ran the same cases. */
#include "report/findings.h"

#include "core/keys.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Among more set-ups, each meets only the first. */
enum { MOST_FOR_ALL_PAIRS = 8 };

static const double notable_ratio = 1.05;

typedef struct rivalry {
    const gs_result *a, *b;   /* In the largest of their cases. */
    double logs, least, most; /* Of a's time over b's. */
    size_t cases;
} rivalry;

typedef struct rivalries {
    gs_keys keys;
    rivalry *list;
    size_t capacity;
} rivalries;

static double work_of(const gs_result *r) {
    return (double)(r->problem.op == GS_OP_GEMM ? gs_case_operations(&r->problem)
                                                : gs_case_bytes(&r->problem));
}

static gs_status meet(const gs_study *study, rivalries *all, const gs_result *a, const gs_result *b,
                      gs_error *err) {
    /* With both changed, a gap says nothing of either. */
    if (a->device != b->device && a->timer != b->timer && (a->legacy || b->legacy)) return GS_OK;
    const uint32_t key[] = {gs_setup_number(study, a), gs_setup_number(study, b)};
    uint32_t known = all->keys.count, id = 0;
    GS_TRY(GS_RESERVE(all->list, all->capacity, (size_t)known + 1, err));
    GS_TRY(gs_add_key(&all->keys, key, sizeof key, &id, err));
    double ratio = a->time_us / b->time_us;
    rivalry *r = &all->list[id];
    if (id == known) *r = (rivalry){a, b, 0, ratio, ratio, 0};
    bool larger = work_of(a) > work_of(r->a);
    *r = (rivalry){larger ? a : r->a,     larger ? b : r->b,    r->logs + log(ratio),
                   fmin(r->least, ratio), fmax(r->most, ratio), r->cases + 1};
    return GS_OK;
}

static void name_causes(const gs_result *a, const gs_result *b, struct gs_finding *f) {
    const struct {
        const char *name;
        const void *a, *b;
    } traits[] = {{"device", a->device, b->device},
                  {"host", a->host, b->host},
                  {"provider", a->provider, b->provider},
                  {"math", a->math, b->math},
                  {"timer", a->timer, b->timer},
                  {"cache mode", a->cache, b->cache},
                  {"settings", a->settings, b->settings},
                  {"driver", a->driver, b->driver},
                  {"library", a->provider == b->provider ? a->library : NULL, b->library}};
    char differing[200] = "";
    int count = 0;
    for (size_t i = 0; i < GS_COUNT(traits); i++) {
        if (!traits[i].a || !traits[i].b || traits[i].a == traits[i].b) continue;
        gs_append(differing, sizeof differing, ", ", "%s", traits[i].name);
        count++;
    }
    if (a->device == b->device && a->timer != b->timer && (a->legacy || b->legacy))
        GS_SAY(f,
               "They seem to differ in timer, but %s no compiler flags, so the timer alone cannot "
               "be blamed.",
               a->legacy && b->legacy ? "the files record" : "one file records");
    else if (count > 1)
        GS_SAY(f, "They differ in: %s.", differing);
    else if (count == 1 && a->timer != b->timer && !a->legacy)
        GS_SAY(f, "Only the timer differs; gemmscope timers shows why that matters.");
    double machine = a->reference_us / b->reference_us;
    if (a->device == b->device && fabs(log(machine)) > log(notable_ratio))
        GS_SAY(f, "In the largest, the reference loop's ratio was %.2f.", machine);
}

static void tell(const gs_study *study, rivalry r, struct gs_finding *f) {
    if (r.logs < 0) r = (rivalry){r.b, r.a, -r.logs, 1 / r.most, 1 / r.least, r.cases};
    GS_SAY(f, "%s takes %.2f times as long as %s", gs_setup_of(study, r.a)->name.text,
           exp(r.logs / (double)r.cases), gs_setup_of(study, r.b)->name.text);
    if (r.cases > 1)
        GS_SAY(f, "in the geometric mean of %zu shared cases (from %.2f to %.2f). The largest is",
               r.cases, r.least, r.most);
    else
        GS_SAY(f, "in their one shared case,");
    bool overlap = r.a->ci_low_us <= r.b->ci_high_us && r.b->ci_low_us <= r.a->ci_high_us;
    GS_SAY(f, "%s: %s against %s µs%s.", gs_case_name(r.a).text, gs_figure(r.a->time_us).text,
           gs_figure(r.b->time_us).text, overlap ? ", with intervals that overlap" : "");
    name_causes(r.a, r.b, f);
}

gs_status gs_find_gaps(const gs_study *study, gs_shortlist *list, gs_error *err) {
    rivalries all = {0};
    gs_status status = GS_OK;
    for (gs_span group = {0}; gs_next_group(study, study->by_case, GS_BY_CASE, &group);)
        for (size_t i = 0; i < (group.count > MOST_FOR_ALL_PAIRS ? 1 : group.count); i++)
            for (size_t j = i + 1; j < group.count && status == GS_OK; j++)
                if (group.rows[i]->problem.op != GS_OP_EMPTY)
                    status = meet(study, &all, group.rows[i], group.rows[j], err);
    for (uint32_t i = 0; i < all.keys.count && all.list && status == GS_OK; i++) {
        const rivalry *r = &all.list[i];
        double gap = fabs(r->logs) / (double)r->cases;
        /* Two devices are expected to differ. */
        double weight = r->a->device == r->b->device ? gap : -1 / gap;
        struct gs_finding *f = gap > log(notable_ratio) ? gs_offer(list, weight) : NULL;
        if (f) tell(study, *r, f);
    }
    gs_keys_free(&all.keys);
    free(all.list);
    return status;
}
