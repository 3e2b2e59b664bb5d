#include "base/stats.h"
#include "engine/rules/sampling.h"
#include "engine/worker/verification.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Every candidate gets one turn. The best few then alternate with the first candidate, so that
 * drift affects all alike. */
enum { MOST_CANDIDATES = 64, FINALISTS = 4, FINAL_ROUNDS = 7 };
enum { WARMUP_US = 20000, TURN_US = 3000 };

/* Other programs get the library's own choice, so it is kept unless another is clearly faster. */
static const double clear_gain = 0.99;

typedef struct candidate {
    int number;
    double launch_us;            /* Infinite if the library refused it. */
    double rounds[FINAL_ROUNDS]; /* Its times over the first candidate's. */
} candidate;

static gs_status choose(gs_benchmark *bench, int number, gs_error *err) {
    GS_TRY(bench->provider->choose(bench->plan, number, &bench->details.plan, err));
    bench->details.candidate = number;
    return GS_OK;
}

gs_status gs_pin_candidate(gs_benchmark *bench, int number, gs_error *err) {
    int count = bench->details.plan.candidates;
    if (number > 0 && number >= count)
        return gs_fail(err, GS_UNSUPPORTED, "the highest --candidate for this case is %d",
                       count ? count - 1 : 0);
    if (count < 2) return GS_OK;
    bench->details.candidate = 0;
    return number == GS_AUTOMATIC ? GS_OK : choose(bench, number, err);
}

static void reject(struct gs_rejected *rejected, int number, const gs_error *why) {
    if (rejected->count++ > 0) return;
    rejected->first = number;
    GS_FORMAT(rejected->reason, "%s", why->text);
}

static gs_status take_turn(gs_benchmark *bench, gs_timer timer, candidate *entry, double turn_us,
                           gs_error *err) {
    GS_TRY(choose(bench, entry->number, err));
    gs_sampling rules = {.timer = timer,
                         .max_sample_launches = bench->worker->info.max_sample_launches};
    gs_block block = gs_block_lasting(&rules, entry->launch_us, turn_us);
    gs_block_times timing;
    GS_TRY(gs_benchmark_time(bench, &block, &timing, err));
    entry->launch_us = gs_estimate_median(timing.samples_us, (size_t)block.samples).median;
    return GS_OK;
}

static gs_status take_first_turn(gs_benchmark *bench, gs_timer timer, candidate *entry,
                                 gs_error *err) {
    gs_status status = choose(bench, entry->number, err);
    bool passed_over = status == GS_UNSUPPORTED || status == GS_NO_MEMORY;
    /* A first launch loads code, which waits for the device and says nothing of speed. */
    if (status == GS_OK) status = gs_benchmark_launch(bench, err);
    entry->launch_us = INFINITY;
    if (status != GS_OK && entry->number == 0) return status;
    /* A candidate that will not start is dropped, unless it took the device down with it. */
    const gs_worker_device *worker = bench->worker;
    if (status != GS_OK && !passed_over) reject(&bench->details.unstarted, entry->number, err);
    if (status != GS_OK)
        return worker->backend->wait ? worker->backend->wait(worker->device, err) : GS_OK;
    /* With no time known yet, this turn is one launch. */
    GS_TRY(take_turn(bench, timer, entry, 0, err));
    if (entry->number == 0) GS_TRY(take_turn(bench, timer, entry, WARMUP_US, err));
    return entry->launch_us < TURN_US ? take_turn(bench, timer, entry, TURN_US, err) : GS_OK;
}

static int faster_first(const void *a, const void *b) {
    double left = ((const candidate *)a)->launch_us;
    double right = ((const candidate *)b)->launch_us;
    return GS_ORDER(left, right);
}

/* Sorts the finalists, of which the library's choice comes in first, by their paired turns. */
static gs_status rank_finalists(gs_benchmark *bench, gs_timer timer, candidate *candidates,
                                int count, gs_error *err) {
    for (int round = 0; round < FINAL_ROUNDS && count > 1; round++) {
        for (int i = 0; i < count; i++)
            GS_TRY(take_turn(bench, timer, &candidates[(i + round) % count], TURN_US, err));
        for (int i = 1; i < count; i++)
            candidates[i].rounds[round] = candidates[i].launch_us / candidates[0].launch_us;
    }
    for (int i = 1; i < count; i++)
        candidates[i].launch_us =
            candidates[0].launch_us * gs_estimate_median(candidates[i].rounds, FINAL_ROUNDS).median;
    candidates[0].launch_us *= clear_gain;
    qsort(candidates, (size_t)count, sizeof *candidates, faster_first);
    return GS_OK;
}

/* Fills in the candidates, best first. Those that did not start come last. */
static gs_status rank(gs_benchmark *bench, gs_timer timer, candidate *candidates, int count,
                      gs_error *err) {
    const double hopeless = 1.25;
    gs_operand_view view = gs_view_of(bench, 0);
    GS_TRY(gs_gemm_checks.fill(&view, err));
    GS_TRY(gs_view_reset_c(&view, err));
    GS_TRY(gs_benchmark_replicate(bench, err));
    for (int i = 0; i < count; i++) {
        candidates[i] = (candidate){.number = i};
        GS_TRY(take_first_turn(bench, timer, &candidates[i], err));
    }
    qsort(candidates + 1, (size_t)count - 1, sizeof *candidates, faster_first);
    double slowest_us = hopeless * fmin(candidates[0].launch_us, candidates[1].launch_us);
    int finalists = 1;
    while (finalists < gs_min(count, 1 + FINALISTS) &&
           candidates[finalists].launch_us <= slowest_us)
        finalists++;
    GS_TRY(rank_finalists(bench, timer, candidates, finalists, err));
    /* A hopeless library choice may be slower even than candidates that were not finalists. */
    qsort(candidates + 1, (size_t)count - 1, sizeof *candidates, faster_first);
    return GS_OK;
}

/* A kernel's own bug shows the same way every time. Any other wrong product may be the device's
 * fault, which taking the next kernel would hide. */
static gs_status confirm_bug(gs_benchmark *bench, const gs_error *first, gs_error *err) {
    gs_status status = gs_check_candidate(bench, err);
    if (status != GS_OK && status != GS_WRONG) return status;
    if (status == GS_WRONG && strcmp(err->text, first->text) == 0) return GS_OK;
    return gs_fail(err, GS_WRONG,
                   "%s; a second try gave another result, so the kernel has a race or the device "
                   "is faulty",
                   first->text);
}

static gs_status choose_first_right(gs_benchmark *bench, const candidate *candidates, int count,
                                    gs_error *err) {
    struct gs_rejected *wrong = &bench->details.wrong;
    for (int i = 0; i < count && isfinite(candidates[i].launch_us); i++) {
        GS_TRY(choose(bench, candidates[i].number, err));
        gs_status status = gs_check_candidate(bench, err);
        if (status != GS_WRONG) return status;
        gs_error fault = *err;
        GS_TRY(confirm_bug(bench, &fault, err));
        reject(wrong, candidates[i].number, &fault);
    }
    GS_TRY(choose(bench, wrong->first, err));
    return gs_fail(err, GS_WRONG, "%s; no other candidate is right either", wrong->reason);
}

gs_status gs_tune(gs_benchmark *bench, const gs_benchmark_request *request, gs_error *err) {
    int count = (int)gs_min(bench->details.plan.candidates, MOST_CANDIDATES);
    if (count < 2) return GS_OK;
    candidate candidates[MOST_CANDIDATES];
    GS_TRY(rank(bench, request->timer, candidates, count, err));
    if (request->unverified) return choose(bench, candidates[0].number, err);
    gs_status status = choose_first_right(bench, candidates, count, err);
    /* A wrong row names its kernel too, and work on another stream would explain it. */
    if (status == GS_WRONG) GS_TRY(gs_benchmark_name_kernels(bench, err));
    return status;
}
