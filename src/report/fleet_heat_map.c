/* The heat map of hosts by devices. */
#include "analysis/fleet/summary.h"
#include "report/fleet_page.h"

#include <math.h>
#include <string.h>

/* Up to MOST_NAMED hosts have their names and figures. More get an overview, of a dot a device. */
enum { COLUMNS = 8, MOST_NAMED = 160, MOST_DOTS = 40000, LONGEST_NAME = 96 };

/* Palest at the threshold, and darkest the same distance above the median. */
static int shade_of(const gs_fleet *fleet, const gs_fleet_entry *entry) {
    double ratio = gs_ratio_of(entry->shown), span = fmax(fleet->criteria.threshold, 0.01);
    return isnan(ratio) ? 8 : (int)fmax(8, fmin(50, 29 + 21 * (ratio - 1) / span));
}

static void add_tooltip(gs_string *tooltip, const gs_fleet *fleet, const gs_fleet_entry *entry) {
    gs_add(tooltip, "%s: %s", gs_entry_name(fleet, entry), gs_fleet_verdict_names[entry->verdict]);
    if (entry->shown)
        gs_add(tooltip, ", %s TFLOPS in %s", gs_figure(gs_entry_tflops(entry)).text,
               entry->shown->peers->name);
    if (entry->reason) gs_add(tooltip, "; %s", entry->reason);
    if (entry->note) gs_add(tooltip, "; %s", entry->note);
}

/* A word, and not colour alone, tells the worst verdicts apart. */
static gs_short_text label_of(const gs_fleet_entry *entry) {
    static const char *const words[GS_FLEET_VERDICTS] = {"ok", "miss", "slow", "fail", "wrong"};
    double ratio = gs_ratio_of(entry->shown);
    gs_short_text label = gs_ratio_text(ratio);
    label.text[strcspn(label.text, ratio >= 1 ? "." : "%")] = '\0';
    if (!(ratio < 100) || (entry->verdict != GS_FLEET_OK && entry->verdict != GS_FLEET_SLOW))
        GS_FORMAT(label.text, "%s", words[entry->verdict]);
    return label;
}

static void draw_cell(FILE *out, const gs_fleet *fleet, const gs_fleet_entry *entry,
                      bool is_dense) {
    static const char *const classes[GS_FLEET_VERDICTS] = {"", "missing", "slow", "suspect",
                                                           "suspect"};
    if (entry->verdict == GS_FLEET_OK)
        gs_write_markup(out, "<i style=\"--share:%d%%\"", shade_of(fleet, entry));
    else
        gs_write_markup(out, "<i class=\"%s\"", classes[entry->verdict]);
    if (!is_dense || entry->verdict != GS_FLEET_OK) {
        GS_STRING(tooltip);
        add_tooltip(&tooltip, fleet, entry);
        gs_write_markup(out, " title=\"%s\"", gs_text(&tooltip));
    }
    gs_write_markup(out, ">%s</i>", is_dense ? "" : label_of(entry).text);
}

/* A long name loses its domain and then its start, since hosts differ just before the first dot. */
static gs_short_text host_label(const char *host) {
    bool drops_domain = gs_width_of(host) > LONGEST_NAME && host[strspn(host, "0123456789.")];
    GS_STRING(name);
    gs_add(&name, "%.*s", (int)strcspn(host, drops_domain ? "." : ""), host);
    const char *tail = gs_text(&name);
    bool cut = gs_width_of(tail) > LONGEST_NAME;
    while (cut &&
           (gs_width_of(tail) + gs_width_of("..") > LONGEST_NAME || gs_continues_character(*tail)))
        tail++;
    gs_short_text label;
    GS_FORMAT(label.text, "%s%s", cut ? ".." : "", tail);
    return label;
}

typedef struct host {
    const gs_fleet_entry *first;
    size_t count;
} host;

static host host_at(const gs_fleet *fleet, size_t index) {
    return (host){fleet->entries + index, gs_end_of_host(fleet, index) - index};
}

static void draw_named(gs_gallery *gallery, const gs_fleet *fleet, const char *title,
                       const host *hosts, size_t count) {
    enum { CELL_WIDTH = 34 };
    if (count == 0 || !gs_begin_chart(gallery, title, "")) return;
    FILE *out = gallery->page->out;
    int across = 1, name_width = 0;
    for (const host *h = hosts; h < hosts + count; h++) {
        across = (int)gs_clamp((int64_t)h->count, across, COLUMNS);
        name_width = (int)fmax(name_width, gs_width_of(host_label(h->first->host).text) + 2);
    }
    gs_write_markup(out, "<div class=\"hosts\" style=\"--name:%dpx;--across:%d;--width:%dpx\">\n",
                    name_width, across, name_width + across * CELL_WIDTH);
    for (const host *h = hosts; h < hosts + count; h++) {
        gs_write_markup(out, "<div style=\"--lines:%d\"><b>%s</b>",
                        (int)((h->count + across - 1) / across), host_label(h->first->host).text);
        for (size_t i = 0; i < h->count; i++)
            draw_cell(out, fleet, h->first + i, false);
        fputs("</div>\n", out);
    }
    fputs("</div>\n", out);
    gs_end_chart(gallery);
}

static void draw_overview(gs_gallery *gallery, const gs_fleet *fleet) {
    if (!gs_begin_chart(gallery, "Every host", "A block of dots is a host.")) return;
    FILE *out = gallery->page->out;
    size_t index = 0;
    gs_write_markup(out, "<div class=\"hosts dense\" style=\"--across:%d\">\n",
                    (int)gs_clamp((int64_t)fleet->most_devices, 1, COLUMNS / 2));
    while (index < fleet->entry_count && index < MOST_DOTS) {
        host h = host_at(fleet, index);
        GS_STRING(tooltip);
        gs_add(&tooltip, "%s", h.first->host);
        for (const gs_fleet_entry *e = h.first; e < h.first + h.count; e++)
            gs_add_item(&tooltip, e == h.first ? ": " : ", ", "%s",
                        e->verdict == GS_FLEET_OK && e->compared_count
                            ? gs_ratio_text(gs_ratio_of(e->shown)).text
                            : gs_fleet_verdict_names[e->verdict]);
        gs_write_markup(out, "<div title=\"%s\">", gs_text(&tooltip));
        for (size_t i = 0; i < h.count; i++)
            draw_cell(out, fleet, h.first + i, true);
        fputs("</div>\n", out);
        index += h.count;
    }
    fputs("</div>\n", out);
    if (index < fleet->entry_count)
        gs_chart_note(gallery, "The other hosts do not fit in this chart.");
    gs_end_chart(gallery);
}

/* Appends the hosts whose worst verdict is from least to most. Returns the new count, which may
 * exceed MOST_NAMED; the excess is not stored. */
static size_t pick_hosts(const gs_fleet *fleet, gs_fleet_verdict least, gs_fleet_verdict most,
                         host *hosts, size_t count) {
    for (size_t index = 0; index < fleet->entry_count;) {
        host h = host_at(fleet, index);
        gs_fleet_verdict worst = GS_FLEET_OK;
        for (size_t i = 0; i < h.count; i++)
            if (h.first[i].verdict > worst) worst = h.first[i].verdict;
        if (worst >= least && worst <= most && count++ < MOST_NAMED) hosts[count - 1] = h;
        index += h.count;
    }
    return count;
}

void gs_draw_host_maps(gs_gallery *gallery, const void *subject) {
    const gs_fleet *fleet = subject;
    gallery->heading = "Hosts with suspects";
    gallery->caption =
        "Each cell is a device, with its rate as a percentage of its peers' median. Blue is ok, "
        "and a stronger blue "
        "is faster. Orange is slow, red is wrong or failed, and an outline is missing. Point at a "
        "cell, or touch it, for its details.";
    host hosts[MOST_NAMED];
    size_t count = pick_hosts(fleet, GS_FLEET_OK, GS_FLEET_WRONG, hosts, 0);
    if (count <= MOST_NAMED) {
        draw_named(gallery, fleet, "Every device", hosts, count);
        return;
    }
    draw_overview(gallery, fleet);
    count = 0;
    for (gs_fleet_verdict verdict = GS_FLEET_WRONG; verdict > GS_FLEET_OK; verdict--)
        count = pick_hosts(fleet, verdict, verdict, hosts, count);
    size_t shown = (size_t)gs_min((int64_t)count, MOST_NAMED);
    draw_named(gallery, fleet,
               gs_fleet_text(fleet, "%zu of %zu such hosts, the worst first", shown, count), hosts,
               shown);
}
