#include "measure/worker/timing.h"

#include <inttypes.h>
#include <math.h>

static void *address_of(const gs_trial *trial, gs_operand operand) {
    gs_buffer *buffer = trial->buffers[operand];
    return buffer
               ? trial->station->backend->address(buffer, gs_trial_copy(trial, operand, trial->set))
               : NULL;
}

static const void *scales_of(const gs_matrix *shape, const void *address) {
    return shape->scales_offset > 0 ? (const char *)address + shape->scales_offset : NULL;
}

static gs_operands operands_of(const gs_trial *trial) {
    const gs_backend *backend = trial->station->backend;
    return (gs_operands){
        .struct_size = sizeof(gs_operands),
        .workspace = trial->workspace ? backend->address(trial->workspace, 0) : NULL,
        .stream = backend->stream ? backend->stream(trial->station->device) : NULL,
    };
}

static void sense(const gs_trial *trial, const gs_block *block, gs_block_times *timing) {
    const gs_station *station = trial->station;
    timing->sensed = block->senses && station->backend->sense &&
                     station->backend->sense(station->device, &timing->reading);
}

static gs_status queue_launches(gs_trial *trial, gs_operands *operands, int count, gs_error *err) {
    gs_pulse *pulse = trial->station->pulse;
    for (int i = 0; i < count; i++) {
        operands->a = address_of(trial, GS_A);
        operands->b = address_of(trial, GS_B);
        operands->c = address_of(trial, GS_C);
        operands->a_scales = scales_of(&trial->shapes.a, operands->a);
        operands->b_scales = scales_of(&trial->shapes.b, operands->b);
        int64_t set = trial->set + trial->rotation.step;
        trial->set = set < trial->rotation.sets ? set : set - trial->rotation.sets;
        GS_TRY(trial->kernel.launch(trial->plan, operands, err));
        /* The only writer needs no locked instruction, which would wait for C's stores. */
        atomic_store_explicit(&pulse->beats,
                              atomic_load_explicit(&pulse->beats, memory_order_relaxed) + 1,
                              memory_order_relaxed);
    }
    return GS_OK;
}

static gs_status time_sample_on_host(gs_trial *trial, gs_operands *operands, int launches,
                                     double *total_us, gs_error *err) {
    const gs_station *station = trial->station;
    int64_t start = gs_now_ns();
    GS_TRY(queue_launches(trial, operands, launches, err));
    if (station->backend->wait) GS_TRY(station->backend->wait(station->device, err));
    *total_us = (double)(gs_now_ns() - start) / 1000;
    return GS_OK;
}

static gs_status time_on_host(gs_trial *trial, gs_operands *operands, const gs_block *block,
                              gs_block_times *timing, gs_error *err) {
    for (int i = 0; i < block->samples; i++)
        GS_TRY(time_sample_on_host(trial, operands, block->launches, &timing->samples_us[i], err));
    sense(trial, block, timing);
    return GS_OK;
}

static gs_status time_on_device(gs_trial *trial, gs_operands *operands, const gs_block *block,
                                gs_block_times *timing, gs_error *err) {
    const gs_backend *backend = trial->station->backend;
    gs_device *device = trial->station->device;
    int64_t launched = (int64_t)block->samples * block->launches;
    gs_status status =
        backend->timer_begin(device, block->timer, block->samples, block->launches, err);
    for (int i = 0; i <= block->samples && status == GS_OK; i++) {
        if (backend->timer_mark) status = backend->timer_mark(device, err);
        if (i == block->samples || status != GS_OK) break;
        /* A trace is blind to the gaps between launches, so the host can time the same ones. */
        GS_TRY(block->timer == GS_TIMER_TRACE
                   ? time_sample_on_host(trial, operands, block->launches, &timing->host_us[i], err)
                   : queue_launches(trial, operands, block->launches, err));
    }
    if (status == GS_OK) sense(trial, block, timing);
    if (status == GS_OK) status = backend->timer_end(device, timing, err);
    if (status == GS_OK && timing->seen != launched)
        status = gs_fail(err, GS_DEVICE, "it saw %" PRId64 " of %" PRId64 " launches", timing->seen,
                         launched);
    if (status == GS_OK) return GS_OK;
    /* A kernel's fault surfaces here too, so the timer need not be to blame. */
    gs_add_context(err, "under the %s timer", gs_timer_names[block->timer]);
    gs_append(err->text, sizeof err->text, "; ", "if the device is sound, try --timer host");
    return status;
}

gs_status gs_trial_time(gs_trial *trial, const gs_block *block, gs_block_times *timing,
                        gs_error *err) {
    *timing = (gs_block_times){0};
    double *samples_us = timing->samples_us;
    const gs_station *station = trial->station;
    gs_operands operands = operands_of(trial);
    atomic_fetch_add(&station->pulse->beats, 1);
    atomic_store(&station->pulse->launching, true);
    gs_status status = (block->timer == GS_TIMER_HOST ? time_on_host : time_on_device)(
        trial, &operands, block, timing, err);
    atomic_store(&station->pulse->launching, false);
    trial->launches += (int64_t)block->samples * block->launches;
    for (int i = 0; i < block->samples && status == GS_OK; i++) {
        if (!(samples_us[i] >= 0 && isfinite(samples_us[i])))
            return gs_fail(err, GS_DEVICE, "the %s timer read %g us (try --timer host)",
                           gs_timer_names[block->timer], samples_us[i]);
        samples_us[i] /= block->launches;
        timing->module_us[i] /= block->launches;
        timing->host_us[i] /= block->launches;
    }
    return status;
}

gs_status gs_trial_launch(gs_trial *trial, gs_error *err) {
    gs_block_times timing;
    GS_TRY(gs_trial_time(trial, &(gs_block){GS_TIMER_HOST, 1, 1, false}, &timing, err));
    trial->findings.launch_us = timing.samples_us[0];
    return GS_OK;
}

gs_status gs_trial_name_kernels(gs_trial *trial, gs_error *err) {
    const gs_station *station = trial->station;
    gs_plan_info *plan = &trial->findings.plan;
    gs_captured *captured = &trial->findings.captured;
    gs_error ignored;
    if (!station->backend->capture_begin ||
        station->backend->capture_begin(station->device, &ignored) != GS_OK)
        return GS_OK;
    gs_operands operands = operands_of(trial);
    int64_t set = trial->set;
    bool queued = queue_launches(trial, &operands, 1, &ignored) == GS_OK;
    trial->set = set;
    station->backend->capture_end(station->device, captured);
    if (!queued) *captured = (gs_captured){0};
    /* A small product on another stream could be right in time for the checks, yet go untimed. */
    if (captured->nothing)
        return gs_fail(err, GS_DEVICE, "its launch queues nothing on the stream that it is given");
    /* Configs of one kernel share a symbol, and a template's is unreadable. */
    if (captured->count == 0 || (plan->code[0] && plan->kernel[0])) return GS_OK;
    plan->kernel[0] = '\0';
    for (int i = 0; i < captured->count; i++)
        gs_append(plan->kernel, sizeof plan->kernel, " + ", "%s", captured->kernels[i].name);
    return GS_OK;
}
