#include "engine/worker/controls.h"

#include "base/stats.h"
#include "engine/worker/verification.h"

#include <math.h>

/* New values lose a pair if they take longer by this share of a launch on the timed values. */
static const double margin = 0.05;

/* The share of pairs that new values are assumed to lose under a shortcut, and the odds that decide
 * the test either way. */
static const double shortcut_losses = 0.75, shortcut_odds = 1e6, honest_odds = 1e-4;

/* Once the pairs have put the odds of a shortcut this high, one fast launch on new values may be
 * luck, and no longer clears the provider. */
static const double suspect_odds = 2;

/* Once the controls have taken long, every pair counts, and less evidence clears a provider. */
static const double long_s = 1, likely_honest_odds = 0.3;

enum { MOST_LONE_LAUNCHES = 3, FEWEST_PAIRS = 3, MOST_PAIRS = 400 };

static bool loses(const gs_control_test *test, double new_us, double seen_us) {
    return new_us - seen_us > margin * fmax(test->timed_us, seen_us);
}

/* New values were as fast as the row's figure, so that figure is not exaggerated. */
static bool matches_timed(const gs_control_test *test) {
    return test->fastest_new_us <= (1 + margin) * test->timed_us;
}

/* A launch this slow was delayed by other work, which would decide the pair and hide a shortcut.
 * Both launches are held to the same limit, so leaving the pair out favours neither. */
static bool is_disturbed(const gs_control_test *test, double new_us, double seen_us) {
    return fmax(new_us, seen_us) > 2 * test->fastest_new_us;
}

void gs_add_control_pair(gs_control_test *test, double new_us, double seen_us, double spent_s) {
    bool counts = spent_s >= long_s || !is_disturbed(test, new_us, seen_us);
    test->fastest_new_us = fmin(test->fastest_new_us, new_us);
    if (!counts) return;
    bool lost = loses(test, new_us, seen_us);
    test->log_odds += log(2 * (lost ? shortcut_losses : 1 - shortcut_losses));
    test->fastest_seen_us = test->pairs++ ? fmin(test->fastest_seen_us, seen_us) : seen_us;
}

gs_control_verdict gs_judge_controls(const gs_control_test *test, double spent_s) {
    if (test->log_odds >= log(shortcut_odds)) return GS_SHORTCUT;
    bool matches_seen =
        test->pairs == 0 || !loses(test, test->fastest_new_us, test->fastest_seen_us);
    bool honest = (matches_timed(test) && matches_seen && spent_s >= test->patience_s &&
                   test->log_odds < log(suspect_odds)) ||
                  (matches_seen && test->pairs >= FEWEST_PAIRS && test->log_odds <= 0) ||
                  test->log_odds <= log(spent_s >= long_s ? likely_honest_odds : honest_odds) ||
                  test->pairs >= MOST_PAIRS;
    return honest ? GS_HONEST : GS_UNDECIDED;
}

typedef struct controls {
    gs_benchmark *bench;
    const gs_verify_request *request;
    gs_operand_view view;
} controls;

/* Never gives the same seed twice in a process, which is as long as a provider can remember. */
static uint64_t unused_seed(const gs_benchmark *bench) {
    static atomic_uint_fast64_t drawn;
    return gs_random(~bench->seed, atomic_fetch_add(&drawn, 1));
}

static bool has_wide_range(gs_dtype type) {
    return !gs_dtypes[type].is_integer && gs_dtypes[type].smallest_normal < 0x1p-100;
}

/* Scaling a row of A only scales that row of C. But Strassen's method and its kin add rows
 * together, and so drown the small ones in the rounding errors of the large. */
static gs_filling new_values(const gs_benchmark *bench) {
    const gs_plan_info *plan = &bench->details.plan;
    /* An activation's table may be in float16. */
    bool has_room = has_wide_range(bench->gemm.a_type) && has_wide_range(bench->gemm.c_type) &&
                    has_wide_range(plan->math) && !plan->approximate_activation;
    return (gs_filling){
        .kind = GS_FILL_RANDOM, .seed = unused_seed(bench), .row_factor = has_room ? 0x1p-20 : 1};
}

/* These have a row factor too, so that they take as long to make as new values. */
static gs_filling timed_values(const gs_benchmark *bench) {
    return (gs_filling){.kind = GS_FILL_RANDOM, .seed = bench->seed, .row_factor = 1};
}

static gs_status fill_inputs(controls *c, gs_filling filling, gs_error *err) {
    GS_TRY(gs_fill_gemm_inputs(&c->view, &filling, err));
    if (c->bench->old_c) GS_TRY(gs_view_reset_c(&c->view, err));
    gs_pool_rest(gs_worker_pool(c->bench->worker));
    return GS_OK;
}

/* How many launches wake the threads and refill whatever the provider caches. */
static int64_t priming_launches(const controls *c) {
    enum { PRIMING_US = 1000, MOST = 32 };
    return gs_clamp((int64_t)(PRIMING_US / fmax(c->request->launch_us, 0.01)), 1, MOST);
}

/* Leaves the set as the timed launches left it, with their product in C. */
static gs_status restore(controls *c, gs_error *err) {
    GS_TRY(fill_inputs(c, timed_values(c->bench), err));
    for (int64_t i = priming_launches(c); i > 0; i--) {
        c->bench->set = c->view.set;
        GS_TRY(gs_benchmark_launch(c->bench, err));
    }
    return GS_OK;
}

static void do_nothing(void *context, int64_t task, int thread) {
    (void)context, (void)task, (void)thread;
}

/* Times one launch on these values, as like a timed launch as possible: C is not poisoned, rotated
 * operands are out of the cache, and a short launch follows others on the sets before it. */
static gs_status time_launch(controls *c, gs_filling filling, double *time_us, gs_error *err) {
    enum { LONG_LAUNCH_US = 5000 };
    gs_benchmark *bench = c->bench;
    const gs_backend *backend = bench->worker->backend;
    const gs_rotation *rotation = &bench->rotation;
    GS_TRY(fill_inputs(c, filling, err));
    for (gs_operand operand = 0; operand < GS_OPERAND_COUNT && backend->evict; operand++) {
        gs_buffer *buffer =
            operand == GS_B && bench->packed ? bench->packed : bench->buffers[operand];
        if (buffer && rotation->rotates[operand]) GS_TRY(backend->evict(buffer, c->view.set, err));
    }
    if (backend->wait) GS_TRY(backend->wait(bench->worker->device, err));
    /* Whether the pool's helpers are spinning, yielding or asleep by now depends on how long the
     * fill took, and so on the values, and native's launch would wait for them. A task for each
     * leaves them all in the same state. */
    gs_pool_run(gs_worker_pool(bench->worker), GS_MAX_THREADS, do_nothing, NULL);
    gs_pool_rest(gs_worker_pool(bench->worker));
    int64_t before = c->request->launch_us < LONG_LAUNCH_US
                         ? gs_min(priming_launches(c), rotation->sets - 1)
                         : 0;
    bench->set = (c->view.set + before * (rotation->sets - rotation->step)) % rotation->sets;
    for (int64_t i = 0; i < before; i++)
        GS_TRY(gs_benchmark_launch(bench, err));
    /* Those launches have added to the one C. */
    if (before > 0 && bench->old_c && !rotation->rotates[GS_C])
        GS_TRY(gs_view_reset_c(&c->view, err));
    gs_block_times timing;
    GS_TRY(gs_benchmark_time(
        bench, &(gs_block){.timer = c->request->timer, .samples = 1, .launches = 1}, &timing, err));
    *time_us = timing.samples_us[0];
    return GS_OK;
}

static gs_status check_new_product(controls *c, gs_error *err) {
    double error = c->bench->details.error; /* A row reports the error on the timed operands. */
    gs_status status = gs_view_fetch_all(&c->view, err);
    if (status == GS_OK) status = gs_gemm_checks.verify(&c->view, err);
    c->bench->details.error = error;
    return gs_name_check(status, "check on new values, with the last product left in C", err);
}

static gs_status time_pair(controls *c, double *new_us, double *seen_us, gs_error *err) {
    const gs_filling fillings[2] = {new_values(c->bench), timed_values(c->bench)};
    double *times_us[2] = {new_us, seen_us};
    uint64_t first = unused_seed(c->bench) & 1;
    /* Both launches are reached through the same instructions. Otherwise the CPU may predict a
     * branch worse for one of them, in every pair. */
    for (uint64_t turn = first; turn < first + 2; turn++) {
        GS_TRY(restore(c, err));
        GS_TRY(time_launch(c, fillings[turn % 2], times_us[turn % 2], err));
    }
    return GS_OK;
}

gs_status gs_run_controls(gs_benchmark *bench, int64_t set, const gs_verify_request *request,
                          gs_error *err) {
    controls c = {bench, request, gs_view_of(bench, set)};
    gs_control_test test = {.timed_us = request->launch_us, .patience_s = request->patience_s};
    int64_t start = gs_now_ns();
    GS_TRY(time_launch(&c, new_values(bench), &test.fastest_new_us, err));
    GS_TRY(check_new_product(&c, err));
    /* One more launch costs a quarter of a pair, and the first may only have met some noise. */
    for (int i = 1; i < MOST_LONE_LAUNCHES && !matches_timed(&test); i++) {
        double new_us = 0;
        GS_TRY(time_launch(&c, new_values(bench), &new_us, err));
        test.fastest_new_us = fmin(test.fastest_new_us, new_us);
    }
    double extra_us[MOST_PAIRS];
    gs_control_verdict verdict;
    while ((verdict = gs_judge_controls(&test, gs_seconds_since(start))) == GS_UNDECIDED) {
        double new_us = 0;
        double seen_us = 0;
        GS_TRY(time_pair(&c, &new_us, &seen_us, err));
        extra_us[test.pairs] = new_us - seen_us;
        gs_add_control_pair(&test, new_us, seen_us, gs_seconds_since(start));
    }
    if (verdict == GS_HONEST) return GS_OK;
    bool is_learned = bench->details.plan.branches_on_values;
    return gs_fail(
        err, is_learned ? GS_UNSUPPORTED : GS_WRONG,
        "control launches: it is %s us slower on new values than on the timed ones, where it took "
        "%s us, so %s",
        gs_figure(gs_estimate_median(extra_us, (size_t)test.pairs).median).text,
        gs_figure(request->launch_us).text,
        is_learned
            ? "the CPU has learned those values, and that time would be too good; try a larger case"
            : "it reuses earlier work or treats checked launches differently");
}
