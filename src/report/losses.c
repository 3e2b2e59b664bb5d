/* Splits one provider's loss against another into launch cost and steady rate. */
#include "core/keys.h"
#include "report/names.h"
#include "report/report.h"

#include <stdlib.h>

enum { MOST_LINES = 200, FEW_LINES = 30 };

/* The smallest and the largest cube that both ran. In each pair the first provider comes first. */
typedef struct span_of_cubes {
    const gs_result *small[2], *large[2];
} span_of_cubes;

typedef struct spans {
    gs_keys keys;
    span_of_cubes *list;
    size_t capacity;
} spans;

/* time = launch_us + operations / rate */
typedef struct line {
    double launch_us, us_per_operation;
} line;

static double operations_of(const gs_result *r) {
    return (double)gs_case_operations(&r->problem);
}

static line line_of(const span_of_cubes *s, int who) {
    const gs_result *small = s->small[who], *large = s->large[who];
    double slope =
        (large->time_us - small->time_us) / (operations_of(large) - operations_of(small));
    return (line){small->time_us - slope * operations_of(small), slope};
}

/* NULL if the large case shows a steady rate, and the small one a launch. */
static const char *obstacle_in(const span_of_cubes *s) {
    if (s->large[0]->problem.m < 8 * s->small[0]->problem.m)
        return "the largest cube needs 8 times the side of the smallest";
    for (int who = 0; who < 2; who++) {
        if (s->large[who]->time_us < 4 * s->small[who]->time_us)
            return "the largest cube is still mostly launch; add a larger";
        if (line_of(s, who).launch_us < 0)
            return "the smallest cube ran at the higher rate; add a smaller";
    }
    return NULL;
}

static bool are_rivals(const gs_study *study, const gs_result *a, const gs_result *b) {
    return gs_setup_of(study, a)->machine == gs_setup_of(study, b)->machine && a->host == b->host &&
           a->device_id == b->device_id && a->timer == b->timer && a->cache == b->cache &&
           a->provider != b->provider;
}

static gs_status extend(const gs_study *study, spans *all, const gs_result *of_types,
                        const gs_result *first, const gs_result *other, gs_error *err) {
    const uintptr_t key[] = {gs_setup_number(study, first), gs_setup_number(study, other),
                             (uintptr_t)of_types,           first->problem.layout,
                             (uintptr_t)first->math,        (uintptr_t)other->math};
    uint32_t known = all->keys.count, id = 0;
    GS_TRY(GS_RESERVE(all->list, all->capacity, (size_t)known + 1, err));
    GS_TRY(gs_add_key(&all->keys, key, sizeof key, &id, err));
    span_of_cubes *s = &all->list[id];
    if (id == known || first->problem.m < s->small[0]->problem.m)
        s->small[0] = first, s->small[1] = other;
    if (id == known || first->problem.m > s->large[0]->problem.m)
        s->large[0] = first, s->large[1] = other;
    return GS_OK;
}

static gs_status find_spans(const gs_study *study, spans *all, gs_error *err) {
    for (gs_span types = {0}; gs_next_group(study, study->by_case, GS_BY_TYPES, &types);)
        for (gs_span group = {0}; gs_next_group(study, types, GS_BY_CASE, &group);) {
            const gs_case *c = &group.rows[0]->problem;
            for (size_t j = 1; j < group.count && c->op == GS_OP_GEMM && gs_is_cube(c); j++) {
                size_t i = 0;
                while (i < j && !are_rivals(study, group.rows[i], group.rows[j]))
                    i++;
                if (i < j)
                    GS_TRY(extend(study, all, types.rows[0], group.rows[i], group.rows[j], err));
            }
        }
    return GS_OK;
}

static void add_line(gs_page *page, const gs_study *study, const span_of_cubes *s) {
    const line first = line_of(s, 0), other = line_of(s, 1);
    gs_add_setup_cell(page, study, s->large[1]);
    gs_add_setup_cell(page, study, s->large[0]);
    gs_cell(page, "%s %s", gs_arithmetic_name(s->large[1]).text,
            gs_layout_name(s->large[1]->problem.layout));
    if (obstacle_in(s)) {
        for (int i = 0; i < 3; i++)
            gs_cell(page, "-");
        gs_cell(page, "Not split: %s.", obstacle_in(s));
        return;
    }
    gs_cell(page, "%s vs %s", gs_figure(other.launch_us).text, gs_figure(first.launch_us).text);
    gs_cell(page, "%s vs %s", gs_figure(1e-6 / other.us_per_operation).text,
            gs_figure(1e-6 / first.us_per_operation).text);
    for (int end = 0; end < 2; end++) {
        const gs_result *r = (end ? s->large : s->small)[1];
        double launch = 100 * (other.launch_us - first.launch_us) / r->time_us;
        double rate =
            100 * (other.us_per_operation - first.us_per_operation) * operations_of(r) / r->time_us;
        gs_cell(page, "%.1f%% at %lld³: launch %.1f%%, rate %.1f%%", launch + rate,
                (long long)r->problem.m, launch, rate);
    }
}

gs_status gs_write_losses(gs_page *page, const gs_study *study, gs_error *err) {
    spans all = {0};
    gs_status status = find_spans(study, &all, err);
    size_t count = 0;
    for (uint32_t i = 0; i < all.keys.count && all.list; i++)
        if (all.list[i].small[0] != all.list[i].large[0]) all.list[count++] = all.list[i];
    if (status == GS_OK && count > 0) {
        gs_heading(page, "Launch cost and steady rate");
        gs_paragraph(page, "A line through the smallest and the largest cube that both providers "
                           "ran: time is launch cost plus operations over a steady rate. "
                           "The launch cost has all that does not grow with the case, the timer's "
                           "own share too. A loss is the share of its time that the other would "
                           "have saved, and is negative for a gain. "
                           "It is from the median times, so on a noisy machine it differs from a "
                           "row's speedup, which pairs the providers turn by turn.");
        gs_begin_table(
            page,
            "<Set-up|<Against|<Type|Launch, µs|Steady TFLOPS|<Loss when small|<Loss when large",
            count > FEW_LINES);
        for (size_t i = 0; i < count && i < MOST_LINES; i++)
            add_line(page, study, &all.list[i]);
        gs_end_table(page);
        if (count > MOST_LINES)
            gs_paragraph(page, "These are the first %d of %zu.", MOST_LINES, count);
    }
    gs_keys_free(&all.keys);
    free(all.list);
    return status;
}
