/* Charts of rate against time in a soak: the suspects' curves, over a band for all their peers. */
#include "analysis/fleet/summary.h"
#include "base/stats.h"
#include "report/fleet_page.h"

#include <math.h>
#include <stdlib.h>

enum { BAND_STEPS = 60, MOST_POINTS = 240, MOST_WRONG_MARKS = 20 };

typedef struct chart {
    const gs_fleet *fleet;
    const gs_test_result **soaks; /* This and rates have room for all results. */
    double *rates;
    size_t count;
    struct curve {
        const gs_fleet_entry *device;
        const gs_test_result *soak;
    } curves[GS_COLOURS];
    int curve_count;
    size_t suspects;
    double unit_s;
    gs_chart_axis x, y;
} chart;

static bool is_drawn(const gs_test_result *result, const gs_peer_group *group) {
    return result->peers == group && gs_is_current(result) && result->interval_count > 0;
}

/* Ranks the curves: the worst verdict first, and within a verdict the slowest. */
static double priority_of(struct curve curve) {
    double ratio = gs_ratio_of(curve.soak);
    return 2.0 * curve.device->verdict + (isnan(ratio) ? 1 : 1 / (1 + ratio));
}

static void offer_curve(chart *c, struct curve curve) {
    int at = c->curve_count < GS_COLOURS ? c->curve_count++ : GS_COLOURS;
    for (; at > 0 && priority_of(c->curves[at - 1]) < priority_of(curve); at--)
        if (at < GS_COLOURS) c->curves[at] = c->curves[at - 1];
    if (at < GS_COLOURS) c->curves[at] = curve;
}

/* Suspects with a verdict from least to most get a curve, and so may devices that are ok. */
static void plan(chart *c, const gs_fleet *fleet, const gs_peer_group *peers,
                 gs_fleet_verdict least, gs_fleet_verdict most) {
    *c = (chart){.fleet = fleet, .soaks = c->soaks, .rates = c->rates, .y.label = "TFLOPS"};
    for (const gs_fleet_entry *e = fleet->entries; e < fleet->entries + fleet->entry_count; e++)
        for (size_t i = 0; i < e->result_count; i++) {
            const gs_test_result *result = &e->results[i];
            if (!is_drawn(result, peers)) continue;
            c->soaks[c->count++] = result;
            bool chosen = e->verdict >= least && e->verdict <= most;
            c->suspects += chosen;
            if (chosen || e->verdict == GS_FLEET_OK) offer_curve(c, (struct curve){e, result});
            gs_extend_axis(&c->x, result->intervals[result->interval_count - 1].elapsed_s);
            for (size_t j = 0; j < result->interval_count; j++)
                gs_extend_axis(&c->y, result->intervals[j].tflops);
        }
    if (c->count > GS_COLOURS && c->suspects < GS_COLOURS)
        c->curve_count = c->suspects ? (int)c->suspects : 1;
    if (!(c->y.high > 0)) gs_extend_axis(&c->y, 1);
    c->unit_s = c->x.high > 600 ? 60 : 1;
    c->x.label = c->unit_s > 1 ? "minutes" : "seconds";
    /* A soak ends slightly late, which should not add a step to the axis. */
    c->x.high *= 0.995 / c->unit_s;
}

/* The rate of the interval that covers the time; NaN if none does. */
static double rate_at(const gs_test_result *result, double seconds) {
    size_t low = 0;
    for (size_t high = result->interval_count; low < high;)
        if (result->intervals[(low + high) / 2].elapsed_s < seconds)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    return low < result->interval_count ? result->intervals[low].tflops : NAN;
}

static void draw_band(gs_plot *plot, const chart *c) {
    gs_point lows[BAND_STEPS], medians[BAND_STEPS], outline[2 * BAND_STEPS];
    size_t steps = 0;
    for (int step = 0; step < BAND_STEPS; step++) {
        double x = c->x.high * (step + 0.5) / BAND_STEPS;
        size_t count = 0;
        for (size_t i = 0; i < c->count; i++)
            count += (c->rates[count] = rate_at(c->soaks[i], x * c->unit_s)) > 0;
        if (count < GS_FEWEST_FOR_MEDIAN) continue;
        gs_sort_numbers(c->rates, count);
        lows[steps] = (gs_point){x, c->rates[count / 20]};
        medians[steps] = (gs_point){x, (c->rates[(count - 1) / 2] + c->rates[count / 2]) / 2};
        outline[steps++] = (gs_point){x, c->rates[count - 1 - count / 20]};
    }
    if (steps == 0) return;
    for (size_t i = 0; i < steps; i++)
        outline[2 * steps - 1 - i] = lows[i];
    gs_begin_group(plot, gs_verdict_colour(GS_FLEET_OK), NULL);
    gs_plot_area(plot, outline, 2 * steps, 0.3);
    gs_plot_line(plot, medians, steps, GS_SOLID);
    gs_end_group(plot);
    gs_label_line(plot, medians[steps - 1], gs_verdict_colour(GS_FLEET_OK),
                  gs_fleet_text(c->fleet, "median and middle 90%% of %zu", c->count));
}

/* A long soak is drawn with the slowest of every count intervals, so that no dip is lost. */
static gs_soak_interval slowest_from(const gs_test_result *result, size_t first, size_t count) {
    gs_soak_interval slowest = result->intervals[first];
    bool throttled = false;
    for (size_t i = first; i < first + count && i < result->interval_count; i++) {
        throttled |= result->intervals[i].throttled;
        if (result->intervals[i].tflops < slowest.tflops || isnan(slowest.tflops))
            slowest = result->intervals[i];
    }
    slowest.throttled = throttled;
    return slowest;
}

static void draw_curve(gs_plot *plot, const chart *c, struct curve curve) {
    enum { DOT = 0, CROSS = 5, MOST_DOTS = 40 };
    const gs_fleet_entry *entry = curve.device;
    const gs_test_result *result = curve.soak;
    size_t stride = (result->interval_count + MOST_POINTS - 1) / MOST_POINTS, count = 0, marks = 0;
    size_t dot_stride = (result->interval_count / stride + MOST_DOTS) / MOST_DOTS, next_dot = 0;
    gs_point line[MOST_POINTS], end = {0, 0};
    gs_begin_group(plot, gs_verdict_colour(entry->verdict), gs_entry_name(c->fleet, entry));
    for (size_t i = 0; i < result->interval_count; i += stride, count++) {
        gs_soak_interval at = slowest_from(result, i, stride);
        line[count] = (gs_point){at.elapsed_s / c->unit_s, at.tflops};
        if (at.tflops >= 0) end = line[count];
        if (!(at.tflops >= 0 && at.throttled && count >= next_dot)) continue;
        gs_plot_mark(plot, line[count], DOT);
        next_dot = count + dot_stride;
    }
    gs_plot_line(plot, line, count, GS_SOLID);
    for (size_t i = 0; i < result->interval_count; i++)
        if (result->intervals[i].wrong && marks++ < MOST_WRONG_MARKS)
            gs_plot_mark(plot, (gs_point){result->intervals[i].elapsed_s / c->unit_s, 0}, CROSS);
    gs_end_group(plot);
    GS_STRING(name);
    gs_add(&name, "%s %s", entry->host, gs_text_or(entry->device_id, ""));
    if (!isnan(entry->rank)) gs_add(&name, ", rank %.0f", entry->rank);
    gs_add(&name, ": %s", gs_fleet_verdict_names[entry->verdict]);
    if (c->count > GS_COLOURS && !c->suspects) gs_add(&name, ", the slowest");
    gs_label_line(plot, end, gs_verdict_colour(entry->verdict), gs_text(&name));
}

static void add_chart(gs_gallery *gallery, const chart *c, const gs_peer_group *peers) {
    if (!gs_begin_chart(gallery, peers->name, peers->setup)) return;
    gs_plot plot;
    gs_begin_plot(&plot, gallery, c->x, c->y);
    if (c->count > GS_COLOURS) draw_band(&plot, c);
    /* The worst are drawn last, so that they lie on top. */
    for (int i = c->curve_count; i-- > 0;)
        draw_curve(&plot, c, c->curves[i]);
    gs_end_plot(&plot);
    if (c->suspects > GS_COLOURS)
        gs_chart_note(gallery, "These are the worst %d of %zu such suspects.", GS_COLOURS,
                      c->suspects);
    gs_end_chart(gallery);
}

void gs_draw_soaks(gs_gallery *gallery, const void *subject) {
    const gs_fleet *fleet = subject;
    gallery->heading = "Soak curves";
    gallery->caption = "The rate in each interval. Blue is ok, orange is slow, and red is wrong or "
                       "failed. A dot marks a throttled interval, and a "
                       "cross on the time axis marks an interval with a wrong product.";
    chart c = {.soaks = gs_allocate(fleet->result_count + 1, sizeof(gs_test_result *)),
               .rates = gs_allocate(fleet->result_count + 1, sizeof(double))};
    for (size_t i = 0; i < fleet->group_count; i++) {
        const gs_peer_group *peers = &fleet->groups[i];
        if (peers->task->test != GS_TEST_SOAK) continue;
        plan(&c, fleet, peers, GS_FLEET_MISSING, GS_FLEET_WRONG);
        if (c.suspects <= GS_COLOURS) {
            if (c.count) add_chart(gallery, &c, peers);
            continue;
        }
        /* Two charts, so that failed and wrong devices do not crowd out the slow ones, whose curves
         * are the most informative. */
        plan(&c, fleet, peers, GS_FLEET_MISSING, GS_FLEET_SLOW);
        if (c.suspects) add_chart(gallery, &c, peers);
        plan(&c, fleet, peers, GS_FLEET_FAILED, GS_FLEET_WRONG);
        if (c.suspects) add_chart(gallery, &c, peers);
    }
    free(c.soaks);
    free(c.rates);
}
