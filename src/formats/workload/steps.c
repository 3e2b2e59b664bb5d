/* Groups the cases of a workload into steps: sets of cases whose times add up. */
#include "formats/workload/workload.h"

#include "base/intern_table.h"

#include <inttypes.h>
#include <stdlib.h>

/* A value named twice would double the counts. */
static gs_status refuse_repeats(const gs_overrides *overrides, gs_error *err) {
    for (gs_axis field = 0; field < GS_AXES; field++) {
        const json_t *given = overrides->values[field];
        for (size_t i = 0; i < json_array_size(given); i++)
            for (size_t j = 0; j < i; j++) {
                gs_case_draft one = {0}, other = {0};
                GS_TRY(gs_set_axis(&one, field, json_array_get(given, i), err));
                GS_TRY(gs_set_axis(&other, field, json_array_get(given, j), err));
                if (gs_axis_value(&one.values, field) == gs_axis_value(&other.values, field))
                    return gs_fail(err, GS_INVALID, "%s has the same value twice",
                                   gs_case_axes[field].flag);
            }
    }
    return GS_OK;
}

/* A step with tokens comes from a model, directly or through a saved config. The items of a batch
 * would not share the model's weights. */
static gs_status refuse_batch(const gs_sweep *sweep, const gs_overrides *overrides, gs_error *err) {
    for (size_t i = 0; i < sweep->count && overrides->values[GS_AXIS_BATCH]; i++)
        if (sweep->cases[i].step.tokens)
            return gs_fail(err, GS_INVALID,
                           "--batch would give each item its own copy of a model's weights; give "
                           "the model's config.json --tokens, which counts those of all sequences");
    return GS_OK;
}

typedef struct step_case {
    gs_case problem;
    uint32_t step; /* Steps are numbered in order of first appearance. */
    uint32_t order;
} step_case;

static int by_step_then_order(const void *a, const void *b) {
    const step_case *left = a, *right = b;
    return left->step != right->step ? GS_ORDER(left->step, right->step)
                                     : GS_ORDER(left->order, right->order);
}

static int order_duplicates(const step_case *a, const step_case *b) {
    int order = GS_ORDER(a->step, b->step);
    if (!order) order = gs_order_cases(&a->problem, &b->problem);
    return order ? order : gs_order_texts(a->problem.label, b->problem.label);
}

static int duplicates_together(const void *a, const void *b) {
    int order = order_duplicates(a, b);
    return order ? order : by_step_then_order(a, b);
}

static double operations_of(const step_case *p) {
    return (double)gs_case_operations(&p->problem) * (double)p->problem.count;
}

static int largest_first(const void *a, const void *b) {
    int order = GS_ORDER(((const step_case *)a)->step, ((const step_case *)b)->step);
    if (!order) order = GS_ORDER(operations_of(b), operations_of(a));
    return order ? order : by_step_then_order(a, b);
}

/* The caller frees the list. Equal names must be the same pointer. */
static step_case *list_step_cases(const gs_sweep *sweep) {
    gs_intern_table steps = {0};
    step_case *cases = gs_allocate(sweep->count, sizeof *cases);
    for (uint32_t i = 0; i < sweep->count; i++) {
        const gs_step *step = &sweep->cases[i].step;
        const int64_t key[] = {(intptr_t)step->workload, step->tokens};
        cases[i] = (step_case){sweep->cases[i], gs_add_key(&steps, key, sizeof key), i};
    }
    gs_intern_table_free(&steps);
    return cases;
}

static size_t step_length(const step_case *first, const step_case *end) {
    const step_case *next = first;
    while (next < end && next->step == first->step)
        next++;
    return (size_t)(next - first);
}

static void store_step_cases(gs_sweep *sweep, step_case *cases, size_t count) {
    qsort(cases, count, sizeof *cases, by_step_then_order);
    for (size_t i = 0, length = 0; i < count; i++) {
        if (i == 0 || cases[i].step != cases[i - 1].step)
            length = step_length(&cases[i], cases + count);
        sweep->cases[i] = cases[i].problem;
        if (sweep->cases[i].step.workload) sweep->cases[i].step.cases = (int64_t)length;
    }
    sweep->count = count;
}

/* --scaling applies only to the cases whose type can take it, and the others get their type's
 * default. If no case of a step can take it, they all keep it and the step gets no time, because
 * the step's name claims that scaling. */
static void reset_unusable_scaling(step_case *cases, size_t count) {
    qsort(cases, count, sizeof *cases, by_step_then_order);
    for (step_case *first = cases, *end = NULL; first < cases + count; first = end) {
        end = first + step_length(first, cases + count);
        bool any_takes_scaling = false;
        for (const step_case *p = first; p < end; p++)
            any_takes_scaling |= gs_takes_its_scaling(&p->problem);
        for (step_case *p = first; p < end && any_takes_scaling && first->problem.step.workload;
             p++)
            if (!gs_takes_its_scaling(&p->problem))
                p->problem.scaling = gs_dtypes[p->problem.dtype].scaling;
    }
}

/* Two medians do not give the median of both. */
static void merge_case(gs_case *into, const gs_case *c) {
    gs_add_count(&into->count, c->count);
    bool both_timed = into->recorded_total_us > 0 && c->recorded_total_us > 0;
    into->recorded_total_us = both_timed ? into->recorded_total_us + c->recorded_total_us : 0;
    if (into->recorded_us != c->recorded_us) into->recorded_us = 0;
}

static size_t merge_duplicates(step_case *cases, size_t count) {
    size_t kept = 0;
    qsort(cases, count, sizeof *cases, duplicates_together);
    for (const step_case *p = cases; p < cases + count; p++) {
        if (!kept || !p->problem.step.workload || order_duplicates(&cases[kept - 1], p) != 0)
            cases[kept++] = *p;
        else
            merge_case(&cases[kept - 1].problem, &p->problem);
    }
    return kept;
}

/* The GEMMs that cannot take the flags make their step incomplete, or an error if that is all. */
static gs_status count_left_out(gs_sweep *sweep, gs_warn_fn *inform, gs_error *err) {
    const char *name = NULL;
    json_t *left_out = NULL;
    json_object_foreach(sweep->left_out, name, left_out) {
        int64_t calls = json_integer_value(json_object_get(left_out, "calls"));
        const char *rule = gs_get_text(left_out, "rule");
        bool has_cases = false;
        for (gs_case *c = sweep->cases; c < sweep->cases + sweep->count; c++) {
            if (gs_order_texts(c->step.workload, name) != 0) continue;
            gs_add_count(&c->step.unread, calls);
            has_cases = true;
        }
        if (!has_cases) return gs_fail(err, GS_INVALID, "%.150s: %.350s", name, rule);
        inform("%s: %" PRId64 " GEMM%s unsupported under these flags; in the first, %s", name,
               calls, calls == 1 ? " is" : "s are", rule);
    }
    if (sweep->has_refitted_epilogues)
        inform("where the flags make C an integer, a fractional alpha or beta becomes 1, and GELU, "
               "SiLU and SwiGLU are left out");
    return GS_OK;
}

/* A recorded time belongs to the case as it ran. --routing is the exception, since it supplies what
 * a profile does not record. */
static void settle_recorded_times(gs_sweep *sweep, const gs_overrides *overrides,
                                  gs_warn_fn *inform) {
    const char *flag = NULL;
    bool had_times = false;
    for (gs_axis axis = 0; axis < GS_AXES && !flag; axis++)
        if (overrides->values[axis] && axis != GS_AXIS_ROUTING) flag = gs_case_axes[axis].flag;
    for (gs_case *c = sweep->cases; c < sweep->cases + sweep->count && flag; c++) {
        had_times |= c->recorded_us > 0 || c->recorded_total_us > 0;
        c->recorded_us = c->recorded_total_us = 0;
    }
    if (!had_times) return;
    inform("%s changes the cases, so their recorded times are left out", flag);
    gs_profile *profile = &sweep->profile;
    profile->elapsed_us = profile->idle_us = profile->cases_us = 0;
    profile->other_gemms = profile->other_ops = (gs_op_times){0};
}

gs_status gs_arrange_steps(gs_sweep *sweep, const gs_overrides *overrides, gs_warn_fn *inform,
                           gs_error *err) {
    GS_TRY(refuse_batch(sweep, overrides, err));
    settle_recorded_times(sweep, overrides, inform);
    if (!sweep->step_names) return GS_OK;
    GS_TRY(refuse_repeats(overrides, err));
    GS_TRY(count_left_out(sweep, inform, err));
    step_case *cases = list_step_cases(sweep);
    if (overrides->values[GS_AXIS_SCALING]) reset_unusable_scaling(cases, sweep->count);
    store_step_cases(sweep, cases, merge_duplicates(cases, sweep->count));
    free(cases);
    return GS_OK;
}

static size_t keep_first(step_case *step, size_t length, size_t count, step_case *to,
                         gs_warn_fn *inform) {
    double kept = 0, total = 0;
    for (size_t i = 0; i < length; i++) {
        total += operations_of(&step[i]);
        if (i < count) kept = total;
    }
    double share = total > 0 ? kept / total : 1;
    const gs_step *about = &step->problem.step;
    GS_STRING(name);
    inform("%s%s%zu of %zu cases are kept, with %s of the FLOPs",
           about->workload ? gs_add_step_name(&name, about) : "", about->workload ? ": " : "",
           count, length, gs_share_text(share, count == length).text);
    for (size_t i = 0; i < count; i++) {
        to[i] = step[i];
        if (count < length) to[i].problem.step.flop_share *= share < 1 ? share : 1 - 0x1p-40;
    }
    return count;
}

void gs_keep_largest(gs_sweep *sweep, int64_t count, gs_warn_fn *inform) {
    step_case *cases = list_step_cases(sweep);
    size_t kept = 0;
    qsort(cases, sweep->count, sizeof *cases, largest_first);
    for (size_t first = 0, length = 0; first < sweep->count; first += length) {
        length = step_length(&cases[first], cases + sweep->count);
        kept += keep_first(&cases[first], length, (size_t)gs_min(count, (int64_t)length),
                           &cases[kept], inform);
    }
    store_step_cases(sweep, cases, kept);
    free(cases);
}
