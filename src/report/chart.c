#include "report/chart.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { MOST_CHARTS = 24, SVG_MARGIN = 10 };

/* In units of the font's size, as in DejaVu Sans, the widest of the usual fonts. */
static double width_of_byte(char byte) {
    const double size = 12;
    unsigned char c = (unsigned char)byte;
    if (gs_continues_character(byte)) return 0;
    if (c >= 0x80) return size * (c >= 0xE0 ? 1.3 : 0.8);
    if (strchr(" !'(),-./:;I[]fijlrt|", c)) return size * 0.42;
    if (strchr("%@MWmw", c)) return size;
    return size * (islower(c) || isdigit(c) ? 0.64 : 0.84);
}

double gs_width_of(const char *text) {
    double width = 0;
    for (; *text; text++)
        width += width_of_byte(*text);
    return width;
}

size_t gs_length_within(const char *text, double width) {
    size_t fits = 0, to_space = 0;
    for (double end = 0; text[fits] && (end += width_of_byte(text[fits])) <= width; fits++)
        if (text[fits + 1] == ' ' || !text[fits + 1]) to_space = fits + 1;
    return to_space ? to_space : fits;
}

/* An SVG file has no paragraphs, so its text is broken into lines here. */
static void draw_lines(gs_gallery *gallery, int x, const char *style, const char *text) {
    GS_STRING(line);
    while (*text) {
        size_t length = gs_length_within(text, 0.88 * (GS_SVG_WIDTH - x));
        gs_string_clear(&line);
        gs_add(&line, "%.*s", (int)length, text);
        gallery->y += GS_LINE_HEIGHT + 2;
        gs_write_markup(gallery->page->out, "<text x=\"%d\" y=\"%f\" class=\"%s\">%s</text>\n", x,
                        gallery->y, style, gs_text(&line));
        text += length + strspn(text + length, " ");
    }
}

bool gs_begin_chart(gs_gallery *gallery, const char *title, const char *subtitle) {
    gs_page *page = gallery->page;
    bool is_first = gallery->offered++ == 0;
    if (page->markup == GS_SVG) {
        gallery->y += SVG_MARGIN;
        draw_lines(gallery, SVG_MARGIN, "title", title);
        draw_lines(gallery, SVG_MARGIN, "tick", subtitle);
        gallery->y += SVG_MARGIN;
        return true;
    }
    if (gallery->drawn == MOST_CHARTS ||
        gallery->part == (is_first ? GS_OTHER_CHARTS : GS_FIRST_CHART))
        return false;
    if (gallery->drawn++ == 0 && gallery->part != GS_FIRST_CHART) {
        gs_heading(page, gallery->heading);
        gs_small_print(page, "%s", gallery->caption);
        fputs("<div class=\"charts\">\n", page->out);
    }
    gs_write_markup(page->out, "<figure><figcaption><b>%s</b> %s</figcaption>\n", title, subtitle);
    return true;
}

void gs_end_chart(gs_gallery *gallery) {
    if (gallery->page->markup == GS_SVG) return;
    if (gallery->part == GS_FIRST_CHART) gs_chart_note(gallery, "%s", gallery->caption);
    fputs("</figure>\n", gallery->page->out);
}

bool gs_draw_gallery(gs_page *page, enum gs_gallery_part part, gs_drawer_fn *draw,
                     const void *subject) {
    gs_gallery gallery = {.page = page, .part = part};
    if (page->markup == GS_HTML) draw(&gallery, subject);
    if (gallery.drawn == 0 || part == GS_FIRST_CHART) return gallery.drawn > 0;
    size_t left_out = gallery.offered - gallery.drawn - (part == GS_OTHER_CHARTS);
    fputs("</div>\n", page->out);
    if (left_out > 0)
        gs_small_print(page, "%zu more charts are left out. To see them, report on fewer rows.",
                       left_out);
    return true;
}

void gs_chart_note(gs_gallery *gallery, const char *format, ...) {
    GS_STRING(text);
    GS_ADD_ARGUMENTS(&text, format);
    if (gallery->page->markup == GS_SVG)
        draw_lines(gallery, SVG_MARGIN, "tick", gs_text(&text));
    else
        gs_paragraph(gallery->page, "%s", gs_text(&text));
}

void gs_begin_key(gs_gallery *gallery) {
    if (gallery->page->markup == GS_HTML) fputs("<p class=\"key\">", gallery->page->out);
}

void gs_key_entry(gs_gallery *gallery, int colour, int shape, const char *text) {
    FILE *out = gallery->page->out;
    shape %= GS_SHAPES_OF_MARK;
    if (gallery->page->markup == GS_HTML) {
        gs_write_markup(out,
                        "<span class=\"c%d\"><svg width=\"10\" height=\"10\"><use class=\"mark\" "
                        "href=\"#m%d\" x=\"5\" y=\"5\"/></svg><span>%s</span></span>\n",
                        colour, shape, text);
        return;
    }
    gs_write_markup(out, "<use class=\"mark c%d\" href=\"#m%d\" x=\"%d\" y=\"%f\"/>", colour, shape,
                    SVG_MARGIN + 4, gallery->y + GS_LINE_HEIGHT - 2);
    draw_lines(gallery, SVG_MARGIN + 14, "", text);
}

void gs_end_key(gs_gallery *gallery) {
    if (gallery->page->markup == GS_HTML) fputs("</p>\n", gallery->page->out);
}

void gs_begin_bars(gs_gallery *gallery) {
    fputs("<div class=\"bars\">\n", gallery->page->out);
}

void gs_bar_heading(gs_gallery *gallery, const char *text) {
    gs_write_markup(gallery->page->out, "<b>%s</b>\n", text);
}

static void draw_stretch(FILE *out, const char *element, double from, double to) {
    from = fmin(fmax(from, 0), 1);
    to = fmin(fmax(to, from), 1);
    gs_write_markup(out, "<%s style=\"left:%f%%;width:%f%%\"></%s>", element, 100 * from,
                    100 * (to - from), element);
}

static void draw_bar(FILE *out, const gs_bar *bar) {
    double solid_to = bar->solid_to > 0 ? fmin(bar->solid_to, bar->to) : bar->to;
    gs_write_markup(out,
                    bar->tooltip ? "<span class=\"c%d\" title=\"%s\">" : "<span class=\"c%d\">",
                    bar->colour, bar->tooltip);
    if (bar->to > 0) draw_stretch(out, "i", bar->from, solid_to);
    if (bar->to > solid_to) draw_stretch(out, "i", solid_to, bar->to);
    if (bar->high > 0 && bar->high >= bar->low) draw_stretch(out, "u", bar->low, bar->high);
    if (bar->rule > 0) draw_stretch(out, "s", fmin(bar->rule, 0.998), 0);
    fputs("</span>", out);
}

void gs_bar_line(gs_gallery *gallery, const char *label, const gs_bar *bars, size_t count,
                 const char *format, ...) {
    FILE *out = gallery->page->out;
    GS_STRING(figures);
    GS_ADD_ARGUMENTS(&figures, format);
    gs_write_markup(out, "<div><span>%s</span><span class=\"track\">", label);
    for (size_t i = 0; i < count; i++)
        draw_bar(out, &bars[i]);
    gs_write_markup(out, "</span><span>%s</span></div>\n", gs_text(&figures));
}

void gs_end_bars(gs_gallery *gallery) {
    fputs("</div>\n", gallery->page->out);
}
