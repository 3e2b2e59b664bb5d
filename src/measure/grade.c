#include "measure/grade.h"

#include "hardware/roofline.h"
#include "measure/floor.h"
#include "measure/peaks.h"
#include "measure/verify/bounds.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The memory roof is a read; a GEMM also writes, which some machines do alongside. */
static const double memory_margin = 1.1;

static const double module_margin = 1.1;

/* Passing the turn between workers causes a little waiting of its own. */
static const double contention_share = 0.1, contention_floor_us = 20000;

#define WARN(result, ...)                                                                          \
    gs_append((result)->warnings, sizeof((result)->warnings), "; ", __VA_ARGS__)

/* From one device's peaks to those of the whole product. */
static void share_out(int shards, int passes, gs_measurement *result) {
    gs_peak *peak = &result->peak_tflops;
    peak->rate *= (double)shards / (double)gs_max(passes, 1);
    result->peak_gbps.rate *= shards;
    if (isnan(peak->rate)) return;
    if (strcmp(result->peak_gbps.source, "user") == 0)
        gs_append(peak->basis, sizeof peak->basis, ", ", "the user's bandwidth");
    if (shards > 1) gs_append(peak->basis, sizeof peak->basis, ", ", "times %d devices", shards);
    if (passes > 1) gs_append(peak->basis, sizeof peak->basis, ", ", "over %d passes", passes);
}

static void warn_of_doubts(const gs_crew *crew, const gs_method *method, const gs_case *problem,
                           int64_t throttled_periods, gs_measurement *result) {
    const gs_series *modules = &result->sampler.module_us;
    double module_us = gs_estimate_median(modules->values, modules->count).median;
    if (module_us > module_margin * result->time_us.median)
        WARN(result, "the whole program took %.4g us; time_us leaves out its unmarked ops",
             module_us);
    /* A probe shows bits beyond the bound's anyway, but not a whole pass's worth. */
    gs_gemm gemm = gs_case_gemm(problem);
    const gs_findings *found = &result->findings;
    if (problem->op == GS_OP_GEMM &&
        gs_dtypes[found->plan.math].precision < gs_dtypes[problem->dtype].precision &&
        found->math_bits >
            gs_dtypes[GS_BFLOAT16].precision - log2(gs_product_bound(&gemm, &found->plan)))
        WARN(result,
             "products kept %.0f bits, more than %s math gives, so its peak may not apply%s",
             found->math_bits, gs_dtype_name(found->plan.math),
             crew->backend->library ? "" : " (see --precision)");

    if (found->plan.narrow_partial_sums > 0 && crew->options.shards <= 1)
        WARN(result, "the kernel splits K, and adds the parts in 16 bits");

    if (found->dropped_candidates > 0)
        WARN(result, "%d candidate%s would not start, so a faster kernel may be missing: %s",
             found->dropped_candidates, gs_plural(found->dropped_candidates), found->drop_reason);

    double threads_us =
        crew->device.threads *
        (result->sampler.warmup_us + result->sampler.sampled_us + result->sampler.filler_us);
    if (result->findings.waited_us > fmax(contention_floor_us, contention_share * threads_us))
        WARN(result, "its threads often waited for a core, so other work shares them");
    if (result->findings.exact_coverage < 1)
        WARN(result, "with so few outputs the exact check covered only %.2g%% of k",
             100 * result->findings.exact_coverage);
    if (throttled_periods > 0)
        WARN(result, "a CPU quota held the run back in %" PRId64 " periods", throttled_periods);
    /* What a trace reads for an empty kernel is the kernel's own. */
    double floor_share = result->launch_floor_us / result->time_us.median;
    if (method->sampling.timer != GS_TIMER_TRACE && !method->studies_timers &&
        floor_share > GS_NOTICEABLE_SHARE)
        WARN(result,
             "this timer reads %.2g us for an empty kernel, which is over 5%% of the time and is "
             "not subtracted (see `gemmscope timers`)",
             result->launch_floor_us);
}

static void accuse_if_impossible(double tflops, gs_measurement *result) {
    const gs_peak *peak = &result->peak_tflops;
    const char *math = gs_dtype_name(result->findings.plan.math);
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
        WARN(result, "above the peak, but by less than a clock can vary");
}

void gs_grade(gs_crew *crew, const gs_method *method, const gs_case *problem, int shards,
              int64_t throttled_periods, gs_measurement *result) {
    if (problem->op == GS_OP_EMPTY) return;
    gs_rates rates = gs_rates_of(problem, result->time_us.median);
    bool has_cache = crew->device.cache_bytes > 0;
    bool cold = method->cache == GS_CACHE_COLD || !has_cache;
    if (problem->op == GS_OP_GEMM)
        result->peak_tflops = gs_peak_tflops(crew, result->findings.plan.math, rates.tflops);
    result->peak_gbps = gs_peak_gbps(crew, cold ? rates.gbps / memory_margin : 0);
    result->launch_floor_us =
        gs_launch_floor_us(crew, method->sampling.timer, result->sampler.launches_per_sample);
    share_out(shards, result->findings.plan.passes, result);
    accuse_if_impossible(rates.tflops, result);

    int64_t rotated = result->findings.rotated_bytes;
    if (method->cache != GS_CACHE_WARM && rotated < 2 * crew->device.cache_bytes)
        WARN(result, "only %s were rotated, so the cache may hold them",
             gs_bytes_text((double)rotated).text);
    else if (cold && rates.gbps > result->peak_gbps.rate * memory_margin)
        WARN(result, "faster than the memory's %.4g GB/s, so %s", result->peak_gbps.rate,
             has_cache ? "the cache was not wholly cold" : "some of the reading was not timed");
    warn_of_doubts(crew, method, problem, throttled_periods, result);
}
