#include "analysis/compare/verdict.h"

#include "base/stats.h"
#include "engine/grade.h"

#include <math.h>
#include <string.h>

/* The best peaks of two runs on one machine differ by less than this factor. */
static const double peak_margin = 1.15;

/* Equal texts of a collection are the same pointer. */
typedef struct peak_key {
    const char *host, *device, *device_id, *math;
    int64_t threads, is_new, has_narrow_codes;
} peak_key;

int64_t gs_threads_of(const gs_result *r) {
    return json_integer_value(json_object_get(r->settings, "threads"));
}

static peak_key key_of(const gs_machines *machines, const gs_result *r) {
    gs_dtype math = GS_FLOAT32;
    bool has_narrow_codes = r->math && gs_parse_dtype(r->math, &math) &&
                            gs_multiplies_narrow_codes(math, r->problem.b_dtype);
    return (peak_key){r->host,         r->device,        r->device_id,
                      r->math,         gs_threads_of(r), r->order >= machines->old_count,
                      has_narrow_codes};
}

/* Takes the best peak, because one row's peak may have been measured while other work had half of
 * the core. */
void gs_find_best_peaks(const gs_collection *all, size_t old_count, gs_machines *machines) {
    machines->old_count = old_count;
    for (const gs_result *r = all->rows; r < all->rows + all->count; r++) {
        peak_key key = key_of(machines, r);
        double *best = gs_map_value(&machines->best_tflops, &key, sizeof key, sizeof *best);
        *best = *best > 0 ? fmax(*best, r->peak_tflops) : r->peak_tflops;
    }
}

static double best_peak_of(const gs_machines *machines, const gs_result *r) {
    peak_key key = key_of(machines, r);
    const double *best = machines->best_tflops.values;
    return best[gs_find_key(&machines->best_tflops.keys, &key, sizeof key)];
}

bool gs_peaks_differ(const gs_machines *machines, const gs_result *old, const gs_result *new) {
    if (old->math != new->math || gs_threads_of(old) != gs_threads_of(new)) return false;
    return fabs(log(best_peak_of(machines, new) / best_peak_of(machines, old))) > log(peak_margin);
}

bool gs_is_same_machine(const gs_machines *machines, const gs_result *old, const gs_result *new) {
    return old->host == new->host &&
           old->device == new->device &&gs_threads_of(old) == gs_threads_of(new) &&
           !gs_peaks_differ(machines, old, new);
}

const char *const gs_verdict_names[] = {"same", "faster", "slower", "unclear", "missing"};

const gs_ratio_verdict gs_missing_verdict = {GS_MISSING, NAN, NAN, NAN, NAN, NAN, NAN, false};

bool gs_is_comparable(const gs_match *match) {
    return match->old && match->new && match->old->time_us > 0 && match->new->time_us > 0;
}

gs_verdict_kind gs_verdict_on(const gs_ratio_verdict *j, double threshold, bool paired) {
    double limit = threshold + 1e-12; /* 105 / 100 is a hair above 1.05. */
    bool ratio_decides = isnan(j->low) && !paired;
    if ((ratio_decides ? j->ratio : j->low) > 1 + limit) return GS_SLOWER;
    if ((ratio_decides ? j->ratio : j->high) < 1 - limit) return GS_FASTER;
    return j->ratio <= 1 + limit ? GS_SAME : GS_UNCLEAR;
}

/* How far runs differ beyond their own intervals, for a net ratio and for a raw ratio. */
static const double net_drift = 0.05, raw_drift = 0.08;

/* A net ratio assumes that a case follows the reference loop fully, and a raw ratio not at all.
 * These are the shares of the loop's change by which each assumption may be wrong. With a neighbour
 * on the core, the loop took twice as long, a compute-bound GEMM 1.85 times and a memory-bound one
 * up to 1.3 times. */
static const double net_uncertainty = 0.1, raw_uncertainty = 0.5;

/* On two virtual cores, every launch of a 5 us case took 3 to 4 us longer in some runs than in
 * others, while the reference loop took as long as ever. */
static const double threaded_drift_us = 4;

/* The value that a standard normal variable exceeds with probability tail. */
static double upper_normal_quantile(double tail) {
    double low = 0, high = 10;
    for (int i = 0; i < 50; i++) {
        double middle = (low + high) / 2;
        *(erfc(middle / M_SQRT2) / 2 > tail ? &low : &high) = middle;
    }
    return low;
}

double gs_bonferroni_widening(size_t cases) {
    const double tail = 0.025;
    return upper_normal_quantile(tail / fmax((double)cases, 1)) / upper_normal_quantile(tail);
}

bool gs_exceeds_drift(double ratio) {
    return fabs(log(ratio)) > log1p(net_drift);
}

bool gs_was_disturbed(const gs_result *r) {
    return r->warnings &&
           (strstr(r->warnings, GS_SHARED_CORES_WARNING) || strstr(r->warnings, GS_QUOTA_WARNING));
}

/* The distance from the row's time to one end of its interval, as a share of the time. */
static double share_to(const gs_result *r, double end_us) {
    return isnan(end_us) ? raw_drift /* Too few samples. */ : fabs(end_us / r->time_us - 1);
}

/* The share of the row's time that its memory needs for the operands; NaN if that is unknown. */
static double memory_share_of(const gs_result *r) {
    double share = r->gbps / r->peak_gbps;
    return share > 1 ? 1 : share;
}

/* The factor by which noise and ordinary drift could raise the ratio of `to` over `from`. */
static double margin_of(const gs_result *from, const gs_result *to, bool net,
                        const gs_compare_criteria *criteria) {
    double drift = !isnan(criteria->drift) ? criteria->drift : net ? net_drift : raw_drift;
    double noise = gs_in_quadrature(share_to(from, from->ci_high_us), share_to(to, to->ci_low_us));
    double margin = pow((1 + drift) * (1 + noise), criteria->widening);
    if (!isnan(criteria->drift) || gs_threads_of(to) <= 1) return margin;
    return margin * (1 + threaded_drift_us / from->time_us);
}

/* The least that `to` can be slower than `from`, once everything that drift could explain is taken
 * off. loop and memory say how much longer the machine's reference loop and its memory took for
 * `to`. fmin and fmax ignore the values that are NaN. */
static double least_ratio(const gs_result *from, const gs_result *to, double loop, double memory,
                          bool net, const gs_compare_criteria *criteria) {
    double raw = to->time_us / from->time_us;
    /* Interference slows some samples and spares others, while slower code slows them all. */
    double measured = fmin(raw, raw * to->fastest_share / from->fastest_share);
    double by_loop = pow(loop, net ? 1 + net_uncertainty : raw_uncertainty);
    double by_memory = 1 + memory_share_of(from) * (memory - 1);
    /* A machine that became faster explains nothing, so the raw ratio must show the change too. */
    double by_machine = fmax(1, fmax(by_loop, by_memory));

    double least = measured / by_machine / margin_of(from, to, net, criteria);
    /* Nothing measures how much the other work cost, so it may account for all of the change. */
    return gs_was_disturbed(to) ? fmin(least, 1) : least;
}

/* Whether the time has stayed within the threshold, and only the reference loop's own noise may
 * have lifted the net ratio over it. */
static bool is_lifted_by_noise(const gs_match *match, const gs_ratio_verdict *j,
                               const gs_compare_criteria *criteria) {
    double limit = 1 + criteria->threshold;
    double least_net = j->time_ratio / pow(j->reference_ratio, 1 - net_uncertainty) /
                       margin_of(match->old, match->new, true, criteria);
    return j->time_ratio <= limit && j->time_ratio / j->reference_ratio > limit &&
           least_net <= limit;
}

gs_ratio_verdict gs_compare_match(const gs_match *match, bool same_machine,
                                  const gs_compare_criteria *criteria) {
    gs_ratio_verdict j = gs_missing_verdict;
    if (!gs_is_comparable(match)) return j;
    const gs_result *old = match->old, *new = match->new;
    j.time_ratio = new->time_us / old->time_us;
    if (same_machine) {
        j.reference_ratio = new->reference_us / old->reference_us;
        j.memory_ratio = old->peak_gbps / new->peak_gbps;
    }
    bool sampled = old->samples > 0 && new->samples > 0;
    bool follows =
        same_machine && sampled && gs_follows_reference(old) && gs_follows_reference(new);
    j.net = follows && !is_lifted_by_noise(match, &j, criteria);
    j.ratio = j.net ? j.time_ratio / j.reference_ratio : j.time_ratio;
    if (sampled) {
        double loop = j.reference_ratio, memory = j.memory_ratio;
        j.low = least_ratio(old, new, loop, memory, follows, criteria);
        j.high = 1 / least_ratio(new, old, 1 / loop, 1 / memory, follows, criteria);
    }
    j.verdict = gs_verdict_on(&j, criteria->threshold, false);
    return j;
}
