#include "analysis/compare/matching.h"

#include "base/intern_table.h"
#include "base/stats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Makes one row of the repeats of a case. If a repeat was wrong or failed, *out is that repeat.
 * Otherwise *out has the median time, the median ratio of time to reference loop, and an interval
 * that covers the disagreement between the repeats. */
static void pool_repeats(const gs_result **repeats, size_t count, gs_result *out) {
    *out = *gs_typical_of(repeats, count);
    size_t timed = 0;
    bool net = true;
    for (; timed < count && repeats[timed]->time_us > 0; timed++)
        net &= gs_follows_reference(repeats[timed]) && repeats[timed]->host == out->host;
    if (timed < 2) return;
    /* The median of two is their mean, so the faster row's warnings apply too. */
    if (!out->warnings) out->warnings = repeats[(timed - 1) / 2]->warnings;
    double *net_times = gs_allocate(timed, sizeof *net_times);
    double least = INFINITY, most = 0;
    for (size_t i = 0; i < timed; i++) {
        net_times[i] = repeats[i]->time_us / (net ? repeats[i]->reference_us : 1);
        least = fmin(least, net_times[i]);
        most = fmax(most, net_times[i]);
    }
    gs_estimate net_time = gs_estimate_median(net_times, timed);
    free(net_times);
    /* With too few repeats for an interval of their median, their whole range is used. */
    least = fmax(least, net_time.low);
    most = fmin(most, net_time.high);
    double time_us = (repeats[(timed - 1) / 2]->time_us + repeats[timed / 2]->time_us) / 2;
    out->ci_low_us = time_us * fmin(least / net_time.median, out->ci_low_us / out->time_us);
    out->ci_high_us = time_us * fmax(most / net_time.median, out->ci_high_us / out->time_us);
    out->time_us = time_us;
    if (net) out->reference_us = time_us / net_time.median;
}

/* Pairing the variants of one case takes quadratic time. */
enum { MOST_VARIANTS = 1024 };

static bool differ(const void *a, const void *b) {
    return a && b && a != b;
}

static bool timers_differ(const char *a, const char *b) {
    if (!differ(a, b)) return false;
    bool has_legacy = strcmp(a, GS_LEGACY_TIMER) == 0 || strcmp(b, GS_LEGACY_TIMER) == 0;
    return !has_legacy || strcmp(a, "trace") == 0 || strcmp(b, "trace") == 0;
}

static bool is_other_path(const char *a, const char *b) {
    size_t length = strcspn(a, ":@");
    return length > 0 && length == strcspn(b, ":@") && strncmp(a, b, length) == 0;
}

unsigned gs_differences(const gs_result *old, const gs_result *new) {
    unsigned found = 0;
    if (differ(old->provider, new->provider))
        found |= is_other_path(old->provider, new->provider) ? GS_OTHER_PATH : GS_OTHER_PROVIDER;
    if (timers_differ(old->timer, new->timer)) found |= GS_OTHER_TIMER;
    if (differ(old->cache, new->cache)) found |= GS_OTHER_CACHE;
    if (differ(old->math, new->math)) found |= GS_OTHER_MATH;
    if (differ(old->settings, new->settings)) found |= GS_OTHER_SETTINGS;
    return found;
}

/* The repeats of one case in one set-up, under one label. */
typedef struct variant {
    const gs_result *row, *nearest;
    size_t repeats;
    bool matched;
} variant;

typedef struct matcher {
    size_t old_count;
    bool force, by_name, by_id;
    gs_matches *out;
    variant sides[2][MOST_VARIANTS];
    size_t counts[2];
} matcher;

static int side_of(const matcher *m, const gs_result *r) {
    return r->order >= m->old_count;
}

/* How the two files use a field that names a host or a device. */
typedef struct name_usage {
    bool several;  /* One file has more than one name. */
    bool shared;   /* Some name is in both files. */
    bool complete; /* Every row has a name. */
} name_usage;

static name_usage usage_of(const matcher *m, const gs_collection *all, size_t offset) {
    name_usage usage = {.complete = true};
    json_t *old_names = json_object();
    const char *last = NULL;
    for (const gs_result *r = all->rows; r < all->rows + all->count; r++) {
        const char *name = *(const char *const *)((const char *)r + offset);
        usage.several |= r->order != 0 && r->order != m->old_count && name != last;
        usage.complete &= name != NULL;
        if (name && side_of(m, r) == 0) json_object_set_new(old_names, name, json_null());
        usage.shared |= name && side_of(m, r) == 1 && json_object_get(old_names, name);
        last = name;
    }
    json_decref(old_names);
    return usage;
}

/* Rows must match in host or device only if a file has several. Each CI job may have its own host
 * or card, so names that the files do not share are ignored. */
static void choose_keys(matcher *m, const gs_collection *all) {
    name_usage ids = usage_of(m, all, offsetof(gs_result, device_id));
    name_usage hosts = usage_of(m, all, offsetof(gs_result, host));
    m->by_name = usage_of(m, all, offsetof(gs_result, device)).several;
    m->by_id = ids.several && ids.shared && ids.complete;
    m->out->by_device = m->by_name || m->by_id;
    m->out->by_host = hosts.several && hosts.shared;
    m->out->pools_places = (ids.several && !m->by_id) || (hosts.several && !hosts.shared);
}

static int order_keys(const matcher *m, const gs_result *a, const gs_result *b) {
    int order = gs_order_cases(&a->problem, &b->problem);
    if (!order && m->by_name) order = gs_order_texts(a->device, b->device);
    if (!order && m->by_id) order = gs_order_texts(a->device_id, b->device_id);
    if (!order && m->out->by_host) order = gs_order_texts(a->host, b->host);
    return order;
}

/* Rows of one shape that stand for different GEMMs of a model are not repeats of each other. */
static int order_roles(const gs_case *a, const gs_case *b) {
    int order = gs_order_texts(a->label, b->label);
    if (!order) order = gs_order_texts(a->step.workload, b->step.workload);
    if (!order) order = GS_ORDER(a->step.tokens, b->step.tokens);
    return order ? order : GS_ORDER(a->count, b->count);
}

static int order_variants(const void *left, const void *right, void *context) {
    const matcher *m = context;
    gs_result a = *gs_result_at(left), b = *gs_result_at(right);
    int order = order_keys(m, &a, &b);
    if (!order) order = side_of(m, &a) - side_of(m, &b);
    a.host = b.host = a.device_id = b.device_id = NULL;
    if (!order) order = gs_order_setups(&a, &b);
    if (!order) order = gs_order_texts(a.math, b.math);
    return order ? order : order_roles(&a.problem, &b.problem);
}

static void add_match(matcher *m, gs_match match) {
    GS_PUSH(m->out->list, m->out->capacity, m->out->count, match);
}

static gs_status fail_not_comparable(const gs_result *old, const gs_result *new,
                                     unsigned differences, gs_error *err) {
    GS_STRING(what);
    GS_STRING(advice);
    if (differences & GS_OTHER_TIMER) {
        gs_add_item(&what, ", and ", "the timer was %s and is %s", old->timer, new->timer);
        gs_add_item(&advice, " ", "--timer %s",
                    strcmp(old->timer, GS_LEGACY_TIMER) == 0 ? "host" : old->timer);
    }
    if (differences & GS_OTHER_CACHE) {
        gs_add_item(&what, ", and ", "the cache was %s and is %s", old->cache, new->cache);
        gs_add_item(&advice, " ", "--cache %s", old->cache);
    }
    if (differences & GS_OTHER_MATH) {
        const char *isa = gs_get_text(old->settings, "isa");
        gs_add_item(&what, ", and ", "the math was %s and is %s", old->math, new->math);
        if (isa[0] && strcmp(isa, gs_get_text(new->settings, "isa")) != 0)
            gs_add_item(&advice, " ", "--isa %s", isa);
        else
            gs_add_item(&advice, " and ", "%s",
                        isa[0] ? "an --isa that both machines have"
                               : "the --dtype or --provider that multiplies in the same type");
    }
    return gs_fail(err, GS_INVALID,
                   "%s %s cannot be compared: %s. Run again with %s, or give --force",
                   gs_case_types_text(&old->problem).text, gs_shape_text(&old->problem).text,
                   gs_text(&what), gs_text(&advice));
}

static gs_status pair_up(matcher *m, variant *old, variant *new, unsigned differences,
                         gs_error *err) {
    bool timed = old->row->status == GS_OUTCOME_OK && new->row->status == GS_OUTCOME_OK;
    if (!m->force && timed && differences & GS_OTHER_METHOD && !(differences & GS_OTHER_PROVIDER))
        return fail_not_comparable(old->row, new->row, differences, err);
    if (!m->force && differences & (GS_OTHER_SETTINGS | GS_OTHER_PROVIDER)) {
        if (!old->nearest) old->nearest = new->row;
        if (!new->nearest) new->nearest = old->row;
        return GS_OK;
    }
    gs_match match = {old->row, new->row, NULL, old->repeats, new->repeats, new->matched};
    old->matched = new->matched = true;
    add_match(m, match);
    return GS_OK;
}

/* Rules for which variants may match, in the order that they are tried. A role is a case's label,
 * workload, tokens and count. */
typedef enum pairing { SAME_ROLE, SAME_LABEL, BOTH_UNMATCHED, ONE_UNMATCHED } pairing;

static bool may_pair(const variant *old, const variant *new, pairing rule) {
    const gs_case *before = &old->row->problem, *after = &new->row->problem;
    if (rule != ONE_UNMATCHED) {
        if (old->matched || new->matched) return false;
        if (rule == SAME_ROLE) return order_roles(before, after) == 0;
        return rule == BOTH_UNMATCHED || before->label == after->label;
    }
    if (old->matched == new->matched) return false;
    /* A step that lacks one of its GEMMs has no total, whatever others share its shape. */
    if (before->step.workload && after->step.workload) return false;
    /* A row may match again if it names no provider, or if the other row has a different role. */
    return (old->matched ? old : new)->row->legacy || order_roles(before, after) != 0;
}

static gs_status pair_all(matcher *m, unsigned tolerance, pairing rule, gs_error *err) {
    variant *olds = m->sides[0], *news = m->sides[1];
    for (variant *old = olds; old < olds + m->counts[0]; old++)
        for (variant *new = news; new < news + m->counts[1]; new ++) {
            unsigned differences = gs_differences(old->row, new->row);
            if (!(differences & ~tolerance) && may_pair(old, new, rule))
                GS_TRY(pair_up(m, old, new, differences, err));
        }
    return GS_OK;
}

static gs_status match_variants(matcher *m, gs_error *err) {
    /* The differences that each pass tolerates, strictest first. */
    static const unsigned tolerances[] = {0,
                                          GS_OTHER_PATH,
                                          GS_OTHER_PATH | GS_OTHER_SETTINGS,
                                          ~(unsigned)(GS_OTHER_PROVIDER | GS_OTHER_SETTINGS),
                                          ~(unsigned)GS_OTHER_PROVIDER,
                                          ~(unsigned)GS_OTHER_METHOD,
                                          ~0U};
    for (size_t pass = 0; pass < GS_COUNT(tolerances); pass++) {
        for (pairing rule = SAME_ROLE; rule < ONE_UNMATCHED; rule++)
            GS_TRY(pair_all(m, tolerances[pass], rule, err));
        if (tolerances[pass] == GS_OTHER_PATH)
            GS_TRY(pair_all(m, GS_OTHER_PATH, ONE_UNMATCHED, err));
    }
    for (int side = 0; side < 2; side++)
        for (variant *v = m->sides[side]; v < m->sides[side] + m->counts[side]; v++)
            if (!v->matched)
                add_match(m, (gs_match){side ? NULL : v->row, side ? v->row : NULL,
                                        .nearest = v->nearest});
    m->counts[0] = m->counts[1] = 0;
    return GS_OK;
}

static gs_status match_sorted(matcher *m, const gs_result **rows, size_t count, gs_error *err) {
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && order_variants(&rows[first], &rows[end], m) == 0)
            end++;
        int side = side_of(m, rows[first]);
        if (m->counts[side] == MOST_VARIANTS)
            return gs_fail(err, GS_INVALID,
                           "the limit is %d set-ups (devices, providers, settings) for one case",
                           MOST_VARIANTS);
        variant *v = &m->sides[side][m->counts[side]++];
        *v = (variant){.row = rows[first], .repeats = end - first};
        if (v->repeats > 1) {
            gs_result *pooled = &m->out->pooled[m->out->pooled_count++];
            pool_repeats(rows + first, v->repeats, pooled);
            v->row = pooled;
        }
        if (end == count || order_keys(m, rows[first], rows[end]) != 0)
            GS_TRY(match_variants(m, err));
    }
    return GS_OK;
}

static int by_place_in_files(const void *left, const void *right) {
    const gs_match *a = left, *b = right;
    int order = GS_ORDER((a->old ? a->old : a->new)->order, (b->old ? b->old : b->new)->order);
    return order || !a->new || !b->new ? order : GS_ORDER(a->new->order, b->new->order);
}

gs_status gs_match_rows(const gs_collection *all, size_t old_count, bool force, gs_matches *out,
                        gs_error *err) {
    *out = (gs_matches){.pooled = gs_allocate(all->count / 2 + 1, sizeof(gs_result))};
    matcher *m = gs_allocate(1, sizeof *m);
    const gs_result **rows = gs_allocate(all->count, sizeof(gs_result *));
    m->old_count = old_count;
    m->force = force;
    m->out = out;
    choose_keys(m, all);
    for (size_t i = 0; i < all->count; i++)
        rows[i] = &all->rows[i];
    qsort_r(rows, all->count, sizeof(gs_result *), order_variants, m);
    gs_status status = match_sorted(m, rows, all->count, err);
    if (out->list) qsort(out->list, out->count, sizeof *out->list, by_place_in_files);
    free(rows);
    free(m);
    return status;
}

void gs_matches_free(gs_matches *matches) {
    free(matches->list);
    free(matches->pooled);
    *matches = (gs_matches){0};
}
