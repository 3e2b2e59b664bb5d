#include "measure/pairing.h"

/* The run on one device has no row of its own, so whatever went wrong in it goes to the sharded. */
static void compare_with_one_device(const gs_measurement *alone, gs_measurement *sharded) {
    gs_status status = alone->outcome.status;
    if (!alone->wanted || sharded->outcome.status != GS_OK) return;
    if (status == GS_OK) {
        sharded->one_device_us = alone->time_us.median;
        sharded->shard_speedup =
            gs_estimate_ratio(&alone->sampler.turns_us, &sharded->sampler.turns_us);
    } else if (status == GS_NO_MEMORY || status == GS_UNSUPPORTED) {
        gs_append(sharded->warnings, sizeof sharded->warnings, "; ", "not run on one device: %s",
                  alone->outcome.text);
    } else {
        sharded->outcome = alone->outcome;
        gs_add_context(&sharded->outcome, "on one device");
    }
}

static bool cuts_corners(const gs_case *problem, const gs_plan_info *plan) {
    return gs_dtypes[plan->math].precision < gs_dtypes[problem->dtype].precision;
}

static void compare_with_baseline(const gs_case *problem, const gs_measurement *baseline,
                                  gs_measurement *result) {
    result->speedup = gs_estimate_ratio(&baseline->sampler.turns_us, &result->sampler.turns_us);
    const gs_plan_info *ours = &result->findings.plan;
    const gs_plan_info *theirs = &baseline->findings.plan;
    if (ours->math != theirs->math &&
        (cuts_corners(problem, ours) || cuts_corners(problem, theirs)))
        gs_append(
            result->warnings, sizeof result->warnings, "; ",
            "it multiplies in %s and its baseline in %s, so their speeds are not like for like",
            gs_dtype_name(ours->math), gs_dtype_name(theirs->math));
}

void gs_pair_providers(const gs_crew *crew, const gs_case *problem, gs_measurement *results) {
    for (int slot = 0; slot < crew->member_count; slot++)
        if (crew->members[slot].shadows >= 0)
            compare_with_one_device(&results[slot], &results[crew->members[slot].shadows]);
    for (int slot = 0, baseline = -1; slot < crew->listed_count; slot++) {
        if (!results[slot].wanted || results[slot].outcome.status != GS_OK) continue;
        results[slot].baseline = baseline;
        if (baseline < 0)
            baseline = slot;
        else
            compare_with_baseline(problem, &results[baseline], &results[slot]);
    }
}
