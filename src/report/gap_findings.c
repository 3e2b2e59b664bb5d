/* Findings between two set-ups that ran the same cases. */
#include "report/findings.h"

#include "core/keys.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double notable_ratio = 1.05, notable_in_one_case = 1.25;

typedef struct rivalry {
    const gs_result *a, *b;   /* Where they are furthest apart. */
    double logs, least, most; /* Of a's time over b's. */
    size_t cases;
} rivalry;

typedef struct rivalries {
    gs_keys keys;
    rivalry *list;
    size_t capacity;
} rivalries;

static gs_status meet(const gs_study *study, rivalries *all, const gs_result *a, const gs_result *b,
                      gs_error *err) {

    const uint32_t key[] = {gs_setup_number(study, a), gs_setup_number(study, b)};
    uint32_t known = all->keys.count, id = 0;
    GS_TRY(GS_RESERVE(all->list, all->capacity, (size_t)known + 1, err));
    GS_TRY(gs_add_key(&all->keys, key, sizeof key, &id, err));
    double ratio = a->time_us / b->time_us;
    rivalry *r = &all->list[id];
    if (id == known) *r = (rivalry){a, b, 0, ratio, ratio, 0};
    bool wider = fabs(log(ratio)) > fabs(log(r->a->time_us / r->b->time_us));
    *r = (rivalry){wider ? a : r->a,      wider ? b : r->b,     r->logs + log(ratio),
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
                  {"settings", a->provider == b->provider ? a->settings : NULL, b->settings},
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
        GS_SAY(f, "There the reference loop's ratio was %.2f.", machine);
}

/* "S2 (openblas)" */
static gs_name subject_of(const gs_study *study, const gs_result *r) {
    const char *name = gs_setup_of(study, r)->name.text;
    int tag = (int)strcspn(name, " ");
    gs_name subject;
    GS_FORMAT(subject.text, "%.*s", tag, name);
    if (name[tag]) gs_append(subject.text, sizeof subject.text, " ", "(%s)", name + tag + 1);
    return subject;
}

static void tell(const gs_study *study, rivalry r, struct gs_finding *f) {
    if (r.logs < 0) r = (rivalry){r.b, r.a, -r.logs, 1 / r.most, 1 / r.least, r.cases};
    GS_SAY(f, "%s takes %.2f times as long as %s", subject_of(study, r.a).text,
           exp(r.logs / (double)r.cases), subject_of(study, r.b).text);
    if (r.cases > 1)
        GS_SAY(f, "in the geometric mean of %zu shared cases (from %.2f to %.2f). The widest is",
               r.cases, r.least, r.most);
    else
        GS_SAY(f, "in their one shared case,");
    bool overlap = r.a->ci_low_us <= r.b->ci_high_us && r.b->ci_low_us <= r.a->ci_high_us;
    GS_SAY(f, "%s: %s against %s µs%s.", gs_case_name(r.a).text, gs_figure(r.a->time_us).text,
           gs_figure(r.b->time_us).text, overlap ? ", with intervals that overlap" : "");
    name_causes(r.a, r.b, f);
}

/* Each set-up meets the first on its device; and that one, the first that it can be held against.
 */
static gs_status hold_meetings(const gs_study *study, gs_span group, rivalries *all,
                               gs_error *err) {
    for (size_t j = 1; j < group.count; j++) {
        const gs_result *b = group.rows[j], *partner = NULL;
        for (size_t i = 0; i < j && !(partner && partner->device == b->device); i++) {
            const gs_result *a = group.rows[i];
            if (a->device == b->device ||
                (!partner && (a->timer == b->timer || !(a->legacy || b->legacy))))
                partner = a;
        }
        if (partner && b->problem.op != GS_OP_EMPTY) GS_TRY(meet(study, all, partner, b, err));
    }
    return GS_OK;
}

gs_status gs_find_gaps(const gs_study *study, gs_shortlist *list, gs_error *err) {
    rivalries all = {0};
    gs_status status = GS_OK;
    for (gs_span group = {0};
         status == GS_OK && gs_next_group(study, study->by_case, GS_BY_CASE, &group);)
        status = hold_meetings(study, group, &all, err);
    for (uint32_t i = 0; i < all.keys.count && all.list && status == GS_OK; i++) {
        const rivalry *r = &all.list[i];
        double gap = fabs(r->logs) / (double)r->cases;
        /* Two devices are expected to differ. */
        double weight = r->a->device == r->b->device ? gap : -1 / (1 + gap);
        bool notable =
            gap > log(notable_ratio) || fmax(r->most, 1 / r->least) > notable_in_one_case;
        struct gs_finding *f = notable ? gs_offer(list, weight) : NULL;
        if (f) tell(study, *r, f);
    }
    gs_keys_free(&all.keys);
    free(all.list);
    return status;
}
