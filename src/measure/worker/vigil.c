#include "measure/worker/vigil.h"

#include "measure/verify/operands.h"
#include "measure/worker/op_proofs.h"
#include "measure/worker/timing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES_PER_TASK = 1 << 18 };

static gs_view next_output(const gs_vigil *vigil) {
    gs_view view = gs_view_of(vigil->trial, vigil->trial->set);
    /* A library's threads spin on the same cores between launches, and ours would wait for them. */
    if (vigil->trial->station->is_library_worker) view.checker.pool = NULL;
    return view;
}

typedef struct comparison {
    const unsigned char *found, *expected;
    int64_t bytes;
    atomic_bool differs;
} comparison;

static void compare_part(void *context, int64_t task, int thread) {
    (void)thread;
    comparison *job = context;
    int64_t at = task * BYTES_PER_TASK;
    if (memcmp(job->found + at, job->expected + at,
               (size_t)gs_min(BYTES_PER_TASK, job->bytes - at)) != 0)
        job->differs = true;
}

/* A device's digest sums a one-to-one function of each word, so no single word can hide in it. */
static gs_status compare(const gs_vigil *vigil, gs_view *view, bool *differs, gs_error *err) {
    GS_TRY(gs_view_fetch(view, GS_C, err));
    const gs_matrix *c = &view->product.c;
    if (view->checker.device) {
        uint64_t digest = 0;
        GS_TRY(view->checker.digest(&view->checker, c, &digest, err));
        *differs = digest != vigil->digest;
        return GS_OK;
    }
    comparison job = {c->data, vigil->expected, gs_matrix_bytes(c), false};
    gs_pool_run(view->checker.pool, gs_ceil_div(job.bytes, BYTES_PER_TASK), compare_part, &job);
    *differs = job.differs;
    return GS_OK;
}

static gs_status download(const gs_view *view, const unsigned char **bytes, gs_error *err) {
    const gs_trial *trial = view->trial;
    void *host = view->product.c.data;
    if (view->checker.device)
        GS_TRY(trial->station->backend->map(
            trial->buffers[GS_C], gs_trial_copy(trial, GS_C, view->set), true, &host, err));
    *bytes = host;
    return GS_OK;
}

static gs_status locate(const gs_vigil *vigil, const gs_view *view, gs_mismatch *out,
                        gs_error *err) {
    const gs_matrix *c = &vigil->trial->shapes.c;
    int64_t size = gs_dtypes[c->type].bits / 8;
    const unsigned char *found = NULL;
    *out = (gs_mismatch){.at_ns = gs_now_ns(), .launch = vigil->launches};
    GS_TRY(download(view, &found, err));
    for (int64_t i = 0, count = gs_matrix_elements(c); i < count; i++) {
        const unsigned char *is = found + i * size;
        const unsigned char *should = vigil->expected + i * size;
        if (memcmp(is, should, (size_t)size) == 0 || out->elements++ > 0) continue;
        out->item = i / c->cols / c->rows;
        out->row = i / c->cols % c->rows;
        out->col = i % c->cols;
        out->unwritten = true;
        for (int64_t byte = 0; byte < size; byte++) {
            out->bits |= (uint64_t)(is[byte] ^ should[byte]) << 8 * byte;
            out->unwritten &= is[byte] == gs_poison_byte(c->type);
        }
    }
    return GS_OK;
}

static gs_status launch(gs_vigil *vigil, gs_timer timer, int count, gs_tally *tally,
                        gs_error *err) {
    gs_block_times timing;
    int64_t start = gs_now_ns();
    GS_TRY(gs_trial_time(vigil->trial, &(gs_block){timer, 1, count, tally->blocks == 0}, &timing,
                         err));
    gs_note_launches(&vigil->checks, count, gs_seconds_since(start));
    vigil->launches += count;
    gs_tally_add(tally, &(gs_tally){.launches = count,
                                    .blocks = 1,
                                    .busy_s = 1e-6 * timing.samples_us[0] * count,
                                    .readings = timing.sensed,
                                    .throttled_readings =
                                        timing.sensed && timing.reading.throttling & GS_HELD_BACK,
                                    .reading = timing.reading});
    return GS_OK;
}

/* Without the poison, a launch that wrote nothing would pass on its predecessor's output. */
static gs_status poison(gs_view *view, gs_error *err) {
    const gs_station *station = view->trial->station;
    GS_TRY(gs_view_fill(view, GS_C, &(gs_filling){.kind = GS_FILL_POISON}, err));
    return view->checker.device ? station->backend->wait(station->device, err) : GS_OK;
}

static gs_status launch_checked(gs_vigil *vigil, gs_timer timer, gs_tally *tally, gs_error *err) {
    gs_view view = next_output(vigil);
    bool differs = false;
    int64_t start = gs_now_ns();
    GS_TRY(poison(&view, err));
    double check_s = gs_seconds_since(start);
    GS_TRY(launch(vigil, timer, 1, tally, err));
    start = gs_now_ns();
    GS_TRY(compare(vigil, &view, &differs, err));
    if (differs && tally->wrong++ == 0) GS_TRY(locate(vigil, &view, &tally->first_wrong, err));
    check_s += gs_seconds_since(start);
    gs_note_check(&vigil->checks, check_s);
    tally->checked++;
    tally->check_s += check_s;
    return GS_OK;
}

gs_status gs_vigil_keep(gs_vigil *vigil, gs_timer timer, double seconds, gs_tally *out,
                        gs_error *err) {
    const gs_device_info *device = &vigil->trial->station->info;
    int most = timer != GS_TIMER_HOST && device->most_batched ? device->most_batched : 1 << 20;
    int64_t start = gs_now_ns();
    gs_status status = GS_OK;
    *out = (gs_tally){0};
    do {
        int64_t unchecked = gs_unchecked_ahead(&vigil->checks);
        double fit = fmax(1, fmin(most, (seconds - out->wall_s) / vigil->checks.launch_s / 2));
        status = unchecked > 0
                     ? launch(vigil, timer, (int)gs_min(unchecked, (int64_t)fit), out, err)
                     : launch_checked(vigil, timer, out, err);
        out->wall_s = gs_seconds_since(start);
    } while (status == GS_OK && out->wall_s < seconds);
    return status;
}

static gs_status take_expected(gs_vigil *vigil, gs_error *err) {
    gs_view view = gs_view_of(vigil->trial, vigil->trial->set);
    size_t bytes = (size_t)gs_matrix_bytes(&view.product.c);
    const unsigned char *found = NULL;
    vigil->expected = malloc(bytes);
    if (!vigil->expected) return gs_out_of_memory(err);
    GS_TRY(gs_view_launch(&view, err));
    GS_TRY(gs_name_check(gs_gemm_proof.verify(&view, err), "check before the soak", err));
    GS_TRY(view.checker.digest(&view.checker, &view.product.c, &vigil->digest, err));
    GS_TRY(download(&view, &found, err));
    memcpy(vigil->expected, found, bytes);
    gs_pool_rest(gs_station_pool(vigil->trial->station));
    return GS_OK;
}

/* It also learns what a launch and a check take. */
static gs_status rehearse(gs_vigil *vigil, uint64_t *digest, gs_error *err) {
    gs_view view = next_output(vigil);
    gs_spot_checks *checks = &vigil->checks;
    bool differs = false;
    int64_t start = gs_now_ns();
    GS_TRY(poison(&view, err));
    GS_TRY(gs_trial_launch(vigil->trial, err));
    GS_TRY(compare(vigil, &view, &differs, err));
    double launch_s = 1e-6 * vigil->trial->findings.launch_us;
    checks->check_s = fmin(checks->check_s, fmax(1e-9, gs_seconds_since(start) - launch_s));
    checks->launch_s = fmin(checks->launch_s, fmax(1e-9, launch_s));
    *digest = vigil->digest;
    return differs ? view.checker.digest(&view.checker, &view.product.c, digest, err) : GS_OK;
}

gs_status gs_vigil_begin(gs_vigil *vigil, gs_trial *trial, gs_error *err) {
    gs_vigil_end(vigil);
    vigil->trial = trial;
    vigil->checks = (gs_spot_checks){.seed = gs_random(trial->seed, (uint64_t)gs_now_ns()),
                                     .launch_s = INFINITY,
                                     .check_s = INFINITY};
    uint64_t second = 0;
    uint64_t third = 0;
    GS_TRY(take_expected(vigil, err));
    GS_TRY(rehearse(vigil, &second, err));
    GS_TRY(rehearse(vigil, &third, err));
    if (second == vigil->digest && third == vigil->digest) return GS_OK;
    if (second == vigil->digest || third == vigil->digest || second == third)
        return gs_fail(err, GS_WRONG,
                       "of three launches on the same operands, one gave other bits");
    return gs_fail(
        err, GS_DEVICE,
        "three launches on the same operands all differed: either this kernel sums in "
        "a varying order, so try another --provider or --shape, or the device is faulty");
}

void gs_vigil_end(gs_vigil *vigil) {
    free(vigil->expected);
    *vigil = (gs_vigil){0};
}
