#include "report/report_model.h"

#include "base/intern_table.h"

#include <stdlib.h>

int gs_order_by(const gs_report_model *model, unsigned keys, const gs_result *a,
                const gs_result *b) {
    int order = 0;
    if (keys & GS_BY_MACHINE)
        order = GS_ORDER(gs_setup_of(model, a)->machine, gs_setup_of(model, b)->machine);
    if (!order && keys & GS_BY_TYPES)
        order = gs_order_axes(&a->problem, &b->problem, GS_ROLE_TYPES);
    if (!order && keys & GS_BY_SETUP)
        order = GS_ORDER(gs_setup_number(model, a), gs_setup_number(model, b));
    if (!order && keys & GS_BY_MATH) order = gs_order_texts(a->math, b->math);
    if (!order && keys & GS_BY_WEIGHTS)
        order = gs_order_axes(&a->problem, &b->problem, GS_ROLE_SHAPE);
    return order || !(keys & GS_BY_M) ? order : GS_ORDER(a->problem.m, b->problem.m);
}

bool gs_next_group(const gs_report_model *model, gs_result_list all, unsigned keys,
                   gs_result_list *group) {
    size_t done = group->rows ? (size_t)(group->rows - all.rows) + group->count : 0;
    if (done == all.count) return false;
    *group = (gs_result_list){all.rows + done, 1};
    while (done + group->count < all.count &&
           gs_order_by(model, keys, group->rows[0], group->rows[group->count]) == 0)
        group->count++;
    return true;
}

const gs_result *gs_fastest_of(gs_result_list list) {
    const gs_result *best = list.rows[0];
    for (size_t i = 1; i < list.count; i++)
        if (list.rows[i]->tflops > best->tflops) best = list.rows[i];
    return best;
}

typedef struct sort_order {
    const gs_report_model *model;
    const unsigned *keys;
} sort_order;

static int by_keys(const void *a, const void *b, void *context) {
    const sort_order *by = context;
    int order = 0;
    for (const unsigned *keys = by->keys; *keys && !order; keys++)
        order = gs_order_by(by->model, *keys, gs_result_at(a), gs_result_at(b));
    return order ? order : GS_ORDER(gs_result_at(a), gs_result_at(b));
}

gs_result_list gs_sorted_by(const gs_report_model *model, gs_result_list list,
                            const unsigned *keys) {
    gs_result_list sorted = {gs_allocate(list.count + 1, sizeof(gs_result *)), list.count};
    for (size_t i = 0; i < list.count; i++)
        sorted.rows[i] = list.rows[i];
    qsort_r(sorted.rows, sorted.count, sizeof(gs_result *), by_keys, &(sort_order){model, keys});
    return sorted;
}

static int by_every_key(const void *a, const void *b, void *model) {
    return gs_order_by(model, ~0U, gs_result_at(a), gs_result_at(b));
}

static int by_case_and_setup(const void *a, const void *b, void *model) {
    int order = gs_order_by(model, GS_BY_CASE, gs_result_at(a), gs_result_at(b));
    return order ? order
                 : gs_order_by(model, GS_BY_SETUP | GS_BY_MATH, gs_result_at(a), gs_result_at(b));
}

/* by_file is NULL on the first pass. On the second, it says which of the first pass's set-ups to
 * split by file. */
static gs_status number_setups(gs_report_model *model, const bool *by_file, gs_error *err) {
    gs_intern_table keys = {0};
    for (size_t i = 0; i < model->all->count; i++) {
        const gs_result *r = &model->all->rows[i];
        uint32_t *number = &model->setup_numbers[i];
        const void *key[] = {r->device,    r->host,
                             r->device_id, r->contender,
                             r->timer,     r->cache,
                             r->settings,  r->library,
                             r->driver,    by_file && by_file[*number] ? r->file : NULL};
        *number = gs_add_key(&keys, key, sizeof key);
    }
    model->setup_count = keys.count;
    gs_intern_table_free(&keys);
    if (model->setup_count <= GS_MOST_SETUPS) return GS_OK;
    return gs_fail(err, GS_INVALID,
                   "the limit is %d set-ups (devices, providers, settings) in a report",
                   GS_MOST_SETUPS);
}

/* Files that share a case in one set-up are separate runs, and each gets its own set-up. Other
 * files are parts of one run. */
static gs_status find_setups(gs_report_model *model, gs_error *err) {
    GS_TRY(number_setups(model, NULL, err));
    bool by_file[GS_MOST_SETUPS] = {false};
    gs_result_list timed = model->by_case;
    qsort_r(timed.rows, timed.count, sizeof(gs_result *), by_case_and_setup, model);
    for (size_t i = 1; i < timed.count; i++)
        if (timed.rows[i]->file != timed.rows[i - 1]->file &&
            by_case_and_setup(&timed.rows[i], &timed.rows[i - 1], model) == 0)
            by_file[gs_setup_number(model, timed.rows[i])] = true;
    GS_TRY(number_setups(model, by_file, err));
    model->setups = gs_allocate(model->setup_count + 1, sizeof *model->setups);
    for (size_t i = 0; i < model->all->count; i++) {
        gs_setup *setup = &model->setups[model->setup_numbers[i]];
        if (setup->rows++ == 0) setup->first = &model->all->rows[i];
        setup->failed_rows += model->all->rows[i].status == GS_OUTCOME_FAILED;
        setup->wrong_rows += model->all->rows[i].status == GS_OUTCOME_WRONG;
    }
    gs_name_setups(model->setups, model->setup_count);
    for (size_t i = 0; i < model->setup_count; i++)
        model->machine_count = (uint32_t)gs_max(model->machine_count, model->setups[i].machine + 1);
    return GS_OK;
}

/* Layers of one shape each add their calls, but a layer that was measured twice counts once. */
static double count_calls(gs_result_list repeats) {
    if (repeats.count == 1) return (double)repeats.rows[0]->problem.count;
    gs_intern_table layers = {0};
    double calls = 0;
    for (size_t i = 0; i < repeats.count; i++) {
        const gs_case *c = &repeats.rows[i]->problem;
        const uintptr_t key[] = {(uintptr_t)c->step.workload, (uintptr_t)c->step.tokens,
                                 (uintptr_t)c->label, (uintptr_t)c->count};
        uint32_t known = layers.count;
        if (gs_add_key(&layers, key, sizeof key) == known) calls += (double)c->count;
    }
    gs_intern_table_free(&layers);
    return calls;
}

static void choose_points(gs_report_model *model) {
    gs_result_list timed = model->by_case;
    qsort_r(timed.rows, timed.count, sizeof(gs_result *), by_case_and_setup, model);
    model->by_case.count = 0;
    for (gs_result_list repeats = {0};
         gs_next_group(model, timed, GS_BY_CASE | GS_BY_SERIES, &repeats);) {
        const gs_result *typical = gs_typical_of(repeats.rows, repeats.count);
        const gs_result **ends = model->least_repeatable,
                        *slowest = repeats.rows[repeats.count - 1];
        if (slowest->time_us / repeats.rows[0]->time_us >
            (ends[0] ? ends[1]->time_us / ends[0]->time_us : 1)) {
            ends[0] = repeats.rows[0];
            ends[1] = slowest;
        }
        model->calls[typical - model->all->rows] = count_calls(repeats);
        model->setups[gs_setup_number(model, typical)].time_us += gs_weighted_us(model, typical);
        model->by_case.rows[model->by_case.count++] = typical;
        if (gs_is_gemm(&typical->problem)) model->points.rows[model->points.count++] = typical;
    }
    model->repeats = timed.count - model->by_case.count;
    qsort_r(model->points.rows, model->points.count, sizeof(gs_result *), by_every_key, model);
}

static void number_types(gs_report_model *model) {
    uint32_t number = 0;
    for (gs_result_list group = {0}; gs_next_group(model, model->by_case, GS_BY_TYPES, &group);
         number++)
        for (size_t i = 0; i < group.count; i++)
            model->type_numbers[group.rows[i] - model->all->rows] = number;
}

static void add_curve(gs_report_model *model, gs_result_list curve) {
    if (curve.count < 2) return;
    GS_PUSH(model->curves, model->curve_capacity, model->curve_count, curve);
}

static void find_curves(gs_report_model *model) {
    gs_result_list cubes = {model->cubes, 0};
    for (gs_result_list group = {0}; gs_next_group(model, model->points, GS_BY_SERIES, &group);) {
        /* Cubes get their own curve only if some cube is on no curve over M. */
        bool lone_cube = false;
        for (gs_result_list curve = {0}; gs_next_group(model, group, GS_BY_WEIGHTS, &curve);) {
            add_curve(model, curve);
            lone_cube |= curve.count == 1 && gs_is_cube(&curve.rows[0]->problem);
        }
        for (gs_layout layout = GS_NN; lone_cube && layout <= GS_TT; layout++) {
            cubes = (gs_result_list){cubes.rows + cubes.count, 0};
            for (size_t i = 0; i < group.count; i++)
                if (gs_is_cube(&group.rows[i]->problem) && group.rows[i]->problem.layout == layout)
                    cubes.rows[cubes.count++] = group.rows[i];
            add_curve(model, cubes);
        }
    }
}

gs_status gs_build_report_model(const gs_collection *all, gs_report_model *model, gs_error *err) {
    *model = (gs_report_model){.all = all,
                               .setup_numbers = gs_allocate(all->count, sizeof(uint32_t)),
                               .calls = gs_allocate(all->count, sizeof(double)),
                               .type_numbers = gs_allocate(all->count, sizeof(uint32_t)),
                               .points.rows = gs_allocate(all->count, sizeof(gs_result *)),
                               .by_case.rows = gs_allocate(all->count, sizeof(gs_result *)),
                               .cubes = gs_allocate(all->count, sizeof(gs_result *))};
    for (const gs_result *r = all->rows; r < all->rows + all->count; r++) {
        model->counts[r->status]++;
        if (r->time_us > 0) model->by_case.rows[model->by_case.count++] = r;
    }
    GS_TRY(find_setups(model, err));
    choose_points(model);
    number_types(model);
    find_curves(model);
    return GS_OK;
}

void gs_report_model_free(gs_report_model *model) {
    for (size_t i = 0; model->setups && i < model->setup_count; i++) {
        gs_setup *setup = &model->setups[i];
        gs_string_free(&setup->name);
        gs_string_free(&setup->machine_name);
        gs_string_free(&setup->title);
        gs_string_free(&setup->suffix);
    }
    free(model->setups);
    free(model->setup_numbers);
    free(model->calls);
    free(model->type_numbers);
    free(model->points.rows);
    free(model->by_case.rows);
    free(model->curves);
    free(model->cubes);
    *model = (gs_report_model){0};
}
