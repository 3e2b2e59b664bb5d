#include "report/fleet_page.h"

#include "fleet/words.h"
#include "report/canvas.h"
#include "results/likeness.h"

#include <math.h>

/* A browser takes seconds to lay out a table of more lines. */
enum { FEW_LINES = 30, MOST_SUSPECTS = 2000, MOST_TESTS = 500, MOST_DEVICES = 2048 };

const int gs_ruling_colours[] = {[GS_RULED_OK] = 0,
                                 [GS_RULED_MISSING] = GS_GREY,
                                 [GS_RULED_SLOW] = 1,
                                 [GS_RULED_FAILED] = 5,
                                 [GS_RULED_WRONG] = 7};

static const char *const row_classes[GS_RULINGS] = {NULL, "doubt", "doubt", "bad", "bad"};

static void write_statements(gs_page *page, const char *heading, const gs_statements *s) {
    if (s->count == 0) return;
    gs_heading(page, heading);
    gs_begin_list(page);
    for (int i = 0; i < s->count; i++)
        gs_list_item(page, s->list[i].lead, s->list[i].text, false);
    gs_end_list(page);
}

static void write_suspects(gs_page *page, const gs_fleet *fleet) {
    size_t count = fleet->unit_count - fleet->counts[GS_RULED_OK], written = 0;
    if (count == 0) return;
    gs_heading(page, "Suspects");
    /* A list, since the reasons are what matters, and a phone would show a table's last. */
    gs_begin_list(page);
    gs_suspect s = {0};
    for (int line = 0; line < FEW_LINES && gs_next_suspect(fleet, &s); line++) {
        const gs_unit *m = s.unit;
        char lead[512], text[4096];
        GS_FORMAT(lead, "%s: %s", gs_suspect_name(s).text, gs_ruling_names[m->ruling]);
        GS_FORMAT(text, "Cause: %s.", gs_text_or(m->reason, ""));
        if (m->differences) gs_append(text, sizeof text, " ", "Differs in %s.", m->differences);
        if (m->note) gs_append(text, sizeof text, " ", "Note: %s.", m->note);
        if (m->presence == GS_MEASURED) gs_append(text, sizeof text, " ", "Rows: %s.", m->file);
        gs_list_item(page, lead, text, true);
        written += s.count;
    }
    gs_end_list(page);
    if (written < count)
        gs_paragraph(page, "These are the gravest %zu of %zu. The last table goes on.", written,
                     count);
}

static void write_test(gs_page *page, const gs_peers *p) {
    gs_cell(page, "%s", gs_peers_name(p).text);
    gs_cell(page, "%s", gs_text_or(p->model, ""));
    gs_cell(page, "%zu", p->devices);
    gs_cell(
        page, "%s",
        gs_figure(p->devices >= GS_FEWEST_FOR_MEDIAN ? gs_tflops_of(p->task, p->reference) : NAN)
            .text);
    gs_cell(page, "%s", gs_figure(gs_tflops_of(p->task, p->low)).text);
    gs_cell(page, "%s", gs_figure(gs_tflops_of(p->task, p->high)).text);
    gs_cell(page, "%s", gs_percent(p->devices >= GS_FEWEST_FOR_MEDIAN ? 100 * p->sigma : NAN).text);
    gs_cell(page, "%s", gs_figure(p->least_checked_percent).text);
    gs_cell(page, "%s", gs_text_or(p->math, ""));
    gs_cell(page, "%s", p->task->method);
    gs_cell(page, "%s", gs_text_or(p->usual.labels[GS_DRIVER], ""));
    gs_cell(page, "%s", gs_text_or(p->usual.labels[GS_LIBRARY], ""));
}

static void write_tests(gs_page *page, const gs_fleet *fleet) {
    size_t count = 0, written = 0;
    for (size_t i = 0; i < fleet->peers_count; i++)
        count += fleet->peers[i].devices > 0;
    if (count == 0) return;
    gs_heading(page, "Tests");
    gs_paragraph(
        page, "Each line is one group of peers, with its devices' rates in TFLOPS; for a soak or "
              "a peak, the sustained ones. Scatter is a standard deviation that outliers do not "
              "sway. Checked is the least share of its launches that any device's soak checked. "
              "The driver and the library are the commonest.");
    page->row_class = NULL;
    gs_begin_table(page,
                   "<test|<model|devices|median|lowest|highest|scatter|checked %|<math|<method|"
                   "<driver|<library",
                   count > FEW_LINES);
    for (size_t i = 0; i < fleet->peers_count; i++)
        if (fleet->peers[i].devices > 0 && written++ < MOST_TESTS)
            write_test(page, &fleet->peers[i]);
    gs_end_table(page);
    if (count > MOST_TESTS) gs_paragraph(page, "These are the first %d of %zu.", MOST_TESTS, count);
}

static void write_device(gs_page *page, const gs_unit *m) {
    char remarks[2048] = "";
    const char *const parts[] = {m->reason, m->differences, m->note};
    for (size_t i = 0; i < GS_COUNT(parts); i++)
        if (parts[i]) gs_append(remarks, sizeof remarks, "; ", "%s", parts[i]);
    page->row_class = row_classes[m->ruling];
    gs_cell(page, "%s", m->host);
    gs_cell(page, "%s", gs_text_or(m->device_id, "-"));
    gs_cell(page, "%s", gs_ruling_names[m->ruling]);
    gs_cell(page, "%s", gs_ratio_text(gs_ratio_of(m->shown)).text);
    gs_cell(page, "%s", gs_figure(gs_unit_tflops(m)).text);
    gs_cell(page, "%s", m->shown ? gs_peers_name(m->shown->peers).text : "");
    gs_cell(page, "%s", remarks);
    gs_cell(page, "%s", gs_text_or(m->uuid, ""));
}

static void write_devices(gs_page *page, const gs_fleet *fleet) {
    const gs_unit *end = fleet->units + fleet->unit_count;
    bool all = page->markup != GS_HTML || fleet->unit_count <= MOST_DEVICES;
    size_t written = 0;
    gs_heading(page, "Devices");
    gs_begin_table(page, "<host|<device|<verdict|of fleet|TFLOPS|<measured in|<remarks|<card",
                   fleet->unit_count > FEW_LINES);
    for (int ruling = GS_RULED_WRONG; ruling >= GS_RULED_OK; ruling--)
        for (const gs_unit *m = fleet->units; m < end; m++) {
            if ((int)m->ruling != ruling) continue;
            if (!all && (written == MOST_SUSPECTS || (ruling == GS_RULED_OK && !m->note))) continue;
            write_device(page, m);
            written++;
        }
    gs_end_table(page);
    if (!all)
        gs_paragraph(page,
                     "These are %zu of %zu lines: the suspects, and then the devices that have a "
                     "note. An --output of .csv, .jsonl or .md has them all.",
                     written, fleet->unit_count);
}

gs_status gs_write_fleet(gs_page *page, const gs_fleet *fleet, gs_error *err) {
    gs_statements statements;
    gs_begin_page(page, "Fleet acceptance");
    gs_paragraph(page, "%s", gs_fleet_conclusion(fleet).text);
    write_suspects(page, fleet);
    gs_state_terms(fleet, &statements);
    write_statements(page, "Criterion", &statements);
    gs_state_cautions(fleet, &statements);
    write_statements(page, "Cautions", &statements);
    if (page->markup == GS_HTML) {
        GS_TRY(gs_draw_host_maps(page, fleet, err));
        GS_TRY(gs_draw_soaks(page, fleet, err));
        GS_TRY(gs_draw_distributions(page, fleet, err));
    }
    write_tests(page, fleet);
    write_devices(page, fleet);
    gs_end_page(page);
    return GS_OK;
}
