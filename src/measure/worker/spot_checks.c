#include "measure/worker/spot_checks.h"

#include <math.h>

/* Of the launches' time. The draws aim at the first, and the second stops a run of luck. */
static const double aimed_share = 0.042, highest_share = 0.048;

/* As if each launch were checked with the same chance, whatever became of the others. */
static int64_t draw(gs_spot_checks *checks) {
    double chance = aimed_share * checks->launch_s / checks->check_s;
    if (!(chance < 1)) return 1;
    double uniform =
        ((double)(gs_random(checks->seed, (uint64_t)checks->draws++) >> 11) + 1) * 0x1p-53;
    return 1 + (int64_t)fmin(0x1p40, log(uniform) / log1p(-chance));
}

int64_t gs_unchecked_ahead(gs_spot_checks *checks) {
    if (checks->ahead == 0) checks->ahead = draw(checks);
    if (checks->ahead == 1 && checks->checks_total_s + checks->check_s >
                                  highest_share * (checks->launches_total_s + checks->launch_s))
        checks->ahead += draw(checks);
    return checks->ahead - 1;
}

/* One that the host interrupted must not make checks rare for long. */
static void follow(double *usual, double latest) {
    *usual += (fmin(latest, 2 * *usual) - *usual) / 8;
}

void gs_note_launches(gs_spot_checks *checks, int64_t count, double seconds) {
    checks->ahead -= count;
    checks->launches_total_s += seconds;
    follow(&checks->launch_s, seconds / (double)count);
}

void gs_note_check(gs_spot_checks *checks, double seconds) {
    checks->checks_total_s += seconds;
    follow(&checks->check_s, seconds);
}
