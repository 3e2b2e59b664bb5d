#include "fleet/stages.h"
#include "fleet/words.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_UNITS = 1000000 };

const char *const gs_ruling_names[] = {"ok", "missing", "slow", "failed", "wrong"};
const char *const gs_test_names[] = {"run", "peak", "soak"};

size_t gs_end_of_host(const gs_fleet *fleet, size_t first) {
    size_t end = first;
    while (end < fleet->unit_count && fleet->units[end].host == fleet->units[first].host)
        end++;
    return end;
}

bool gs_is_rated(const gs_attempt *t) {
    return t->standing == GS_STANDS && t->rate > 0;
}

double gs_ratio_of(const gs_attempt *t) {
    return t && t->peers && t->peers->devices > 1 ? t->rate / t->peers->reference : NAN;
}

double gs_tflops_of(const gs_task *task, double rate) {
    return task->operations > 0 ? rate : NAN;
}

gs_status gs_add_unit(gs_fleet *fleet, gs_unit unit, gs_error *err) {
    if (fleet->unit_count == MOST_UNITS)
        return gs_fail(err, GS_UNSUPPORTED, "the limit is %d devices", MOST_UNITS);
    GS_TRY(GS_RESERVE(fleet->units, fleet->unit_capacity, fleet->unit_count + 1, err));
    unit.worst_ratio = NAN;
    if (unit.presence != GS_MEASURED) unit.rank = unit.began = unit.ended = NAN;
    fleet->units[fleet->unit_count++] = unit;
    return GS_OK;
}

const char *gs_fleet_text(gs_fleet *fleet, const char *format, ...) {
    char text[1600];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    /* A path need not be UTF-8. */
    json_t *holder = json_object();
    gs_set_text(holder, "text", gs_mend_text(text));
    const char *kept = gs_intern(fleet->texts, gs_get_text(holder, "text"));
    json_decref(holder);
    return kept;
}

size_t gs_family_length(const char *device_id) {
    size_t length = strcspn(device_id, ":@");
    return length + (device_id[length] != '\0');
}

bool gs_is_accelerator(const char *device_id) {
    return device_id && strchr(device_id, ':') && strncmp(device_id, "cpu", 3) != 0;
}

bool gs_is_under_terms(const gs_fleet *fleet, const gs_unit *m) {
    if (m->presence != GS_MEASURED || !m->device_id) return false;
    return fleet->has_accelerators ? gs_is_accelerator(m->device_id)
                                   : strncmp(m->device_id, "cpu", 3) == 0;
}

static gs_status read_all(gs_fleet *fleet, const json_t *paths, json_t *found, gs_error *err) {
    if (fleet->terms.host_list) GS_TRY(gs_read_host_list(fleet, err));
    GS_TRY(gs_find_result_files(paths, fleet->terms.host_list, found, err));
    GS_TRY(gs_read_attempts(fleet, found, err));
    if (fleet->attempt_count + fleet->unit_count + json_object_size(fleet->expected) > 0)
        return GS_OK;
    return gs_fail(err, GS_INVALID, "%.300s: expected results in .jsonl or .csv files",
                   json_string_value(json_array_get(paths, 0)));
}

gs_status gs_merge_fleet(gs_fleet *fleet, const json_t *paths, gs_error *err) {
    fleet->texts = json_object();
    fleet->files = json_array();
    fleet->expected = json_object();
    fleet->strangers = json_object();
    json_t *found = json_array();
    gs_status status = found && fleet->texts && fleet->files && fleet->expected && fleet->strangers
                           ? read_all(fleet, paths, found, err)
                           : gs_out_of_memory(err);
    json_decref(found);
    GS_TRY(status);
    GS_TRY(gs_gather_devices(fleet, err));
    gs_settle_retests(fleet);
    gs_mark_departures(fleet);
    GS_TRY(gs_group_peers(fleet, err));
    GS_TRY(gs_judge_devices(fleet, err));
    gs_place_hosts(fleet);
    GS_TRY(gs_add_absent(fleet, err));
    for (size_t i = 0; i < fleet->unit_count; i++)
        fleet->counts[fleet->units[i].ruling]++;
    return GS_OK;
}

void gs_fleet_free(gs_fleet *fleet) {
    for (size_t i = 0; i < fleet->task_count; i++)
        free(fleet->tasks[i]);
    for (size_t i = 0; i < fleet->attempt_count; i++)
        free(fleet->attempts[i].moments);
    free(fleet->tasks);
    free(fleet->attempts);
    free(fleet->peers);
    free(fleet->units);
    json_decref(fleet->texts);
    json_decref(fleet->files);
    json_decref(fleet->expected);
    json_decref(fleet->strangers);
    *fleet = (gs_fleet){0};
}
