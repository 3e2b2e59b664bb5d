/* The heat map of hosts by devices. */
#include "fleet/words.h"
#include "report/charts.h"
#include "report/fleet_page.h"

#include <math.h>
#include <string.h>

enum { COLUMNS = 8, CELL_WIDTH = 41, CELL_HEIGHT = 19, LINES = 40, MOST_LINES = 160 };
enum { LABEL_WIDTH = GS_CANVAS_WIDTH - COLUMNS * CELL_WIDTH };

/* The overview has a column of dots for each host. */
enum { DOT = 5, DOTS_ACROSS = GS_CANVAS_WIDTH / DOT, MOST_DOTS = 40000 };

/* Pale at the threshold, and dark as far above the median. */
static double shade_of(const gs_fleet *fleet, const gs_unit *m, bool under_text) {
    if (m->ruling != GS_RULED_OK) return under_text ? 0.55 : 1;
    double ratio = gs_ratio_of(m->shown), span = fmax(fleet->terms.threshold, 0.01);
    return isnan(ratio) ? 0.04 : fmax(0.06, fmin(0.5, 0.28 + 0.22 * (ratio - 1) / span));
}

static void draw_box(gs_canvas *canvas, double x, double y, int width, int height, double shade) {
    fprintf(canvas->out,
            "<path fill=\"currentColor\" opacity=\"%.2f\" d=\"M%.0f %.0fh%dv%dh-%dz\"/>", shade, x,
            y, width, height, width);
}

static gs_details details_of(const gs_unit *m) {
    gs_details details;
    GS_FORMAT(details.text, "%s: %s", gs_unit_name(m).text, gs_ruling_names[m->ruling]);
    if (m->shown)
        gs_append(details.text, sizeof details.text, ", ", "%s TFLOPS in %s",
                  gs_figure(gs_unit_tflops(m)).text, gs_peers_name(m->shown->peers).text);
    if (m->reason) gs_append(details.text, sizeof details.text, "; ", "%s", m->reason);
    if (m->note) gs_append(details.text, sizeof details.text, "; ", "%s", m->note);
    return details;
}

static void draw_cell(gs_canvas *canvas, const gs_fleet *fleet, const gs_unit *m, size_t column) {
    static const char *const words[GS_RULINGS] = {"ok", "miss", "slow", "fail", "wrong"};
    double x = LABEL_WIDTH + (double)column * CELL_WIDTH, ratio = gs_ratio_of(m->shown);
    gs_short_text label = gs_ratio_text(ratio);
    label.text[strcspn(label.text, ratio >= 1 ? "." : "%")] = '\0';
    bool has_figure = ratio < 100 && m->ruling != GS_RULED_MISSING;
    gs_begin_group(canvas, gs_ruling_colours[m->ruling], details_of(m).text);
    draw_box(canvas, x, canvas->y, CELL_WIDTH - 1, CELL_HEIGHT - 1, shade_of(fleet, m, true));
    gs_draw_text(canvas, x + (CELL_WIDTH - 1) / 2.0, canvas->y + (CELL_HEIGHT - 1) / 2.0, "middle",
                 m->ruling == GS_RULED_OK ? "" : "title",
                 has_figure ? label.text : words[m->ruling]);
    gs_end_group(canvas);
}

/* Hosts differ at the end of their first name, so that is what is kept of a long one. */
static void draw_host_label(gs_canvas *canvas, const char *host) {
    const double room = LABEL_WIDTH - 6;
    char name[256];
    GS_FORMAT(name, "%s", host);
    if (gs_width_of(name) > room && name[strspn(name, "0123456789.")])
        name[strcspn(name, ".")] = '\0';
    const char *tail = name;
    bool cut = gs_width_of(name) > room;
    while (cut && (gs_width_of(tail) + gs_width_of("..") > room || gs_continues_character(*tail)))
        tail++;
    gs_short_text label;
    GS_FORMAT(label.text, "%s%s", cut ? ".." : "", tail);
    gs_draw_text(canvas, room, canvas->y + (CELL_HEIGHT - 1) / 2.0, "end", "tick", label.text);
}

/* Up to COLUMNS units of one host. */
typedef struct line {
    const gs_unit *first;
    size_t count;
} line;

/* A column has a heading if it holds one device_id throughout. */
static void draw_headings(gs_canvas *canvas, const line *lines, size_t count) {
    for (size_t column = 0; column < COLUMNS; column++) {
        const char *id = NULL;
        bool alike = true;
        for (size_t i = 0; i < count; i++) {
            const char *own = column < lines[i].count ? lines[i].first[column].device_id : NULL;
            alike &= !own || !id || own == id;
            if (own) id = own;
        }
        if (!id || !alike) continue;
        if (gs_width_of(id) >= CELL_WIDTH && strpbrk(id, ":@")) id = strpbrk(id, ":@");
        if (gs_width_of(id) < CELL_WIDTH)
            gs_draw_text(canvas, LABEL_WIDTH + ((double)column + 0.5) * CELL_WIDTH,
                         canvas->y + GS_LINE_HEIGHT / 2.0, "middle", "tick", id);
    }
    canvas->y += GS_LINE_HEIGHT + 2;
}

static void draw_map(gs_gallery *gallery, const gs_fleet *fleet, const char *title,
                     const line *lines, size_t count) {
    gs_canvas canvas;
    if (!gs_begin_chart(gallery, &canvas, title, "")) return;
    draw_headings(&canvas, lines, count);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || lines[i].first->host != lines[i - 1].first->host)
            draw_host_label(&canvas, lines[i].first->host);
        for (size_t column = 0; column < lines[i].count; column++)
            draw_cell(&canvas, fleet, lines[i].first + column, column);
        canvas.y += CELL_HEIGHT;
    }
    gs_end_canvas(&canvas, gallery->page);
}

static gs_ruling gravest_of(const gs_unit *first, size_t count) {
    gs_ruling gravest = GS_RULED_OK;
    for (size_t i = 0; i < count; i++)
        if (first[i].ruling > gravest) gravest = first[i].ruling;
    return gravest;
}

static line line_at(const gs_fleet *fleet, size_t index) {
    line l = {fleet->units + index, 1};
    while (l.count < COLUMNS && index + l.count < fleet->unit_count &&
           l.first[l.count].host == l.first->host)
        l.count++;
    return l;
}

static void draw_dots(gs_canvas *canvas, const gs_fleet *fleet, line l, double x) {
    gs_details details;
    GS_FORMAT(details.text, "%.200s", l.first->host);
    for (const gs_unit *m = l.first; m < l.first + l.count; m++)
        gs_append(details.text, sizeof details.text, m == l.first ? ": " : ", ", "%s",
                  m->ruling == GS_RULED_OK && m->compared
                      ? gs_ratio_text(gs_ratio_of(m->shown)).text
                      : gs_ruling_names[m->ruling]);
    gs_begin_group(canvas, gs_ruling_colours[GS_RULED_OK], details.text);
    for (size_t i = 0; i < l.count; i++) {
        const gs_unit *m = l.first + i;
        if (m->ruling != GS_RULED_OK)
            gs_begin_group(canvas, gs_ruling_colours[m->ruling], details_of(m).text);
        draw_box(canvas, x, canvas->y + (double)i * DOT, DOT, DOT, shade_of(fleet, m, false));
        if (m->ruling != GS_RULED_OK) gs_end_group(canvas);
    }
    gs_end_group(canvas);
}

static void draw_overview(gs_gallery *gallery, const gs_fleet *fleet) {
    gs_canvas canvas;
    if (!gs_begin_chart(gallery, &canvas, "Every host", "A column of dots is a host.")) return;
    size_t index = 0;
    while (index < fleet->unit_count && index < MOST_DOTS) {
        gs_short_text from;
        GS_FORMAT(from.text, "from %.50s", fleet->units[index].host);
        gs_draw_lines(&canvas, 0, "tick", from.text);
        size_t tallest = 0;
        for (int across = 0; across < DOTS_ACROSS && index < fleet->unit_count; across++) {
            line l = line_at(fleet, index);
            draw_dots(&canvas, fleet, l, across * DOT);
            index += l.count;
            if (l.count > tallest) tallest = l.count;
        }
        canvas.y += (double)tallest * DOT + 4;
    }
    if (index < fleet->unit_count) gs_draw_lines(&canvas, 0, "tick", "The rest do not fit.");
    gs_end_canvas(&canvas, gallery->page);
}

/* Those whose gravest verdict is from least to most. Gives the new count, which may pass the room.
 */
static size_t pick_lines(const gs_fleet *fleet, gs_ruling least, gs_ruling most, line *lines,
                         size_t count) {
    for (size_t index = 0; index < fleet->unit_count;) {
        line l = line_at(fleet, index);
        gs_ruling ruling = gravest_of(l.first, l.count);
        if (ruling >= least && ruling <= most && count++ < MOST_LINES) lines[count - 1] = l;
        index += l.count;
    }
    return count;
}

gs_status gs_draw_host_maps(gs_page *page, const gs_fleet *fleet, gs_error *err) {
    gs_gallery gallery = {page, "Hosts and devices",
                          "Each device's rate, in per cent of its peers' median. Blue is ok, and "
                          "the stronger the faster; orange is slow, red wrong, violet failed and "
                          "grey missing. Point at a cell, or touch it, for its details.",
                          0, false};
    line lines[MOST_LINES];
    size_t count = pick_lines(fleet, GS_RULED_OK, GS_RULED_WRONG, lines, 0);
    bool all = count <= MOST_LINES;
    if (!all) {
        draw_overview(&gallery, fleet);
        count = 0;
        for (gs_ruling ruling = GS_RULED_WRONG; ruling > GS_RULED_OK; ruling--)
            count = pick_lines(fleet, ruling, ruling, lines, count);
    }
    size_t shown = count < MOST_LINES ? count : MOST_LINES;
    /* In charts of even height, so that none is left with a line or two. */
    for (size_t first = 0, here = 0, left = (shown + LINES - 1) / LINES; left;
         first += here, left--) {
        here = (shown - first + left - 1) / left;
        const char *from = lines[first].first->host, *to = lines[first + here - 1].first->host;
        char title[200];
        GS_FORMAT(title, "%.60s", from);
        if (to != from) gs_append(title, sizeof title, " to ", "%.60s", to);
        if (!all)
            GS_FORMAT(title, "Hosts with suspects: %zu to %zu of %zu", first + 1, first + here,
                      count);
        draw_map(&gallery, fleet, title, lines + first, here);
    }
    return gs_end_gallery(&gallery, err);
}
