#include "compare/matching.h"

#include "compare/pooling.h"
#include "core/keys.h"

#include <stdlib.h>
#include <string.h>

/* Pairing those of one case takes quadratic time. */
enum { MOST_VARIANTS = 1024 };

static bool differ(const void *a, const void *b) {
    return a && b && a != b;
}

static bool timers_differ(const char *a, const char *b) {
    if (!differ(a, b)) return false;
    bool vague = strcmp(a, GS_LEGACY_TIMER) == 0 || strcmp(b, GS_LEGACY_TIMER) == 0;
    return !vague || strcmp(a, "trace") == 0 || strcmp(b, "trace") == 0;
}

static bool is_other_path(const char *a, const char *b) {
    return strchr(a, ':') && strncmp(a, b, strcspn(a, ":") + 1) == 0;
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

/* The repeats of one case in one set-up. */
typedef struct variant {
    const gs_result *row, *nearest;
    size_t repeats;
    bool taken;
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

typedef struct naming {
    bool several, shared, complete; /* In one file; by both files; on every row. */
} naming;

static naming naming_of(const matcher *m, const gs_collection *all, size_t offset) {
    naming n = {.complete = true};
    json_t *old_names = json_object();
    const char *last = NULL;
    for (const gs_result *r = all->rows; r < all->rows + all->count; r++) {
        const char *name = *(const char *const *)((const char *)r + offset);
        n.several |= r->order != 0 && r->order != m->old_count && name != last;
        n.complete &= name != NULL;
        if (name && side_of(m, r) == 0) json_object_set_new(old_names, name, json_null());
        n.shared |= name && side_of(m, r) == 1 && json_object_get(old_names, name);
        last = name;
    }
    json_decref(old_names);
    return n;
}

/* Where a case ran matters only if a file has several places. Each job of a CI may have a host or
 * a card of its own, so names that the files do not share are no key. */
static void choose_keys(matcher *m, const gs_collection *all) {
    naming ids = naming_of(m, all, offsetof(gs_result, device_id));
    naming hosts = naming_of(m, all, offsetof(gs_result, host));
    m->by_name = naming_of(m, all, offsetof(gs_result, device)).several;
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

static int order_variants(const void *left, const void *right, void *context) {
    const matcher *m = context;
    gs_result a = *gs_result_at(left), b = *gs_result_at(right);
    int order = order_keys(m, &a, &b);
    if (!order) order = side_of(m, &a) - side_of(m, &b);
    a.host = b.host = a.device_id = b.device_id = NULL;
    if (!order) order = gs_order_setups(&a, &b);
    return order ? order : gs_order_texts(a.math, b.math);
}

static gs_status add_match(matcher *m, gs_match match, gs_error *err) {
    GS_TRY(GS_RESERVE(m->out->list, m->out->capacity, m->out->count + 1, err));
    m->out->list[m->out->count++] = match;
    return GS_OK;
}

static gs_status refuse(const gs_result *old, const gs_result *new, unsigned differences,
                        gs_error *err) {
    char what[200] = "", advice[200] = "";
    if (differences & GS_OTHER_TIMER) {
        gs_append(what, sizeof what, ", and ", "the timer was %.30s and is %.30s", old->timer,
                  new->timer);
        gs_append(advice, sizeof advice, " ", "--timer %.30s",
                  strcmp(old->timer, GS_LEGACY_TIMER) == 0 ? "host" : old->timer);
    }
    if (differences & GS_OTHER_CACHE) {
        gs_append(what, sizeof what, ", and ", "the cache was %.30s and is %.30s", old->cache,
                  new->cache);
        gs_append(advice, sizeof advice, " ", "--cache %.30s", old->cache);
    }
    if (differences & GS_OTHER_MATH) {
        const char *isa = gs_get_text(old->settings, "isa");
        gs_append(what, sizeof what, ", and ", "the math was %.30s and is %.30s", old->math,
                  new->math);
        if (isa[0] && strcmp(isa, gs_get_text(new->settings, "isa")) != 0)
            gs_append(advice, sizeof advice, " ", "--isa %.30s", isa);
        else
            gs_append(advice, sizeof advice, " and ", "%s",
                      isa[0] ? "an --isa that both machines have"
                             : "the --dtype or --provider that multiplies in the same type");
    }
    return gs_fail(
        err, GS_INVALID, "%.40s %.60s cannot be compared: %s. Run again with %s, or give --force",
        gs_case_types_text(&old->problem).text, gs_shape_text(&old->problem).text, what, advice);
}

static gs_status pair_up(matcher *m, variant *old, variant *new, unsigned differences,
                         gs_error *err) {
    bool timed = old->row->status == GS_OUTCOME_OK && new->row->status == GS_OUTCOME_OK;
    if (!m->force && timed && differences & GS_OTHER_METHOD && !(differences & GS_OTHER_PROVIDER))
        return refuse(old->row, new->row, differences, err);
    if (!m->force && differences & (GS_OTHER_SETTINGS | GS_OTHER_PROVIDER)) {
        if (!old->nearest) old->nearest = new->row;
        if (!new->nearest) new->nearest = old->row;
        return GS_OK;
    }
    old->taken = new->taken = true;
    return add_match(m, (gs_match){old->row, new->row, NULL, old->repeats, new->repeats}, err);
}

static gs_status match_variants(matcher *m, gs_error *err) {
    /* The closest first. */
    static const unsigned tolerances[] = {0,
                                          GS_OTHER_PATH,
                                          GS_OTHER_PATH | GS_OTHER_SETTINGS,
                                          ~(unsigned)(GS_OTHER_PROVIDER | GS_OTHER_SETTINGS),
                                          ~(unsigned)GS_OTHER_PROVIDER,
                                          ~(unsigned)GS_OTHER_METHOD,
                                          ~0U};
    variant *olds = m->sides[0], *news = m->sides[1];
    for (size_t pass = 0; pass < GS_COUNT(tolerances); pass++)
        for (variant *old = olds; old < olds + m->counts[0]; old++)
            for (variant *new = news; new < news + m->counts[1]; new ++) {
                unsigned differences = gs_differences(old->row, new->row);
                /* A row that names no provider matches every one. */
                bool open = pass == 0 ? (!old->taken || old->row->legacy) &&
                                            (!new->taken || new->row->legacy)
                                      : !old->taken && !new->taken;
                if (open && !(differences & ~tolerances[pass]))
                    GS_TRY(pair_up(m, old, new, differences, err));
            }
    for (int side = 0; side < 2; side++)
        for (variant *v = m->sides[side]; v < m->sides[side] + m->counts[side]; v++)
            if (!v->taken)
                GS_TRY(add_match(
                    m, (gs_match){side ? NULL : v->row, side ? v->row : NULL, v->nearest, 0, 0},
                    err));
    m->counts[0] = m->counts[1] = 0;
    return GS_OK;
}

static gs_status match_sorted(matcher *m, const gs_result **rows, size_t count, gs_error *err) {
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && order_variants(&rows[first], &rows[end], m) == 0)
            end++;
        int side = side_of(m, rows[first]);
        if (m->counts[side] == MOST_VARIANTS)
            return gs_fail(err, GS_INVALID, "the limit is %d set-ups for one case", MOST_VARIANTS);
        variant *v = &m->sides[side][m->counts[side]++];
        *v = (variant){.row = rows[first], .repeats = end - first};
        if (v->repeats > 1) {
            gs_result *pooled = &m->out->pooled[m->out->pooled_count++];
            GS_TRY(gs_pool_repeats(rows + first, v->repeats, pooled, err));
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
    *out = (gs_matches){.pooled = calloc(all->count / 2 + 1, sizeof(gs_result))};
    matcher *m = calloc(1, sizeof *m);
    const gs_result **rows = calloc(all->count, sizeof(gs_result *));
    gs_status status = m && rows && out->pooled ? GS_OK : gs_out_of_memory(err);
    if (status == GS_OK) {
        m->old_count = old_count;
        m->force = force;
        m->out = out;
        choose_keys(m, all);
        for (size_t i = 0; i < all->count; i++)
            rows[i] = &all->rows[i];
        qsort_r(rows, all->count, sizeof(gs_result *), order_variants, m);
        status = match_sorted(m, rows, all->count, err);
    }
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
