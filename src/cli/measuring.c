#include "cli/measuring.h"

#include "cli/cli.h"
#include "results/device_spec_rows.h"

#include <inttypes.h>
#include <string.h>

static bool keep_going(void *progress) {
    gs_progress_draw(progress);
    return !gs_was_interrupted();
}

bool gs_apply_user_peaks(const gs_catalog *catalog, gs_worker_group *workers) {
    const gs_device_spec *spec = gs_catalog_find(catalog, workers->device.name);
    workers->user_spec = spec && spec->given ? spec : NULL;
    return workers->user_spec;
}

static gs_watchdog watchdog_with_progress(const gs_device_choice *options, gs_progress *progress) {
    gs_watchdog watchdog = gs_watchdog_for_interrupts(options);
    watchdog.keep_going = keep_going;
    watchdog.context = progress;
    return watchdog;
}

/* Prints the warnings of a device that has just opened, and applies the user's peaks to it. */
static void warn_and_apply_peaks(const gs_device_choice *options, const gs_catalog *catalog,
                                 gs_worker_group *workers) {
    if (workers->device.caution[0]) gs_warn("%s", workers->device.caution);
    if (!gs_apply_user_peaks(catalog, workers) && options->device_table)
        gs_warn("%s has no device named \"%s\", so the usual peaks apply", options->device_table,
                workers->device.name);
}

gs_status gs_open_device(const gs_device_choice *options, gs_progress *progress,
                         gs_catalog *catalog, gs_worker_group *workers, gs_error *err) {
    GS_TRY(gs_load_catalog(options->device_table, gs_warn, catalog, err));
    gs_watchdog watchdog = watchdog_with_progress(options, progress);
    GS_TRY(gs_worker_group_open(workers, &options->device, &watchdog, (gs_barrier_slot){0}, err));
    warn_and_apply_peaks(options, catalog, workers);
    return GS_OK;
}

gs_status gs_open_session(const gs_device_choice *options, gs_progress *progress,
                          const gs_catalog *catalog, gs_session *session, gs_run *runs,
                          gs_error *err) {
    const gs_session_request request = {.device = options->device,
                                        .all_devices = options->scope == GS_ALL_DEVICES,
                                        .local_device = options->scope == GS_LOCAL_DEVICE,
                                        .counts_devices = options->expected_devices > 0,
                                        .watchdog = watchdog_with_progress(options, progress),
                                        .quiet_keep_going =
                                            gs_watchdog_for_interrupts(options).keep_going};
    GS_TRY(gs_session_open(session, &request, err));
    const gs_device_context *first = gs_first_working_device(&session->devices);
    for (int i = 0; i < session->devices.count; i++) {
        gs_device_context *dev = &session->devices.contexts[i];
        runs[i] = gs_new_run(&dev->workers, &session->methods[i]);
        memmove(runs[i].id, runs[0].id, sizeof runs[i].id);
        if (dev->lost.status != GS_OK) continue;
        if (dev == first || strcmp(dev->workers.device.caution, first->workers.device.caution) != 0)
            warn_and_apply_peaks(options, catalog, &dev->workers);
        else
            gs_apply_user_peaks(catalog, &dev->workers);
    }
    return GS_OK;
}

gs_status gs_choose_timer(int timer, const gs_worker_group *workers, gs_timer *out, gs_error *err) {
    const gs_device_info *device = &workers->device;
    *out = timer == GS_AUTOMATIC ? device->default_timer : (gs_timer)timer;
    if (device->timers[*out]) return GS_OK;
    return gs_fail(err, GS_INVALID, "%s has no %s timer%s; use --timer %s", device->id,
                   gs_timer_names[*out],
                   workers->barrier_slot.shared_process && *out == GS_TIMER_TRACE
                       ? " while it shares its process with others"
                       : "",
                   gs_timer_names[device->default_timer]);
}

void gs_suit_timers_to_providers(gs_session *session) {
    for (int i = 0; i < session->devices.count; i++) {
        const gs_worker_group *workers = &session->devices.contexts[i].workers;
        for (int slot = 0; slot < workers->provider_count; slot++)
            if (workers->providers[slot].has_own_stream)
                session->methods[i].sampling.timer =
                    workers->device.timers[GS_TIMER_TRACE] ? GS_TIMER_TRACE : GS_TIMER_HOST;
    }
}

bool gs_report_missing_devices(const gs_device_choice *options, const gs_session *session,
                               const char *host) {
    int64_t expected = options->expected_devices;
    int working =
        (int)gs_max(0, session->devices_found -
                           (session->devices.count - gs_count_working_devices(&session->devices)));
    if (expected == 0 || working >= expected) return false;
    gs_print_line(stderr,
                  "gemmscope: missing: expected %" PRId64
                  " devices on %s, but %d %s device%s could be used",
                  expected, host, working, session->devices.contexts->workers.options.kind,
                  gs_plural(working));
    return true;
}

int gs_session_id_width(const gs_session *session) {
    int64_t width = 0;
    for (int i = 0; i < session->devices.count && session->devices.count > 1; i++)
        width = gs_max(gs_max(width, (int64_t)strlen("device")),
                       (int64_t)strlen(session->devices.contexts[i].workers.device.id));
    return (int)width;
}

void gs_choose_layouts(const gs_device_info *device, gs_sweep *sweep) {
    for (gs_case *c = sweep->cases; c < sweep->cases + sweep->count; c++)
        if (device->prefers_nt_for_narrow_types && gs_is_gemm(c) && !c->layout_named &&
            gs_dtypes[c->dtype].bits <= 8 && c->padding[GS_B] == c->pad)
            c->layout = GS_NT;
}

int gs_run_exit_status(const gs_summary *summary) {
    if (summary->wrong > 0) return GS_EXIT_WRONG;
    return summary->failed > 0 || summary->ok == 0 ? GS_EXIT_DEVICE : GS_EXIT_OK;
}
