#include "report/report.h"

#include "model/row.h"
#include "report/findings.h"
#include "results/summary.h"

#include <string.h>

static void write_opening(gs_page *page, const gs_report_model *model) {
    const gs_collection *all = model->all;
    uint32_t machines = 0;
    for (size_t i = 0; i < model->setup_count; i++)
        machines = (uint32_t)gs_max(machines, model->setups[i].machine + 1);
    GS_STRING(title);
    if (machines == 1)
        gs_add(&title, "GEMM report: %s", gs_machine_name(model, all->rows));
    else
        gs_add(&title, "GEMM report: %zu set-ups", model->setup_count);
    gs_begin_page(page, gs_text(&title));

    enum { MOST_FILES = 6 };
    GS_STRING(counts);
    GS_STRING(files);
    char dates[64] = "";
    for (gs_outcome status = 0; status < GS_OUTCOMES; status++)
        if (model->counts[status])
            gs_add_item(&counts, ", ", "%zu %s", model->counts[status], gs_outcome_names[status]);
    const char *first = "", *last = "";
    size_t file_count = 0;
    for (const gs_result *r = all->rows; r < all->rows + all->count; r++) {
        if (r->date[0] && (!first[0] || strcmp(r->date, first) < 0)) first = r->date;
        if (strcmp(r->date, last) > 0) last = r->date;
        if (r->file && (r == all->rows || r->file != r[-1].file) && file_count++ < MOST_FILES)
            gs_add_item(&files, ", ", "%s", basename(r->file));
    }
    if (file_count > MOST_FILES) gs_add(&files, " and %zu more", file_count - MOST_FILES);
    if (first[0])
        GS_FORMAT(dates, " Measured %s%s%s.", first, strcmp(first, last) != 0 ? " to " : "",
                  strcmp(first, last) != 0 ? last : "");
    gs_paragraph(page, "%zu row%s%s%s: %s.%s", all->count, gs_plural((int64_t)all->count),
                 files.length ? " from " : "", gs_text(&files), gs_text(&counts), dates);
}

gs_status gs_write_report(gs_page *page, const gs_report_model *model, gs_error *err) {
    if (page->markup == GS_SVG) return gs_draw_rooflines(page, model, err);
    write_opening(page, model);
    gs_write_lost_time(page, model->account);
    gs_write_findings(page, model);
    gs_write_setups(page, model);
    gs_write_workloads(page, model);
    gs_write_bests(page, model);
    gs_write_usual_times(page, model);
    if (page->markup == GS_HTML) {
        GS_TRY(gs_draw_rooflines(page, model, err));
        gs_draw_curves(page, model);
        gs_draw_heat_maps(page, model);
    }
    gs_draw_side_by_side(page, model);
    gs_write_losses(page, model);
    gs_write_code_table(page, model);
    gs_write_all_rows(page, model);
    gs_end_page(page);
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
    gs_begin_table(page, "<Provider|<Status|<Version|<ISA|<Reason", false);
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
    gs_begin_page(page, "Hardware report");
    gs_paragraph(page, "No GEMM was measured.");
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
