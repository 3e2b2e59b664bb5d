#include "engine/worker/soak_worker.h"

#include "engine/worker/verification.h"
#include "ops/gemm/operands.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Notices when the whole process has been stopped, as by Ctrl-Z, a scheduler, a frozen container or
 * a paused virtual machine. Not all of those send a signal, so a thread wakes often and looks for a
 * gap in the clock. A device that stalls does not stop that thread, and so still counts as slow. */

/* The gap exceeds the period of a CPU quota, which slows a device but does not suspend it. */
enum { TICK_NS = 25000000, SHORTEST_GAP_NS = 200000000 };

typedef struct gs_suspension_monitor {
    pthread_t thread;
    atomic_bool ends;
    pthread_mutex_t lock; /* Guards the fields below. */
    int64_t seen_running_ns, suspensions;
} gs_suspension_monitor;

/* Counts the suspensions so far, including one that has only just ended. */
static int64_t count_suspensions(gs_suspension_monitor *monitor) {
    pthread_mutex_lock(&monitor->lock);
    int64_t now_ns = gs_now_ns();
    int64_t suspensions = monitor->suspensions +=
        now_ns - monitor->seen_running_ns > SHORTEST_GAP_NS;
    monitor->seen_running_ns = now_ns;
    pthread_mutex_unlock(&monitor->lock);
    return suspensions;
}

static void *run_monitor(void *context) {
    gs_suspension_monitor *monitor = context;
    while (!monitor->ends) {
        count_suspensions(monitor);
        nanosleep(&(struct timespec){.tv_nsec = TICK_NS}, NULL);
    }
    return NULL;
}

static gs_status start_suspension_monitor(gs_suspension_monitor **out, gs_error *err) {
    gs_suspension_monitor *monitor = gs_allocate(1, sizeof *monitor);
    *monitor =
        (gs_suspension_monitor){.lock = PTHREAD_MUTEX_INITIALIZER, .seen_running_ns = gs_now_ns()};
    int failure = pthread_create(&monitor->thread, NULL, run_monitor, monitor);
    if (failure != 0) {
        free(monitor);
        return gs_fail(err, GS_DEVICE, "cannot start a thread: %s", strerror(failure));
    }
    *out = monitor;
    return GS_OK;
}

static void end_suspension_monitor(gs_suspension_monitor *monitor) {
    if (!monitor) return;
    monitor->ends = true;
    pthread_join(monitor->thread, NULL);
    free(monitor);
}

enum { BYTES_PER_TASK = 1 << 18 };

static gs_operand_view next_output(const gs_soak_worker *soak) {
    gs_operand_view view = gs_view_of(soak->bench, soak->bench->set);
    /* A library's threads spin on the same cores between launches, and ours would wait for them. */
    if (soak->bench->worker->is_library_worker) view.checker.pool = NULL;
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
static gs_status compare(const gs_soak_worker *soak, gs_operand_view *view, bool *differs,
                         gs_error *err) {
    GS_TRY(gs_view_fetch(view, GS_C, err));
    const gs_matrix *c = &view->product.c;
    if (view->checker.device) {
        uint64_t digest = 0;
        GS_TRY(view->checker.digest(&view->checker, c, &digest, err));
        *differs = digest != soak->digest;
        return GS_OK;
    }
    comparison job = {c->data, soak->expected, gs_matrix_bytes(c), false};
    gs_pool_run(view->checker.pool, gs_ceil_div(job.bytes, BYTES_PER_TASK), compare_part, &job);
    *differs = job.differs;
    return GS_OK;
}

static gs_status download(const gs_operand_view *view, const unsigned char **bytes, gs_error *err) {
    const gs_benchmark *bench = view->bench;
    void *host = view->product.c.data;
    if (view->checker.device)
        GS_TRY(gs_name_stray_write(
            bench->worker->backend->map(
                bench->buffers[GS_C], gs_benchmark_copy(bench, GS_C, view->set), true, &host, err),
            "C", err));
    *bytes = host;
    return GS_OK;
}

/* A changed input shows that the fault is in the memory, not in the arithmetic. */
static gs_status find_changed_operand(gs_operand_view *view, gs_mismatch *out, gs_error *err) {
    out->copy = view->set;
    out->copies = view->bench->rotation.sets;
    static const gs_operand inputs[] = {GS_A, GS_B, GS_BIAS};
    out->operand = GS_C;
    for (size_t i = 0; i < GS_COUNT(inputs) && out->operand == GS_C; i++) {
        gs_error cause;
        if (!view->bench->buffers[inputs[i]]) continue;
        gs_status status = gs_view_fetch(view, inputs[i], &cause);
        /* A bias is among the weights. */
        if (status == GS_WRONG)
            out->operand = inputs[i] == GS_A ? GS_A : GS_B;
        else if (status != GS_OK)
            return *err = cause, status;
    }
    return GS_OK;
}

static gs_status locate(const gs_soak_worker *soak, gs_operand_view *view, gs_mismatch *out,
                        gs_error *err) {
    const gs_matrix *c = &soak->bench->shapes.c;
    int64_t size = gs_dtypes[c->type].bits / 8;
    const unsigned char *found = NULL;
    *out = (gs_mismatch){.at_ns = gs_now_ns(), .launch = soak->launches};
    GS_TRY(download(view, &found, err));
    for (int64_t i = 0, ld = gs_leading_dimension(c); i < c->batch * c->rows * ld; i++) {
        const unsigned char *is = found + i * size;
        const unsigned char *should = soak->expected + i * size;
        if (memcmp(is, should, (size_t)size) == 0 || out->elements++ > 0) continue;
        out->item = i / ld / c->rows;
        out->row = i / ld % c->rows;
        out->col = i % ld;
        out->unwritten = true;
        for (int64_t byte = 0; byte < size; byte++) {
            out->bits |= (uint64_t)(is[byte] ^ should[byte]) << 8 * byte;
            out->unwritten &= is[byte] == gs_poison_byte(c->type);
        }
    }
    return find_changed_operand(view, out, err);
}

static gs_status launch(gs_soak_worker *soak, gs_timer timer, int count, gs_soak_totals *totals,
                        gs_error *err) {
    gs_block_times timing;
    int64_t start = gs_now_ns();
    GS_TRY(gs_benchmark_time(soak->bench, &(gs_block){timer, 1, count, totals->blocks == 0},
                             &timing, err));
    count = timing.launches;
    gs_note_launches(&soak->checks, count, gs_seconds_since(start));
    soak->launches += count;
    gs_soak_totals_add(
        totals,
        &(gs_soak_totals){.launches = count,
                          .blocks = 1,
                          .busy_s = 1e-6 * timing.samples_us[0] * count,
                          .readings = timing.sensed,
                          .throttled_readings = timing.sensed && timing.reading.throttling &
                                                                     GS_POWER_OR_THERMAL_THROTTLING,
                          .reading = timing.reading});
    return GS_OK;
}

static gs_status launch_checked(gs_soak_worker *soak, gs_timer timer, gs_soak_totals *totals,
                                gs_error *err) {
    gs_operand_view view = next_output(soak);
    bool differs = false;
    int64_t start = gs_now_ns();
    /* Otherwise a launch that wrote nothing would pass on its predecessor's output. */
    GS_TRY(gs_view_reset_c(&view, err));
    double check_s = gs_seconds_since(start);
    GS_TRY(launch(soak, timer, 1, totals, err));
    start = gs_now_ns();
    GS_TRY(compare(soak, &view, &differs, err));
    if (differs && totals->wrong++ == 0) GS_TRY(locate(soak, &view, &totals->first_wrong, err));
    check_s += gs_seconds_since(start);
    gs_note_check(&soak->checks, check_s);
    totals->checked++;
    totals->check_s += check_s;
    return GS_OK;
}

gs_status gs_soak_worker_run(gs_soak_worker *soak, gs_timer timer, double seconds,
                             gs_soak_totals *out, gs_error *err) {
    const gs_device_info *device = &soak->bench->worker->info;
    int most = timer != GS_TIMER_HOST && device->max_sample_launches ? device->max_sample_launches
                                                                     : 1 << 20;
    int64_t start = gs_now_ns();
    gs_status status = GS_OK;
    const gs_spot_checks before = soak->checks;
    int64_t suspensions = count_suspensions(soak->suspensions);
    *out = (gs_soak_totals){0};
    do {
        int64_t unchecked = gs_unchecked_ahead(&soak->checks);
        double fit = fmax(1, fmin(most, (seconds - out->wall_s) / soak->checks.launch_s / 2));
        status = unchecked > 0 ? launch(soak, timer, (int)gs_min(unchecked, (int64_t)fit), out, err)
                               : launch_checked(soak, timer, out, err);
        out->wall_s = gs_seconds_since(start);
    } while (status == GS_OK && out->wall_s < seconds);
    out->was_suspended = count_suspensions(soak->suspensions) > suspensions;
    /* A check that seemed to take an hour would prevent any other for the next twenty hours. */
    if (out->was_suspended) soak->checks = before;
    return status;
}

static gs_status take_expected(gs_soak_worker *soak, gs_error *err) {
    gs_operand_view view = gs_view_of(soak->bench, soak->bench->set);
    size_t bytes = (size_t)gs_matrix_bytes(&view.product.c);
    const unsigned char *found = NULL;
    soak->expected = malloc(bytes);
    if (!soak->expected) return gs_out_of_memory(err);
    GS_TRY(gs_view_launch(&view, err));
    GS_TRY(gs_name_check(gs_gemm_checks.verify(&view, err), "check before the soak", err));
    GS_TRY(view.checker.digest(&view.checker, &view.product.c, &soak->digest, err));
    GS_TRY(download(&view, &found, err));
    memcpy(soak->expected, found, bytes);
    gs_pool_rest(gs_worker_pool(soak->bench->worker));
    return GS_OK;
}

/* Launches and checks once before the soak, and learns how long a launch and a check take. */
static gs_status calibration_launch(gs_soak_worker *soak, uint64_t *digest, gs_error *err) {
    gs_operand_view view = next_output(soak);
    gs_spot_checks *checks = &soak->checks;
    bool differs = false;
    int64_t start = gs_now_ns();
    GS_TRY(gs_view_reset_c(&view, err));
    GS_TRY(gs_benchmark_launch(soak->bench, err));
    GS_TRY(compare(soak, &view, &differs, err));
    double launch_s = 1e-6 * soak->bench->details.launch_us;
    checks->check_s = fmin(checks->check_s, fmax(1e-9, gs_seconds_since(start) - launch_s));
    checks->launch_s = fmin(checks->launch_s, fmax(1e-9, launch_s));
    *digest = soak->digest;
    if (!differs) return GS_OK;
    gs_mismatch mismatch = {0};
    GS_TRY(find_changed_operand(&view, &mismatch, err));
    if (mismatch.operand != GS_C)
        return gs_fail(err, GS_WRONG, "a launch before the soak gave other bits; %s",
                       gs_mismatch_copy_text(&mismatch).text);
    return view.checker.digest(&view.checker, &view.product.c, digest, err);
}

gs_status gs_soak_worker_begin(gs_soak_worker *soak, gs_benchmark *bench, gs_error *err) {
    gs_soak_worker_end(soak);
    soak->bench = bench;
    soak->checks = (gs_spot_checks){.seed = gs_random(bench->seed, (uint64_t)gs_now_ns()),
                                    .launch_s = INFINITY,
                                    .check_s = INFINITY};
    uint64_t second = 0;
    uint64_t third = 0;
    GS_TRY(start_suspension_monitor(&soak->suspensions, err));
    GS_TRY(take_expected(soak, err));
    GS_TRY(calibration_launch(soak, &second, err));
    GS_TRY(calibration_launch(soak, &third, err));
    if (second == soak->digest && third == soak->digest) return GS_OK;
    if (second == soak->digest || third == soak->digest || second == third)
        return gs_fail(err, GS_WRONG,
                       "of three launches on the same operands, one gave a different output");
    return gs_fail(
        err, GS_DEVICE,
        "three launches on the same operands all differed: either this kernel sums in "
        "a varying order, so try another --provider or --shape, or the device is faulty");
}

void gs_soak_worker_end(gs_soak_worker *soak) {
    end_suspension_monitor(soak->suspensions);
    free(soak->expected);
    *soak = (gs_soak_worker){0};
}
