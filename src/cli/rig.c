#include "cli/rig.h"

#include "cli/cli.h"
#include "core/launcher.h"
#include "results/part_rows.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A launcher that gives each rank a GPU of its own hides the others, so that each is cuda:0. */
static bool was_given_one_gpu(const gs_census *census) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    return census->count == 1 && strcmp(census->backend->kind, "cuda") == 0 && visible &&
           !strchr(visible, ',');
}

static gs_status choose_local(const gs_census *census, gs_device_options *device, gs_error *err) {
    int64_t local_rank = gs_max(0, gs_own_rank().local_rank);
    if (local_rank > 0 && strcmp(census->backend->kind, "tpu") == 0)
        return gs_fail(
            err, GS_INVALID,
            "libtpu admits one process on a host: start one rank there, with --device all");
    GS_FORMAT(device->kind, "%s", census->backend->kind);
    device->numbered = device->local = true;
    device->ordinal = was_given_one_gpu(census) ? 0 : (int)local_rank;
    return GS_OK;
}

/* Bad usage and interrupts are nobody's fault, and end the run for all. */
static bool is_devices_fault(gs_status status) {
    return status != GS_OK && status != GS_INVALID && status != GS_IO && status != GS_INTERRUPTED;
}

static gs_status check_losses(const gs_rig *rig, gs_error *err) {
    const gs_node *node = &rig->node;
    for (const gs_post *post = node->posts; post < node->posts + node->count; post++) {
        gs_status status = post->lost.status;
        if (status == GS_OK || is_devices_fault(status)) continue;
        *err = post->lost;
        return status;
    }
    if (gs_node_first(node) || rig->may_lose_all) return GS_OK;
    *err = node->posts->lost;
    return err->status;
}

static void meet_devices(gs_rig *rig) {
    const gs_post *first = gs_node_first(&rig->node);
    for (int i = 0; i < rig->node.count; i++) {
        gs_post *post = &rig->node.posts[i];
        rig->runs[i] = gs_new_run(&post->crew, &rig->methods[i]);
        memmove(rig->runs[i].id, rig->runs[0].id, sizeof rig->runs[i].id);
        if (post->lost.status != GS_OK) continue;
        if (post == first || strcmp(post->crew.device.caution, first->crew.device.caution) != 0)
            gs_greet_device(rig->options, &rig->catalog, &post->crew);
        else
            gs_use_users_peaks(&rig->catalog, &post->crew);
    }
}

gs_status gs_rig_open(gs_rig *rig, const gs_options *options, gs_error *err) {
    const gs_acceptance *acceptance = &options->acceptance;
    gs_device_options device = options->device;
    gs_census census = {0};
    rig->options = options;
    GS_TRY(gs_load_catalog(options->device_table, gs_warn, &rig->catalog, err));
    gs_watch quiet = gs_watch_for_interrupts(options);
    gs_watch watch = gs_watch_with_progress(options, &rig->progress);
    gs_status counted = GS_OK;
    if (acceptance->reach != GS_ONE_DEVICE || acceptance->expected_devices > 0)
        counted = gs_take_census(&device, &watch, &census, err);
    if (is_devices_fault(counted) && rig->may_lose_all) {
        GS_TRY(gs_node_open_lost(&rig->node, &device, err, err));
        meet_devices(rig);
        return GS_OK;
    }
    GS_TRY(counted);
    rig->seen = census.count;
    if (acceptance->reach == GS_LOCAL_DEVICE) GS_TRY(choose_local(&census, &device, err));
    GS_TRY(gs_node_open(&rig->node, &device, acceptance->reach == GS_ALL_DEVICES ? &census : NULL,
                        &watch, quiet.keep_going, err));
    GS_TRY(check_losses(rig, err));
    meet_devices(rig);
    return GS_OK;
}

static void load_providers(gs_post *post, void *context) {
    (void)context;
    gs_error err;
    if (gs_load_providers(&post->crew, &err) == GS_OK) return;
    post->lost = err;
    post->crew.listed_count = 0;
}

gs_status gs_rig_load_providers(gs_rig *rig, gs_error *err) {
    gs_node_each(&rig->node, load_providers, NULL);
    GS_TRY(check_losses(rig, err));
    /* Now as well as at the end, so that nobody waits for a run that has already failed. */
    gs_rig_lacks_devices(rig);
    return GS_OK;
}

gs_status gs_choose_timer(const gs_options *options, const gs_crew *crew, gs_timer *out,
                          gs_error *err) {
    const gs_device_info *device = &crew->device;
    *out = options->timer == GS_AUTOMATIC ? device->default_timer : (gs_timer)options->timer;
    if (device->timers[*out]) return GS_OK;
    return gs_fail(
        err, GS_INVALID, "%s has no %s timer%s; use --timer %s", device->id, gs_timer_names[*out],
        crew->seat.hall && *out == GS_TIMER_TRACE ? " while it shares its process with others" : "",
        gs_timer_names[device->default_timer]);
}

bool gs_rig_lacks_devices(const gs_rig *rig) {
    int64_t expected = rig->options->acceptance.expected_devices;
    int working = (int)gs_max(0, rig->seen - (rig->node.count - gs_node_present(&rig->node)));
    if (expected == 0 || working >= expected) return false;
    gs_print_line(
        stderr,
        "gemmscope: missing: expected %" PRId64 " devices on %s, but %d %s device%s could be used",
        expected, rig->runs->host, working, rig->node.posts->crew.options.kind, gs_plural(working));
    return true;
}

int gs_rig_id_width(const gs_rig *rig) {
    int64_t width = 0;
    for (int i = 0; i < rig->node.count && rig->node.count > 1; i++)
        width = gs_max(gs_max(width, (int64_t)strlen("device")),
                       (int64_t)strlen(rig->node.posts[i].crew.device.id));
    return (int)width;
}

void gs_rig_close(gs_rig *rig) {
    gs_node_close(&rig->node);
    gs_catalog_free(&rig->catalog);
}
