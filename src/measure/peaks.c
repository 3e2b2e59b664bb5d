#include "measure/peaks.h"

#include <math.h>

/* A shared machine has slow spells. Short tries between the cases keep one at the start from
 * flattering the whole run. */
static const double first_try_s = 0.01, refresh_s = 0.003, refresh_after_s = 0.25,
                    second_opinion_s = 1;

static void try_peak(gs_crew *crew, gs_request request, struct gs_known_peak *known) {
    gs_reply reply;
    gs_error ignored;
    if (known->tried_ns == 0) known->peak.rate = NAN;
    if (gs_crew_call(crew, GS_DEVICE_SLOT, &request, &reply, &ignored) != GS_OK) return;
    const gs_peak found = reply.peak;
    if (isnan(known->peak.rate) || found.rate > known->peak.rate) known->peak = found;
    known->tried_ns = gs_now_ns();
}

static gs_request tflops_request(gs_dtype math, double seconds) {
    return (gs_request){.operation = GS_PEAK_TFLOPS, .peak = {math, seconds}};
}

static gs_peak users_peak(const gs_part *part, double rate) {
    const double headroom = 1.25; /* As for a GPU's datasheet, since the clock is unknown. */
    gs_peak peak = {.rate = rate, .headroom = headroom, .source = "user"};
    GS_FORMAT(peak.basis, "%s", gs_chip_share(part).text);
    return peak;
}

gs_peak gs_peak_tflops(gs_crew *crew, gs_dtype math, double achieved) {
    if (crew->listed && gs_part_tflops(crew->listed->given, math) > 0)
        return users_peak(crew->listed, gs_part_tflops(crew->listed->given, math));
    struct gs_known_peak *known = &crew->tflops[math];
    bool first = known->tried_ns == 0;
    if (first || (known->peak.measured && gs_seconds_since(known->tried_ns) > refresh_after_s))
        try_peak(crew, tflops_request(math, first ? first_try_s : refresh_s), known);
    if (known->peak.measured && achieved > known->peak.rate)
        try_peak(crew, tflops_request(math, second_opinion_s), known);
    return known->peak;
}

gs_peak gs_peak_gbps(gs_crew *crew, double achieved) {
    if (crew->listed && crew->listed->given->gbps > 0)
        return users_peak(crew->listed, crew->listed->given->gbps);
    struct gs_known_peak *known = &crew->gbps;
    const gs_request request = {.operation = GS_PEAK_GBPS};
    if (known->tried_ns == 0) try_peak(crew, request, known);
    if (known->peak.measured && achieved > known->peak.rate) try_peak(crew, request, known);
    return known->peak;
}

double gs_nominal_tflops(gs_crew *crew) {
    const double small_cpu = 0.1;
    double tflops = gs_peak_tflops(crew, GS_FLOAT32, 0).rate;
    if (isnan(tflops)) tflops = gs_peak_tflops(crew, GS_BFLOAT16, 0).rate; /* A TPU has no other. */
    return isnan(tflops) ? small_cpu : tflops;
}
