#include "hardware/prediction.h"

#include <math.h>

/* The largest that GPU libraries commonly use, and the only one that reaches the peak. */
enum { TILE_SHORT = 128, TILE_LONG = 256 };

static double known(double figure) {
    return figure > 0 ? figure : NAN;
}

static gs_part_math arithmetic_of(const gs_part *part, const gs_case *c, int precision) {
    /* A narrower operand is widened to the other. */
    gs_dtype type = c->dtype;
    if (gs_dtypes[c->b_dtype].bits > gs_dtypes[type].bits) type = c->b_dtype;
    return part->tpu_gen ? gs_tpu_math(part, type, precision) : (gs_part_math){type, 0};
}

static bool is_above(gs_case c, int64_t m, double ridge) {
    c.m = m;
    return gs_roof_of(&c, NAN, NAN, NAN).intensity >= ridge;
}

/* Intensity rises with M towards a limit, which may lie under the ridge. */
static int64_t first_m_above(const gs_case *problem, double ridge) {
    gs_case probe = *problem;
    gs_error overflow;
    for (probe.m = 1; !is_above(probe, probe.m, ridge);) {
        probe.m *= 2;
        if (probe.m > INT64_MAX / 4 || gs_case_check(&probe, &overflow) != GS_OK) return 0;
    }
    int64_t below = probe.m / 2;
    while (probe.m - below > 1) {
        int64_t middle = below + (probe.m - below) / 2;
        *(is_above(probe, middle, ridge) ? &probe.m : &below) = middle;
    }
    return probe.m;
}

static double filled_share(int64_t size, int64_t unit) {
    return (double)size / (double)gs_round_up(size, unit);
}

static void tile_with(const gs_part *part, const gs_case *c, int64_t tile_m, int64_t tile_n,
                      gs_prediction *p) {
    int64_t tiles = gs_ceil_div(c->m, tile_m) * gs_ceil_div(c->n, tile_n) * c->batch;
    double in_tiles = filled_share(c->m, tile_m) * filled_share(c->n, tile_n);
    double in_waves = filled_share(tiles, part->cores);
    /* Of two that take as many waves, the one with less padding. */
    double waves = (double)tiles / part->cores;
    if (waves >= p->waves) return;
    p->tile_m = tile_m;
    p->tile_n = tile_n;
    p->waves = waves;
    p->padding_loss = 1 - in_tiles;
    p->wave_loss = 1 - in_waves;
}

gs_prediction gs_predict(const gs_part *part, const gs_case *problem, int precision) {
    gs_prediction p = {.arithmetic = arithmetic_of(part, problem, precision),
                       .peak_tflops = NAN,
                       .peak_gbps = known(part->gbps),
                       .waves = NAN,
                       .padding_loss = NAN,
                       .wave_loss = NAN};
    bool gemm = problem->op == GS_OP_GEMM;
    if (gemm)
        p.peak_tflops = gs_part_tflops(part, p.arithmetic.math) / fmax(p.arithmetic.passes, 1);
    p.ridge = 1e3 * p.peak_tflops / p.peak_gbps;
    p.roof = gs_roof_of(problem, p.peak_tflops, p.peak_gbps, NAN);
    if (isnan(p.peak_tflops)) return p;
    if (!isnan(p.ridge)) p.compute_bound_from_m = first_m_above(problem, p.ridge);
    if (part->matrix_unit > 0) {
        p.padding_loss = 1 - filled_share(problem->k, part->matrix_unit) *
                                 filled_share(problem->n, part->matrix_unit);
    } else if (part->cores > 0) {
        tile_with(part, problem, TILE_SHORT, TILE_LONG, &p);
        tile_with(part, problem, TILE_LONG, TILE_SHORT, &p);
    }
    return p;
}

gs_case gs_shard_of(const gs_case *problem, gs_shard_axis axis, int64_t shards) {
    gs_case share = *problem;
    int64_t *sizes[] = {[GS_SHARD_M] = &share.m, [GS_SHARD_N] = &share.n, [GS_SHARD_K] = &share.k};
    *sizes[axis] = gs_ceil_div(*sizes[axis], shards);
    return share;
}

static int devices_on_a_chip(const gs_part *part) {
    return part->whole_chip ? 1 : part->devices_per_chip;
}

int64_t gs_domain_devices(const gs_part *part) {
    return (int64_t)part->domain_chips * devices_on_a_chip(part);
}

gs_collective gs_predict_collective(const gs_part *part, const gs_case *problem, gs_shard_axis axis,
                                    int64_t shards, double network_gbps) {
    gs_product matrices = gs_case_matrices(problem);
    double c_bytes =
        (double)gs_matrix_elements(&matrices.c) * gs_dtypes[problem->out_dtype].bits / 8;
    /* An all-reduce is a reduce-scatter and then an all-gather. */
    double rounds = axis == GS_SHARD_K ? 2 : 1;
    int64_t domain = gs_domain_devices(part);
    gs_collective c = {.name = axis == GS_SHARD_K ? "all-reduce" : "all-gather",
                       .over_network = domain > 0 && shards > domain,
                       .bytes = rounds * c_bytes * (double)(shards - 1) / (double)shards,
                       .gbps = known(part->link_gbps) / 2 / devices_on_a_chip(part)};
    if (c.over_network) c.gbps = fmin(c.gbps, network_gbps);
    if (domain == 0) c.gbps = NAN;
    c.time_us = shards > 1 ? c.bytes / c.gbps * 1e-3 : 0;
    return c;
}
