#include "backend/backend.h"

#include "backend/library.h"
#include "core/text.h"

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

gs_status gs_refuse_pjrt_options(const gs_device_options *options, gs_error *err) {
    if (options->plugin[0] || options->plugin_options[0] || options->dump[0] ||
        options->tpu_preset || options->precision != GS_PRECISION_DEFAULT || options->shards > 1)
        return gs_fail(err, GS_INVALID,
                       "--pjrt-plugin, --pjrt-option, --tpu-preset, --precision, --shards and "
                       "--dump are for a TPU or another PJRT device, not %s",
                       options->kind);
    return GS_OK;
}

gs_status gs_refuse_cpu_options(const gs_device_options *options, gs_error *err) {
    if (!options->threads && !options->isa[0] && !options->cores[0]) return GS_OK;
    return gs_fail(err, GS_INVALID, "--threads, --cores and --isa are for --device cpu");
}

const gs_provider_entry *gs_default_provider(const gs_backend *backend, gs_op op) {
    for (const gs_provider_entry *row = backend->providers; row->name; row++)
        if (op == GS_OP_TOPK_SOFTMAX && row->topk) return row;
    return backend->providers;
}

gs_status gs_find_provider(const gs_backend *backend, const char *spec,
                           const gs_provider_entry **entry, const char **argument, gs_error *err) {
    size_t length = strcspn(spec, ":");
    *argument = spec[length] ? spec + length + 1 : "";
    char choices[256] = "";
    for (const gs_provider_entry *row = backend->providers; row->name; row++) {
        if (strlen(row->name) == length && strncasecmp(row->name, spec, length) == 0 &&
            (row->argument != NULL) == (**argument != '\0')) {
            *entry = row;
            return GS_OK;
        }
        gs_append(choices, sizeof choices, ", ", "%s", row->name);
        if (row->argument) gs_append(choices, sizeof choices, ":", "%s", row->argument);
    }
    if (backend->library && gs_names_library(spec)) {
        *entry = backend->library;
        *argument = spec;
        return GS_OK;
    }
    if (backend->library) gs_append(choices, sizeof choices, ", ", "./LIBRARY.so");
    return gs_fail(err, GS_INVALID,
                   "unknown provider \"%.100s\" for %s: expected a list of %s, separated by commas",
                   spec, backend->kind, choices);
}
