/* How the time of a step is put, the same on the terminal and in a report. */
#include "results/step_times.h"

#include <inttypes.h>
#include <math.h>

bool gs_is_whole_step(const gs_step *step, const gs_step_time *time) {
    return time->timed == step->cases && time->cases == step->cases && step->unread == 0 &&
           step->flop_share == 1;
}

gs_step_text gs_step_remarks(const gs_step *step, const gs_step_time *time) {
    gs_step_text out = {""};
    char gaps[300] = "";
#define GAP(...) gs_append(gaps, sizeof gaps, "; ", __VA_ARGS__)
    if (time->cases > step->cases)
        GAP("its rows have %" PRId64 " cases, not %" PRId64 ", so they are of several workloads",
            time->cases, step->cases);
    else if (time->timed < step->cases)
        GAP("no time for %" PRId64 " of %" PRId64 " case%s", step->cases - time->timed, step->cases,
            gs_plural(step->cases));
    if (step->flop_share < 1)
        GAP("--largest kept %s of the FLOPs", gs_share_text(step->flop_share, false).text);
    if (step->unread)
        GAP("%" PRId64 " unsupported or malformed GEMM%s left out", step->unread,
            gs_plural(step->unread));
    if (gaps[0]) GS_FORMAT(out.text, "INCOMPLETE: %s", gaps);
    if (time->is_unlike)
        gs_append(out.text, sizeof out.text, "; ",
                  "NOT COMPARABLE: the set-ups ran different cases or counts under this name");
    if (time->other_math)
        gs_append(out.text, sizeof out.text, "; ", "%s multiplied as %.40s",
                  gs_dtype_name(time->other_math->problem.dtype), time->other_math->math);
    return out;
}

/* Whoever reads the figure alone must not take a part for the whole. */
static gs_short_text milliseconds(const gs_step *step, const gs_step_time *time, double divisor) {
    gs_short_text out;
    double ms = time->time_us * 1e-3 / divisor;
    bool is_part = !isnan(ms) && !gs_is_whole_step(step, time);
    GS_FORMAT(out.text, "%s%s",
              !is_part                    ? ""
              : time->cases > step->cases ? "mixed "
                                          : "over ",
              gs_figure(ms).text);
    return out;
}

gs_short_text gs_ms_per_step(const gs_step *step, const gs_step_time *time) {
    return milliseconds(step, time, 1);
}

gs_short_text gs_ms_per_token(const gs_step *step, const gs_step_time *time) {
    return milliseconds(step, time, step->tokens ? (double)step->tokens : NAN);
}

gs_short_text gs_over_best_text(const gs_step_time *time) {
    gs_short_text out = {"-"};
    if (!isnan(time->over_best)) GS_FORMAT(out.text, "%.2fx", time->over_best);
    return out;
}

gs_short_text gs_memory_bound_text(const gs_step_time *time) {
    return gs_percent(100 * time->memory_bound_us / time->time_us);
}
