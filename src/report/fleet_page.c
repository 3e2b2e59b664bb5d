#include "report/fleet_page.h"

#include "analysis/fleet/summary.h"

#include <math.h>
#include <time.h>

/* A browser takes seconds to lay out a table of more lines. */
enum { MOST_SUSPECTS = 2000, MOST_TESTS = 500, MOST_DEVICES = 16384 };

/* Takes over items, an object of sentences by their headings. */
static void write_items(gs_page *page, const char *heading, gs_tone tone, json_t *items) {
    if (json_object_size(items) > 0) {
        const char *lead = NULL;
        json_t *text = NULL;
        gs_heading(page, heading);
        gs_begin_list(page);
        json_object_foreach(items, lead, text) {
            gs_list_item(page, tone, lead, json_string_value(text), NULL);
        }
        gs_end_list(page);
    }
    json_decref(items);
}

static void write_suspects(gs_page *page, const gs_fleet *fleet) {
    size_t count = fleet->entry_count - fleet->counts[GS_FLEET_OK], written = 0;
    if (count == 0) return;
    gs_heading(page, "Suspects");
    gs_begin_list(page);
    gs_suspect s = {0};
    for (int line = 0; line < GS_FEW_LINES && gs_next_suspect(fleet, &s); line++) {
        const gs_fleet_entry *entry = s.entry;
        GS_STRING(lead);
        GS_STRING(text);
        gs_add(&lead, "%s: %s", gs_suspect_name(fleet, s), gs_fleet_verdict_names[entry->verdict]);
        gs_add(&text, "Cause: %s.", gs_text_or(entry->reason, ""));
        if (entry->differences) gs_add(&text, " Differs in %s.", entry->differences);
        if (entry->note) gs_add(&text, " Note: %s.", entry->note);
        if (entry->kind == GS_ENTRY_DEVICE) gs_add(&text, " Rows: %s.", entry->file);
        gs_list_item(page, GS_BAD, gs_text(&lead), gs_text(&text), NULL);
        written += s.count;
    }
    gs_end_list(page);
    if (written < count)
        gs_paragraph(page,
                     "These are the worst %zu of %zu suspects. The table of devices has more.",
                     written, count);
}

static void write_test(gs_page *page, const gs_peer_group *group) {
    gs_cell(page, "%s", group->name);
    gs_cell(page, "%s", gs_text_or(group->model, ""));
    gs_cell(page, "%zu", group->devices);
    gs_cell(page, "%s",
            gs_figure(group->devices >= GS_FEWEST_FOR_MEDIAN
                          ? gs_tflops_of(group->task, group->reference)
                          : NAN)
                .text);
    gs_cell(page, "%s", gs_figure(gs_tflops_of(group->task, group->low)).text);
    gs_cell(page, "%s", gs_figure(gs_tflops_of(group->task, group->high)).text);
    gs_cell(page, "%s",
            gs_percent(group->devices >= GS_FEWEST_FOR_MEDIAN ? 100 * group->sigma : NAN).text);
    gs_cell(page, "%s", gs_figure(group->least_checked_percent).text);
    gs_cell(page, "%s", gs_text_or(group->math, ""));
    gs_cell(page, "%s", group->task->method);
    gs_cell(page, "%s", gs_text_or(group->typical.labels[GS_DRIVER], ""));
    gs_cell(page, "%s", gs_text_or(group->typical.labels[GS_LIBRARY], ""));
}

static void write_tests(gs_page *page, const gs_fleet *fleet) {
    size_t count = 0, written = 0;
    for (size_t i = 0; i < fleet->group_count; i++)
        count += fleet->groups[i].devices > 0;
    if (count == 0) return;
    gs_heading(page, "Tests");
    gs_small_print(
        page, "Each line is one group of peers. Rates are in TFLOPS, and for a soak or a peak "
              "they are the sustained rates. Scatter is a standard deviation, estimated so that "
              "outliers do not affect it. Checked is the share of launches whose product was "
              "checked, on the device whose soak checked the smallest share. The driver and the "
              "library are the most common ones in the group.");
    gs_begin_table(page,
                   "<test|<model|devices|median|lowest|highest|scatter|checked %|<math|<method|"
                   "<driver|<library",
                   count > GS_FEW_LINES);
    for (size_t i = 0; i < fleet->group_count; i++)
        if (fleet->groups[i].devices > 0 && written++ < MOST_TESTS)
            write_test(page, &fleet->groups[i]);
    gs_end_table(page);
    if (count > MOST_TESTS)
        gs_paragraph(page, "These are the first %d of %zu tests.", MOST_TESTS, count);
}

static void write_device(gs_page *page, const gs_fleet_entry *entry) {
    GS_STRING(remarks);
    const char *const parts[] = {entry->reason, entry->differences, entry->note};
    for (size_t i = 0; i < GS_COUNT(parts); i++)
        if (parts[i]) gs_add_item(&remarks, "; ", "%s", parts[i]);
    gs_cell(page, "%s", entry->host);
    gs_cell(page, "%s", gs_text_or(entry->device_id, "-"));
    gs_cell(page, "%s", gs_fleet_verdict_names[entry->verdict]);
    gs_cell(page, "%s", gs_ratio_text(gs_ratio_of(entry->shown)).text);
    gs_cell(page, "%s", gs_figure(gs_entry_tflops(entry)).text);
    gs_cell(page, "%s", entry->shown ? entry->shown->peers->name : "");
    gs_cell(page, "%s", gs_text(&remarks));
    gs_cell(page, "%s", gs_text_or(gs_entry_serial(entry), ""));
    gs_cell(page, "%s", gs_text_or(entry->uuid, ""));
}

static void write_devices(gs_page *page, const gs_fleet *fleet) {
    const gs_fleet_entry *end = fleet->entries + fleet->entry_count;
    bool all = page->markup != GS_HTML || fleet->entry_count <= MOST_DEVICES;
    size_t written = 0;
    gs_begin_fold(page, "Devices", true);
    gs_begin_table(
        page, "<host|<device|<!verdict|of median|TFLOPS|<measured in|<remarks|<serial number|<UUID",
        fleet->entry_count > GS_FEW_LINES);
    for (int verdict = GS_FLEET_WRONG; verdict >= GS_FLEET_OK; verdict--)
        for (const gs_fleet_entry *e = fleet->entries; e < end; e++) {
            if ((int)e->verdict != verdict) continue;
            if (!all && (written == MOST_SUSPECTS || (verdict == GS_FLEET_OK && !e->note)))
                continue;
            write_device(page, e);
            written++;
        }
    gs_end_table(page);
    if (!all)
        gs_paragraph(page,
                     "These are %zu of %zu lines: the suspects, and then the devices that have a "
                     "note. An --output of .csv, .jsonl or .md has them all.",
                     written, fleet->entry_count);
    gs_end_fold(page);
}

static void write_passed_over(gs_page *page, const gs_fleet *fleet) {
    if (json_object_size(fleet->passed_over) == 0) return;
    const char *path = NULL;
    json_t *why = NULL;
    gs_heading(page, "Files that were passed over");
    gs_begin_table(page, "<file|<why", json_object_size(fleet->passed_over) > GS_FEW_LINES);
    json_object_foreach(fleet->passed_over, path, why) {
        gs_cell(page, "%s", path);
        gs_cell(page, "%s", json_string_value(why));
    }
    gs_end_table(page);
}

static void write_title(gs_page *page, const gs_fleet *fleet) {
    const char *model = NULL;
    bool are_alike = true;
    for (const gs_fleet_entry *e = fleet->entries; e < fleet->entries + fleet->entry_count; e++) {
        are_alike &= !model || !e->model || e->model == model;
        if (e->model) model = e->model;
    }
    gs_begin_page(page, !model ? "Acceptance report"
                               : gs_fleet_text(fleet, "Acceptance report: %s",
                                               are_alike ? model : "several models of device"));
}

static gs_short_text date_of(double seconds) {
    gs_short_text date = {"unknown"};
    struct tm when;
    if (seconds > 0 && gmtime_r(&(time_t){(time_t)seconds}, &when))
        strftime(date.text, sizeof date.text, "%Y-%m-%d", &when);
    return date;
}

static void write_form(gs_page *page, const gs_acceptance *a) {
    const gs_fleet *fleet = a->fleet;
    double began = NAN, ended = NAN;
    for (const gs_test_result *r = fleet->results; r < fleet->results + fleet->result_count; r++) {
        began = fmin(began, r->began);
        ended = fmax(ended, r->ended);
    }
    gs_short_text dates = date_of(began), last = date_of(ended);
    if (gs_order_texts(dates.text, last.text))
        gs_append(dates.text, sizeof dates.text, " to ", "%s", last.text);
    const char *const fields[][2] = {{"Customer", a->customer},
                                     {"Supplier", a->supplier},
                                     {"Order", a->order},
                                     {"Tested (UTC)", dates.text}};
    gs_form_row(page, fields, GS_COUNT(fields), false);
}

/* The test that most devices ran; on a tie, the one that says most about sustained speed. */
static const gs_peer_group *main_test(const gs_fleet *fleet) {
    const gs_peer_group *best = NULL;
    for (const gs_peer_group *g = fleet->groups; g < fleet->groups + fleet->group_count; g++) {
        if (g->devices < GS_FEWEST_FOR_MEDIAN || !(g->task->operations > 0)) continue;
        int order = !best ? 1 : GS_ORDER(g->task->test, best->task->test);
        if (!order) order = GS_ORDER(g->devices, best->devices);
        if (order > 0 || (!order && g->reference > best->reference)) best = g;
    }
    return best;
}

static void write_figures(gs_page *page, const gs_fleet *fleet) {
    gs_begin_figures(page);
    for (gs_fleet_verdict verdict = 0; verdict < GS_FLEET_VERDICTS; verdict++) {
        if (verdict != GS_FLEET_OK && fleet->counts[verdict] == 0) continue;
        gs_headline_figure(page, verdict == GS_FLEET_OK ? GS_NEUTRAL : GS_BAD,
                           gs_fleet_text(fleet, "%zu", fleet->counts[verdict]),
                           gs_fleet_verdict_names[verdict], "of %zu", fleet->entry_count);
    }
    const gs_peer_group *test = main_test(fleet);
    if (test)
        gs_headline_figure(page, GS_NEUTRAL, gs_figure(test->reference).text, "TFLOPS",
                           "is the median in %s", test->name);
    gs_end_figures(page);
}

static void write_signatures(gs_page *page) {
    static const char *const parties[][3][2] = {
        {{"For the customer: name"}, {"Signature"}, {"Date"}},
        {{"For the supplier: name"}, {"Signature"}, {"Date"}}};
    gs_heading(page, "Signatures");
    gs_small_print(page, "By signing, each party confirms the result above, under the criteria on "
                         "this page and for the files whose hashes it lists.");
    for (size_t i = 0; i < GS_COUNT(parties); i++)
        gs_form_row(page, parties[i], GS_COUNT(parties[i]), true);
}

void gs_write_acceptance(gs_page *page, const gs_acceptance *acceptance) {
    const gs_fleet *fleet = acceptance->fleet;
    bool has_passed = gs_fleet_has_passed(fleet);
    write_title(page, fleet);
    size_t unjudged = 0;
    for (const gs_fleet_entry *e = fleet->entries; e < fleet->entries + fleet->entry_count; e++)
        unjudged +=
            e->verdict == GS_FLEET_OK && !e->compared_count && !(fleet->criteria.min_tflops > 0);
    GS_STRING(conclusion);
    gs_add(&conclusion, "%s", gs_fleet_conclusion(fleet));
    if (unjudged)
        gs_add(&conclusion,
               " The speed of %zu device%s was not judged, for lack of peers or a floor.", unjudged,
               gs_plural((int64_t)unjudged));
    gs_stamp(page, has_passed ? GS_GOOD : GS_BAD, has_passed ? "PASS" : "FAIL",
             gs_text(&conclusion));
    write_form(page, acceptance);
    write_figures(page, fleet);
    gs_begin_panes(page);
    gs_draw_gallery(page, GS_FIRST_CHART, gs_draw_host_maps, fleet);
    gs_next_pane(page);
    write_suspects(page, fleet);
    if (has_passed) write_items(page, "Cautions", GS_DOUBTFUL, gs_list_cautions(fleet));
    gs_end_panes(page);
    if (!has_passed) write_items(page, "Cautions", GS_DOUBTFUL, gs_list_cautions(fleet));
    gs_draw_gallery(page, GS_OTHER_CHARTS, gs_draw_host_maps, fleet);
    gs_draw_gallery(page, GS_ALL_CHARTS, gs_draw_soaks, fleet);
    gs_draw_gallery(page, GS_ALL_CHARTS, gs_draw_distributions, fleet);
    write_tests(page, fleet);
    gs_write_error_counters(page, fleet);
    write_items(page, "Criteria", GS_NEUTRAL, gs_describe_criteria(fleet));
    gs_write_untested(page, fleet);
    gs_write_commands(page, acceptance);
    write_passed_over(page, fleet);
    write_signatures(page);
    write_devices(page, fleet);
    gs_write_hashes(page, fleet);
    gs_end_page(page);
}
