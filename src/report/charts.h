/* The sections of a report that are pictures. Each writes nothing if the rows give it none. */
#pragma once

#include "report/canvas.h"
#include "report/names.h"

/* Also the whole of an SVG page, which fails if there is nothing to draw. */
gs_status gs_draw_rooflines(gs_page *page, const gs_study *study, gs_error *err);
gs_status gs_draw_curves(gs_page *page, const gs_study *study, gs_error *err);
gs_status gs_draw_heat_maps(gs_page *page, const gs_study *study, gs_error *err);

/* In Markdown it is a table. */
gs_status gs_draw_side_by_side(gs_page *page, const gs_study *study, gs_error *err);

/* A section of charts, which opens with its first. */
typedef struct gs_gallery {
    gs_page *page;
    const char *heading, *caption;
    size_t offered;
    bool failed;
} gs_gallery;

/* False if there is no room for another. Otherwise draw, and call gs_end_canvas. */
bool gs_begin_chart(gs_gallery *gallery, gs_canvas *canvas, const char *title,
                    const char *subtitle);
gs_status gs_end_gallery(gs_gallery *gallery, gs_error *err);
