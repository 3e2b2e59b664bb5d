/* Splits one provider's loss against another into launch cost and steady rate. */
#include "base/intern_table.h"
#include "report/report.h"

enum { MOST_LINES = 200 };

/* The smallest and the largest cube that both ran. In each pair the first provider comes first. */
typedef struct cube_range {
    const gs_result *small[2], *large[2];
} cube_range;

/* time = launch_us + operations / rate */
typedef struct linear_fit {
    double launch_us, us_per_operation;
} linear_fit;

static double operations_of(const gs_result *r) {
    return (double)gs_case_operations(&r->problem);
}

static linear_fit fit_of(const cube_range *range, int side) {
    const gs_result *small = range->small[side], *large = range->large[side];
    double slope =
        (large->time_us - small->time_us) / (operations_of(large) - operations_of(small));
    return (linear_fit){small->time_us - slope * operations_of(small), slope};
}

/* NULL if the large cube shows a steady rate and the small cube shows a launch cost. */
static const char *why_not_split(const cube_range *range) {
    if (range->large[0]->problem.m < 8 * range->small[0]->problem.m)
        return "the largest cube needs 8 times the side of the smallest";
    for (int side = 0; side < 2; side++) {
        if (range->large[side]->time_us < 4 * range->small[side]->time_us)
            return "the largest cube is still mostly launch; add a larger cube";
        if (fit_of(range, side).launch_us < 0)
            return "the smallest cube ran at the higher rate; add a smaller cube";
    }
    return NULL;
}

static bool are_comparable(const gs_report_model *model, const gs_result *a, const gs_result *b) {
    return gs_setup_of(model, a)->machine == gs_setup_of(model, b)->machine && a->host == b->host &&
           a->device_id == b->device_id && a->timer == b->timer && a->cache == b->cache &&
           a->provider != b->provider;
}

static void extend_range(const gs_report_model *model, gs_map *all, const gs_result *of_types,
                         const gs_result *first, const gs_result *other) {
    const uintptr_t key[] = {gs_setup_number(model, first), gs_setup_number(model, other),
                             (uintptr_t)of_types,           first->problem.layout,
                             (uintptr_t)first->math,        (uintptr_t)other->math};
    cube_range *range = gs_map_value(all, &key, sizeof key, sizeof *range);
    if (!range->small[0] || first->problem.m < range->small[0]->problem.m)
        range->small[0] = first, range->small[1] = other;
    if (!range->large[0] || first->problem.m > range->large[0]->problem.m)
        range->large[0] = first, range->large[1] = other;
}

static void find_ranges(const gs_report_model *model, gs_map *all) {
    for (gs_result_list types = {0}; gs_next_group(model, model->by_case, GS_BY_TYPES, &types);)
        for (gs_result_list group = {0}; gs_next_group(model, types, GS_BY_CASE, &group);) {
            const gs_case *c = &group.rows[0]->problem;
            for (size_t j = 1; j < group.count && gs_is_gemm(c) && gs_is_cube(c); j++) {
                size_t i = 0;
                while (i < j && !are_comparable(model, group.rows[i], group.rows[j]))
                    i++;
                if (i < j) extend_range(model, all, types.rows[0], group.rows[i], group.rows[j]);
            }
        }
}

static void add_line(gs_page *page, const gs_report_model *model, const cube_range *range) {
    const linear_fit first = fit_of(range, 0), other = fit_of(range, 1);
    gs_add_setup_cell(page, model, range->large[1]);
    gs_add_setup_cell(page, model, range->large[0]);
    gs_cell(page, "%s %s", gs_arithmetic_name(range->large[1]).text,
            gs_layout_name(range->large[1]->problem.layout));
    if (why_not_split(range)) {
        for (int i = 0; i < 3; i++)
            gs_cell(page, "-");
        gs_cell(page, "Not split: %s.", why_not_split(range));
        return;
    }
    gs_cell(page, "%s vs %s", gs_figure(other.launch_us).text, gs_figure(first.launch_us).text);
    gs_cell(page, "%s vs %s", gs_figure(1e-6 / other.us_per_operation).text,
            gs_figure(1e-6 / first.us_per_operation).text);
    for (int end = 0; end < 2; end++) {
        const gs_result *r = (end ? range->large : range->small)[1];
        double launch = 100 * (other.launch_us - first.launch_us) / r->time_us;
        double rate =
            100 * (other.us_per_operation - first.us_per_operation) * operations_of(r) / r->time_us;
        gs_cell(page, "%.1f%% at %lld³: launch %.1f%%, rate %.1f%%", launch + rate,
                (long long)r->problem.m, launch, rate);
    }
}

void gs_write_losses(gs_page *page, const gs_report_model *model) {
    gs_map all = {0};
    find_ranges(model, &all);
    cube_range *ranges = all.values;
    size_t count = 0;
    for (uint32_t i = 0; i < all.keys.count && ranges; i++)
        if (ranges[i].small[0] != ranges[i].large[0]) ranges[count++] = ranges[i];
    if (count > 0) {
        gs_begin_fold(page, "Launch cost and steady rate", true);
        gs_paragraph(
            page,
            "Each provider's time is modelled as a launch cost plus operations divided by a steady "
            "rate, fitted to the smallest and the largest cube that both providers ran. The launch "
            "cost includes everything that does not grow with the case, such as the timer's "
            "overhead. A loss is the share of a set-up's time that the one in the Against column "
            "would "
            "have saved, and is negative for a gain. Losses come from median times, so on a noisy "
            "machine they differ from a row's speedup, which pairs the providers turn by turn.");
        gs_begin_table(
            page,
            "<Set-up|<Against|<Type|Launch, µs|Steady TFLOPS|<Loss when small|<Loss when large",
            count > GS_FEW_LINES);
        for (size_t i = 0; i < count && i < MOST_LINES; i++)
            add_line(page, model, &ranges[i]);
        gs_end_table(page);
        if (count > MOST_LINES)
            gs_paragraph(page, "These are the first %d of %zu.", MOST_LINES, count);
        gs_end_fold(page);
    }
    gs_map_free(&all);
}
