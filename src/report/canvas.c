#include "report/canvas.h"

#include "results/output.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MARGIN = 4, PLOT_HEIGHT = 220, MOST_TICKS = 256, MOST_CHARTS = 24 };

static const double character_width = 7.3;

void gs_begin_canvas(gs_canvas *canvas) {
    *canvas = (gs_canvas){.y = MARGIN};
    canvas->out = gs_allocated(open_memstream(&canvas->text, &canvas->length));
}

void gs_end_canvas(gs_canvas *canvas, gs_page *page) {
    bool alone = page->markup == GS_SVG;
    double height = ceil(canvas->y + MARGIN);
    int border = alone ? 2 * MARGIN : 0;
    fclose(canvas->out);
    fprintf(page->out, "<svg%s viewBox=\"%d %d %d %.0f\">\n",
            alone ? " xmlns=\"http://www.w3.org/2000/svg\" width=\"600\"" : "", -border, -border,
            GS_CANVAS_WIDTH + 2 * border, height + 2 * border);
    if (alone)
        fprintf(page->out,
                "<style>\n%s</style>\n<rect class=\"paper\" x=\"%d\" y=\"%d\" width=\"100%%\" "
                "height=\"100%%\"/>\n",
                gs_chart_style, -border, -border);
    fwrite(canvas->text, 1, canvas->length, page->out);
    if (alone) fputs("<!-- " GS_REPORT_SIGNATURE GS_VERSION ". -->\n", page->out);
    fputs("</svg>\n", page->out);
    free(canvas->text);
}

/* Characters of three bytes or more come from other fonts, and are up to twice as wide. */
static double width_of_byte(char byte) {
    return gs_continues_character(byte)  ? 0
           : (unsigned char)byte >= 0xE0 ? 2.1 * character_width
                                         : character_width;
}

double gs_width_of(const char *text) {
    double width = 0;
    for (; *text; text++)
        width += width_of_byte(*text);
    return width;
}

void gs_draw_text(gs_canvas *canvas, double x, double y, const char *anchor, const char *style,
                  const char *text) {
    const double to_baseline = 4;
    fprintf(canvas->out, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\" class=\"%s\">", x,
            y + to_baseline, anchor, style);
    gs_write_xml_text(canvas->out, text);
    fputs("</text>\n", canvas->out);
}

void gs_draw_lines(gs_canvas *canvas, double x, const char *style, const char *text) {
    while (*text) {
        size_t fits = 0, to_space = 0;
        for (double end = x; text[fits] && (end += width_of_byte(text[fits])) <= GS_CANVAS_WIDTH;
             fits++)
            if (text[fits + 1] == ' ' || !text[fits + 1]) to_space = fits + 1;
        char line[256];
        int length = (int)(to_space ? to_space : fits);
        GS_FORMAT(line, "%.*s", length, text);
        gs_draw_text(canvas, x, canvas->y + GS_LINE_HEIGHT / 2.0, "start", style, line);
        canvas->y += GS_LINE_HEIGHT;
        text += length + strspn(text + length, " ");
    }
}

void gs_draw_note(gs_canvas *canvas, const char *format, ...) {
    GS_STRING(text);
    GS_ADD_ARGUMENTS(&text, format);
    gs_draw_lines(canvas, 0, "tick", gs_text(&text));
}

void gs_begin_group(gs_canvas *canvas, int colour, const char *tooltip) {
    fprintf(canvas->out, "<g class=\"c%d\">", colour);
    if (!tooltip) return;
    fputs("<title>", canvas->out);
    gs_write_xml_text(canvas->out, tooltip);
    fputs("</title>", canvas->out);
}

void gs_end_group(gs_canvas *canvas) {
    fputs("</g>\n", canvas->out);
}

void gs_draw_mark(gs_canvas *canvas, double x, double y, int shape) {
    static const char *const outlines[GS_SHAPES_OF_MARK] = {"m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
                                                            "m0-4l4 7h-8",
                                                            "m-3-3h6v6h-6",
                                                            "m0-4l4 4-4 4-4-4",
                                                            "m0 4l4-7h-8",
                                                            "m-1-4h2v3h3v2h-3v3h-2v-3h-3v-2h3"};
    fprintf(canvas->out, "<path class=\"mark\" d=\"M%.1f %.1f%sz\"/>", x, y,
            outlines[shape % GS_SHAPES_OF_MARK]);
}

void gs_draw_legend_entry(gs_canvas *canvas, int colour, int shape, const char *text) {
    const double indent = 18;
    gs_begin_group(canvas, colour, NULL);
    gs_draw_mark(canvas, indent / 2 - 2, canvas->y + GS_LINE_HEIGHT / 2.0, shape);
    gs_end_group(canvas);
    gs_draw_lines(canvas, indent, "", text);
}

void gs_extend_axis(gs_chart_axis *axis, double value) {
    if (!(value > 0)) return;
    axis->low = axis->low > 0 ? fmin(axis->low, value) : value;
    axis->high = fmax(axis->high, value);
}

double gs_axis_position(const gs_chart_axis *axis, double value) {
    double share = axis->spacing == GS_LINEAR
                       ? value / axis->high
                       : log(value / axis->low) / log(axis->high / axis->low);
    return axis->from + share * (axis->to - axis->from);
}

typedef struct ticks {
    double values[MOST_TICKS];
    gs_short_text labels[MOST_TICKS];
    int count;
    double widest;
} ticks;

static void add_tick(ticks *t, double value) {
    if (t->count == MOST_TICKS) return;
    gs_short_text *label = &t->labels[t->count];
    gs_format(label->text, sizeof label->text, value < 1e7 ? "%.7g" : "%.2g", value);
    t->values[t->count++] = value;
    t->widest = fmax(t->widest, gs_width_of(label->text));
}

static void choose_ticks(gs_chart_axis *axis, ticks *t) {
    t->count = 0;
    t->widest = 0;
    if (axis->spacing == GS_LINEAR) {
        double unit = pow(10, floor(log10(axis->high / 5)));
        double step = unit * (axis->high <= 6 * unit    ? 1
                              : axis->high <= 12 * unit ? 2
                              : axis->high <= 30 * unit ? 5
                                                        : 10);
        int steps = (int)ceil(axis->high / step);
        axis->high = steps * step;
        for (int i = 0; i <= steps; i++)
            add_tick(t, i * step);
        return;
    }
    /* A decimal axis also ends at a power of two, since an empty decade would waste space. */
    double base = axis->spacing == GS_POWERS_OF_2 ? 2 : 10;
    double slack = base == 2 ? 1 : 1.2;
    axis->low = exp2(floor(log2(axis->low / slack)));
    axis->high = fmax(exp2(ceil(log2(axis->high * slack))), 2 * axis->low);
    /* The factors between powers of ten: 2 and 5, then only 3, then none, as the range grows. */
    double range = axis->high / axis->low;
    int step = base == 2 || range > 2e4 ? 10 : range >= 300 ? 2 : 1;
    for (int power = (int)floor(log(axis->low) / log(base)) - 1; pow(base, power) <= axis->high;
         power++)
        for (int factor = 1; factor <= 5; factor = factor * factor + step) {
            double value = factor * pow(base, power);
            if (value >= axis->low && value <= axis->high) add_tick(t, value);
        }
}

static void draw_ticks(gs_canvas *canvas, const ticks *t, const gs_chart_axis *along,
                       const gs_chart_axis *across, bool vertical) {
    double room = vertical ? GS_LINE_HEIGHT + 4 : t->widest + 6;
    double last = -room;
    for (int i = 0; i < t->count; i++) {
        double at = gs_axis_position(along, t->values[i]);
        if (i > 0 && fabs(at - last) < room) continue;
        last = at;
        if (vertical) {
            fprintf(canvas->out, "<path class=\"grid\" d=\"M%.1f %.1fH%.1f\"/>", across->from, at,
                    across->to);
            gs_draw_text(canvas, across->from - 6, at, "end", "tick", t->labels[i].text);
        } else {
            fprintf(canvas->out, "<path class=\"grid\" d=\"M%.1f %.1fV%.1f\"/>", at, across->from,
                    across->to);
            gs_draw_text(canvas, at, across->from + GS_LINE_HEIGHT, "middle", "tick",
                         t->labels[i].text);
        }
    }
}

void gs_draw_axes(gs_canvas *canvas, gs_chart_axis *x, gs_chart_axis *y) {
    ticks x_ticks, y_ticks;
    choose_ticks(x, &x_ticks);
    choose_ticks(y, &y_ticks);
    gs_draw_lines(canvas, 0, "tick", y->label);
    y->to = canvas->y + GS_LINE_HEIGHT / 2.0 + 2;
    y->from = y->to + PLOT_HEIGHT;
    x->from = fmax(y_ticks.widest + 8, x_ticks.widest / 2);
    x->to = GS_CANVAS_WIDTH - x_ticks.widest / 2 - MARGIN;
    fprintf(canvas->out, "<path class=\"grid\" d=\"M%.1f %.1fH%.1fV%.1fH%.1fz\"/>", x->from,
            y->from, x->to, y->to, x->from);
    draw_ticks(canvas, &x_ticks, x, y, false);
    draw_ticks(canvas, &y_ticks, y, x, true);
    gs_draw_text(canvas, (x->from + x->to) / 2, y->from + 2 * GS_LINE_HEIGHT, "middle", "tick",
                 x->label);
    canvas->y = y->from + 3 * GS_LINE_HEIGHT - MARGIN;
}

bool gs_begin_chart(gs_gallery *gallery, gs_canvas *canvas, const char *title,
                    const char *subtitle) {
    if (gallery->offered++ >= MOST_CHARTS) return false;
    if (gallery->offered == 1) {
        gs_heading(gallery->page, gallery->heading);
        gs_paragraph(gallery->page, "%s", gallery->caption);
        fputs("<div class=\"charts\">\n", gallery->page->out);
    }
    gs_begin_canvas(canvas);
    gs_draw_lines(canvas, 0, "title", title);
    gs_draw_lines(canvas, 0, "", subtitle);
    return true;
}

void gs_end_gallery(gs_gallery *gallery) {
    if (gallery->offered > 0) fputs("</div>\n", gallery->page->out);
    if (gallery->offered > MOST_CHARTS)
        gs_paragraph(gallery->page,
                     "These are the first %d of %zu charts. For the rest, report on fewer rows.",
                     MOST_CHARTS, gallery->offered);
}
