/* A histogram of the rates in each group of peers. */
#include "report/fleet_page.h"

#include <math.h>

enum { BINS = 60 };

/* Bins are in per cent of the median, and one ends just at the threshold. */
typedef struct histogram {
    double low, width, limit;
    size_t counts[BINS], most;
    const gs_test_result *example[BINS];
    bool overflows;
} histogram;

static bool is_counted(const gs_test_result *r, const gs_peer_group *group) {
    return r->peers == group && gs_has_primary_rate(r);
}

/* All the histograms of a page have these bins. */
static histogram choose_bins(const gs_fleet *fleet) {
    const double furthest = 200;
    histogram h = {.limit = 100 * (1 - fleet->criteria.threshold)};
    double low = h.limit - 1, high = 101;
    for (const gs_peer_group *g = fleet->groups; g < fleet->groups + fleet->group_count; g++) {
        if (g->devices < GS_FEWEST_FOR_MEDIAN) continue;
        low = fmin(low, 100 * g->low / g->reference);
        high = fmax(high, fmin(furthest, 100 * g->high / g->reference));
    }
    h.width = (high - low) / (BINS - 2);
    h.low = h.limit - ceil((h.limit - low) / h.width + 1e-9) * h.width;
    return h;
}

static void count_rates(const gs_fleet *fleet, const gs_peer_group *group, histogram *h) {
    for (const gs_test_result *r = fleet->results; r < fleet->results + fleet->result_count; r++) {
        if (!is_counted(r, group)) continue;
        double at = (100 * gs_ratio_of(r) - h->low) / h->width;
        size_t bin = (size_t)fmax(0, fmin(BINS - 1, at));
        h->overflows |= at >= BINS;
        h->example[bin] = r;
        if (++h->counts[bin] > h->most) h->most = h->counts[bin];
    }
}

static void draw_bar(gs_plot *plot, const histogram *h, int bin) {
    double from = h->low + bin * h->width, to = from + 0.9 * h->width;
    /* A single device among thousands must still show. */
    double height = fmax((double)h->counts[bin], 0.02 * plot->y.high);
    GS_STRING(tooltip);
    gs_add(&tooltip, "%zu from %.1f%% to %.1f%%: %s %s%s", h->counts[bin], fmax(0, from),
           from + h->width, h->example[bin]->host, h->example[bin]->device_id,
           h->counts[bin] > 1 ? " and more" : "");
    gs_begin_group(plot,
                   gs_verdict_colour(from + h->width / 2 < h->limit ? GS_FLEET_SLOW : GS_FLEET_OK),
                   gs_text(&tooltip));
    gs_plot_area(plot, (gs_point[]){{from, 0}, {from, height}, {to, height}, {to, 0}}, 4, 1);
    gs_end_group(plot);
}

static void draw(gs_gallery *gallery, const gs_fleet *fleet, const gs_peer_group *group,
                 histogram h) {
    count_rates(fleet, group, &h);
    gs_plot plot;
    gs_begin_plot(&plot, gallery,
                  (gs_chart_axis){"share of the median", GS_LINEAR, fmax(0, h.low),
                                  h.low + BINS * h.width, true, "%"},
                  (gs_chart_axis){.label = "devices", .high = fmax(4, (double)h.most)});
    gs_plot_threshold(&plot, h.limit, "threshold");
    for (int bin = 0; bin < BINS; bin++)
        if (h.counts[bin]) draw_bar(&plot, &h, bin);
    gs_end_plot(&plot);
    GS_STRING(note);
    gs_add(&note, "%zu devices.", group->devices);
    if (group->task->operations > 0)
        gs_add(&note, " 100%% is %s TFLOPS.", gs_figure(group->reference).text);
    if (h.overflows) gs_add(&note, " The last bar includes all faster devices.");
    gs_chart_note(gallery, "%s", gs_text(&note));
}

void gs_draw_distributions(gs_gallery *gallery, const void *subject) {
    const gs_fleet *fleet = subject;
    const histogram bins = choose_bins(fleet);
    gallery->heading = "Distribution";
    gallery->caption = "How many devices reach each share of the median, in each test. One noisy "
                       "case below the threshold does not make a device slow.";
    for (const gs_peer_group *group = fleet->groups; group < fleet->groups + fleet->group_count;
         group++) {
        if (group->devices < GS_FEWEST_FOR_MEDIAN ||
            !gs_begin_chart(gallery, group->name, group->setup))
            continue;
        draw(gallery, fleet, group, bins);
        gs_end_chart(gallery);
    }
}
