/* An SVG picture that grows downwards. Its font is monospaced, so that the width of a label is
 * known without a browser. */
#pragma once

#include "report/page.h"

enum {
    GS_CANVAS_WIDTH = 440,
    GS_LINE_HEIGHT = 16,
    GS_COLOURS = 8,
    GS_GREY = GS_COLOURS,
    GS_SHAPES_OF_MARK = 6
};

typedef struct gs_canvas {
    FILE *out;
    char *text;
    size_t length;
    double y; /* Where the next thing goes. */
} gs_canvas;

/* False without memory. */
bool gs_begin_canvas(gs_canvas *canvas);

/* Writes it into an HTML page, or as the whole of an SVG one. */
void gs_end_canvas(gs_canvas *canvas, gs_page *page);

double gs_width_of(const char *text);

/* y is the middle of the text. anchor is "start", "middle" or "end". */
void gs_draw_text(gs_canvas *canvas, double x, double y, const char *anchor, const char *style,
                  const char *text);

/* At the canvas's y, over as many lines as it takes. */
void gs_draw_lines(gs_canvas *canvas, double x, const char *style, const char *text);

/* What is drawn between these has that colour, and shows details, unless NULL, under a pointer. */
void gs_begin_group(gs_canvas *canvas, int colour, const char *details);
void gs_end_group(gs_canvas *canvas);

void gs_draw_mark(gs_canvas *canvas, double x, double y, int shape);
void gs_draw_legend_entry(gs_canvas *canvas, int colour, int shape, const char *text);

typedef enum gs_spacing { GS_LINEAR, GS_POWERS_OF_2, GS_POWERS_OF_10 } gs_spacing;

typedef struct gs_axis {
    const char *label;
    gs_spacing spacing;
    double low, high; /* 0 until a value is included. */
    double from, to;  /* On the canvas. */
} gs_axis;

void gs_include(gs_axis *axis, double value);

/* Widens both to round values, gives them their places, and moves the canvas's y below them. */
void gs_draw_axes(gs_canvas *canvas, gs_axis *x, gs_axis *y);

double gs_place_on(const gs_axis *axis, double value);
