/* Levenberg-Marquardt, with each sample weighted by its last error. Each constant is fitted as an
 * unbounded number that a logistic curve maps into its range. */
#include "model/devices/kernel_fitting.h"

#include "base/stats.h"

#include <math.h>
#include <string.h>

/* The ranges keep each constant physical: no share is above 1, and no cost is below 0. */
static const struct {
    double least, typical, most;
} ranges[GS_CONSTANTS] = {
    [GS_LAUNCH_US] = {0, 3, 2000},
    [GS_GROUP_US] = {0, 0.05, 2},
    [GS_COMPUTE_SHARE] = {0.001, 0.8, 1},
    [GS_LONG_SLOWDOWN] = {0, 0.1, 1},
    [GS_BANDWIDTH_SHARE] = {0.001, 0.85, 1},
    [GS_OVERLAP] = {1, 2.5, 8},
    [GS_PADDING_WEIGHT] = {0, 0.2, 4},
    [GS_WAVE_WEIGHT] = {0, 0.05, 2},
    [GS_TILE_START_K] = {0, 50, 4000},
    [GS_LATENCY_US] = {0, 4, 200},
    [GS_LATENCY_HALF_K] = {16, 3000, 65536},
    [GS_A_PASSES] = {0, 1.5, 40},
    [GS_C_PASSES] = {0, 0.3, 40},
    [GS_UNALIGNED_SLOWDOWN] = {0, 0.05, 2},
    [GS_CACHE_SPEEDUP] = {1, 2, 8},
};

/* An error below the first counts as its square, which keeps the sum smooth. The second is what a
 * step of 1 from the start costs, as a sample's error. */
static const double smooth_error = 0.03, pull_to_start = 0.02;

gs_kernel_fit gs_typical_fit(void) {
    gs_kernel_fit fit = {.short_band = {1, 1}, .long_band = {1, 1}};
    for (gs_constant i = 0; i < GS_CONSTANTS; i++) {
        bool is_optional = i == GS_GROUP_US || i == GS_A_PASSES || i == GS_UNALIGNED_SLOWDOWN ||
                           i == GS_CACHE_SPEEDUP;
        fit.constants[i] = is_optional ? ranges[i].least : ranges[i].typical;
    }
    return fit;
}

double gs_fitted_us(const gs_kernel_fit *fit, const gs_timed_work *sample) {
    double us = 0;
    for (int i = 0; i < sample->kernel_count; i++)
        us += gs_kernel_time_of(fit, &sample->kernels[i]).us;
    return us;
}

typedef struct problem {
    const gs_timed_work *samples;
    size_t count;
    gs_kernel_fit start;
    gs_constant fitted[GS_CONSTANTS];
    double origin[GS_CONSTANTS];
    int size;
} problem;

static gs_kernel_fit fit_at(const problem *p, const double *point) {
    gs_kernel_fit fit = p->start;
    for (int i = 0; i < p->size; i++) {
        double least = ranges[p->fitted[i]].least, most = ranges[p->fitted[i]].most;
        fit.constants[p->fitted[i]] = least + (most - least) / (1 + exp(-point[i]));
    }
    return fit;
}

static double error_of(const gs_kernel_fit *fit, const gs_timed_work *sample) {
    return log(gs_fitted_us(fit, sample) / sample->time_us);
}

static double cost_at(const problem *p, const double *point) {
    gs_kernel_fit fit = fit_at(p, point);
    double cost = 0;
    for (size_t i = 0; i < p->count; i++)
        cost += gs_in_quadrature(error_of(&fit, &p->samples[i]), smooth_error);
    for (int i = 0; i < p->size; i++)
        cost += pull_to_start * (point[i] - p->origin[i]) * (point[i] - p->origin[i]) / 2;
    return cost;
}

/* The last column is the right-hand side. */
typedef struct equations {
    double rows[GS_CONSTANTS][GS_CONSTANTS + 1];
} equations;

static equations normal_equations(const problem *p, const double *point) {
    const double nudge = 1e-5;
    equations e = {{{0}}};
    gs_kernel_fit here = fit_at(p, point), nudged[GS_CONSTANTS];
    for (int i = 0; i < p->size; i++) {
        double moved[GS_CONSTANTS];
        memcpy(moved, point, sizeof moved);
        moved[i] += nudge;
        nudged[i] = fit_at(p, moved);
        e.rows[i][i] = pull_to_start;
        e.rows[i][p->size] = pull_to_start * (p->origin[i] - point[i]);
    }
    for (const gs_timed_work *s = p->samples; s < p->samples + p->count; s++) {
        double error = error_of(&here, s), weight = 1 / gs_in_quadrature(error, smooth_error);
        double slopes[GS_CONSTANTS + 1];
        for (int i = 0; i < p->size; i++)
            slopes[i] = (error_of(&nudged[i], s) - error) / nudge;
        slopes[p->size] = -error;
        for (int i = 0; i < p->size; i++)
            for (int j = 0; j <= p->size; j++)
                e.rows[i][j] += weight * slopes[i] * slopes[j];
    }
    return e;
}

/* The matrix is positive definite, so it needs no pivoting. */
static void take_step(equations e, int size, double damping, double *point) {
    for (int i = 0; i < size; i++)
        e.rows[i][i] += damping;
    for (int pivot = 0; pivot < size; pivot++)
        for (int i = 0; i < size; i++) {
            double factor = i == pivot ? 0 : e.rows[i][pivot] / e.rows[pivot][pivot];
            for (int j = pivot; j <= size; j++)
                e.rows[i][j] -= factor * e.rows[pivot][j];
        }
    for (int i = 0; i < size; i++)
        point[i] += e.rows[i][size] / e.rows[i][i];
}

void gs_fit_constants(const gs_timed_work *samples, size_t count, unsigned fitted,
                      gs_kernel_fit *fit) {
    enum { MOST_STEPS = 100, MOST_TRIES = 12 };
    problem p = {.samples = samples, .count = count, .start = *fit};
    for (gs_constant i = 0; i < GS_CONSTANTS; i++) {
        if (!(fitted & GS_CONSTANT_BIT(i))) continue;
        double value = fit->constants[i];
        if (!(value > ranges[i].least && value < ranges[i].most)) value = ranges[i].typical;
        p.origin[p.size] = log((value - ranges[i].least) / (ranges[i].most - value));
        p.fitted[p.size++] = i;
    }
    double point[GS_CONSTANTS], trial[GS_CONSTANTS];
    memcpy(point, p.origin, sizeof point);
    double cost = cost_at(&p, point), damping = (double)count, gain = INFINITY;
    for (int step = 0; step < MOST_STEPS && gain > 1e-7 * cost; step++) {
        equations e = normal_equations(&p, point);
        gain = 0;
        for (int tries = 0; tries < MOST_TRIES && !(gain > 0); tries++) {
            memcpy(trial, point, sizeof trial);
            take_step(e, p.size, damping, trial);
            gain = cost - cost_at(&p, trial);
            damping *= gain > 0 ? 0.4 : 5;
        }
        if (!(gain > 0)) break;
        memcpy(point, trial, sizeof point);
        cost -= gain;
    }
    *fit = fit_at(&p, point);
}

/* A further value falls below the r-th smallest of n with a chance of r / (n + 1). */
static double quantile(const double *sorted, size_t count, double share) {
    double place = fmin(fmax(share * ((double)count + 1) - 1, 0), (double)count - 1);
    double below = sorted[(size_t)place];
    return below + (place - floor(place)) * (sorted[(size_t)ceil(place)] - below);
}

gs_band gs_band_of_ratios(double *ratios, size_t count) {
    gs_sort_numbers(ratios, count);
    /* A band always holds the expected time itself. */
    return (gs_band){fmin(quantile(ratios, count, 0.1), 1), fmax(quantile(ratios, count, 0.9), 1)};
}
