/* gemmscope devices */
#include "backend/python/python.h"
#include "cli/cli.h"
#include "cli/measuring.h"
#include "cli/outputs.h"
#include "engine/supervisor/device_limits.h"
#include "report/report.h"
#include "results/device_spec_rows.h"
#include "results/summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static json_t *new_device_row(const char *kind) {
    static const char *const keys[] = {"device_id",   "status",     "reason",    "device",
                                       "details",     "threads",    "peak_gbps", "peak_tflops",
                                       "peak_source", "peak_basis", "timers",    "providers"};
    json_t *row = json_object();
    for (size_t i = 0; i < GS_COUNT(keys); i++)
        json_object_set_new(row, keys[i], json_null());
    gs_set_text(row, "device_id", kind);
    return row;
}

static void set_status(json_t *row, gs_status status, const gs_error *err) {
    gs_set_text(row, "status", status == GS_OK ? "ok" : status == GS_ABSENT ? "absent" : "failed");
    gs_set_text(row, "reason", status == GS_OK ? NULL : err->text);
}

static void add_peaks(gs_worker_group *workers, json_t *row) {
    json_t *rates = json_object();
    json_t *bases = json_object();
    for (gs_dtype type = 0; (int)type < GS_DTYPE_COUNT; type++) {
        if (gs_is_weight_type(type)) continue; /* No product has such a math. */
        gs_peak peak = gs_peak_tflops(workers, type, 0);
        if (isnan(peak.rate) && peak.measured)
            gs_warn("%s has no %s peak: %s", workers->device.id, gs_dtype_name(type), peak.basis);
        if (isnan(peak.rate)) continue;
        gs_set_number(rates, gs_dtype_name(type), peak.rate);
        if (!gs_get_text(row, "peak_source")[0]) gs_set_text(row, "peak_source", peak.source);
        /* A note that applies to this type alone. */
        if (strcmp(gs_get_text(row, "peak_source"), peak.source) != 0)
            gs_append(peak.basis, sizeof peak.basis, "; ", "%s", peak.source);
        gs_set_text(bases, gs_dtype_name(type), peak.basis);
    }
    json_object_set_new(row, "peak_tflops", rates);
    json_object_set_new(row, "peak_basis", bases);
    gs_set_number(row, "peak_gbps", gs_peak_gbps(workers, 3).rate);
}

static gs_status add_providers(gs_worker_group *workers, const json_t *named, json_t *row,
                               gs_error *err) {
    for (size_t i = 0; i < json_array_size(named); i++)
        GS_TRY(gs_add_provider(workers, json_string_value(json_array_get(named, i)), err));
    for (const gs_provider_entry *entry = workers->backend->providers; !named && entry->name;
         entry++)
        /* A framework takes seconds to import, so it is checked only if it is named. */
        if (!entry->argument && !gs_runs_in_python(entry))
            GS_TRY(gs_add_provider(workers, entry->name, err));
    json_t *providers = json_array();
    json_object_set_new(row, "providers", providers);
    for (int slot = 0; slot < workers->listed_count; slot++) {
        gs_status status = gs_load_slot(workers, slot, err);
        if (status != GS_OK && named) {
            gs_add_context(err, "cannot use provider %.200s", workers->providers[slot].name);
            return status;
        }
        json_t *provider = json_object();
        gs_set_text(provider, "name", workers->providers[slot].name);
        set_status(provider, status, err);
        gs_set_text(provider, "version", workers->providers[slot].info.version);
        gs_set_text(provider, "isa", workers->providers[slot].info.isa);
        gs_set_text(provider, "handicap", workers->providers[slot].info.handicap);
        json_array_append_new(providers, provider);
    }
    return gs_was_interrupted() ? gs_fail(err, GS_INTERRUPTED, "interrupted") : GS_OK;
}

static gs_status describe(gs_worker_group *workers, const gs_device_choice *options, json_t *row,
                          gs_error *err) {
    const gs_device_info *device = &workers->device;
    gs_set_text(row, "device_id", device->id);
    gs_set_text(row, "device", device->name);
    gs_set_text(row, "details", device->details);
    if (device->threads > 0) gs_set_integer(row, "threads", device->threads);
    if (device->caution[0]) gs_warn("%s", device->caution);
    json_t *timers = json_array();
    for (int timer = 0; timer < GS_TIMER_COUNT; timer++)
        if (device->timers[timer])
            json_array_append_new(timers, json_string(gs_timer_names[timer]));
    json_object_set_new(row, "timers", timers);
    add_peaks(workers, row);
    return add_providers(workers, options->providers, row, err);
}

static void print_providers(const json_t *providers) {
    for (size_t i = 0; i < json_array_size(providers); i++) {
        const json_t *provider = json_array_get(providers, i);
        char text[1024];
        gs_provider_text name = gs_provider_with_handicap(gs_get_text(provider, "name"),
                                                          gs_get_text(provider, "handicap"));
        GS_FORMAT(text, "  %-11s%-13s  %s", i ? "" : "providers", name.text,
                  gs_get_text(provider, "status"));
        static const char *const notes[] = {"reason", "version", "isa"};
        for (size_t note = 0; note < GS_COUNT(notes); note++)
            if (gs_get_text(provider, notes[note])[0])
                gs_append(text, sizeof text, ": ", "%s", gs_get_text(provider, notes[note]));
        gs_print_line(stdout, "%s", text);
    }
}

static void print_description(const json_t *row) {
    if (strcmp(gs_get_text(row, "status"), "ok") != 0) {
        gs_print_line(stdout, "%s: %s: %s", gs_get_text(row, "device_id"),
                      gs_get_text(row, "status"), gs_get_text(row, "reason"));
        return;
    }
    gs_print_line(stdout, "%s: %s, %s", gs_get_text(row, "device_id"), gs_get_text(row, "device"),
                  gs_get_text(row, "details"));
    const char *heading = "peaks";
    const char *type = NULL;
    json_t *rate = NULL;
    json_object_foreach(json_object_get(row, "peak_tflops"), type, rate) {
        const char *basis = gs_get_text(json_object_get(row, "peak_basis"), type);
        gs_print_line(stdout, "  %-11s%-14s %7.5g TFLOPS, %s%s%s", heading, type,
                      json_number_value(rate), gs_get_text(row, "peak_source"),
                      basis[0] ? ": " : "", basis);
        heading = "";
    }
    if (!isnan(gs_get_number(row, "peak_gbps")))
        printf("  %-11s%-14s %7.4g GB/s\n", heading, "memory", gs_get_number(row, "peak_gbps"));
    const json_t *timers = json_object_get(row, "timers");
    printf("  %-11s", "timers");
    for (size_t i = 0; i < json_array_size(timers); i++)
        printf("%s%s", i ? ", " : "", json_string_value(json_array_get(timers, i)));
    putchar('\n');
    print_providers(json_object_get(row, "providers"));
}

/* An absent back end is a row like any other, unless it is the one that the user asked for. */
static gs_status probe(const gs_device_choice *options, const gs_catalog *catalog, const char *kind,
                       int ordinal, int *device_count, json_t *rows, gs_error *err) {
    gs_worker_group *workers = gs_allocate(1, sizeof *workers);
    gs_device_options device = options->device;
    gs_watchdog watchdog = gs_watchdog_for_interrupts(options);
    GS_FORMAT(device.kind, "%s", kind);
    device.ordinal = ordinal;
    char id[32];
    gs_format(id, sizeof id, ordinal > 0 ? "%s:%d" : "%s", kind, ordinal);
    json_t *row = new_device_row(id);
    gs_status status = gs_worker_group_open(workers, &device, &watchdog, (gs_barrier_slot){0}, err);
    bool opened = status == GS_OK;
    if (opened) gs_apply_user_peaks(catalog, workers);
    if (opened) status = describe(workers, options, row, err);
    if (!device.numbered) *device_count = (int)gs_max(*device_count, workers->device.device_count);
    gs_worker_group_close(workers);
    free(workers);
    set_status(row, status, err);
    /* Those that are here come first. */
    size_t place = 0;
    while (place < json_array_size(rows) &&
           (status != GS_OK || gs_get_text(json_array_get(rows, place), "device")[0]))
        place++;
    json_array_insert_new(rows, place, row);
    bool asked_for = opened || (options->device.kind[0] && *device_count == 1);
    bool only_a_row = !asked_for && (status == GS_ABSENT || status == GS_DEVICE);
    return only_a_row ? GS_OK : status;
}

static gs_status draw_hardware(gs_page *page, const void *rows, gs_error *err) {
    if (page->markup == GS_SVG)
        return gs_fail(err, GS_INVALID, "with --skip-benchmark there is no chart to draw");
    gs_write_hardware_page(page, rows);
    return GS_OK;
}

int gs_describe_devices(const gs_io_options *io, const gs_device_choice *options) {
    for (int i = 0; i < io->output_count; i++)
        gs_warn("%s is not written: with --skip-benchmark there are no rows", io->outputs[i]);
    gs_error err;
    gs_catalog catalog;
    gs_pages pages = {0};
    gs_status status = gs_load_catalog(options->device_table, gs_warn, &catalog, &err);
    if (status == GS_OK) status = gs_open_pages(io, &pages, &err);
    json_t *rows = json_array();
    for (const gs_backend *const *backend = gs_backends; *backend && status == GS_OK; backend++) {
        if (options->device.kind[0] && *backend != gs_find_backend(options->device.kind)) continue;
        for (int i = 0, count = 1; i < count && status == GS_OK; i++)
            status = probe(options, &catalog, (*backend)->kind, options->device.ordinal + i, &count,
                           rows, &err);
    }

    for (size_t i = 0; i < json_array_size(rows) && status == GS_OK; i++) {
        if (io->format == GS_TABLE)
            print_description(json_array_get(rows, i));
        else
            gs_print_row(io->format, i == 0, json_incref(json_array_get(rows, i)));
    }
    if (status == GS_OK) status = gs_write_pages(&pages, draw_hardware, rows, &err);
    gs_close_pages(&pages);
    gs_catalog_free(&catalog);
    json_decref(rows);
    return gs_report(status, &err);
}

typedef struct devices_options {
    gs_io_options io;
    gs_device_choice devices;
    bool known;
} devices_options;

static int devices_main(const void *given) {
    const devices_options *options = given;
    return options->known ? gs_list_known_devices(options->devices.device_table, options->io.format)
                          : gs_describe_devices(&options->io, &options->devices);
}

/* clang-format off */
static const gs_option known_options[] = {
    {"--known", NULL, "list the table of peaks, and not the devices that are here",
        gs_switch_option, GS_MEMBER(devices_options, known)},
    {0},
};

static const gs_option_set known_set = {.options = known_options};

const gs_command gs_devices_command = {
    "devices", "", "this machine's devices, peaks and providers", sizeof(devices_options),
    {GS_USE(gs_device_choice_set, devices_options, devices, .except = "--expect-devices"), {.set = &known_set},
     GS_USE(gs_backend_set, devices_options, devices, .except = "--precision --shards --shard --dump"),
     {.set = &gs_output_set, .except = "--output --overwrite"}},
    {{"--device", "cpu, cpu:N, cuda:N, tpu:N or pjrt:N"}},
    .run = devices_main,
    .group = "List",
    .examples = {"",
                 "--known"}};
/* clang-format on */
