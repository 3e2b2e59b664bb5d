#include "cli/recordings.h"

#include "cli/cli.h"
#include "cli/columns.h"

#include <math.h>
#include <string.h>

void gs_set_recorded_device(json_t *row, const gs_profile *profile) {
    bool is_timed = !isnan(GS_GET(row, recorded_us)) || !isnan(GS_GET(row, recorded_total_us));
    GS_SET(row, recorded_device, is_timed ? gs_recorded_device(profile) : NULL);
}

typedef struct library_search {
    unsigned wanted;
    bool wants_pytorch;
    gs_error pytorch_error;
    const gs_device_context *first;
    gs_error errors[GS_LIBRARIES]; /* Those of the first device. */
} library_search;

static bool has_provider(const gs_backend *backend, const char *name) {
    const gs_provider_entry *entry = NULL;
    const char *argument = NULL;
    return gs_find_provider(backend, name, &entry, &argument, &(gs_error){0}) == GS_OK;
}

static void try_libraries(gs_device_context *dev, void *context) {
    library_search *search = context;
    gs_worker_group *workers = &dev->workers;
    if (search->wants_pytorch) {
        gs_error err = {GS_OK, ""};
        err.status = gs_try_provider(workers, "torch", &err);
        if (dev == search->first) search->pytorch_error = err;
    }
    for (gs_library i = 0; i < GS_LIBRARIES; i++) {
        if (!(search->wanted >> i & 1)) continue;
        gs_error err = {GS_OK, ""};
        if (has_provider(workers->backend, gs_libraries[i].provider))
            err.status = gs_try_provider(workers, gs_libraries[i].provider, &err);
        else
            gs_set_error(&err, GS_ABSENT, "gemmscope has no provider for it on %s",
                         workers->device.id);
        if (dev == search->first) search->errors[i] = err;
    }
    /* Not every GPU has a native kernel, and the replay can do without. */
    if (workers->listed_count > 0 && has_provider(workers->backend, "native"))
        gs_try_provider(workers, "native", &(gs_error){0});
}

void gs_add_recorded_libraries(gs_device_set *devices, const gs_profile *profile) {
    library_search search = {.wanted = profile->libraries | profile->possible_libraries,
                             .first = gs_first_working_device(devices)};
    search.wants_pytorch =
        profile->is_pytorch && has_provider(search.first->workers.backend, "torch");
    if (!search.wanted && !search.wants_pytorch) return;
    gs_run_on_each_device(devices, try_libraries, &search);
    bool has_pytorch = search.wants_pytorch && search.pytorch_error.status == GS_OK;
    if (has_pytorch)
        gs_tell("it was recorded with PyTorch, and is replayed on that: %s",
                search.first->workers.providers[0].info.version);
    else if (search.wants_pytorch)
        gs_tell("it was recorded with PyTorch, but cannot be replayed on that: %s",
                search.pytorch_error.text);
    GS_STRING(possible);
    for (gs_library i = 0; i < GS_LIBRARIES; i++) {
        const char *name = gs_libraries[i].name;
        bool is_here = search.errors[i].status == GS_OK;
        if (profile->libraries >> i & 1 && is_here)
            gs_tell("it was recorded on %s, and is replayed on that", name);
        else if (profile->libraries >> i & 1)
            gs_tell("it was recorded on %s, but is NOT replayed on that: %s", name,
                    search.errors[i].text);
        else if (profile->possible_libraries >> i & 1)
            gs_add_item(&possible, " or ", "%s (%s)", name,
                        is_here ? "found here" : "not found here, so NOT replayed");
    }
    if (possible.length && !has_pytorch)
        gs_tell("it does not name the library of %s GEMMs, which may be %s",
                profile->libraries ? "some" : "its", gs_text(&possible));
}

gs_account gs_account_for_replay(const gs_sweep *sweep, const gs_catalog *catalog,
                                 const gs_worker_group *workers, const char *host,
                                 const gs_collection *replays) {
    if (!gs_has_recorded_times(sweep) || replays->count == 0) return (gs_account){0};
    const gs_device_spec *spec = gs_catalog_find(catalog, workers->device.name);
    gs_compared_device device =
        spec ? gs_device_of_spec(catalog, spec, 0) : (gs_compared_device){0};
    device.name = workers->device.name;
    device.host = host;
    if (strcmp(workers->backend->kind, "cpu") == 0) device.kind = GS_KIND_CPU;
    if (workers->device.capability) device.kind = GS_KIND_GPU;
    gs_lost_time lost;
    gs_find_lost_time(sweep, catalog, &device, replays, &lost);
    gs_account account = gs_write_account(&lost);
    gs_lost_time_free(&lost);
    return account;
}

void gs_print_account(FILE *out, const gs_account *account) {
    enum { INDENT = 3 };
    if (!account->cells) return;
    gs_print_conclusion(out, GS_NEUTRAL, "%s", gs_text(&account->title));
    for (size_t i = 0; i < json_array_size(account->sentences); i++)
        gs_print_wrapped(out, 2, json_string_value(json_array_get(account->sentences, i)));
    gs_columns table = gs_start_columns(gs_text(&account->headings));
    for (size_t i = 0; i < json_array_size(account->cells); i++)
        gs_add_cell(&table, "%s", json_string_value(json_array_get(account->cells, i)));
    fputc('\n', out);
    gs_print_columns(out, &table);
    gs_print_wrapped(out, 0, gs_text(&account->legend));
    if (json_array_size(account->findings) > 0) {
        fputc('\n', out);
        gs_print_line(out, GS_SAVINGS_LEAD);
    }
    for (size_t i = 0; i < json_array_size(account->findings); i++) {
        const json_t *finding = json_array_get(account->findings, i);
        GS_STRING(text);
        gs_print_line(out, "%zu. %s", i + 1, gs_get_text(finding, "lead"));
        gs_add(&text, "%s.", gs_get_text(finding, "evidence"));
        gs_print_wrapped(out, INDENT, gs_text(&text));
        gs_string_clear(&text);
        gs_add(&text, "Try %s.", gs_get_text(finding, "action"));
        gs_print_wrapped(out, INDENT, gs_text(&text));
    }
}
