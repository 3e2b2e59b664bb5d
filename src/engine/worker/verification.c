#include "engine/worker/verification.h"

#include "engine/worker/controls.h"

enum { MOST_TIMED_OUTPUTS = 128, TIMED_OUTPUT_BYTES = 128 << 20 };

/* The empty op has nothing to check, but its first launch may load code. */
static gs_status launch_once(gs_operand_view *view, gs_error *err) {
    GS_TRY(gs_view_fill(view, GS_A, &(gs_filling){.kind = GS_FILL_RANDOM}, err));
    return gs_view_launch(view, err);
}

static const gs_op_checks empty_checks = {.before = launch_once};

static const gs_op_checks *const op_checks[GS_OP_COUNT] = {[GS_OP_GEMM] = &gs_gemm_checks,
                                                           [GS_OP_GROUPED_GEMM] = &gs_gemm_checks,
                                                           [GS_OP_TOPK_SOFTMAX] = &gs_topk_checks,
                                                           [GS_OP_EMPTY] = &empty_checks};

static double waited_us(const gs_worker_device *worker) {
    return worker->backend->waited_us ? worker->backend->waited_us(worker->device) : 0;
}

static gs_status only_fill(gs_operand_view *view, gs_error *err) {
    GS_TRY(op_checks[view->bench->problem.op]->fill(view, err));
    GS_TRY(gs_view_reset_c(view, err));
    gs_pool_rest(gs_worker_pool(view->bench->worker));
    return gs_benchmark_launch(view->bench, err);
}

/* A Python function compiles, and may tune itself, in its first call. That is on the timed values,
 * and has the time limit of set-up. */
static gs_status compile(gs_operand_view *view, gs_error *err) {
    if (!view->bench->is_python) return GS_OK;
    GS_TRY(op_checks[view->bench->problem.op]->fill(view, err));
    GS_TRY(gs_view_reset_c(view, err));
    return gs_benchmark_bind(view->bench, err);
}

gs_status gs_check_before_timing(gs_benchmark *bench, bool unverified, gs_error *err) {
    const gs_worker_device *worker = bench->worker;
    const gs_backend *backend = worker->backend;
    gs_operand_view view = gs_view_of(bench, 0);
    if (backend->unpin_threads) backend->unpin_threads(worker->device);
    GS_TRY(compile(&view, err));
    gs_status status = (unverified ? only_fill : op_checks[bench->problem.op]->before)(&view, err);
    if (status != GS_OK && status != GS_WRONG) return status;
    /* Work on another stream explains a wrong output better than the element that it missed. */
    GS_TRY(gs_benchmark_name_kernels(bench, err));
    GS_TRY(status);
    GS_TRY(gs_view_reset_c(&view, err));
    GS_TRY(gs_benchmark_replicate(bench, err));
    gs_pool_rest(gs_worker_pool(worker));
    bench->details.threads_known = backend->pin_threads != NULL;
    bench->details.threads_pinned = backend->pin_threads && backend->pin_threads(worker->device);
    bench->launches = 0;
    bench->wall_ns = bench->cpu_ns = 0;
    bench->waited_before_us = waited_us(worker);
    return GS_OK;
}

static gs_status compare_output(gs_operand_view *view, gs_error *err) {
    const gs_op_checks *checks = op_checks[view->bench->problem.op];
    return checks->compare ? checks->compare(view, err) : GS_OK;
}

/* Most providers give the same bits every time, so one full check serves all outputs like it. */
static gs_status verify_output(gs_operand_view *view, gs_error *err) {
    struct gs_known_output *output = &view->bench->output;
    uint64_t digest = 0;
    GS_TRY(view->checker.digest(&view->checker, &view->product.c, &digest, err));
    if (output->verified && output->digest == digest) return GS_OK;
    *output = (struct gs_known_output){.known = true, .verified = true, .digest = digest};
    GS_TRY(gs_view_try_again(view, op_checks[view->bench->problem.op]->verify(view, err), err));
    return compare_output(view, err);
}

static int64_t set_before(const gs_rotation *rotation, int64_t set) {
    return (set + rotation->sets - rotation->step) % rotation->sets;
}

/* Under beta each timed launch adds to what the last one left, so its output cannot be checked. */
static bool accumulates(const gs_benchmark *bench) {
    return bench->gemm.beta != 0;
}

/* Verifies the latest output only if its bits are new. The first is taken on trust until the checks
 * after timing, since a full check here would undo the warm-up. */
static gs_status check_if_new(gs_benchmark *bench, gs_error *err) {
    struct gs_known_output *output = &bench->output;
    gs_operand_view view = gs_view_of(bench, set_before(&bench->rotation, bench->set));
    gs_checker alone = view.checker;
    alone.pool = NULL; /* A library's threads are still spinning on the other cores. */
    uint64_t digest = 0;
    GS_TRY(gs_view_fetch(&view, GS_C, err));
    GS_TRY(alone.digest(&alone, &view.product.c, &digest, err));
    if (!output->known && !accumulates(bench)) {
        *output = (struct gs_known_output){.known = true, .digest = digest};
        return compare_output(&view, err);
    }
    if (output->known && output->digest == digest) return GS_OK;
    double earlier_us = waited_us(bench->worker);
    GS_TRY(gs_view_fetch_all(&view, err));
    GS_TRY(verify_output(&view, err));
    gs_pool_rest(gs_worker_pool(bench->worker));
    bench->waited_before_us += waited_us(bench->worker) - earlier_us;
    return GS_OK;
}

gs_status gs_check_latest_output(gs_benchmark *bench, gs_error *err) {
    const double most_share = 0.1;
    if (!op_checks[bench->problem.op]->verify || accumulates(bench) ||
        bench->checking_ns > most_share * bench->wall_ns)
        return GS_OK;
    int64_t start = gs_now_ns();
    gs_status status = check_if_new(bench, err);
    bench->checking_ns += (double)(gs_now_ns() - start);
    return gs_name_check(status, "check during timing", err);
}

/* What the latest timed launches wrote is still there: one output, or with a rotating C many. */
static gs_status verify_timed_outputs(gs_benchmark *bench, int64_t *count, gs_error *err) {
    const gs_rotation *rotation = &bench->rotation;
    gs_operand_view view = gs_view_of(bench, bench->set);
    *count =
        gs_min(bench->launches, gs_clamp(TIMED_OUTPUT_BYTES / gs_matrix_bytes(&view.product.c), 1,
                                         gs_min(rotation->copies[GS_C], MOST_TIMED_OUTPUTS)));
    for (int64_t i = 0; i < *count; i++) {
        view.set = set_before(rotation, view.set);
        /* Every set has the same A and B. */
        GS_TRY(i == 0 ? gs_view_fetch_all(&view, err) : gs_view_fetch(&view, GS_C, err));
        GS_TRY(verify_output(&view, err));
    }
    return GS_OK;
}

/* Within a turn each launch overwrites the output of the one before. So, beyond the `checked`
 * outputs that were still there, more are launched and checked one by one, but never more than were
 * timed. A turn of long launches has only one, which has been checked already. */
static gs_status verify_run_of_launches(gs_benchmark *bench, const gs_verify_request *request,
                                        int64_t checked, gs_error *err) {
    enum { RUN = 64, LONE_LAUNCH_US = 5000 };
    if (request->launch_us > LONE_LAUNCH_US && checked > 0) return GS_OK;
    int64_t wanted = gs_min(RUN, bench->launches);
    for (int64_t start = gs_now_ns();
         checked < wanted && gs_seconds_since(start) < request->checked_s; checked++) {
        gs_operand_view view = gs_view_of(bench, bench->set);
        if (accumulates(bench)) GS_TRY(gs_view_reset_c(&view, err));
        GS_TRY(gs_benchmark_launch(bench, err));
        GS_TRY(check_if_new(bench, err));
    }
    return GS_OK;
}

/* A provider that reads the unpacked B, or a packed one of its own, finds it in the cache. So B is
 * zeroed and packed into another copy, which must make no difference to a launch on this one. */
static gs_status check_packed_copy_is_read(gs_operand_view *view, gs_error *err) {
    gs_benchmark *bench = view->bench;
    if (!bench->packed || bench->rotation.copies[GS_B] < 2) return GS_OK;
    gs_operand_view other = gs_view_of(bench, 0);
    GS_TRY(gs_view_zero(&other, GS_B, err));
    GS_TRY(gs_view_launch(view, err));
    GS_TRY(gs_view_fill(&other, GS_B, &(gs_filling){.kind = GS_FILL_RANDOM, .seed = bench->seed},
                        err));
    GS_TRY(gs_view_fetch_all(view, err));
    return gs_name_check(verify_output(view, err),
                         "check that it reads the packed B that it is given", err);
}

gs_status gs_check_after_timing(gs_benchmark *bench, const gs_verify_request *request,
                                gs_error *err) {
    bench->details.waited_us = waited_us(bench->worker) - bench->waited_before_us;
    /* A framework with more threads than cores, as JAX has, waits for its own. */
    if (bench->is_python && !bench->details.threads_pinned) bench->details.waited_us = 0;
    if (!op_checks[bench->problem.op]->verify) return GS_OK;
    int64_t checked = 0;
    gs_status status = accumulates(bench) ? GS_OK : verify_timed_outputs(bench, &checked, err);
    gs_pool_rest(gs_worker_pool(bench->worker));
    if (status == GS_OK) status = verify_run_of_launches(bench, request, checked, err);
    /* A right C may have been left by an earlier launch, so one more launch starts from poison. The
     * checks before timing used the first set; this one uses the last, which lies next to the guard
     * bytes at the buffers' other end. */
    gs_operand_view view = gs_view_of(bench, bench->rotation.sets - 1);
    if (status == GS_OK) status = gs_view_launch(&view, err);
    if (status == GS_OK) status = verify_output(&view, err);
    if (status == GS_OK) status = gs_benchmark_check_workspace(bench, err);
    GS_TRY(gs_name_check(status, "check after timing", err));
    bench->details.is_product_right = true;
    if (!gs_is_gemm(&bench->problem) || !(request->launch_us > 0)) return GS_OK;
    GS_TRY(check_packed_copy_is_read(&view, err));
    gs_pool_rest(gs_worker_pool(bench->worker));
    GS_TRY(gs_check_cores_used(bench, request->launch_us, err));
    if (request->counts_events) GS_TRY(gs_count_cpu_events(bench, request->launch_us, err));
    return gs_run_controls(bench, view.set, request, err);
}

gs_status gs_check_one_launch(gs_benchmark *bench, gs_error *err) {
    const gs_op_checks *checks = op_checks[bench->problem.op];
    gs_operand_view view = gs_view_of(bench, 0);
    bench->launches_once = true;
    GS_TRY(compile(&view, err));
    GS_TRY(checks->fill(&view, err));
    GS_TRY(gs_view_launch(&view, err));
    GS_TRY(gs_benchmark_name_kernels(bench, err));
    GS_TRY(gs_benchmark_check_workspace(bench, err));
    return gs_name_check(checks->verify(&view, err), "check after the launch", err);
}

gs_status gs_check_candidate(gs_benchmark *bench, gs_error *err) {
    const gs_op_checks *checks = op_checks[bench->problem.op];
    gs_operand_view view = gs_view_of(bench, 0);
    GS_TRY(checks->before(&view, err));
    GS_TRY(gs_view_launch(&view, err));
    return gs_name_check(gs_view_try_again(&view, checks->verify(&view, err), err),
                         "check on random operands", err);
}

gs_status gs_check_untimed(gs_benchmark *bench, const gs_benchmark_request *request,
                           gs_error *err) {
    const gs_worker_device *worker = bench->worker;
    gs_operand_view view = gs_view_of(bench, 0);
    int count = request->tries_all_candidates ? (int)gs_max(1, bench->details.plan.candidates) : 1;
    if (worker->backend->unpin_threads) worker->backend->unpin_threads(worker->device);
    GS_TRY(compile(&view, err));
    for (int number = 0; number < count; number++) {
        gs_status status = gs_pin_candidate(bench, count > 1 ? number : request->candidate, err);
        if (number > 0 && (status == GS_UNSUPPORTED || status == GS_NO_MEMORY)) continue;
        if (status == GS_OK) status = gs_check_candidate(bench, err);
        if (status == GS_OK) status = gs_benchmark_check_workspace(bench, err);
        if (status != GS_OK && count > 1) gs_add_context(err, "candidate %d", number);
        GS_TRY(status);
    }
    return GS_OK;
}
