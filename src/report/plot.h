/* A chart with two axes. Places across it are percentages, so that it fills any width while its
 * text keeps its size. Lines are labelled at its right edge. */
#pragma once

#include "report/chart.h"

typedef enum gs_spacing { GS_LINEAR, GS_POWERS_OF_2, GS_POWERS_OF_10 } gs_spacing;

typedef struct gs_chart_axis {
    const char *label;
    gs_spacing spacing;
    double low, high;   /* 0 until a value is included. */
    bool omits_zero;    /* A linear axis then begins near its lowest value. */
    const char *suffix; /* Follows each tick's number. May be NULL. */
} gs_chart_axis;

void gs_extend_axis(gs_chart_axis *axis, double value);

typedef struct gs_point {
    double x, y;
} gs_point;

enum { GS_MOST_LABELS = 24 };

typedef struct gs_plot {
    gs_gallery *gallery;
    gs_chart_axis x, y;
    FILE *out;
    char *text;
    size_t length;
    double left, right; /* The margins. */
    struct gs_line_label {
        gs_string text;
        int colour;
        gs_point end; /* As drawn. */
        double top;
    } labels[GS_MOST_LABELS];
    int label_count;
} gs_plot;

/* Call it inside a chart. It widens copies of the axes to round values, and draws them. */
void gs_begin_plot(gs_plot *plot, gs_gallery *gallery, gs_chart_axis x, gs_chart_axis y);
void gs_end_plot(gs_plot *plot);

/* Where a point of the data is drawn: a percentage across, and pixels down. */
gs_point gs_place_of(const gs_plot *plot, gs_point value);

/* Everything drawn between these two calls has the colour and the tooltip, which may be NULL. */
void gs_begin_group(gs_plot *plot, int colour, const char *tooltip);
void gs_end_group(gs_plot *plot);

typedef enum gs_stroke { GS_SOLID, GS_DASHED, GS_DOTTED, GS_GUIDE } gs_stroke;

/* These take the data's values. A point that is NaN breaks a line. */
void gs_plot_line(gs_plot *plot, const gs_point *points, size_t count, gs_stroke stroke);
void gs_plot_area(gs_plot *plot, const gs_point *outline, size_t count, double opacity);
void gs_plot_mark(gs_plot *plot, gs_point at, int shape);
void gs_plot_ring(gs_plot *plot, gs_point at);

/* An upright line with a few words beside its top. */
void gs_plot_threshold(gs_plot *plot, double x, const char *text);

/* Names the line that ends at that point. */
void gs_label_line(gs_plot *plot, gs_point end, int colour, const char *text);

/* Makes a whole SVG file of the charts that draw offers. */
void gs_write_svg(gs_page *page, gs_drawer_fn *draw, const void *subject);
