#include "engine/supervisor/device_limits.h"

#include "base/stats.h"

#include <math.h>

/* A shared machine has slow periods. Short measurements between the cases keep a slow start from
 * lowering the peak, and so raising the MFU, for the whole run. */
static const double first_try_s = 0.02, refresh_s = 0.003, refresh_after_s = 0.25, long_try_s = 1,
                    retry_s = 0.1;

static void try_peak(gs_worker_group *workers, gs_request request, struct gs_known_peak *known) {
    gs_reply reply;
    gs_error ignored;
    if (known->tried_ns == 0) known->peak.rate = NAN;
    if (gs_worker_group_call(workers, GS_DEVICE_SLOT, &request, &reply, &ignored) != GS_OK) return;
    const gs_peak found = reply.peak;
    if (isnan(known->peak.rate) || found.rate > known->peak.rate) known->peak = found;
    known->tried_ns = gs_now_ns();
}

static gs_request tflops_request(gs_dtype math, double seconds) {
    return (gs_request){.operation = GS_PEAK_TFLOPS, .peak = {math, seconds}};
}

static gs_peak users_peak(const gs_device_spec *spec, double rate) {
    const double headroom = 1.25; /* As for a GPU's datasheet, since the clock is unknown. */
    gs_peak peak = {.rate = rate, .headroom = headroom, .source = "user"};
    GS_FORMAT(peak.basis, "%s", gs_chip_share(spec).text);
    return peak;
}

gs_peak gs_peak_tflops(gs_worker_group *workers, gs_dtype math, double achieved) {
    if (workers->user_spec && gs_spec_tflops(workers->user_spec->given, math) > 0)
        return users_peak(workers->user_spec, gs_spec_tflops(workers->user_spec->given, math));
    struct gs_known_peak *known = &workers->tflops[math];
    bool first = known->tried_ns == 0;
    if (first || (known->peak.measured && gs_seconds_since(known->tried_ns) > refresh_after_s))
        try_peak(workers, tflops_request(math, first ? first_try_s : refresh_s), known);
    if (known->peak.measured && achieved > 0 && !(achieved <= known->peak.rate))
        try_peak(workers, tflops_request(math, isnan(known->peak.rate) ? retry_s : long_try_s),
                 known);
    return known->peak;
}

gs_peak gs_peak_for_case(gs_worker_group *workers, const gs_case *problem, gs_dtype math,
                         double achieved) {
    /* Only a measured peak tells the two apart: a table's int8 figure holds for both. */
    if (gs_multiplies_narrow_codes(math, problem->b_dtype) &&
        gs_peak_tflops(workers, math, 0).measured)
        math = GS_INT4;
    return gs_peak_tflops(workers, math, achieved);
}

gs_peak gs_peak_gbps(gs_worker_group *workers, int tries) {
    if (workers->user_spec && workers->user_spec->given->gbps > 0)
        return users_peak(workers->user_spec, workers->user_spec->given->gbps);
    struct gs_known_peak *known = &workers->gbps;
    if (known->peak.measured && tries > 0) known->tried_ns = 0;
    for (int i = 0; i < tries && (known->tried_ns == 0 || known->peak.measured); i++)
        try_peak(workers, (gs_request){.operation = GS_PEAK_GBPS}, known);
    return known->peak;
}

double gs_nominal_tflops(gs_worker_group *workers) {
    const double small_cpu = 0.1;
    double tflops = gs_peak_tflops(workers, GS_FLOAT32, 0).rate;
    if (isnan(tflops))
        tflops = gs_peak_tflops(workers, GS_BFLOAT16, 0).rate; /* A TPU has no float32 peak. */
    return isnan(tflops) ? small_cpu : tflops;
}

enum { SAMPLES = 25, BATCH = 32 };

static double time_empty(gs_worker_group *workers, gs_timer timer, int samples, int launches) {
    gs_request request = {.operation = GS_TIME_EMPTY, .block = {timer, samples, launches, false}};
    gs_reply reply;
    gs_error ignored;
    if (gs_worker_group_call(workers, GS_DEVICE_SLOT, &request, &reply, &ignored) != GS_OK)
        return NAN;
    return gs_estimate_median(reply.timing.samples_us, (size_t)samples).median;
}

double gs_launch_floor_us(gs_worker_group *workers, gs_timer timer, int launches) {
    struct gs_known_floor *known = &workers->floors[timer];
    if (!workers->backend->empty) return NAN;
    if (!known->has_single) known->single_us = time_empty(workers, timer, SAMPLES, 1);
    known->has_single = true;
    if (launches == 1) return known->single_us;
    if (!known->has_batched) known->batched_us = time_empty(workers, timer, SAMPLES, BATCH);
    known->has_batched = true;
    /* A sample pays the timer's overhead once, and a launch's overhead for each launch. Noise must
     * not make either negative. */
    double timer_us = (known->single_us - known->batched_us) * BATCH / (BATCH - 1);
    if (timer_us < 0) return known->batched_us;
    if (timer_us > known->single_us) timer_us = known->single_us;
    return known->single_us - timer_us + timer_us / launches;
}

void gs_launch_empty(gs_worker_group *workers) {
    if (workers->backend->empty) time_empty(workers, GS_TIMER_HOST, 1, 1);
}
