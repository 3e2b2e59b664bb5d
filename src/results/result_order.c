#include "results/result_order.h"

#include "backend/backend.h"
#include "engine/rules/sampling.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SETUP(r)                                                                                   \
    { r->device, r->host, r->device_id, r->provider, r->timer, r->cache }

int gs_order_setups(const gs_result *a, const gs_result *b) {
    const char *const left[] = SETUP(a), *const right[] = SETUP(b);
    for (size_t i = 0; i < GS_COUNT(left); i++)
        if (left[i] != right[i]) return gs_order_texts(left[i], right[i]);
    return GS_ORDER((uintptr_t)a->settings, (uintptr_t)b->settings);
}

const char *gs_load_of(const gs_result *r) {
    const char *load = gs_get_text(r->settings, "load");
    for (int i = GS_LOAD_BURST; i < GS_LOAD_COUNT; i++)
        if (strcmp(load, gs_load_names[i]) == 0) return gs_load_names[i];
    return NULL;
}

bool gs_ran_plainly(const gs_result *r) {
    return r->time_us > 0 && !r->legacy && !r->handicap && !json_object_get(r->settings, "soak") &&
           !(gs_get_number(r->settings, "shards") > 1);
}

int gs_precision_of(const gs_result *r) {
    const char *name = gs_get_text(r->settings, "precision");
    return (int)gs_max(0, gs_find_name(name, gs_precision_names, GS_PRECISION_COUNT));
}

bool gs_has_other_math(const gs_result *r) {
    return r->math && strcmp(r->math, gs_dtype_name(r->problem.dtype)) != 0;
}

bool gs_left_b_as_stored(const gs_result *r) {
    return gs_order_texts(r->packing, "as stored") == 0;
}

bool gs_looped_over_groups(const gs_result *r) {
    return gs_order_texts(r->grouping, "loop") == 0;
}

gs_short_text gs_fallbacks_text(const gs_result *r) {
    gs_short_text out = {""};
    if (gs_left_b_as_stored(r)) GS_FORMAT(out.text, "B as stored");
    if (gs_looped_over_groups(r))
        gs_append(out.text, sizeof out.text, ", ", "a loop over the groups");
    return out;
}

gs_short_text gs_series_types_text(const gs_case *c) {
    gs_short_text out = {""};
    if (c->op == GS_OP_GROUPED_GEMM) GS_FORMAT(out.text, "grouped");
    gs_append(out.text, sizeof out.text, " ", "%s", gs_case_types_text(c).text);
    return out;
}

bool gs_follows_reference(const gs_result *r) {
    return r->reference_us > 0 && r->bound && strcmp(r->bound, "memory") != 0;
}

static int by_severity(const void *left, const void *right) {
    static const int ranks[GS_OUTCOMES] = {[GS_OUTCOME_WRONG] = 0,
                                           [GS_OUTCOME_FAILED] = 1,
                                           [GS_OUTCOME_OK] = 2,
                                           [GS_OUTCOME_SKIPPED] = 3};
    const gs_result *a = gs_result_at(left), *b = gs_result_at(right);
    if (a->status != b->status) return GS_ORDER(ranks[a->status], ranks[b->status]);
    return GS_ORDER(a->time_us, b->time_us) ? GS_ORDER(a->time_us, b->time_us)
                                            : GS_ORDER(a->order, b->order);
}

const gs_result *gs_typical_of(const gs_result **repeats, size_t count) {
    qsort(repeats, count, sizeof(gs_result *), by_severity);
    size_t timed = 0;
    while (timed < count && repeats[timed]->status == GS_OUTCOME_OK)
        timed++;
    return repeats[timed / 2];
}

double gs_spread_of(const gs_result *r) {
    return fmax(r->ci_high_us - r->time_us, r->time_us - r->ci_low_us) / r->time_us;
}

void gs_add_settings(gs_string *text, json_t *settings, const json_t *other) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(settings, key, value) {
        if (json_equal(value, json_object_get(other, key))) continue;
        char *dumped = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
        if (json_is_number(value))
            gs_add_item(text, ", ", "%s=%g", key, json_number_value(value));
        else
            gs_add_item(text, ", ", "%s=%s", key,
                        json_is_string(value) ? json_string_value(value) : gs_text_or(dumped, ""));
        free(dumped);
    }
}
