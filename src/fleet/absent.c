/* Hosts and devices that should have results, and have none. */
#include "fleet/stages.h"
#include "results/likeness.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* node2 comes before node10, and NULL last. */
static int order_names(const char *a, const char *b) {
    return a == b ? 0 : a && b ? strverscmp(a, b) : a ? -1 : 1;
}

static int by_place(const void *left, const void *right) {
    const gs_unit *a = left, *b = right;
    int order = order_names(a->host, b->host);
    if (!order) order = order_names(a->device_id, b->device_id);
    if (!order) order = (a->presence == GS_UNREADABLE) - (b->presence == GS_UNREADABLE);
    if (!order) order = GS_ORDER(fmax(a->rank, -1), fmax(b->rank, -1));
    if (!order) order = order_names(a->uuid, b->uuid);
    return order ? order : order_names(a->reason, b->reason);
}

static void sort_units(gs_fleet *fleet) {
    qsort(fleet->units, fleet->unit_count, sizeof *fleet->units, by_place);
}

/* A host's devices of one kind. `cpu` beside its own NUMA nodes is no further device. */
typedef struct span {
    size_t first, count;
} span;

static span devices_of(const gs_fleet *fleet, size_t first, size_t end) {
    span most = {first, 0};
    for (size_t next = first; first < end; first = next) {
        const char *id = fleet->units[next++].device_id;
        if (!gs_is_under_terms(fleet, &fleet->units[first])) continue;
        while (next < end && gs_is_under_terms(fleet, &fleet->units[next]) &&
               gs_family_length(fleet->units[next].device_id) == gs_family_length(id) &&
               strncmp(fleet->units[next].device_id, id, gs_family_length(id)) == 0)
            next++;
        if (next - first > most.count) most = (span){first, next - first};
    }
    return most;
}

static bool has_id(const gs_fleet *fleet, span host, const char *id) {
    for (size_t i = 0; i < host.count; i++)
        if (fleet->units[host.first + i].device_id == id) return true;
    return false;
}

/* The first host that has as many devices as expected, each with an id of its own. */
static span model_host(const gs_fleet *fleet) {
    for (size_t first = 0; first < fleet->unit_count; first = gs_end_of_host(fleet, first)) {
        span host = devices_of(fleet, first, gs_end_of_host(fleet, first));
        bool sound = host.count == (size_t)fleet->terms.devices;
        for (size_t i = 1; sound && i < host.count; i++)
            sound = fleet->units[host.first + i].device_id !=
                    fleet->units[host.first + i - 1].device_id;
        if (sound) return host;
    }
    return (span){0};
}

static gs_status add_missing(gs_fleet *fleet, const char *host, const char *id, const char *reason,
                             gs_error *err) {
    gs_unit missing = {.presence = GS_NOT_SEEN,
                       .host = host,
                       .device_id = id,
                       .ruling = GS_RULED_MISSING,
                       .reason = reason};
    return gs_add_unit(fleet, missing, err);
}

/* They are given the ids that a whole host has, if those account for them exactly. */
static gs_status fill_host(gs_fleet *fleet, const char *host, span present, span model,
                           const char *reason, gs_error *err) {
    size_t lacking = (size_t)fleet->terms.devices - present.count, unused = 0;
    for (size_t i = 0; i < model.count; i++)
        unused += !has_id(fleet, present, fleet->units[model.first + i].device_id);
    for (size_t i = 0; i < model.count && unused == lacking; i++) {
        const char *id = fleet->units[model.first + i].device_id;
        if (!has_id(fleet, present, id)) GS_TRY(add_missing(fleet, host, id, reason, err));
    }
    for (size_t i = 0; i < lacking && unused != lacking; i++)
        GS_TRY(add_missing(fleet, host, NULL, reason, err));
    return GS_OK;
}

/* A node that finds no accelerator falls back to its CPU, which is held to no floor or soak. */
static bool escapes_terms(const gs_fleet *fleet, size_t first, size_t end) {
    if (fleet->terms.min_tflops == 0 && fleet->terms.soak_s == 0) return false;
    for (size_t i = first; i < end; i++)
        if (fleet->units[i].rated) return true;
    return false;
}

gs_status gs_add_absent(gs_fleet *fleet, gs_error *err) {
    if (fleet->unit_count) sort_units(fleet);
    size_t expected = (size_t)fleet->terms.devices, count = fleet->unit_count;
    span model = expected ? model_host(fleet) : (span){0};
    for (size_t first = 0, end = 0; first < count; first = end) {
        end = (size_t)gs_min((int64_t)gs_end_of_host(fleet, first), (int64_t)count);
        span present = devices_of(fleet, first, end);
        if (fleet->units[first].host_is_guess) continue;
        if (present.count > fleet->most_devices) fleet->most_devices = present.count;
        if (!fleet->fewest_on || present.count < fleet->fewest_devices) {
            fleet->fewest_devices = present.count;
            fleet->fewest_on = fleet->units[first].host;
        }
        if (present.count < expected)
            GS_TRY(fill_host(fleet, fleet->units[first].host, present, model,
                             gs_fleet_text(fleet, "the host has results for %zu of %zu devices",
                                           present.count, expected),
                             err));
        else if (present.count == 0 && escapes_terms(fleet, first, end))
            GS_TRY(add_missing(fleet, fleet->units[first].host, NULL,
                               "the host has results for its CPU alone", err));
    }
    const char *name = NULL, *reason = "the host has no results";
    json_t *found = NULL;
    json_object_foreach(fleet->expected, name, found) {
        if (json_is_true(found)) continue;
        const char *host = gs_intern(fleet->texts, name);
        GS_TRY(expected ? fill_host(fleet, host, (span){0}, model, reason, err)
                        : add_missing(fleet, host, NULL, reason, err));
    }
    sort_units(fleet);
    return GS_OK;
}
