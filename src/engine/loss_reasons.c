#include "engine/loss_reasons.h"

#include "engine/grade.h"

#include <math.h>
#include <string.h>

static const double notable_loss = 1.1;

typedef struct loss {
    gs_worker_group *workers;
    const gs_method *method;
    const gs_case *problem;
    int slot, winner_slot;
    gs_measurement *loser;
    const gs_measurement *winner;
    const char *winner_name;
} loss;

#define ADD_REASON(l, ...)                                                                         \
    gs_append((l)->loser->loss_reason, sizeof((l)->loser->loss_reason), "; ", __VA_ARGS__)

bool gs_may_explain_loss(const gs_worker_group *workers, const gs_measurement *result) {
    enum { LEAST_SAMPLED_US = 10000 };
    return workers->listed_count > 1 && !workers->barrier_slot.barrier &&
           result->sampler.sampled_us >= LEAST_SAMPLED_US;
}

/* A thread that spins while it waits counts as busy, so this can only understate the idleness. */
static bool blame_idle_cores(const loss *l) {
    const double notable_share = 0.75;
    double own = l->loser->details.cpu.cores_busy, other = l->winner->details.cpu.cores_busy;
    if (!(own < notable_share * other) || strstr(l->loser->warnings, GS_SHARED_CORES_WARNING))
        return false;
    ADD_REASON(l, "it leaves cores idle: %.1f of %d are busy, against %.1f for %.60s", own,
               l->workers->device.threads, other, l->winner_name);
    return true;
}

/* The time of a product that is too small for its arithmetic to matter. NaN if unknown. */
static double time_of_tiny_case(const loss *l, int slot, const gs_case *tiny) {
    enum { SAMPLES = 7 };
    gs_method method = *l->method;
    method.cache = GS_CACHE_WARM;
    method.unverified = true;
    gs_request request = gs_prepare_request(l->workers, slot, &method, tiny);
    gs_reply reply;
    gs_error ignored;
    gs_status status = gs_worker_group_call(l->workers, slot, &request, &reply, &ignored);
    request =
        (gs_request){.operation = GS_TIME, .block = {method.sampling.timer, SAMPLES, 1, false}};
    if (status == GS_OK)
        status = gs_worker_group_call(l->workers, slot, &request, &reply, &ignored);
    double us = status == GS_OK ? gs_estimate_median(reply.timing.samples_us, SAMPLES).median : NAN;
    if (gs_provider_is_loaded(l->workers, slot))
        gs_worker_group_call(l->workers, slot, &(gs_request){.operation = GS_RELEASE}, &reply,
                             &ignored);
    return us;
}

static bool blame_launch_cost(const loss *l) {
    enum { TINY_SIDE = 16, FEWEST_TIMES_LARGER = 32, LONGEST_US = 5000 };
    const gs_case *c = l->problem;
    double lost_us = l->loser->time_us.median - l->winner->time_us.median;
    if (l->loser->details.empty_call_us >= lost_us / 2) {
        ADD_REASON(l,
                   "the cost of a launch: calling an empty Python function takes %.2g us of the "
                   "%.3g us that it loses",
                   l->loser->details.empty_call_us, lost_us);
        return true;
    }
    /* Another shape would make Python or XLA compile again, which takes seconds. */
    gs_case tiny;
    if (l->workers->providers[l->slot].is_python || l->workers->backend->runtime ||
        lost_us > LONGEST_US || !gs_may_explain_loss(l->workers, l->loser) ||
        !gs_resize_case(c, gs_min(c->m, TINY_SIDE), gs_min(c->n, TINY_SIDE),
                        gs_min(c->k, TINY_SIDE), &tiny) ||
        gs_case_operations(c) < FEWEST_TIMES_LARGER * gs_case_operations(&tiny))
        return false;
    double tiny_us = time_of_tiny_case(l, l->slot, &tiny);
    if (!(tiny_us - fmax(0, l->loser->launch_floor_us) >= lost_us / 2)) return false;
    double winner_us = l->workers->providers[l->winner_slot].is_python
                           ? NAN
                           : time_of_tiny_case(l, l->winner_slot, &tiny);
    if (!(tiny_us - winner_us >= lost_us / 2)) return false;
    ADD_REASON(l, "the cost of a launch: even %s takes %.3g us, against %.3g for %.60s",
               gs_shape_text(&tiny).text, tiny_us, winner_us, l->winner_name);
    return true;
}

static void compare_counters(const loss *l) {
    const double *own = l->loser->details.cpu.counts, *other = l->winner->details.cpu.counts;
    double instructions = own[GS_INSTRUCTIONS] / other[GS_INSTRUCTIONS];
    double misses = own[GS_CACHE_MISSES] / other[GS_CACHE_MISSES];
    /* A miss costs tens of cycles at least, so fewer than this cannot matter. */
    bool has_many_misses = own[GS_CACHE_MISSES] > 1e-3 * own[GS_CYCLES];
    if (instructions >= 1.5)
        ADD_REASON(l, "it executes %s as many instructions", gs_times_text(instructions).text);
    if (misses >= 2 && has_many_misses)
        ADD_REASON(l, "it has %s as many cache misses", gs_times_text(misses).text);
}

static void compare_methods(const loss *l) {
    const gs_benchmark_details *own = &l->loser->details, *other = &l->winner->details;
    const char *handicap = l->workers->providers[l->slot].info.handicap;
    if (handicap[0]) ADD_REASON(l, "it is held to %s", handicap);
    if (own->plan.math != other->plan.math)
        ADD_REASON(l, "it multiplies in %s, and %.60s in %s", gs_dtype_name(own->plan.math),
                   l->winner_name, gs_dtype_name(other->plan.math));
    if (!own->plan.packed_bytes && other->plan.packed_bytes)
        ADD_REASON(l, "%.60s packs B before the timing, and it does not", l->winner_name);
    if (own->plan.loops_over_groups && !other->plan.loops_over_groups)
        ADD_REASON(l, "it loops over the groups, where %.60s has a grouped kernel", l->winner_name);
    if (other->captured.count > 0 && own->captured.count > other->captured.count)
        ADD_REASON(l, "it launches %d kernels, against %d", own->captured.count,
                   other->captured.count);
}

static void explain(const loss *l) {
    if (!blame_launch_cost(l)) blame_idle_cores(l);
    compare_methods(l);
    compare_counters(l);
    const gs_benchmark_details *other = &l->winner->details;
    const char *kernel = other->algorithm[0] ? other->algorithm : other->plan.kernel;
    if (kernel[0] && strcmp(other->plan.kernel, l->loser->details.plan.kernel) != 0)
        ADD_REASON(l, "%s%.60s runs %s",
                   l->loser->loss_reason[0] ? "" : "nothing stands out but the kernel, where ",
                   l->winner_name, kernel);
}

static double speed_of(const gs_measurement *result) {
    if (!result->wanted || result->outcome.status != GS_OK) return NAN;
    return result->baseline < 0 ? 1 : result->speedup.median;
}

void gs_explain_losses(gs_worker_group *workers, const gs_method *method, const gs_case *problem,
                       gs_measurement *results) {
    int winner = 0;
    for (int slot = 1; slot < workers->listed_count; slot++)
        if (speed_of(&results[slot]) > fmax(0, speed_of(&results[winner]))) winner = slot;
    for (int slot = 0; slot < workers->listed_count && !method->unverified; slot++) {
        gs_measurement *result = &results[slot];
        bool may_be_noise = result->time_us.low <= results[winner].time_us.high;
        if (speed_of(&results[winner]) > notable_loss * speed_of(result) && !may_be_noise)
            explain(&(loss){workers, method, problem, slot, winner, result, &results[winner],
                            workers->providers[winner].name});
    }
}
