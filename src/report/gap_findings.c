/* Findings between two set-ups that ran the same cases. */
#include "report/findings.h"

#include "core/keys.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double notable_ratio = 1.05, notable_in_one_case = 1.25;

typedef struct duel {
    const gs_result *a, *b;
} duel;

static double ratio_of(duel d) {
    return d.a->time_us / d.b->time_us;
}

typedef struct rivalry {
    duel least, most; /* By their ratios. */
    double logs;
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
    duel d = {a, b};
    rivalry *r = &all->list[id];
    if (id == known) *r = (rivalry){d, d, 0, 0};
    if (ratio_of(d) < ratio_of(r->least)) r->least = d;
    if (ratio_of(d) > ratio_of(r->most)) r->most = d;
    r->logs += log(ratio_of(d));
    r->cases++;
    return GS_OK;
}

static bool have_moved(double a, double b) {
    return fabs(log(a / b)) > log(notable_ratio);
}

/* Lists what is known to differ, and says whether one of them records what the other does not. */
static bool list_differences(const gs_result *a, const gs_result *b, gs_name *list) {
    bool kin = a->provider == b->provider, doubt = false;
    const struct {
        const char *name;
        const void *a, *b;
        bool counts;
    } traits[] = {{"device", a->device, b->device, true},
                  {"host", a->host, b->host, true},
                  {"device id", a->device_id, b->device_id, true},
                  {"provider", a->provider, b->provider, true},
                  {"math", a->math, b->math, true},
                  {"timer", a->timer, b->timer, true},
                  {"cache mode", a->cache, b->cache, true},
                  {"driver", a->driver, b->driver, true},
                  {"settings", a->settings, b->settings, kin},
                  {"library", a->library, b->library, kin},
                  {"kernel", a->kernel, b->kernel, kin},
                  {"throttling", a->throttle_reasons, b->throttle_reasons, true}};
    for (size_t i = 0; i < GS_COUNT(traits); i++) {
        doubt |= !traits[i].a != !traits[i].b;
        if (traits[i].counts && traits[i].a && traits[i].b && traits[i].a != traits[i].b)
            gs_append(list->text, sizeof list->text, ", ", "%s", traits[i].name);
    }
    if (a->device == b->device && (have_moved(a->sm_clock_mhz, b->sm_clock_mhz) ||
                                   have_moved(a->reference_us, b->reference_us)))
        gs_append(list->text, sizeof list->text, ", ", "the machine's own speed");
    return doubt;
}

static void name_causes(const gs_result *a, const gs_result *b, struct gs_finding *f) {
    gs_name list = {""};
    bool doubt = list_differences(a, b, &list);
    if (a->device == b->device && a->timer != b->timer && (a->legacy || b->legacy))
        GS_SAY(f,
               "They seem to differ in timer, but %s no compiler flags, so the timer alone cannot "
               "be blamed.",
               a->legacy && b->legacy ? "the files record" : "one file records");
    else if (strcmp(list.text, "timer") == 0 && !doubt && !a->legacy)
        GS_SAY(f, "Only the timer differs; gemmscope timers shows why that matters.");
    else if (list.text[0] && strcmp(list.text, "provider") != 0 && strcmp(list.text, "device") != 0)
        GS_SAY(f, "As far as the rows show, they differ in: %s.", list.text);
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
    if (r.logs < 0) r = (rivalry){{r.most.b, r.most.a}, {r.least.b, r.least.a}, -r.logs, r.cases};
    const gs_result *slow = r.most.a, *fast = r.most.b;
    GS_SAY(f, "%s takes %.2f times as long as %s", subject_of(study, slow).text,
           exp(r.logs / (double)r.cases), subject_of(study, fast).text);
    if (r.cases > 1)
        GS_SAY(f,
               "in the geometric mean of %zu shared cases (from %.2f to %.2f). It is furthest "
               "behind in",
               r.cases, ratio_of(r.least), ratio_of(r.most));
    else
        GS_SAY(f, "in their one shared case,");
    bool overlap = slow->ci_low_us <= fast->ci_high_us;
    GS_SAY(f, "%s: %s against %s µs%s.", gs_case_name(slow).text, gs_figure(slow->time_us).text,
           gs_figure(fast->time_us).text, overlap ? ", with intervals that overlap" : "");
    name_causes(slow, fast, f);
    if (1 / ratio_of(r.least) > notable_in_one_case)
        GS_SAY(f, "But it is ahead in %s: %s against %s µs.", gs_case_name(r.least.a).text,
               gs_figure(r.least.a->time_us).text, gs_figure(r.least.b->time_us).text);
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
        double weight = r->most.a->device == r->most.b->device ? gap : -1 / (1 + gap);
        bool notable = gap > log(notable_ratio) ||
                       fmax(ratio_of(r->most), 1 / ratio_of(r->least)) > notable_in_one_case;
        struct gs_finding *f = notable ? gs_offer(list, weight) : NULL;
        if (f) tell(study, *r, f);
    }
    gs_keys_free(&all.keys);
    free(all.list);
    return status;
}
