#include "cli/measuring.h"

#include "cli/cli.h"
#include "results/part_rows.h"

static bool keep_going(void *progress) {
    gs_progress_draw(progress);
    return !gs_was_interrupted();
}

bool gs_use_users_peaks(const gs_catalog *catalog, gs_crew *crew) {
    const gs_part *part = gs_catalog_find(catalog, crew->device.name);
    crew->listed = part && part->given ? part : NULL;
    return crew->listed;
}

gs_watch gs_watch_with_progress(const gs_options *options, gs_progress *progress) {
    gs_watch watch = gs_watch_for_interrupts(options);
    watch.keep_going = keep_going;
    watch.context = progress;
    return watch;
}

void gs_greet_device(const gs_options *options, const gs_catalog *catalog, gs_crew *crew) {
    if (crew->device.caution[0]) gs_warn("%s", crew->device.caution);
    if (!gs_use_users_peaks(catalog, crew) && options->device_table)
        gs_warn("%s has no device named \"%s\", so the usual peaks apply", options->device_table,
                crew->device.name);
}

gs_status gs_open_device(const gs_options *options, gs_progress *progress, gs_catalog *catalog,
                         gs_crew *crew, gs_error *err) {
    GS_TRY(gs_load_catalog(options->device_table, gs_warn, catalog, err));
    gs_watch watch = gs_watch_with_progress(options, progress);
    GS_TRY(gs_crew_open(crew, &options->device, &watch, (gs_seat){0}, err));
    gs_greet_device(options, catalog, crew);
    return GS_OK;
}

gs_status gs_load_providers(gs_crew *crew, gs_error *err) {
    for (int slot = 0; slot < crew->member_count; slot++) {
        const gs_member *member = &crew->members[slot];
        gs_status status = gs_crew_ready(crew, slot, err);
        if (status != GS_OK && status != GS_INTERRUPTED)
            gs_add_context(err, "cannot use provider %.200s", member->name);
        GS_TRY(status);
        if (crew->options.isa[0] && !member->info.isa[0])
            gs_warn("--isa does not hold %s, which chooses its own instructions", member->name);
    }
    return GS_OK;
}

void gs_choose_layouts(const gs_device_info *device, gs_sweep *sweep) {
    for (gs_case *c = sweep->cases; c < sweep->cases + sweep->count; c++)
        if (device->narrow_wants_nt && c->op == GS_OP_GEMM && !c->layout_named &&
            gs_dtypes[c->dtype].bits <= 8)
            c->layout = GS_NT;
}

int gs_verdict(const gs_summary *summary) {
    if (summary->wrong > 0) return GS_EXIT_WRONG;
    return summary->failed > 0 || summary->ok == 0 ? GS_EXIT_DEVICE : GS_EXIT_OK;
}
