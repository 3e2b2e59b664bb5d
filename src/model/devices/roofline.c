#include "model/devices/roofline.h"

#include <inttypes.h>
#include <math.h>

static double operations_of(const gs_case *problem) {
    return gs_is_gemm(problem) ? (double)gs_case_operations(problem) : NAN;
}

static double bytes_of(const gs_case *problem) {
    return !gs_has_operands(problem) ? NAN : (double)gs_case_bytes(problem);
}

gs_rates gs_rates_of(const gs_case *problem, double time_us) {
    return (gs_rates){operations_of(problem) / time_us * 1e-6, bytes_of(problem) / time_us * 1e-3};
}

gs_roof gs_roof_of(const gs_case *problem, double peak_tflops, double peak_gbps,
                   double launch_floor_us) {
    double compute_us = gs_is_gemm(problem) ? operations_of(problem) / peak_tflops * 1e-6 : 0;
    double memory_us = bytes_of(problem) / peak_gbps * 1e-3;
    gs_roof roof = {.intensity = operations_of(problem) / bytes_of(problem), .floor_us = NAN};
    if (!(compute_us + memory_us > 0)) return roof;
    roof.floor_us = fmax(compute_us, memory_us);
    roof.bound = compute_us >= memory_us ? "compute" : "memory";
    if (launch_floor_us > roof.floor_us)
        roof = (gs_roof){roof.intensity, launch_floor_us, "launch"};
    return roof;
}

/* The largest tile that GPU libraries commonly use, and the only one that reaches the peak. */
enum { TILE_SHORT = 128, TILE_LONG = 256 };

static double known(double figure) {
    return figure > 0 ? figure : NAN;
}

double gs_peak_tflops_of(const gs_device_spec *spec, gs_spec_math arithmetic) {
    return gs_spec_tflops(spec, arithmetic.math) / fmax(arithmetic.passes, 1);
}

/* Twice an FP4 value is an integer, but FP8 has too wide a range for int8. */
static bool may_multiply_in_int8(const gs_case *c) {
    const gs_dtype_info *b = &gs_dtypes[c->b_dtype];
    return c->act_quant != GS_ACT_QUANT_NONE && (b->is_integer || b->bits == 4);
}

gs_spec_math gs_arithmetic_of(const gs_device_spec *spec, const gs_case *c, int precision) {
    /* A narrower operand is widened to the other. */
    gs_dtype type = c->dtype;
    if (gs_dtypes[c->b_dtype].bits > gs_dtypes[type].bits) type = c->b_dtype;
    gs_spec_math wide =
        spec->tpu_gen ? gs_tpu_math(spec, type, precision) : (gs_spec_math){type, 0};
    /* act_quant only allows int8, which no kernel would choose where that is slower. */
    bool is_int8_faster = gs_spec_tflops(spec, GS_INT8) > fmax(0, gs_peak_tflops_of(spec, wide));
    return may_multiply_in_int8(c) && is_int8_faster ? (gs_spec_math){GS_INT8, 0} : wide;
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
        if (probe.m > INT64_MAX / 4 || gs_case_check(&probe, &overflow) != GS_OK)
            return GS_NEVER_COMPUTE_BOUND;
    }
    int64_t below = probe.m / 2;
    while (probe.m - below > 1) {
        int64_t middle = below + (probe.m - below) / 2;
        *(is_above(probe, middle, ridge) ? &probe.m : &below) = middle;
    }
    return probe.m;
}

/* A row that reaches another group lowers the intensity, so there is one M at which the bound
 * turns only if every group has rows by then. Even routing finds that M quickly. */
static int64_t compute_bound_from_m(const gs_case *problem, double ridge) {
    if (problem->routing.listed_rows) return 0;
    gs_case probe = *problem;
    probe.routing.kind = GS_ROUTING_EVEN;
    int64_t m = first_m_above(&probe, ridge);
    if (m == GS_NEVER_COMPUTE_BOUND) return m;
    probe = *problem;
    probe.m = gs_max(m - 1, 1);
    return gs_case_groups_hit(&probe) == problem->routing.groups ? m : 0;
}

static double filled_share(int64_t size, int64_t unit) {
    return (double)size / (double)gs_round_up(size, unit);
}

static void tile_with(const gs_device_spec *spec, const gs_case *c, const int64_t *group_rows,
                      int64_t tile_m, int64_t tile_n, gs_prediction *p) {
    int64_t tiles_down = 0;
    for (int64_t group = 0; group < c->routing.groups; group++)
        tiles_down += gs_ceil_div(group_rows[group], tile_m);
    int64_t tiles = tiles_down * gs_ceil_div(c->n, tile_n) * c->batch;
    double in_tiles =
        (double)c->m / ((double)tiles_down * (double)tile_m) * filled_share(c->n, tile_n);
    double in_waves = filled_share(tiles, spec->cores);
    /* Of two tilings that take as many waves, keep the one with less padding. */
    double waves = (double)tiles / spec->cores;
    if (waves >= p->waves) return;
    p->tile_m = tile_m;
    p->tile_n = tile_n;
    p->waves = waves;
    p->padding_loss = 1 - in_tiles;
    p->wave_loss = 1 - in_waves;
}

/* No tile has rows of two groups. */
static void predict_tiles(const gs_device_spec *spec, const gs_case *c, gs_prediction *p) {
    enum { MOST_DRAWN_ROWS = 1 << 22 }; /* Routing takes time for each row. */
    int64_t group_rows[GS_MAX_GROUPS] = {c->m};
    if (gs_row_shows_axis(c, GS_AXIS_ROUTING_SEED) && c->m > MOST_DRAWN_ROWS) return;
    if (c->op == GS_OP_GROUPED_GEMM) gs_route(&c->routing, c->m, group_rows);
    tile_with(spec, c, group_rows, TILE_SHORT, TILE_LONG, p);
    tile_with(spec, c, group_rows, TILE_LONG, TILE_SHORT, p);
}

double gs_predict_floor_us(const gs_device_spec *spec, const gs_case *problem, int precision) {
    double peak_tflops = gs_peak_tflops_of(spec, gs_arithmetic_of(spec, problem, precision));
    return gs_roof_of(problem, peak_tflops, known(spec->gbps), NAN).floor_us;
}

gs_prediction gs_predict(const gs_device_spec *spec, const gs_case *problem, int precision) {
    gs_prediction p = {.arithmetic = gs_arithmetic_of(spec, problem, precision),
                       .peak_tflops = NAN,
                       .peak_gbps = known(spec->gbps),
                       .waves = NAN,
                       .padding_loss = NAN,
                       .wave_loss = NAN};
    if (gs_is_gemm(problem)) p.peak_tflops = gs_peak_tflops_of(spec, p.arithmetic);
    p.ridge = 1e3 * p.peak_tflops / p.peak_gbps;
    p.roof = gs_roof_of(problem, p.peak_tflops, p.peak_gbps, NAN);
    if (isnan(p.peak_tflops)) return p;
    if (!isnan(p.ridge)) p.compute_bound_from_m = compute_bound_from_m(problem, p.ridge);
    if (spec->matrix_unit > 0)
        p.padding_loss = 1 - filled_share(problem->k, spec->matrix_unit) *
                                 filled_share(problem->n, spec->matrix_unit);
    else if (spec->cores > 0)
        predict_tiles(spec, problem, &p);
    return p;
}

static int64_t size_along(const gs_case *c, gs_shard_axis axis) {
    return axis == GS_SHARD_M ? c->m : axis == GS_SHARD_N ? c->n : c->k;
}

static int64_t unit_along(const gs_case *c, gs_shard_axis axis) {
    if (axis == GS_SHARD_M) return c->routing.listed_rows ? c->m : c->routing.experts_per_token;
    if (axis == GS_SHARD_N) return c->activation == GS_SWIGLU ? 2 : 1;
    return gs_k_unit(c);
}

int64_t gs_most_shards(const gs_case *problem, gs_shard_axis axis) {
    return gs_ceil_div(size_along(problem, axis), unit_along(problem, axis));
}

/* Partial sums are added up before the activation, so a shard of K writes all N columns. */
static gs_case before_collective(gs_case c, gs_shard_axis axis) {
    if (axis == GS_SHARD_K) c.activation = GS_ACTIVATION_NONE;
    return c;
}

gs_case gs_shard_of(const gs_case *problem, gs_shard_axis axis, int64_t shards) {
    if (shards == 1) return *problem;
    gs_case share = before_collective(*problem, axis);
    int64_t size = gs_ceil_div(gs_most_shards(problem, axis), shards) * unit_along(problem, axis);
    if (axis == GS_SHARD_K) return gs_with_k(&share, size);
    *(axis == GS_SHARD_M ? &share.m : &share.n) = gs_min(size, size_along(problem, axis));
    return share;
}

static int devices_on_a_chip(const gs_device_spec *spec) {
    return spec->whole_chip ? 1 : spec->devices_per_chip;
}

int64_t gs_domain_devices(const gs_device_spec *spec) {
    return (int64_t)spec->domain_chips * devices_on_a_chip(spec);
}

gs_collective gs_collective_of(const gs_device_spec *spec, bool is_all_reduce, double message_bytes,
                               int64_t ring, int64_t devices, double network_gbps) {
    /* An all-reduce is a reduce-scatter and then an all-gather. */
    double rounds = is_all_reduce ? 2 : 1;
    int64_t domain = gs_domain_devices(spec);
    gs_collective c = {.name = is_all_reduce ? "all-reduce" : "all-gather",
                       .is_all_reduce = is_all_reduce,
                       .over_network = domain > 0 && devices > domain,
                       .ring = ring,
                       .message_bytes = message_bytes,
                       .bytes = rounds * message_bytes * (double)(ring - 1) / (double)ring,
                       .gbps = known(spec->link_gbps) / 2 / devices_on_a_chip(spec)};
    if (c.over_network) c.gbps = fmin(c.gbps, network_gbps);
    if (domain == 0) c.gbps = NAN;
    c.time_us = ring > 1 ? c.bytes / c.gbps * 1e-3 : 0;
    return c;
}

gs_collective gs_predict_collective(const gs_device_spec *spec, const gs_case *problem,
                                    gs_shard_axis axis, int64_t shards, int64_t tp,
                                    double network_gbps) {
    gs_case whole = before_collective(*problem, axis);
    gs_product matrices = gs_case_matrices(&whole);
    double c_bytes =
        (double)gs_matrix_elements(&matrices.c) * gs_dtypes[problem->out_dtype].bits / 8;
    return gs_collective_of(spec, axis == GS_SHARD_K, c_bytes, shards, shards * tp, network_gbps);
}

/* A device of "80 GB" has close to 80 GiB. Counting 10^9 bytes to a GB leaves 7% for the
 * driver and the activations, without which no model runs. */
static bool fits(const gs_device_spec *spec, double bytes) {
    return spec->memory_gb <= 0 || bytes <= spec->memory_gb * 1e9;
}

gs_fit_warning gs_check_weights_fit(const gs_device_spec *spec, const gs_weights *weights,
                                    const gs_case *c, int64_t weight_shards) {
    gs_fit_warning out = {""};
    int own = 0;
    weights = gs_weights_of(weights, &c->step);
    while (own < weights->count && weights->splits[own].tp != weights->tp)
        own++;
    if (own == weights->count) return out;
    double bytes = gs_weight_bytes(weights, own, c) / (double)weight_shards;
    if (fits(spec, bytes)) return out;
    GS_FORMAT(out.text, GS_DOES_NOT_FIT ": %s GB of weights on a device of %g GB",
              gs_figure(bytes * 1e-9).text, spec->memory_gb);
    for (int i = own + 1; i < weights->count; i++) {
        if (!fits(spec, gs_weight_bytes(weights, i, c) / (double)weight_shards)) continue;
        gs_append(out.text, sizeof out.text, "; ", "the least --tp that holds them is %" PRId64,
                  weights->splits[i].tp);
        return out;
    }
    gs_append(out.text, sizeof out.text, "; ", "no --tp that divides the model is enough");
    return out;
}

static double padded_bytes(const gs_case *c, gs_operand operand) {
    return (double)gs_operand_bytes(c, operand) *
           (1 + (double)c->padding[operand] / (double)gs_row_length(c, operand));
}

static double bytes_in_memory(const gs_case *c) {
    if (!gs_is_gemm(c)) return (double)gs_case_bytes(c);
    double total = padded_bytes(c, GS_B) + (double)gs_operand_bytes(c, GS_BIAS);
    total *= (double)c->routing.groups / (double)gs_case_groups_hit(c);
    return total + padded_bytes(c, GS_A) + padded_bytes(c, GS_C);
}

gs_fit_warning gs_check_operands_fit(const gs_device_spec *spec, const gs_case *c) {
    gs_fit_warning out = {""};
    double bytes = bytes_in_memory(c);
    if (!fits(spec, bytes))
        GS_FORMAT(out.text, GS_DOES_NOT_FIT ": %s GB of operands in %s on a device of %g GB",
                  gs_figure(bytes * 1e-9).text, gs_shape_text(c).text, spec->memory_gb);
    return out;
}
