#include "report/charts.h"

enum { MOST_CHARTS = 24 };

bool gs_begin_chart(gs_gallery *gallery, gs_canvas *canvas, const char *title,
                    const char *subtitle) {
    if (gallery->offered++ >= MOST_CHARTS) return false;
    if (gallery->offered == 1) {
        gs_heading(gallery->page, gallery->heading);
        gs_paragraph(gallery->page, "%s", gallery->caption);
        fputs("<div class=\"charts\">\n", gallery->page->out);
    }
    gallery->failed |= !gs_begin_canvas(canvas);
    if (!canvas->out) return false;
    gs_draw_lines(canvas, 0, "title", title);
    gs_draw_lines(canvas, 0, "", subtitle);
    return true;
}

gs_status gs_end_gallery(gs_gallery *gallery, gs_error *err) {
    if (gallery->offered > 0) fputs("</div>\n", gallery->page->out);
    if (gallery->offered > MOST_CHARTS)
        gs_paragraph(gallery->page,
                     "These are the first %d of %zu charts. For the rest, report on fewer rows.",
                     MOST_CHARTS, gallery->offered);
    return gallery->failed ? gs_out_of_memory(err) : GS_OK;
}
