#include "workload/steps.h"

#include "core/keys.h"
#include "results/likeness.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A value named twice would double the counts. */
static gs_status refuse_repeats(const gs_overrides *overrides, gs_error *err) {
    for (gs_field field = 0; field < GS_FIELDS; field++) {
        const struct gs_override *given = &overrides->fields[field];
        for (size_t i = 0; i < json_array_size(given->values); i++)
            for (size_t j = 0; j < i; j++) {
                gs_draft one = {0}, other = {0};
                GS_TRY(gs_set_field(&one, field, json_array_get(given->values, i), err));
                GS_TRY(gs_set_field(&other, field, json_array_get(given->values, j), err));
                if (gs_order_cases(&one.values, &other.values) == 0)
                    return gs_fail(err, GS_INVALID, "%s has the same value twice", given->flag);
            }
    }
    return GS_OK;
}

/* A step with tokens is a model's, saved or not, and its items would not share their weights. */
static gs_status refuse_batch(const gs_sweep *sweep, const gs_overrides *overrides, gs_error *err) {
    for (size_t i = 0; i < sweep->count && overrides->fields[GS_FIELD_BATCH].values; i++)
        if (sweep->cases[i].step.tokens)
            return gs_fail(err, GS_INVALID,
                           "--batch would give each item its own copy of a model's weights; give "
                           "the model's config.json --tokens, which counts those of all sequences");
    return GS_OK;
}

/* A total must not pass for that of the workload as it was recorded. */
static gs_status name_variant(gs_case *c, const gs_overrides *overrides, json_t *names,
                              gs_error *err) {
    char name[400];
#define CHANGED(field, ...)                                                                        \
    if (overrides->fields[GS_FIELD_##field].values) gs_append(name, sizeof name, ", ", __VA_ARGS__)
    GS_FORMAT(name, "%s", c->step.workload);
    CHANGED(DTYPE, "as %s", gs_dtype_name(c->dtype));
    CHANGED(B_DTYPE, "B in %s", gs_dtype_name(c->b_dtype));
    CHANGED(OUT_DTYPE, "C in %s", gs_dtype_name(c->out_dtype));
    CHANGED(SCALING, "%s scaling", gs_text_or(gs_scaling_name(c->scaling), "no"));
    CHANGED(FAST_ACCUM, "fast-accum");
    CHANGED(LAYOUT, "layout %s", gs_layout_name(c->layout));
    CHANGED(BATCH, "batch %" PRId64, c->batch);
    c->step.workload = gs_intern(names, name);
    return c->step.workload ? GS_OK : gs_out_of_memory(err);
}

typedef struct place {
    gs_case problem;
    uint32_t step; /* Numbered as they first come. */
    uint32_t order;
} place;

static int by_place(const void *a, const void *b) {
    const place *left = a, *right = b;
    return left->step != right->step ? GS_ORDER(left->step, right->step)
                                     : GS_ORDER(left->order, right->order);
}

static int order_twins(const place *a, const place *b) {
    int order = GS_ORDER(a->step, b->step);
    if (!order) order = gs_order_cases(&a->problem, &b->problem);
    return order ? order : gs_order_texts(a->problem.label, b->problem.label);
}

static int twins_together(const void *a, const void *b) {
    int order = order_twins(a, b);
    return order ? order : by_place(a, b);
}

static double operations_of(const place *p) {
    return (double)gs_case_operations(&p->problem) * (double)p->problem.count;
}

static int largest_first(const void *a, const void *b) {
    int order = GS_ORDER(((const place *)a)->step, ((const place *)b)->step);
    if (!order) order = GS_ORDER(operations_of(b), operations_of(a));
    return order ? order : by_place(a, b);
}

/* The caller frees *out. Equal names must be the same pointer. */
static gs_status list_places(const gs_sweep *sweep, place **out, gs_error *err) {
    gs_keys steps = {0};
    gs_status status =
        (*out = calloc(sweep->count + 1, sizeof **out)) ? GS_OK : gs_out_of_memory(err);
    for (uint32_t i = 0; i < sweep->count && status == GS_OK; i++) {
        (*out)[i] = (place){sweep->cases[i], 0, i};
        const gs_step *step = &sweep->cases[i].step;
        const int64_t key[] = {(intptr_t)step->workload, step->tokens};
        status = gs_add_key(&steps, key, sizeof key, &(*out)[i].step, err);
    }
    gs_keys_free(&steps);
    return status;
}

static size_t step_length(const place *first, const place *end) {
    const place *next = first;
    while (next < end && next->step == first->step)
        next++;
    return (size_t)(next - first);
}

static void take_places(gs_sweep *sweep, place *places, size_t count) {
    qsort(places, count, sizeof *places, by_place);
    for (size_t i = 0, length = 0; i < count; i++) {
        if (i == 0 || places[i].step != places[i - 1].step)
            length = step_length(&places[i], places + count);
        sweep->cases[i] = places[i].problem;
        if (sweep->cases[i].step.workload) sweep->cases[i].step.cases = (int64_t)length;
    }
    sweep->count = count;
}

static bool takes_its_scaling(const gs_case *c) {
    return gs_takes_scaling(c->dtype, c->scaling);
}

/* --scaling is meant for the cases that can take it. A step that has none keeps it and gets no
 * time, as its name would otherwise be false. */
static void spare_unscaled(place *places, size_t count) {
    qsort(places, count, sizeof *places, by_place);
    for (place *first = places, *end = NULL; first < places + count; first = end) {
        end = first + step_length(first, places + count);
        bool is_taken = false;
        for (const place *p = first; p < end; p++)
            is_taken |= takes_its_scaling(&p->problem);
        for (place *p = first; p < end && is_taken && first->problem.step.workload; p++)
            if (!takes_its_scaling(&p->problem))
                p->problem.scaling = gs_dtypes[p->problem.dtype].scaling;
    }
}

static size_t merge_twins(place *places, size_t count) {
    size_t kept = 0;
    qsort(places, count, sizeof *places, twins_together);
    for (const place *p = places; p < places + count; p++) {
        int64_t *total = kept ? &places[kept - 1].problem.count : NULL;
        if (!total || !p->problem.step.workload || order_twins(&places[kept - 1], p) != 0)
            places[kept++] = *p;
        else if (__builtin_add_overflow(*total, p->problem.count, total))
            *total = INT64_MAX;
    }
    return kept;
}

gs_status gs_arrange_steps(gs_sweep *sweep, const gs_overrides *overrides, gs_error *err) {
    GS_TRY(refuse_batch(sweep, overrides, err));
    json_t *names = json_object();
    if (json_array_append_new(sweep->labels, names) != 0) return gs_out_of_memory(err);
    for (gs_case *c = sweep->cases; c < sweep->cases + sweep->count; c++)
        if (c->step.workload) GS_TRY(name_variant(c, overrides, names, err));
    if (json_object_size(names) == 0) return GS_OK;
    GS_TRY(refuse_repeats(overrides, err));
    place *places = NULL;
    gs_status status = list_places(sweep, &places, err);
    if (status == GS_OK && overrides->fields[GS_FIELD_SCALING].values)
        spare_unscaled(places, sweep->count);
    if (status == GS_OK) take_places(sweep, places, merge_twins(places, sweep->count));
    free(places);
    return status;
}

static size_t keep_first(place *step, size_t length, size_t count, place *to, gs_warn_fn *tell) {
    double kept = 0, total = 0;
    for (size_t i = 0; i < length; i++) {
        total += operations_of(&step[i]);
        if (i < count) kept = total;
    }
    double share = total > 0 ? kept / total : 1;
    const gs_step *about = &step->problem.step;
    tell("%s%s%zu of %zu cases are kept, with %s of the FLOPs",
         about->workload ? gs_step_name(about).text : "", about->workload ? ": " : "", count,
         length, gs_share_text(share, count == length).text);
    for (size_t i = 0; i < count; i++) {
        to[i] = step[i];
        if (count < length) to[i].problem.step.flop_share *= share < 1 ? share : 1 - 0x1p-40;
    }
    return count;
}

gs_status gs_keep_largest(gs_sweep *sweep, int64_t count, gs_warn_fn *tell, gs_error *err) {
    place *places = NULL;
    gs_status status = list_places(sweep, &places, err);
    if (status == GS_OK) {
        size_t kept = 0;
        qsort(places, sweep->count, sizeof *places, largest_first);
        for (size_t first = 0, length = 0; first < sweep->count; first += length) {
            length = step_length(&places[first], places + sweep->count);
            kept += keep_first(&places[first], length, (size_t)gs_min(count, (int64_t)length),
                               &places[kept], tell);
        }
        take_places(sweep, places, kept);
    }
    free(places);
    return status;
}
