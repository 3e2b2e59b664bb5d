/* Rate against time: the suspects' curves over a band of all their peers'. */
#include "fleet/words.h"
#include "report/charts.h"
#include "report/fleet_page.h"
#include "results/likeness.h"

#include <math.h>
#include <stdlib.h>

enum { BAND_STEPS = 60, MOST_POINTS = 240, MOST_WRONG_MARKS = 20 };

typedef struct plot {
    const gs_attempt **soaks; /* With room for all attempts, as has rates. */
    double *rates;
    size_t count;
    struct curve {
        const gs_unit *device;
        const gs_attempt *soak;
    } curves[GS_COLOURS];
    int curve_count;
    size_t suspects;
    double unit_s;
    gs_axis x, y;
} plot;

static bool is_drawn(const gs_attempt *t, const gs_peers *p) {
    return t->peers == p && gs_counts(t) && t->moment_count > 0;
}

/* The gravest come first, and of the slow the slowest. */
static double interest_of(struct curve c) {
    double ratio = gs_ratio_of(c.soak);
    return 2.0 * c.device->ruling + (isnan(ratio) ? 1 : 1 / (1 + ratio));
}

static void offer_curve(plot *p, struct curve c) {
    int at = p->curve_count < GS_COLOURS ? p->curve_count++ : GS_COLOURS;
    for (; at > 0 && interest_of(p->curves[at - 1]) < interest_of(c); at--)
        if (at < GS_COLOURS) p->curves[at] = p->curves[at - 1];
    if (at < GS_COLOURS) p->curves[at] = c;
}

/* Suspects with a verdict from least to most get a curve, and so may devices that are ok. */
static void plan(plot *p, const gs_fleet *fleet, const gs_peers *peers, gs_ruling least,
                 gs_ruling most) {
    *p = (plot){.soaks = p->soaks, .rates = p->rates, .y.label = "TFLOPS"};
    for (const gs_unit *m = fleet->units; m < fleet->units + fleet->unit_count; m++)
        for (size_t i = 0; i < m->attempt_count; i++) {
            const gs_attempt *t = &m->attempts[i];
            if (!is_drawn(t, peers)) continue;
            p->soaks[p->count++] = t;
            bool chosen = m->ruling >= least && m->ruling <= most;
            p->suspects += chosen;
            if (chosen || m->ruling == GS_RULED_OK) offer_curve(p, (struct curve){m, t});
            gs_include(&p->x, t->moments[t->moment_count - 1].elapsed_s);
            for (size_t j = 0; j < t->moment_count; j++)
                gs_include(&p->y, t->moments[j].tflops);
        }
    if (p->count > GS_COLOURS && p->suspects < GS_COLOURS)
        p->curve_count = p->suspects ? (int)p->suspects : 1;
    if (!(p->y.high > 0)) gs_include(&p->y, 1);
    p->unit_s = p->x.high > 600 ? 60 : 1;
    p->x.label = p->unit_s > 1 ? "minutes" : "seconds";
    /* A soak ends a moment late, which is not worth another step of the axis. */
    p->x.high *= 0.995 / p->unit_s;
}

/* That of the interval which covers the time; NaN if none does. */
static double rate_at(const gs_attempt *t, double seconds) {
    size_t low = 0;
    for (size_t high = t->moment_count; low < high;)
        if (t->moments[(low + high) / 2].elapsed_s < seconds)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    return low < t->moment_count ? t->moments[low].tflops : NAN;
}

static int ascending(const void *left, const void *right) {
    return GS_ORDER(*(const double *)left, *(const double *)right);
}

static double x_of(const plot *p, double seconds) {
    return gs_place_on(&p->x, seconds / p->unit_s);
}

static void draw_band(gs_canvas *canvas, const plot *p, double end_s) {
    double xs[BAND_STEPS], ys[BAND_STEPS][3];
    int steps = 0;
    for (int step = 0; step < BAND_STEPS; step++) {
        double seconds = end_s * (step + 0.5) / BAND_STEPS;
        size_t count = 0;
        for (size_t i = 0; i < p->count; i++)
            count += (p->rates[count] = rate_at(p->soaks[i], seconds)) > 0;
        if (count < GS_FEWEST_FOR_MEDIAN) continue;
        qsort(p->rates, count, sizeof *p->rates, ascending);
        xs[steps] = x_of(p, seconds);
        ys[steps][0] = gs_place_on(&p->y, p->rates[count / 20]);
        ys[steps][1] = gs_place_on(&p->y, (p->rates[(count - 1) / 2] + p->rates[count / 2]) / 2);
        ys[steps++][2] = gs_place_on(&p->y, p->rates[count - 1 - count / 20]);
    }
    fprintf(canvas->out, "<path class=\"c%d\" fill=\"currentColor\" opacity=\".35\" d=\"", GS_GREY);
    for (int i = 0; i < 2 * steps; i++) {
        int at = i < steps ? i : 2 * steps - 1 - i;
        fprintf(canvas->out, "%c%.1f %.1f", i ? 'L' : 'M', xs[at], ys[at][i < steps ? 0 : 2]);
    }
    fprintf(canvas->out, "\"/><path class=\"line c%d\" d=\"", GS_GREY);
    for (int i = 0; i < steps; i++)
        fprintf(canvas->out, "%c%.1f %.1f", i ? 'L' : 'M', xs[i], ys[i][1]);
    fputs("\"/>\n", canvas->out);
}

/* A long soak is thinned to the slowest of each stretch, so that no dip is lost. */
static gs_moment slowest_from(const gs_attempt *t, size_t first, size_t count) {
    gs_moment slowest = t->moments[first];
    bool throttled = false;
    for (size_t i = first; i < first + count && i < t->moment_count; i++) {
        throttled |= t->moments[i].throttled;
        if (t->moments[i].tflops < slowest.tflops || isnan(slowest.tflops)) slowest = t->moments[i];
    }
    slowest.throttled = throttled;
    return slowest;
}

static void draw_curve(gs_canvas *canvas, const plot *p, int colour) {
    const gs_unit *m = p->curves[colour].device;
    const gs_attempt *t = p->curves[colour].soak;
    size_t stride = (t->moment_count + MOST_POINTS - 1) / MOST_POINTS, marks = 0;
    gs_begin_group(canvas, colour, gs_unit_name(m).text);
    for (int dots = 0; dots < 2; dots++) {
        fprintf(canvas->out, "<path class=\"line\" stroke-linecap=\"round\"%s d=\"",
                dots ? " style=\"stroke-width:4\"" : "");
        bool joined = false;
        for (size_t i = 0; i < t->moment_count; i += stride) {
            gs_moment at = slowest_from(t, i, stride);
            bool shown = at.tflops >= 0 && (!dots || at.throttled);
            if (shown)
                fprintf(canvas->out, "%c%.1f %.1f%s", joined ? 'L' : 'M', x_of(p, at.elapsed_s),
                        gs_place_on(&p->y, at.tflops), joined ? "" : "h0");
            joined = shown && !dots;
        }
        fputs("\"/>", canvas->out);
    }
    for (size_t i = 0; i < t->moment_count; i++)
        if (t->moments[i].wrong && marks++ < MOST_WRONG_MARKS)
            fprintf(canvas->out, "<path class=\"line\" d=\"M%.1f %.1fl8-8m-8 0l8 8\"/>",
                    x_of(p, t->moments[i].elapsed_s) - 4, p->y.from - 2);
    gs_end_group(canvas);
    char name[400];
    GS_FORMAT(name, "%.80s %.40s", m->host, gs_text_or(m->device_id, ""));
    if (!isnan(m->rank)) gs_append(name, sizeof name, ", ", "rank %.0f", m->rank);
    gs_append(name, sizeof name, ": ", "%s", gs_ruling_names[m->ruling]);
    if (p->count > GS_COLOURS && !p->suspects) gs_append(name, sizeof name, ", ", "the slowest");
    gs_draw_legend_entry(canvas, colour, 2, name);
}

static void draw(gs_canvas *canvas, plot *p) {
    double end_s = p->x.high * p->unit_s;
    gs_draw_axes(canvas, &p->x, &p->y);
    if (p->count > GS_COLOURS) {
        char name[96];
        GS_FORMAT(name, "all %zu: the median, and the middle 90%%", p->count);
        draw_band(canvas, p, end_s);
        gs_draw_legend_entry(canvas, GS_GREY, 2, name);
    }
    for (int i = 0; i < p->curve_count; i++)
        draw_curve(canvas, p, i);
    char note[96];
    GS_FORMAT(note, "These are the gravest %d of %zu like them.", GS_COLOURS, p->suspects);
    if (p->suspects > GS_COLOURS) gs_draw_lines(canvas, 0, "tick", note);
}

static void add_chart(gs_gallery *gallery, plot *p, const gs_peers *peers) {
    gs_canvas canvas;
    if (!gs_begin_chart(gallery, &canvas, gs_peers_name(peers).text, gs_peers_setup(peers).text))
        return;
    draw(&canvas, p);
    gs_end_canvas(&canvas, gallery->page);
}

gs_status gs_draw_soaks(gs_page *page, const gs_fleet *fleet, gs_error *err) {
    gs_gallery gallery = {page, "Soak curves",
                          "The rate in each interval. A dot marks one that was throttled, and a "
                          "cross on the time axis one with a wrong product.",
                          0, false};
    plot p = {.soaks = calloc(fleet->attempt_count + 1, sizeof(gs_attempt *)),
              .rates = calloc(fleet->attempt_count + 1, sizeof(double))};
    gallery.failed = !p.soaks || !p.rates;
    for (size_t i = 0; i < fleet->peers_count && p.soaks && p.rates; i++) {
        const gs_peers *peers = &fleet->peers[i];
        if (peers->task->test != GS_TEST_SOAK) continue;
        plan(&p, fleet, peers, GS_RULED_MISSING, GS_RULED_WRONG);
        if (p.suspects <= GS_COLOURS) {
            if (p.count) add_chart(&gallery, &p, peers);
            continue;
        }
        /* Broken devices must not crowd out the slow ones, whose curves say the most. */
        plan(&p, fleet, peers, GS_RULED_MISSING, GS_RULED_SLOW);
        if (p.suspects) add_chart(&gallery, &p, peers);
        plan(&p, fleet, peers, GS_RULED_FAILED, GS_RULED_WRONG);
        if (p.suspects) add_chart(&gallery, &p, peers);
    }
    free(p.soaks);
    free(p.rates);
    return gs_end_gallery(&gallery, err);
}
