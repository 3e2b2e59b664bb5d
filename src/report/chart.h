/* What all charts share: their frames, colours, keys and notes; and charts of bars. Only HTML pages
 * have charts, except that a plot can also be an SVG file. */
#pragma once

#include "report/page.h"

/* The first eight colours are for series. On one page, each of them stands for one thing. */
enum {
    GS_COLOURS = 8,
    GS_GREY = GS_COLOURS,
    GS_INK,
    GS_COLOUR_GOOD,
    GS_COLOUR_DOUBTFUL,
    GS_COLOUR_BAD
};

/* A ninth series gets no colour, since that would make it look like the first. */
static inline int gs_series_colour(size_t number) {
    return number < GS_COLOURS ? (int)number : GS_GREY;
}

/* A section of charts. Its heading and caption are written only when its first chart begins. */
typedef struct gs_gallery {
    gs_page *page;
    /* Which of the charts that are offered it takes: the first alone, which is then the page's main
     * chart and has no heading; all but that; or all. */
    enum gs_gallery_part { GS_ALL_CHARTS, GS_FIRST_CHART, GS_OTHER_CHARTS } part;
    const char *heading, *caption; /* Set by the function that draws the section. */
    size_t offered, drawn;
    double y; /* In an SVG file, where the free space begins. */
} gs_gallery;

/* Returns false if the gallery does not take this chart. Otherwise draw it, and call gs_end_chart.
 */
bool gs_begin_chart(gs_gallery *gallery, const char *title, const char *subtitle);
void gs_end_chart(gs_gallery *gallery);

/* Offers a section's charts to the gallery. */
typedef void gs_drawer_fn(gs_gallery *gallery, const void *subject);

/* Gives whether any chart was drawn. */
bool gs_draw_gallery(gs_page *page, enum gs_gallery_part part, gs_drawer_fn *draw,
                     const void *subject);

/* Small print under a chart. */
void gs_chart_note(gs_gallery *gallery, const char *format, ...) GS_PRINTF(2, 3);

/* Says what the colours stand for, in a chart that has no lines to label. */
void gs_begin_key(gs_gallery *gallery);
void gs_key_entry(gs_gallery *gallery, int colour, int shape, const char *text);
void gs_end_key(gs_gallery *gallery);

/* An upper bound on the width of text at the charts' size, in the usual fonts. */
double gs_width_of(const char *text);

/* The bytes of text's first line, if it is broken to fit that width: between words if it can be. */
size_t gs_length_within(const char *text, double width);

enum { GS_LINE_HEIGHT = 15, GS_SVG_WIDTH = 760 };

/* Its places are shares of the chart's width. A place that is 0 or NaN is not drawn. */
typedef struct gs_bar {
    int colour;
    double from, to;
    double solid_to;  /* Beyond this, the bar is pale. */
    double low, high; /* An interval. */
    double rule;      /* An upright line. */
    const char *tooltip;
} gs_bar;

void gs_begin_bars(gs_gallery *gallery);
void gs_bar_heading(gs_gallery *gallery, const char *text);

/* One line of the chart: a label, one bar or several thin ones, and their figures. */
void gs_bar_line(gs_gallery *gallery, const char *label, const gs_bar *bars, size_t count,
                 const char *format, ...) GS_PRINTF(5, 6);
void gs_end_bars(gs_gallery *gallery);
