#include "report/hardware_page.h"

#include "results/row.h"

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
    static const char *const keys[] = {"name", "status", "version", "isa", "reason"};
    gs_begin_table(page, "<Provider|<Status|<Version|<ISA|<Reason", false);
    for (size_t i = 0; i < json_array_size(providers); i++)
        for (size_t key = 0; key < GS_COUNT(keys); key++)
            gs_cell(page, "%s", gs_get_text(json_array_get(providers, i), keys[key]));
    gs_end_table(page);
}

void gs_write_hardware_page(gs_page *page, const json_t *devices) {
    gs_begin_page(page, "Hardware report");
    gs_paragraph(page, "No GEMM was measured.");
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const json_t *device = json_array_get(devices, i);
        const json_t *timers = json_object_get(device, "timers");
        char heading[256], timer_names[128] = "";
        GS_FORMAT(heading, "%s: %s", gs_get_text(device, "device_id"),
                  gs_get_text(device, json_is_array(timers) ? "device" : "status"));

        gs_heading(page, heading);
        if (!json_is_array(timers)) {
            gs_paragraph(page, "Reason: %s.", gs_get_text(device, "reason"));
            continue;
        }
        for (size_t t = 0; t < json_array_size(timers); t++)
            gs_append(timer_names, sizeof timer_names, ", ", "%s",
                      json_string_value(json_array_get(timers, t)));
        gs_paragraph(page, "Details: %s. Timers: %s.", gs_get_text(device, "details"), timer_names);
        write_peaks(page, device);
        write_providers(page, json_object_get(device, "providers"));
    }
    gs_end_page(page);
}
