#include "report/plot.h"

#include "results/output.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    TOP = 26,
    PLOT_HEIGHT = 250,
    BOTTOM = TOP + PLOT_HEIGHT,
    HEIGHT = BOTTOM + 40,
    MOST_TICKS = 256
};
enum { LABEL_GAP = 12, WIDEST_LABEL = 120, MOST_LABEL_LINES = 3 };

/* The least widths of the plot itself: on a phone, and from where page.css shows minor ticks. */
enum { NARROW_PLOT = 160, WIDE_PLOT = 310 };

void gs_extend_axis(gs_chart_axis *axis, double value) {
    if (!(value > 0) || isinf(value)) return;
    axis->low = axis->low > 0 ? fmin(axis->low, value) : value;
    axis->high = fmax(axis->high, value);
}

static double share_of(const gs_chart_axis *axis, double value) {
    double share = axis->spacing == GS_LINEAR
                       ? (value - axis->low) / (axis->high - axis->low)
                       : log(value / axis->low) / log(axis->high / axis->low);
    return fmin(fmax(share, 0), 1);
}

gs_point gs_place_of(const gs_plot *plot, gs_point value) {
    return (gs_point){100 * share_of(&plot->x, value.x),
                      BOTTOM - PLOT_HEIGHT * share_of(&plot->y, value.y)};
}

typedef struct ticks {
    double values[MOST_TICKS];
    gs_short_text labels[MOST_TICKS];
    int count;
    double widest;
} ticks;

static void add_tick(ticks *t, const gs_chart_axis *axis, double value) {
    if (t->count == MOST_TICKS) return;
    gs_short_text *label = &t->labels[t->count];
    gs_format(label->text, sizeof label->text, value < 1e7 ? "%.7g%s" : "%.2g%s", value,
              gs_text_or(axis->suffix, ""));
    t->values[t->count++] = value;
    t->widest = fmax(t->widest, gs_width_of(label->text));
}

static void choose_linear_ticks(gs_chart_axis *axis, ticks *t) {
    if (!axis->omits_zero || axis->low == axis->high) axis->low = 0;
    double range = axis->high - axis->low, unit = pow(10, floor(log10(range / 5)));
    double step = unit * (range <= 6 * unit    ? 1
                          : range <= 12 * unit ? 2
                          : range <= 30 * unit ? 5
                                               : 10);
    double first = floor(axis->low / step);
    int steps = (int)(ceil(axis->high / step) - first);
    axis->low = first * step;
    axis->high = (first + steps) * step;
    for (int i = 0; i <= steps; i++)
        add_tick(t, axis, (first + i) * step);
}

static void choose_ticks(gs_chart_axis *axis, ticks *t) {
    t->count = 0;
    t->widest = 0;
    if (!(axis->high > 0)) axis->low = axis->high = 1;
    if (axis->spacing == GS_LINEAR) {
        choose_linear_ticks(axis, t);
        return;
    }
    /* A decimal axis also ends at a power of two, since an empty decade would waste space. */
    double base = axis->spacing == GS_POWERS_OF_2 ? 2 : 10;
    double slack = base == 2 ? 1 : 1.1;
    axis->low = exp2(floor(log2(axis->low / slack)));
    axis->high = fmax(exp2(ceil(log2(axis->high * slack))), 2 * axis->low);
    /* The factors between powers of ten: 2 and 5, then only 3, then none, as the range grows. */
    double range = axis->high / axis->low;
    int step = base == 2 || range > 2e4 ? 10 : range >= 300 ? 2 : 1;
    for (int power = (int)floor(log(axis->low) / log(base)) - 1; pow(base, power) <= axis->high;
         power++)
        for (int factor = 1; factor <= 5; factor = factor * factor + step) {
            double value = factor * pow(base, power);
            if (value >= axis->low && value <= axis->high) add_tick(t, axis, value);
        }
}

static void draw_y_ticks(gs_plot *plot, const ticks *t) {
    double last = INFINITY;
    for (int i = 0; i < t->count; i++) {
        double y = gs_place_of(plot, (gs_point){1, t->values[i]}).y;
        if (last - y < GS_LINE_HEIGHT + 4) continue;
        last = y;
        gs_write_markup(plot->out,
                        "<line class=\"grid\" x2=\"100%%\" y1=\"%f\" y2=\"%f\"/>"
                        "<text class=\"tick\" x=\"-6\" y=\"%f\" text-anchor=\"end\">%s</text>\n",
                        y, y, y + 4, t->labels[i].text);
    }
}

/* The least stride at which the labels do not touch, in a plot of that width. */
static int stride_for(const gs_plot *plot, const ticks *t, int multiple, double width) {
    for (int stride = multiple;; stride += multiple) {
        bool fits = true;
        for (int i = stride; i < t->count; i += stride)
            fits &=
                width * (share_of(&plot->x, t->values[i]) -
                         share_of(&plot->x, t->values[i - stride])) >=
                (gs_width_of(t->labels[i].text) + gs_width_of(t->labels[i - stride].text)) / 2 + 4;
        if (fits) return stride;
    }
}

static void draw_x_ticks(gs_plot *plot, const ticks *t) {
    int wide = stride_for(plot, t, 1, WIDE_PLOT), narrow = stride_for(plot, t, wide, NARROW_PLOT);
    for (int i = 0; i < t->count; i += wide) {
        double x = gs_place_of(plot, (gs_point){t->values[i], 1}).x;
        gs_write_markup(
            plot->out,
            "<line class=\"grid\" x1=\"%f%%\" x2=\"%f%%\" y1=\"%d\" y2=\"%d\"/>"
            "<text class=\"tick%s\" x=\"%f%%\" y=\"%d\" text-anchor=\"middle\">%s</text>\n",
            x, x, TOP, BOTTOM, i % narrow ? " minor" : "", x, BOTTOM + 20, t->labels[i].text);
    }
}

void gs_begin_plot(gs_plot *plot, gs_gallery *gallery, gs_chart_axis x, gs_chart_axis y) {
    *plot = (gs_plot){.gallery = gallery, .x = x, .y = y};
    plot->out = gs_allocated(open_memstream(&plot->text, &plot->length));
    ticks x_ticks, y_ticks;
    choose_ticks(&plot->x, &x_ticks);
    choose_ticks(&plot->y, &y_ticks);
    plot->left = ceil(fmax(y_ticks.widest + 8, x_ticks.widest / 2));
    plot->right = ceil(fmax(x_ticks.widest / 2, LABEL_GAP));
    draw_y_ticks(plot, &y_ticks);
    draw_x_ticks(plot, &x_ticks);
    gs_write_markup(plot->out,
                    "<text class=\"tick\" x=\"%f\" y=\"12\">%s</text>\n"
                    "<text class=\"tick\" x=\"50%%\" y=\"%d\" text-anchor=\"middle\">%s</text>\n",
                    1 - plot->left, y.label, HEIGHT - 4, x.label);
}

void gs_begin_group(gs_plot *plot, int colour, const char *tooltip) {
    gs_write_markup(plot->out, "<g class=\"c%d\">", colour);
    if (tooltip) gs_write_markup(plot->out, "<title>%s</title>", tooltip);
}

void gs_end_group(gs_plot *plot) {
    fputs("</g>\n", plot->out);
}

/* A path cannot have percentages, so it lies in a picture that is stretched across the plot. */
static void draw_path(gs_plot *plot, const char *attributes, const gs_point *points, size_t count) {
    fprintf(plot->out,
            "<svg viewBox=\"0 0 100 %d\" height=\"%d\" preserveAspectRatio=\"none\"><path %s d=\"",
            HEIGHT, HEIGHT, attributes);
    for (size_t i = 0; i < count; i++) {
        if (isnan(points[i].x + points[i].y)) continue;
        gs_point at = gs_place_of(plot, points[i]);
        bool is_joined = i > 0 && !isnan(points[i - 1].x + points[i - 1].y);
        fprintf(plot->out, "%c%.2f %.1f", is_joined ? 'L' : 'M', at.x, at.y);
    }
    fputs("\"/></svg>", plot->out);
}

void gs_plot_line(gs_plot *plot, const gs_point *points, size_t count, gs_stroke stroke) {
    static const char *const strokes[] = {[GS_SOLID] = "class=\"line\"",
                                          [GS_DASHED] = "class=\"line\" stroke-dasharray=\"7 4\"",
                                          [GS_DOTTED] = "class=\"line\" stroke-dasharray=\"2 3\"",
                                          [GS_GUIDE] = "class=\"guide\""};
    draw_path(plot, strokes[stroke], points, count);
}

void gs_plot_area(gs_plot *plot, const gs_point *outline, size_t count, double opacity) {
    gs_short_text attributes;
    GS_FORMAT(attributes.text, "class=\"area\" opacity=\"%.2f\"", opacity);
    draw_path(plot, attributes.text, outline, count);
}

void gs_plot_mark(gs_plot *plot, gs_point at, int shape) {
    at = gs_place_of(plot, at);
    fprintf(plot->out, "<use class=\"mark\" href=\"#m%d\" x=\"%.2f%%\" y=\"%.1f\"/>",
            shape % GS_SHAPES_OF_MARK, at.x, at.y);
}

void gs_plot_ring(gs_plot *plot, gs_point at) {
    at = gs_place_of(plot, at);
    fprintf(plot->out, "<circle class=\"ring\" cx=\"%.2f%%\" cy=\"%.1f\" r=\"9\"/>", at.x, at.y);
}

void gs_plot_threshold(gs_plot *plot, double x, const char *text) {
    double across = gs_place_of(plot, (gs_point){x, 1}).x;
    gs_write_markup(
        plot->out,
        "<line class=\"guide c%d\" x1=\"%f%%\" x2=\"%f%%\" y1=\"%d\" y2=\"%d\"/>"
        "<text class=\"tick\" x=\"%f%%\" dx=\"%d\" y=\"%d\" text-anchor=\"%s\">%s</text>\n",
        GS_INK, across, across, TOP, BOTTOM, across, across > 50 ? -4 : 4, TOP + 14,
        across > 50 ? "end" : "start", text);
}

void gs_label_line(gs_plot *plot, gs_point end, int colour, const char *text) {
    if (plot->label_count == GS_MOST_LABELS) return;
    struct gs_line_label *label = &plot->labels[plot->label_count++];
    *label = (struct gs_line_label){.colour = colour, .end = gs_place_of(plot, end)};
    gs_add(&label->text, "%s", text);
}

/* Takes the next line off a label's text. The last that may be drawn ends in dots if more is left.
 */
static void take_line(const char **text, int number, gs_string *line) {
    size_t length = gs_length_within(*text, WIDEST_LABEL);
    bool is_cut = number + 1 == MOST_LABEL_LINES && (*text)[length];
    if (is_cut) length = gs_length_within(*text, WIDEST_LABEL - gs_width_of("..."));
    gs_string_clear(line);
    gs_add(line, "%.*s%s", (int)length, *text, is_cut ? "..." : "");
    *text += length + strspn(*text + length, " ");
}

static double height_of(const struct gs_line_label *label) {
    GS_STRING(line);
    int lines = 0;
    for (const char *text = gs_text(&label->text); *text && lines < MOST_LABEL_LINES; lines++)
        take_line(&text, lines, &line);
    return lines * GS_LINE_HEIGHT + 2;
}

static int highest_first(const void *left, const void *right) {
    const struct gs_line_label *a = left, *b = right;
    int order = GS_ORDER(a->end.y, b->end.y);
    return order ? order : GS_ORDER(a->colour, b->colour);
}

/* Pushes the labels down until none overlaps, and then up as far as they overflow. Labels that are
 * too many for the plot's height go on below the ticks. Gives the picture's height. */
static double place_labels(gs_plot *plot) {
    struct gs_line_label *labels = plot->labels, *end = labels + plot->label_count;
    qsort(labels, (size_t)plot->label_count, sizeof *labels, highest_first);
    const double highest = TOP - 8, lowest = BOTTOM + 6;
    double free_from = highest, free_to = lowest;
    for (struct gs_line_label *l = labels; l < end; l++) {
        l->top = fmax(free_from, l->end.y - GS_LINE_HEIGHT / 2.0);
        free_from = l->top + height_of(l);
    }
    for (struct gs_line_label *l = end; l-- > labels;)
        free_to = l->top = fmin(l->top, free_to - height_of(l));
    free_from = highest;
    for (struct gs_line_label *l = labels; l < end; l++) {
        l->top = fmax(l->top, free_from);
        if (l->top + height_of(l) > lowest + 0.5) l->top = fmax(l->top, BOTTOM + 26);
        free_from = l->top + height_of(l);
    }
    return fmax(HEIGHT, free_from + 2);
}

/* Gives whether the label's text was cut short. */
static bool draw_label(gs_plot *plot, const struct gs_line_label *label) {
    double middle = label->top + GS_LINE_HEIGHT / 2.0;
    gs_write_markup(
        plot->out,
        "<g class=\"c%d\"><line class=\"leader\" x1=\"%f%%\" x2=\"100%%\" y1=\"%f\" y2=\"%f\"/>"
        "<svg x=\"100%%\"><path class=\"line\" d=\"M0 %fL%d %fh3\"/>",
        label->colour, label->end.x, label->end.y, label->end.y, label->end.y, LABEL_GAP - 6,
        middle);
    const char *text = gs_text(&label->text);
    GS_STRING(line);
    for (int number = 0; *text && number < MOST_LABEL_LINES; number++) {
        take_line(&text, number, &line);
        plot->right = fmax(plot->right, ceil(LABEL_GAP + gs_width_of(gs_text(&line))));
        gs_write_markup(plot->out, "<text x=\"%d\" y=\"%f\">%s</text>", LABEL_GAP,
                        middle + 4 + number * GS_LINE_HEIGHT, gs_text(&line));
    }
    fputs("</svg></g>\n", plot->out);
    return *text;
}

void gs_end_plot(gs_plot *plot) {
    gs_gallery *gallery = plot->gallery;
    FILE *out = gallery->page->out;
    bool is_cut[GS_MOST_LABELS] = {false};
    double height = ceil(place_labels(plot));
    for (int i = 0; i < plot->label_count; i++)
        is_cut[i] = draw_label(plot, &plot->labels[i]);
    fclose(plot->out);
    if (gallery->page->markup == GS_SVG)
        fprintf(out, "<svg x=\"%.0f\" y=\"%.0f\" width=\"%.0f\" height=\"%.0f\">\n%s</svg>\n",
                plot->left + 10, gallery->y, GS_SVG_WIDTH - plot->left - plot->right - 20, height,
                plot->text);
    else
        fprintf(out,
                "<div class=\"plot\" style=\"padding:0 %.0fpx 0 %.0fpx\"><svg "
                "height=\"%.0f\">\n%s</svg></div>\n",
                plot->right, plot->left, height, plot->text);
    gallery->y += height;
    free(plot->text);
    for (int i = 0; i < plot->label_count; i++) {
        if (is_cut[i]) {
            gs_begin_key(gallery);
            gs_key_entry(gallery, plot->labels[i].colour, 2, gs_text(&plot->labels[i].text));
            gs_end_key(gallery);
        }
        gs_string_free(&plot->labels[i].text);
    }
}

void gs_write_svg(gs_page *page, gs_drawer_fn *draw, const void *subject) {
    char *text = NULL;
    size_t length = 0;
    gs_page charts = {.out = gs_allocated(open_memstream(&text, &length)), .markup = GS_SVG};
    gs_gallery gallery = {.page = &charts};
    draw(&gallery, subject);
    fclose(charts.out);
    fprintf(page->out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" viewBox=\"0 0 %d "
            "%.0f\">\n<style>\n%s</style>\n%s\n"
            "<rect class=\"paper\" width=\"100%%\" height=\"100%%\"/>\n%s"
            "<!-- " GS_REPORT_SIGNATURE GS_VERSION ". -->\n</svg>\n",
            GS_SVG_WIDTH, GS_SVG_WIDTH, gallery.y + GS_LINE_HEIGHT, gs_chart_style, gs_mark_shapes,
            text);
    free(text);
}
