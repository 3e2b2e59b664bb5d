#include "report/report.h"

#include "model/row.h"
#include "report/findings.h"
#include "results/summary.h"

/* In the order of the page. The first that has a chart also gives the page's main chart. */
typedef struct chart_sections {
    gs_drawer_fn *drawers[8];
    size_t count, main;
} chart_sections;

static chart_sections choose_sections(const gs_report_model *model) {
    chart_sections s = {.drawers = {gs_draw_lost_time, gs_draw_workloads, gs_draw_scaling},
                        .count = 3};
    bool is_sweep = gs_is_one_sweep(model);
    if (is_sweep) s.drawers[s.count++] = gs_draw_curves;
    s.drawers[s.count++] = gs_draw_relative_speeds;
    s.drawers[s.count++] = gs_draw_rooflines;
    if (!is_sweep) s.drawers[s.count++] = gs_draw_curves;
    s.drawers[s.count++] = gs_draw_heat_maps;
    s.drawers[s.count++] = gs_draw_side_by_side;
    return s;
}

gs_status gs_write_report(gs_page *page, const gs_report_model *model, gs_error *err) {
    if (page->markup == GS_SVG) {
        if (model->points.count == 0)
            return gs_fail(err, GS_INVALID, "no GEMM has a time, so there is no roofline to draw");
        gs_write_svg(page, gs_draw_rooflines, model);
        return GS_OK;
    }
    gs_findings *findings = gs_find_all(model);
    chart_sections charts = choose_sections(model);
    gs_write_opening(page, model);
    gs_begin_panes(page);
    for (; charts.main < charts.count; charts.main++)
        if (gs_draw_gallery(page, GS_FIRST_CHART, charts.drawers[charts.main], model)) break;
    gs_next_pane(page);
    gs_write_findings(page, findings, GS_MAIN_FINDINGS);
    gs_end_panes(page);
    gs_write_lost_time(page, model->account);
    gs_write_findings(page, findings, GS_CAUTIONS);
    gs_write_workloads(page, model);
    gs_write_bests(page, model);
    gs_write_usual_times(page, model);
    for (size_t i = 0; i < charts.count; i++)
        gs_draw_gallery(page, i == charts.main ? GS_OTHER_CHARTS : GS_ALL_CHARTS, charts.drawers[i],
                        model);
    if (page->markup == GS_MARKDOWN) gs_write_side_by_side(page, model);
    gs_write_findings(page, findings, GS_OTHER_FINDINGS);
    gs_write_losses(page, model);
    gs_write_code_table(page, model);
    gs_write_setups(page, model);
    gs_write_all_rows(page, model);
    gs_end_page(page);
    gs_findings_free(findings);
    return GS_OK;
}

static void write_peaks(gs_page *page, const json_t *device) {
    const char *type = NULL;
    json_t *rate = NULL;
    gs_begin_table(page, "<Peak|Rate|<Unit|<Source", false);
    json_object_foreach(json_object_get(device, "peak_tflops"), type, rate) {
        const char *basis = gs_get_text(json_object_get(device, "peak_basis"), type);
        gs_cell(page, "%s", type);
        gs_cell(page, "%s", gs_figure(json_number_value(rate)).text);
        gs_cell(page, "TFLOPS");
        gs_cell(page, "%s%s%s", gs_get_text(device, "peak_source"), basis[0] ? ": " : "", basis);
    }
    gs_cell(page, "memory");
    gs_cell(page, "%s", gs_figure(gs_get_number(device, "peak_gbps")).text);
    gs_cell(page, "GB/s");
    gs_cell(page, "%s", "");
    gs_end_table(page);
}

static void write_providers(gs_page *page, const json_t *providers) {
    static const char *const keys[] = {"status", "version", "isa", "reason"};
    gs_begin_table(page, "<Provider|<!Status|<Version|<ISA|<Reason", false);
    for (size_t i = 0; i < json_array_size(providers); i++) {
        const json_t *provider = json_array_get(providers, i);
        gs_provider_text name = gs_provider_with_handicap(gs_get_text(provider, "name"),
                                                          gs_get_text(provider, "handicap"));
        gs_cell(page, "%s", name.text);
        for (size_t key = 0; key < GS_COUNT(keys); key++)
            gs_cell(page, "%s", gs_get_text(provider, keys[key]));
    }
    gs_end_table(page);
}

void gs_write_hardware_page(gs_page *page, const json_t *devices) {
    GS_STRING(title);
    const char *first = gs_get_text(json_array_get(devices, 0), "device");
    gs_add(&title, "Hardware report%s%s", first[0] ? ": " : "", first);
    gs_begin_page(page, gs_text(&title));
    gs_verdict(page, GS_NEUTRAL,
               "No GEMM was measured: these are each device's peaks, and the providers that can "
               "run on it.");
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const json_t *device = json_array_get(devices, i);
        const json_t *timers = json_object_get(device, "timers");
        GS_STRING(heading);
        GS_STRING(timer_names);
        gs_add(&heading, "%s: %s", gs_get_text(device, "device_id"),
               gs_get_text(device, json_is_array(timers) ? "device" : "status"));
        gs_heading(page, gs_text(&heading));
        if (!json_is_array(timers)) {
            gs_paragraph(page, "Reason: %s.", gs_get_text(device, "reason"));
            continue;
        }
        for (size_t t = 0; t < json_array_size(timers); t++)
            gs_add_item(&timer_names, ", ", "%s", json_string_value(json_array_get(timers, t)));
        gs_paragraph(page, "Details: %s. Timers: %s.", gs_get_text(device, "details"),
                     gs_text(&timer_names));
        write_peaks(page, device);
        write_providers(page, json_object_get(device, "providers"));
    }
    gs_end_page(page);
}
