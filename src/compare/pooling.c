#include "compare/pooling.h"

#include "core/stats.h"

#include <math.h>
#include <stdlib.h>

gs_status gs_pool_repeats(const gs_result **repeats, size_t count, gs_result *out, gs_error *err) {
    *out = *gs_typical_of(repeats, count);
    size_t timed = 0;
    bool net = true;
    for (; timed < count && repeats[timed]->time_us > 0; timed++)
        net &= gs_follows_reference(repeats[timed]);
    if (timed < 2) return GS_OK;
    double *levels = malloc(timed * sizeof *levels);
    if (!levels) return gs_out_of_memory(err);
    double least = INFINITY, most = 0;
    for (size_t i = 0; i < timed; i++) {
        levels[i] = repeats[i]->time_us / (net ? repeats[i]->reference_us : 1);
        least = fmin(least, levels[i]);
        most = fmax(most, levels[i]);
    }
    gs_estimate level = gs_estimate_median(levels, timed);
    free(levels);
    /* Of a few, the whole range. */
    least = fmax(least, level.low);
    most = fmin(most, level.high);
    double time_us = (repeats[(timed - 1) / 2]->time_us + repeats[timed / 2]->time_us) / 2;
    out->ci_low_us = time_us * fmin(least / level.median, out->ci_low_us / out->time_us);
    out->ci_high_us = time_us * fmax(most / level.median, out->ci_high_us / out->time_us);
    out->time_us = time_us;
    if (net) out->reference_us = time_us / level.median;
    return GS_OK;
}
