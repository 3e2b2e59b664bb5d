#include "report/study.h"

#include "core/keys.h"
#include "report/names.h"

#include <stdlib.h>

int gs_order_by(const gs_study *study, unsigned keys, const gs_result *a, const gs_result *b) {
    int order = 0;
    if (keys & GS_BY_MACHINE)
        order = GS_ORDER(gs_setup_of(study, a)->machine, gs_setup_of(study, b)->machine);
    if (!order && keys & GS_BY_TYPES) order = gs_order_types(&a->problem, &b->problem);
    if (!order && keys & GS_BY_SETUP)
        order = GS_ORDER(gs_setup_number(study, a), gs_setup_number(study, b));
    if (!order && keys & GS_BY_MATH) order = gs_order_texts(a->math, b->math);
    if (!order && keys & GS_BY_WEIGHTS) order = gs_order_weights(&a->problem, &b->problem);
    return order || !(keys & GS_BY_M) ? order : GS_ORDER(a->problem.m, b->problem.m);
}

bool gs_next_group(const gs_study *study, gs_span all, unsigned keys, gs_span *group) {
    size_t done = group->rows ? (size_t)(group->rows - all.rows) + group->count : 0;
    if (done == all.count) return false;
    *group = (gs_span){all.rows + done, 1};
    while (done + group->count < all.count &&
           gs_order_by(study, keys, group->rows[0], group->rows[group->count]) == 0)
        group->count++;
    return true;
}

const gs_result *gs_fastest_of(gs_span span) {
    const gs_result *best = span.rows[0];
    for (size_t i = 1; i < span.count; i++)
        if (span.rows[i]->tflops > best->tflops) best = span.rows[i];
    return best;
}

static int by_every_key(const void *a, const void *b, void *study) {
    return gs_order_by(study, ~0U, gs_result_at(a), gs_result_at(b));
}

static int by_case_and_setup(const void *a, const void *b, void *study) {
    int order = gs_order_by(study, GS_BY_CASE, gs_result_at(a), gs_result_at(b));
    return order ? order
                 : gs_order_by(study, GS_BY_SETUP | GS_BY_MATH, gs_result_at(a), gs_result_at(b));
}

/* by_file is for the set-ups that were found without it, or NULL. */
static gs_status number_setups(gs_study *study, const bool *by_file, gs_error *err) {
    gs_keys keys = {0};
    gs_status status = GS_OK;
    for (size_t i = 0; i < study->all->count && status == GS_OK; i++) {
        const gs_result *r = &study->all->rows[i];
        uint32_t *number = &study->setup_numbers[i];
        const void *key[] = {r->device,    r->host,
                             r->device_id, r->provider,
                             r->timer,     r->cache,
                             r->settings,  r->library,
                             r->driver,    by_file && by_file[*number] ? r->file : NULL};
        status = gs_add_key(&keys, key, sizeof key, number, err);
    }
    study->setup_count = keys.count;
    gs_keys_free(&keys);
    if (status != GS_OK || study->setup_count <= GS_MOST_SETUPS) return status;
    return gs_fail(err, GS_INVALID,
                   "the limit is %d set-ups (devices, providers, settings) in a report",
                   GS_MOST_SETUPS);
}

/* Two files with the same case are two runs to set side by side. Otherwise they are parts of one.
 */
static gs_status find_setups(gs_study *study, gs_error *err) {
    GS_TRY(number_setups(study, NULL, err));
    bool by_file[GS_MOST_SETUPS] = {false};
    gs_span timed = study->by_case;
    qsort_r(timed.rows, timed.count, sizeof(gs_result *), by_case_and_setup, study);
    for (size_t i = 1; i < timed.count; i++)
        if (timed.rows[i]->file != timed.rows[i - 1]->file &&
            by_case_and_setup(&timed.rows[i], &timed.rows[i - 1], study) == 0)
            by_file[gs_setup_number(study, timed.rows[i])] = true;
    GS_TRY(number_setups(study, by_file, err));
    study->setups = calloc(study->setup_count + 1, sizeof *study->setups);
    if (!study->setups) return gs_out_of_memory(err);
    for (size_t i = 0; i < study->all->count; i++) {
        gs_setup *setup = &study->setups[study->setup_numbers[i]];
        if (setup->rows++ == 0) setup->first = &study->all->rows[i];
    }
    return gs_name_setups(study->setups, study->setup_count, err);
}

static void choose_points(gs_study *study) {
    gs_span timed = study->by_case;
    qsort_r(timed.rows, timed.count, sizeof(gs_result *), by_case_and_setup, study);
    study->by_case.count = 0;
    for (gs_span repeats = {0}; gs_next_group(study, timed, GS_BY_CASE | GS_BY_SERIES, &repeats);) {
        const gs_result *typical = gs_typical_of(repeats.rows, repeats.count);
        const gs_result **ends = study->least_repeatable,
                        *slowest = repeats.rows[repeats.count - 1];
        if (slowest->time_us / repeats.rows[0]->time_us >
            (ends[0] ? ends[1]->time_us / ends[0]->time_us : 1)) {
            ends[0] = repeats.rows[0];
            ends[1] = slowest;
        }

        study->by_case.rows[study->by_case.count++] = typical;
        if (typical->problem.op == GS_OP_GEMM) study->points.rows[study->points.count++] = typical;
    }
    study->repeats = timed.count - study->by_case.count;
    qsort_r(study->points.rows, study->points.count, sizeof(gs_result *), by_every_key, study);
}

static gs_status add_curve(gs_study *study, gs_span curve, gs_error *err) {
    if (curve.count < 2) return GS_OK;
    GS_TRY(GS_RESERVE(study->curves, study->curve_capacity, study->curve_count + 1, err));
    study->curves[study->curve_count++] = curve;
    return GS_OK;
}

static gs_status find_curves(gs_study *study, gs_error *err) {
    gs_span cubes = {study->cubes, 0};
    for (gs_span group = {0}; gs_next_group(study, study->points, GS_BY_SERIES, &group);) {
        bool lone_cube = false; /* Cubes get a curve only if one would otherwise be on none. */
        for (gs_span curve = {0}; gs_next_group(study, group, GS_BY_WEIGHTS, &curve);) {
            GS_TRY(add_curve(study, curve, err));
            lone_cube |= curve.count == 1 && gs_is_cube(&curve.rows[0]->problem);
        }
        for (gs_layout layout = GS_NN; lone_cube && layout <= GS_TT; layout++) {
            cubes = (gs_span){cubes.rows + cubes.count, 0};
            for (size_t i = 0; i < group.count; i++)
                if (gs_is_cube(&group.rows[i]->problem) && group.rows[i]->problem.layout == layout)
                    cubes.rows[cubes.count++] = group.rows[i];
            GS_TRY(add_curve(study, cubes, err));
        }
    }
    return GS_OK;
}

gs_status gs_study_rows(const gs_collection *all, gs_study *study, gs_error *err) {
    *study = (gs_study){.all = all,
                        .setup_numbers = calloc(all->count, sizeof(uint32_t)),
                        .points.rows = calloc(all->count, sizeof(gs_result *)),
                        .by_case.rows = calloc(all->count, sizeof(gs_result *)),
                        .cubes = calloc(all->count, sizeof(gs_result *))};
    if (!study->setup_numbers || !study->points.rows || !study->by_case.rows || !study->cubes)
        return gs_out_of_memory(err);
    for (const gs_result *r = all->rows; r < all->rows + all->count; r++) {
        study->counts[r->status]++;
        if (r->time_us > 0) study->by_case.rows[study->by_case.count++] = r;
    }
    GS_TRY(find_setups(study, err));
    choose_points(study);
    return find_curves(study, err);
}

void gs_study_free(gs_study *study) {
    free(study->setups);
    free(study->setup_numbers);
    free(study->points.rows);
    free(study->by_case.rows);
    free(study->curves);
    free(study->cubes);
    *study = (gs_study){0};
}
