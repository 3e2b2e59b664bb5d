#include "engine/grade.h"

#include "engine/supervisor/device_limits.h"
#include "model/devices/roofline.h"
#include "ops/gemm/verify.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The memory roof is measured by reading. A GEMM also writes, which some machines can overlap. */
static const double memory_margin = 1.1, far_beyond_memory = 3;

static const double module_margin = 1.1;

/* Passing the turn between workers causes a little waiting of its own. */
static const double contention_share = 0.1, contention_floor_us = 20000;

#define WARN(result, ...)                                                                          \
    gs_append((result)->warnings, sizeof((result)->warnings), "; ", __VA_ARGS__)

/* Scales one device's peaks to the whole product, which may take several devices or passes. */
static void scale_peaks(int shards, int passes, gs_measurement *result) {
    gs_peak *peak = &result->peak_tflops;
    peak->rate *= (double)shards / (double)gs_max(passes, 1);
    result->peak_gbps.rate *= shards;
    if (isnan(peak->rate)) return;
    if (strcmp(result->peak_gbps.source, "user") == 0)
        gs_append(peak->basis, sizeof peak->basis, ", ", "the user's bandwidth");
    if (shards > 1) gs_append(peak->basis, sizeof peak->basis, ", ", "times %d devices", shards);
    if (passes > 1) gs_append(peak->basis, sizeof peak->basis, ", ", "over %d passes", passes);
}

static void add_warnings(const gs_worker_group *workers, const gs_method *method,
                         const gs_case *problem, int64_t throttled_periods,
                         gs_measurement *result) {
    const gs_series *modules = &result->sampler.module_us;
    double module_us = gs_estimate_median(modules->values, modules->count).median;
    if (module_us > module_margin * result->time_us.median)
        WARN(result, "the whole program took %.4g us; time_us leaves out its unmarked ops",
             module_us);
    /* The precision probe shows a few more bits than the bound, but not a whole pass's worth. */
    gs_gemm gemm = gs_case_gemm(problem);
    const gs_benchmark_details *found = &result->details;
    if (gs_is_gemm(problem) && !gs_quantises_a(&gemm, &found->plan) &&
        gs_dtypes[found->plan.math].precision < gs_dtypes[problem->dtype].precision &&
        found->math_bits >
            gs_dtypes[GS_BFLOAT16].precision - log2(gs_product_bound(&gemm, &found->plan)))
        WARN(result,
             "products kept %.0f bits, more than %s math gives, so its peak may not apply%s",
             found->math_bits, gs_dtype_name(found->plan.math),
             workers->backend->library ? "" : " (see --precision)");

    if (found->plan.narrow_partial_sums > 0 && workers->options.shards <= 1)
        WARN(result, "the kernel may split K, and add the parts in 16 bits, which loses precision");

    if (result->sampler.settling.over && !result->sampler.settling.settled)
        WARN(result,
             "the rate was still changing after %d s of load; `gemmscope soak` shows it over time",
             GS_MOST_SETTLING_S);
    if (found->wrong.count > 0)
        WARN(result,
             "%d faster candidate%s gave a wrong product and %s passed over; to see the fault "
             "again, "
             "give --candidate %d: %s",
             found->wrong.count, gs_plural(found->wrong.count),
             found->wrong.count == 1 ? "was" : "were", found->wrong.first, found->wrong.reason);
    if (found->unstarted.count > 0)
        WARN(result, "%d candidate%s would not start, so a faster kernel may be missing: %s",
             found->unstarted.count, gs_plural(found->unstarted.count), found->unstarted.reason);

    double threads_us =
        workers->device.threads *
        (result->sampler.warmup_us + result->sampler.sampled_us + result->sampler.filler_us);
    if (result->details.waited_us > fmax(contention_floor_us, contention_share * threads_us))
        WARN(result, GS_SHARED_CORES_WARNING ", so other work shares them");
    if (result->details.exact_coverage < 1)
        WARN(result, "with so few outputs the exact check covered only %.2g%% of k",
             100 * result->details.exact_coverage);
    if (throttled_periods > 0)
        WARN(result, GS_QUOTA_WARNING " in %" PRId64 " periods", throttled_periods);
    if (method->sampling.timer == GS_TIMER_HOST &&
        found->empty_call_us > GS_NOTICEABLE_SHARE * result->time_us.median)
        WARN(result,
             "calling a Python function that does nothing takes %.2g us, which is over 5%% of the "
             "time and is not subtracted",
             found->empty_call_us);
    /* A trace has no timer overhead: it gives an empty kernel's real duration. */
    double floor_share = result->launch_floor_us / result->time_us.median;
    if (method->sampling.timer != GS_TIMER_TRACE && !method->compares_timers &&
        floor_share > GS_NOTICEABLE_SHARE)
        WARN(result,
             "this timer reads %.2g us for an empty kernel, which is over 5%% of the time and is "
             "not subtracted (see `gemmscope timers`)",
             result->launch_floor_us);
}

static void reject_if_impossible(double tflops, gs_measurement *result) {
    const gs_peak *peak = &result->peak_tflops;
    const char *math = gs_dtype_name(result->details.plan.math);
    gs_conditions seen = gs_conditions_of(&result->telemetry, tflops);
    if (!(result->time_us.median > 0))
        gs_set_error(&result->outcome, GS_WRONG, "impossible: the timer saw no time pass");
    else if (tflops > peak->rate * peak->headroom)
        gs_set_error(&result->outcome, GS_WRONG,
                     "impossible: %.4g TFLOPS, where the %s peak in %s is %.4g", tflops,
                     peak->source, math, peak->rate);
    else if (peak->per_mhz > 0 && tflops > peak->per_mhz * seen.clock_ceiling_mhz)
        gs_set_error(&result->outcome, GS_WRONG,
                     "impossible: %.4g TFLOPS, where the observed %.0f MHz allow %.4g in %s",
                     tflops, seen.clock_mhz, peak->per_mhz * seen.clock_mhz, math);
    else if (tflops > peak->rate)
        WARN(result, "the rate is above the peak, but by less than a clock can vary");
}

/* Other work interrupts the roof's long read more often than it does a short launch. */
void gs_confirm_memory_roof(gs_worker_group *workers, const gs_case *problem, double time_us,
                            gs_peak *roof) {
    if (roof->measured && gs_rates_of(problem, time_us).gbps > memory_margin * roof->rate)
        roof->rate = fmax(roof->rate, gs_peak_gbps(workers, 25).rate);
}

static void check_memory_rate(const gs_worker_group *workers, const gs_method *method,
                              const gs_case *problem, gs_measurement *result) {
    int64_t rotated = result->details.rotated_bytes;
    bool has_cache = workers->device.cache_bytes > 0;
    if (has_cache && method->cache == GS_CACHE_WARM) return;
    if (rotated < 2 * workers->device.cache_bytes) {
        WARN(result, "only %s were rotated, so the operands may have come from the cache",
             gs_bytes_text((double)rotated).text);
        return;
    }
    double gbps = gs_rates_of(problem, result->time_us.median).gbps;
    double most_gbps = result->peak_gbps.rate;
    /* Writes are left out, as some CPUs stream them out faster than they can read. */
    bool all_cold = method->cache == GS_CACHE_COLD || !has_cache;
    double read_bytes = (double)gs_operand_bytes(problem, GS_B) +
                        (all_cold ? (double)gs_operand_bytes(problem, GS_A) : 0);
    double read_gbps = 1e-3 * read_bytes / result->time_us.median;
    if (has_cache && result->outcome.status == GS_OK && read_gbps > far_beyond_memory * most_gbps)
        gs_set_error(&result->outcome, GS_WRONG,
                     "impossible: it read operands that were in no cache at %.4g GB/s, where the "
                     "memory gives %.4g",
                     read_gbps, most_gbps);
    else if (all_cold && gbps > memory_margin * most_gbps)
        WARN(result, "faster than the memory's %.4g GB/s, so %s", most_gbps,
             has_cache ? "the cache was not wholly cold" : "some of the reading was not timed");
}

void gs_grade(gs_worker_group *workers, const gs_method *method, const gs_case *problem, int shards,
              int64_t throttled_periods, gs_measurement *result) {
    if (!gs_has_operands(problem)) return;
    gs_rates rates = gs_rates_of(problem, result->time_us.median);
    if (gs_is_gemm(problem))
        result->peak_tflops =
            gs_peak_for_case(workers, problem, result->details.plan.math, rates.tflops);
    if (gs_is_gemm(problem) && result->peak_tflops.measured && isnan(result->peak_tflops.rate))
        WARN(result, "there is no MFU, as the peak could not be measured: %s",
             result->peak_tflops.basis);
    /* A soak has not measured the roof beside the case, since that would pause its load. */
    if (isnan(result->peak_gbps.rate) &&
        !gs_runs_from_cache(problem, method->cache, &workers->device)) {
        result->peak_gbps = gs_peak_gbps(workers, workers->gbps.tried_ns ? 0 : 3);
        gs_confirm_memory_roof(workers, problem, result->time_us.median, &result->peak_gbps);
    }
    result->launch_floor_us =
        gs_launch_floor_us(workers, method->sampling.timer, result->sampler.launches_per_sample);
    scale_peaks(shards, result->details.plan.passes, result);
    reject_if_impossible(rates.tflops, result);

    check_memory_rate(workers, method, problem, result);
    add_warnings(workers, method, problem, throttled_periods, result);
}

/* The unsharded baseline has no row, so its failures are reported in the sharded result. */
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

static bool reduces_precision(const gs_case *problem, const gs_plan_info *plan) {
    return gs_dtypes[plan->math].precision < gs_dtypes[problem->dtype].precision;
}

static void compare_with_baseline(const gs_case *problem, const gs_measurement *baseline,
                                  bool took_turns, gs_measurement *result) {
    /* Without paired turns nothing shows how far the device drifted between the two. */
    result->speedup =
        took_turns ? gs_estimate_ratio(&baseline->sampler.turns_us, &result->sampler.turns_us)
                   : (gs_estimate){baseline->time_us.median / result->time_us.median, NAN, NAN};
    const gs_plan_info *ours = &result->details.plan;
    const gs_plan_info *theirs = &baseline->details.plan;
    if (ours->math != theirs->math &&
        (reduces_precision(problem, ours) || reduces_precision(problem, theirs)))
        gs_append(
            result->warnings, sizeof result->warnings, "; ",
            "it multiplies in %s and its baseline in %s, so their speeds are not like for like",
            gs_dtype_name(ours->math), gs_dtype_name(theirs->math));
}

void gs_pair_providers(const gs_worker_group *workers, const gs_case *problem, bool took_turns,
                       gs_measurement *results) {
    for (int slot = 0; slot < workers->provider_count; slot++)
        if (workers->providers[slot].baseline_for >= 0)
            compare_with_one_device(&results[slot],
                                    &results[workers->providers[slot].baseline_for]);
    for (int slot = 0, baseline = -1; slot < workers->listed_count; slot++) {
        if (!results[slot].wanted || results[slot].outcome.status != GS_OK) continue;
        results[slot].baseline = baseline;
        if (baseline < 0)
            baseline = slot;
        else
            compare_with_baseline(problem, &results[baseline], took_turns, &results[slot]);
    }
}
