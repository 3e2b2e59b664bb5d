#include "model/devices/kernel_time.h"

#include "model/devices/roofline.h"

#include <math.h>

enum { TILE_ROWS = 128, FEWEST_TILE_ROWS = 16, TILE_COLUMNS = 128, HALF_SLOWED_US = 1500 };

static double round_up(double size, double unit) {
    return ceil(size / unit) * unit;
}

/* Libraries have a tile for each power of two up to 256 rows. Groups of uneven size leave their
 * last tile half empty on average. */
static double padded_rows(double rows, bool is_uneven) {
    if (is_uneven) return fmax(FEWEST_TILE_ROWS, rows + fmin(rows, TILE_ROWS) / 2);
    if (rows > 2 * TILE_ROWS) return round_up(rows, TILE_ROWS);
    double tile = FEWEST_TILE_ROWS;
    while (tile < rows)
        tile *= 2;
    return tile;
}

int64_t gs_whole_tile_rows(int64_t m) {
    return m > INT64_MAX / 2 ? m : (int64_t)padded_rows((double)m, false);
}

/* The elements of C that whole waves could compute, with the tile that does best. A smaller tile
 * loads more for each product, and so costs more for each element. */
static double elements_in_waves(double rows, double columns, double products, double cores) {
    static const struct {
        double rows, columns, cost;
    } tiles[] = {{128, 256, 1}, {256, 128, 1}, {128, 128, 1.08}, {64, 128, 1.17}, {64, 64, 1.26}};
    double least = INFINITY;
    for (size_t i = 0; i < GS_COUNT(tiles); i++) {
        double count = ceil(rows / tiles[i].rows) * ceil(columns / tiles[i].columns) * products;
        least =
            fmin(least, round_up(count, cores) * tiles[i].rows * tiles[i].columns * tiles[i].cost);
    }
    return least;
}

/* Counts one group's B and scales that up, since asking for the case's bytes draws the routing. */
static double bytes_with(const gs_case *c, double groups_hit) {
    if (c->op != GS_OP_GROUPED_GEMM) return (double)gs_case_bytes(c);
    gs_case one = *c;
    one.op = GS_OP_GEMM;
    double of_group = (double)gs_operand_bytes(&one, GS_B);
    if (c->bias) of_group += (double)gs_operand_bytes(&one, GS_BIAS);
    return (double)gs_case_bytes(&one) + (groups_hit - 1) * of_group;
}

gs_kernel_work gs_kernel_work_of(const gs_device_spec *spec, const gs_case *c, int precision,
                                 double groups_hit) {
    double m = (double)c->m, n = (double)c->n, k = (double)c->k, batch = (double)c->batch;
    double us_per_byte = spec->gbps > 0 ? 1e-3 / spec->gbps : NAN;
    if (!gs_is_gemm(c)) {
        double bytes = (double)gs_case_bytes(c);
        return (gs_kernel_work){.memory_us = bytes * us_per_byte, .bytes = bytes, .k = 1};
    }
    double peak_tflops = gs_peak_tflops_of(spec, gs_arithmetic_of(spec, c, precision));
    double a_bits = fmax(gs_dtypes[c->dtype].bits, 16), c_bits = gs_dtypes[c->out_dtype].bits;
    bool is_grouped = c->op == GS_OP_GROUPED_GEMM;
    gs_kernel_work work = {.compute_us = 2 * m * n * k * batch / peak_tflops * 1e-6,
                           .a_pass_us = m * k * batch * a_bits / 8 * us_per_byte,
                           .c_pass_us = m * n * batch * c_bits / 8 * us_per_byte,
                           .bytes = bytes_with(c, groups_hit),
                           .k = k,
                           .groups = is_grouped ? (double)c->routing.groups : 0,
                           .is_unaligned = !is_grouped && c->m % 4 != 0};
    work.memory_us = work.bytes * us_per_byte;
    if (spec->matrix_unit > 0) {
        /* A systolic array has no smaller tile to choose, so all of its padding counts. */
        work.compute_us *= round_up(n, spec->matrix_unit) / n * round_up(k, spec->matrix_unit) / k;
        work.is_unaligned = false;
        return work;
    }
    double rows = m / groups_hit;
    bool is_uneven = is_grouped && (c->routing.listed_rows || c->routing.kind != GS_ROUTING_EVEN);
    work.padding = padded_rows(rows, is_uneven) / rows - 1;
    if (spec->cores == 0) return work;
    double products = groups_hit * batch;
    work.idle_waves = elements_in_waves(rows, n, products, spec->cores) / (m * n * batch) - 1;
    /* Where most cores would be idle, the fitted cost is that of a 16-bit kernel. A library splits
     * K before it would spend longer than that in a slower type. */
    double slowness = fmax(gs_spec_tflops(spec, GS_BFLOAT16) / peak_tflops, 1);
    work.idle_waves = fmin(work.idle_waves, 1) + fmax(work.idle_waves - 1, 0) / slowness;
    work.column_tiles_per_core = n / TILE_COLUMNS * products / spec->cores;
    return work;
}

/* Falls smoothly from 1 to 0, and is a half where x is 1. */
static double fade(double x) {
    return 1 / (1 + x * x);
}

static double compute_time_us(const double *constants, const gs_kernel_work *work) {
    double us = work->compute_us / constants[GS_COMPUTE_SHARE] *
                (1 + constants[GS_PADDING_WEIGHT] * work->padding +
                 constants[GS_WAVE_WEIGHT] * work->idle_waves) *
                (1 + constants[GS_TILE_START_K] / work->k);
    us *= 1 + constants[GS_LONG_SLOWDOWN] * us / (us + HALF_SLOWED_US);
    return work->is_unaligned ? us * (1 + constants[GS_UNALIGNED_SLOWDOWN]) : us;
}

gs_kernel_time gs_kernel_time_of(const gs_kernel_fit *fit, const gs_kernel_work *work) {
    const double *constants = fit->constants;
    gs_kernel_time time = {.a_us =
                               fit->quantise_launch_us + constants[GS_A_PASSES] * work->a_pass_us};
    if (work->may_stay_in_cache && fit->cached_mb > 0) {
        double size = work->bytes * 1e-6 / fit->cached_mb;
        time.cached = fade(size * size);
    }
    double compute_us = compute_time_us(constants, work);
    double memory_us = work->memory_us / constants[GS_BANDWIDTH_SHARE] *
                           (1 - time.cached + time.cached / constants[GS_CACHE_SPEEDUP]) +
                       constants[GS_LATENCY_US] * work->k /
                           (work->k + constants[GS_LATENCY_HALF_K]) /
                           (1 + work->column_tiles_per_core);
    double overlap = constants[GS_OVERLAP];
    double both_us = pow(pow(compute_us, overlap) + pow(memory_us, overlap), 1 / overlap);
    time.us = constants[GS_LAUNCH_US] + constants[GS_GROUP_US] * work->groups + both_us +
              constants[GS_C_PASSES] * work->c_pass_us + time.a_us;
    return time;
}

gs_band gs_band_at(const gs_kernel_fit *fit, double time_us) {
    double part = fade(time_us / GS_SHORT_KERNEL_US);
    return (gs_band){part * fit->short_band.low + (1 - part) * fit->long_band.low,
                     part * fit->short_band.high + (1 - part) * fit->long_band.high};
}
