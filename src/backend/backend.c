#include "backend/backend.h"

#include "backend/library.h"
#include "base/text.h"
#include "model/devices/device_spec.h"

#include <math.h>
#include <string.h>
#include <strings.h>

const char *const gs_timer_names[GS_TIMER_COUNT] = {"host", "event", "trace", "event-naive"};

const char *const gs_throttle_names[] = {"idle",        "clock_setting", "power_cap",
                                         "hw_slowdown", "sync_boost",    "sw_thermal",
                                         "hw_thermal",  "power_brake",   "display_clock"};

const char *const gs_precision_names[GS_PRECISION_COUNT] = {"default", "high", "highest"};
const char *const gs_shard_axis_names[GS_SHARD_K + 1] = {"m", "n", "k"};

const gs_backend *gs_find_backend(const char *kind) {
    for (const gs_backend *const *backend = gs_backends; *backend; backend++)
        if (strcasecmp((*backend)->kind, kind) == 0) return *backend;
    return NULL;
}

gs_status gs_check_guards(const unsigned char *before, const unsigned char *after, gs_error *err) {
    /* A larger distance is the more telling, so the search begins at the far ends. */
    for (int distance = GS_GUARD_BYTES; distance > 0; distance--) {
        bool is_after = after[distance - 1] != GS_GUARD_VALUE;
        if (!is_after && before[GS_GUARD_BYTES - distance] == GS_GUARD_VALUE) continue;
        return gs_fail(err, GS_WRONG, "%s %d byte%s %s",
                       distance == GS_GUARD_BYTES ? "at least" : "up to", distance,
                       gs_plural(distance), is_after ? "past the end" : "before the start");
    }
    return GS_OK;
}

gs_status gs_name_stray_write(gs_status status, const char *buffer, gs_error *err) {
    if (status == GS_WRONG) gs_add_context(err, "the provider wrote outside %s", buffer);
    return status;
}

const gs_device_options gs_default_device_options = {.shards = 1};

static bool is_set(const gs_option *option, const gs_device_options *options) {
    return memcmp((const char *)options + option->offset,
                  (const char *)&gs_default_device_options + option->offset, option->size) != 0;
}

gs_status gs_refuse_other_options(const gs_backend *backend, const gs_device_options *options,
                                  gs_error *err) {
    const gs_option *own = backend->options;
    for (const gs_backend *const *other = gs_backends; *other; other++)
        for (const gs_option *option = (*other)->options;
             option && (*other)->options != own && option->flag; option++)
            if (is_set(option, options))
                return gs_fail(err, GS_INVALID, "%s is for %s, not %s", option->flag,
                               (*other)->options_are_for, options->kind);
    return GS_OK;
}

const char *gs_implied_device_kind(const gs_device_options *options) {
    const char *kind = "";
    /* The last wins, so that --pjrt-plugin means any PJRT device, and not a TPU. */
    for (const gs_backend *const *backend = gs_backends; *backend; backend++)
        for (const gs_option *option = (*backend)->options; option && option->flag; option++)
            if (option->traits & GS_IMPLIES_DEVICE && is_set(option, options))
                kind = (*backend)->kind;
    return kind;
}

gs_status gs_set_cores(gs_device_options *options, const char *list, gs_error *err) {
    if (!list[0] || strlen(list) >= sizeof options->cores)
        return gs_refuse_text(list, "a short list such as 0-3,8", err);
    GS_FORMAT(options->cores, "%s", list);
    return GS_OK;
}

gs_peak gs_published_peak(const gs_device_spec *spec, double rate, double headroom) {
    if (!(rate > 0)) return (gs_peak){.rate = NAN};
    gs_peak peak = {.rate = rate, .headroom = headroom};
    GS_FORMAT(peak.source, "%s", spec->derived ? "derived" : "datasheet");
    GS_FORMAT(peak.basis, "%s", gs_chip_share(spec).text);
    return peak;
}

gs_status gs_open_on_context(const gs_target *target, gs_provider_info *info, void **state,
                             gs_error *err) {
    (void)info, (void)err;
    *state = target->context;
    return GS_OK;
}

const gs_provider_entry *gs_default_provider(const gs_backend *backend, gs_op op) {
    for (const gs_provider_entry *row = backend->providers; row->name; row++)
        if (row->operators[op]) return row;
    return backend->providers;
}

bool gs_has_library_path(const gs_provider_entry *entry, const char *argument) {
    return entry->name[0] && !entry->argument && argument[0];
}

gs_status gs_refuse_library_path(const gs_provider_entry *entry, gs_error *err) {
    return gs_fail(err, GS_INVALID, "%s has no vendor's library for @PATH to choose", entry->name);
}

gs_status gs_find_provider(const gs_backend *backend, const char *spec,
                           const gs_provider_entry **entry, const char **argument, gs_error *err) {
    size_t length = strcspn(spec, ":@");
    *argument = spec[length] ? spec + length + 1 : "";
    GS_STRING(choices);
    for (const gs_provider_entry *row = backend->providers; row->name; row++) {
        bool is_named = strlen(row->name) == length && strncasecmp(row->name, spec, length) == 0;
        bool has_path = spec[length] == '@';
        if (is_named && has_path && (row->argument || !backend->locate_library))
            return gs_refuse_library_path(row, err);
        /* NAME@$UNSET in a script must not silently select the system's library. */
        if (is_named && has_path && !**argument)
            return gs_fail(err, GS_INVALID, "%s@ needs a file or folder after the @", row->name);
        if (is_named && (has_path || (row->argument != NULL) == (**argument != '\0'))) {
            *entry = row;
            return GS_OK;
        }
        gs_add_item(&choices, ", ", "%s", row->name);
        if (row->argument) gs_add(&choices, ":%s", row->argument);
    }
    if (backend->library && gs_names_library(spec)) {
        *entry = backend->library;
        *argument = spec;
        return GS_OK;
    }
    if (backend->library) gs_add_item(&choices, ", ", "./LIBRARY.so");
    return gs_fail(err, GS_INVALID,
                   "unknown provider \"%.100s\" for %s: expected a list of %s, separated by commas",
                   spec, backend->kind, gs_text(&choices));
}
