#include "cli/targets.h"

#include "cli/cli.h"
#include "results/device_spec_rows.h"

static gs_status add_target(gs_targets *targets, const gs_device_spec *spec, gs_error *err) {
    for (size_t i = 0; i < targets->count; i++)
        if (targets->specs[i] == spec) return GS_OK;
    if (targets->count == GS_MOST_TARGETS)
        return gs_fail(err, GS_INVALID, "--target: the limit is %d devices", GS_MOST_TARGETS);
    targets->specs[targets->count++] = spec;
    return GS_OK;
}

gs_status gs_find_targets(const gs_target_options *options, gs_targets *out, gs_error *err) {
    GS_TRY(gs_load_catalog(options->device_table, gs_warn, &out->catalog, err));
    if (options->calibration)
        GS_TRY(gs_read_calibration(options->calibration, &out->catalog, gs_warn, &out->calibrated,
                                   err));
    for (size_t i = 0; i < json_array_size(options->names); i++) {
        const char *name = json_string_value(json_array_get(options->names, i));
        const gs_device_spec *spec = NULL;
        GS_TRY(gs_catalog_resolve(&out->catalog, name, &spec, err));
        gs_short_text note = gs_catalog_choice_note(&out->catalog, name);
        if (note.text[0]) gs_print_line(stderr, "%s", note.text);
        GS_TRY(add_target(out, spec, err));
    }
    return out->calibrated.spec ? add_target(out, out->calibrated.spec, err) : GS_OK;
}

void gs_targets_free(gs_targets *targets) {
    gs_calibrated_device_free(&targets->calibrated);
    gs_catalog_free(&targets->catalog);
}
