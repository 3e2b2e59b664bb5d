#include "compare/verdict.h"

#include <math.h>

const char *const gs_verdict_names[] = {"same", "faster", "slower", "unclear", "missing"};

/* How far runs differ beyond their own intervals, with the reference loop taken out and without. */
static const double net_drift = 0.05, plain_drift = 0.08;

/* The share of the reference loop's change that a case may not have followed as was assumed. With
 * a neighbour on the core, the loop took twice as long, a compute-bound GEMM 1.85 times and a
 * memory-bound one up to 1.3 times. */
static const double net_doubt = 0.1, plain_doubt = 0.5;

/* What a normal deviate exceeds with that probability. */
static double deviate_for(double tail) {
    double low = 0, high = 10;
    for (int i = 0; i < 50; i++) {
        double middle = (low + high) / 2;
        *(erfc(middle / M_SQRT2) / 2 > tail ? &low : &high) = middle;
    }
    return low;
}

double gs_widening_for(size_t cases) {
    const double tail = 0.025;
    return deviate_for(tail / fmax((double)cases, 1)) / deviate_for(tail);
}

bool gs_has_moved(double ratio) {
    return fabs(log(ratio)) > log1p(net_drift);
}

bool gs_is_comparable(const gs_match *match) {
    return match->old && match->new && match->old->time_us > 0 && match->new->time_us > 0;
}

/* How far a time may lie towards that end of its interval, as a share. */
static double share_to(const gs_result *r, double end_us) {
    return isnan(end_us) ? plain_drift /* Too few samples. */ : fabs(end_us / r->time_us - 1);
}

/* The factor to one end of the interval, given the rows' own doubts in that direction. */
static double reach_of(double old_share, double new_share, const gs_judgement *j,
                       const gs_criterion *criterion) {
    double drift = !isnan(criterion->drift) ? criterion->drift : j->net ? net_drift : plain_drift;
    double reach = criterion->widening * (log1p(drift) + log1p(hypot(old_share, new_share)));
    if (!isnan(j->reference_ratio))
        reach += (j->net ? net_doubt : plain_doubt) * fabs(log(j->reference_ratio));
    return exp(reach);
}

gs_judgement gs_judge(const gs_match *match, const gs_criterion *criterion) {
    gs_judgement j = {GS_MISSING, NAN, NAN, NAN, NAN, NAN, false};
    if (!gs_is_comparable(match)) return j;
    const gs_result *old = match->old, *new = match->new;
    j.time_ratio = new->time_us / old->time_us;
    /* Between two kinds of device, or two counts of threads, the difference is the finding. */
    bool alike = old->device ==
                 new->device &&json_number_value(json_object_get(old->settings, "threads")) ==
                 json_number_value(json_object_get(new->settings, "threads"));
    if (alike) j.reference_ratio = new->reference_us / old->reference_us;
    j.net = alike && gs_follows_reference(old) && gs_follows_reference(new);
    j.ratio = j.net ? j.time_ratio / j.reference_ratio : j.time_ratio;
    double low = j.ratio, high = j.ratio;
    if (old->samples > 0 && new->samples > 0) {
        j.low = low /=
            reach_of(share_to(old, old->ci_high_us), share_to(new, new->ci_low_us), &j, criterion);
        j.high = high *=
            reach_of(share_to(old, old->ci_low_us), share_to(new, new->ci_high_us), &j, criterion);
    }
    /* 105 / 100 is a hair above 1.05. */
    double threshold = criterion->threshold + 1e-12;
    j.verdict = fabs(j.ratio - 1) <= threshold ? GS_SAME
                : low > 1 + threshold          ? GS_SLOWER
                : high < 1 - threshold         ? GS_FASTER
                                               : GS_UNCLEAR;
    return j;
}
