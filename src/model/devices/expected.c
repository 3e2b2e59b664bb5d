#include "model/devices/expected.h"

#include "base/stats.h"

#include <limits.h>
#include <math.h>
#include <string.h>

/* As in gs_doubt_of. Kernels that widen their weights vary most, and only ever fall short of the
 * bfloat16 kernel that stands in for them. */
static const double other_type_doubt = 0.2, widened_weights_doubt = 0.45;

static const struct {
    const char *name;
    gs_kernel_family next; /* The nearest family, for where this one was not measured. */
} families[GS_FAMILIES] = {
    [GS_FAMILY_BFLOAT16] = {"bfloat16", GS_FAMILY_BFLOAT16},
    [GS_FAMILY_FP8] = {"FP8", GS_FAMILY_BFLOAT16},
    [GS_FAMILY_FP8_BLOCK] = {"FP8 with block scales", GS_FAMILY_FP8},
    [GS_FAMILY_NVFP4] = {"nvfp4", GS_FAMILY_FP8},
    [GS_FAMILY_MXFP4_WEIGHTS] = {"bfloat16 x mxfp4", GS_FAMILY_BFLOAT16},
    [GS_FAMILY_MXFP8_MXFP4] = {"mxfp8 x mxfp4", GS_FAMILY_FP8},
};

typedef struct wanted_fit {
    gs_kernel_family family;
    bool is_grouped;
    bool is_other_type; /* The case's types are not those that the family was measured in. */
} wanted_fit;

static wanted_fit wanted_for(const gs_case *c, gs_dtype math) {
    wanted_fit w = {GS_FAMILY_BFLOAT16, c->op == GS_OP_GROUPED_GEMM, true};
    gs_dtype a = c->dtype, b = c->b_dtype;
    if (!gs_is_gemm(c)) return w;
    if (gs_dtypes[math].bits > 8) {
        bool is_16_bit = a == GS_BFLOAT16 || a == GS_FLOAT16;
        if (is_16_bit && b == GS_MXFP4) w.family = GS_FAMILY_MXFP4_WEIGHTS;
        w.is_other_type = !is_16_bit || (b != a && b != GS_MXFP4);
    } else if (a == GS_MXFP8 && b == GS_MXFP4) {
        w = (wanted_fit){GS_FAMILY_MXFP8_MXFP4, w.is_grouped, false};
    } else if (gs_dtypes[math].bits == 4) {
        w = (wanted_fit){GS_FAMILY_NVFP4, w.is_grouped, a != GS_NVFP4 || b != a};
    } else {
        w.family = c->scaling == GS_SCALING_BLOCK128 ? GS_FAMILY_FP8_BLOCK : GS_FAMILY_FP8;
        w.is_other_type = !gs_is_float8(a) || !gs_is_float8(b);
    }
    w.is_other_type |= gs_dtypes[c->out_dtype].bits != 16;
    return w;
}

static const gs_kernel_fit *fit_in(const gs_device_fits *fits, const wanted_fit *w) {
    return (w->is_grouped ? fits->grouped : fits->plain)[w->family];
}

static bool has_fit(const gs_device_fits *fits, const void *wanted) {
    return fit_in(fits, wanted);
}

/* A device's own kernels for another type say more about it than another architecture's do. Only
 * bfloat16 and FP8 work alike enough everywhere to be borrowed from afar. */
static gs_expected_source find_source(const gs_device_spec *spec, wanted_fit w) {
    bool has_measured_plain =
        !w.is_grouped &&
        gs_nearest_relative(spec, has_fit, &(wanted_fit){0}).kinship != GS_OTHER_ARCHITECTURE;
    for (;; w.family = families[w.family].next, w.is_other_type = true) {
        gs_relative relative = gs_nearest_relative(spec, has_fit, &w);
        bool travels =
            w.family == GS_FAMILY_BFLOAT16 || (w.family == GS_FAMILY_FP8 && !has_measured_plain);
        if (relative.fits && (relative.kinship != GS_OTHER_ARCHITECTURE || travels))
            return (gs_expected_source){.device = relative,
                                        .family = w.family,
                                        .is_grouped = w.is_grouped,
                                        .is_other_type = w.is_other_type};
    }
}

/* The measured kernel for mxfp4 experts beside a 16-bit A takes a B200 four times as long as the
 * one beside an mxfp8 A. Whole servers of gpt-oss are faster than the first alone, so a model's
 * step takes the second. */
static wanted_fit as_in_engine(const gs_device_spec *spec, wanted_fit w) {
    wanted_fit narrow = {GS_FAMILY_MXFP8_MXFP4, w.is_grouped, true};
    bool applies = w.family == GS_FAMILY_MXFP4_WEIGHTS &&
                   gs_nearest_relative(spec, has_fit, &narrow).kinship != GS_OTHER_ARCHITECTURE;
    return applies ? narrow : w;
}

/* The best published rate in a 16-bit type, as a share of the peak; NaN if there is none. A whole
 * chip has the share of one of its devices. */
static double published_share(const gs_device_spec *spec) {
    if (spec->given) return NAN;
    for (const gs_device_spec *part = gs_device_specs; spec->whole_chip && part->name; part++)
        if (strcmp(part->arch, spec->arch) == 0 && gs_published_best(part, GS_BFLOAT16))
            spec = part;
    const gs_published *best = gs_published_best(spec, GS_BFLOAT16);
    if (!best) best = gs_published_best(spec, GS_FLOAT16);
    return best ? best->tflops / gs_spec_tflops(spec, best->type) : NAN;
}

/* How near a device comes to its peak is what relatives share least: an H20 reaches 96%, and an
 * MI300X 60%. So a published rate, if there is one, sets the compute share. */
static bool scale_to_published(const gs_device_spec *spec, const gs_expected_source *source,
                               gs_kernel_fit *fit) {
    /* A GPU's best comes from a search over shapes. The measured GPUs' short kernels reach about
     * this much of theirs. */
    const double typical_of_best = 0.95;
    double best = published_share(spec);
    if (isnan(best)) return false;
    double *constants = fit->constants;
    if (spec->matrix_unit > 0) {
        /* A systolic array's best is a long kernel's own rate, and has no tiles to start. */
        constants[GS_COMPUTE_SHARE] = fmin(best, 1);
        constants[GS_LONG_SLOWDOWN] = constants[GS_TILE_START_K] = 0;
        return true;
    }
    const gs_kernel_fit *base = source->device.fits->plain[GS_FAMILY_BFLOAT16];
    double scale = typical_of_best * best / base->constants[GS_COMPUTE_SHARE];
    constants[GS_COMPUTE_SHARE] = fmin(constants[GS_COMPUTE_SHARE] * scale, 1);
    /* A device that reaches its peak is not held back by power. */
    if (best > typical_of_best) constants[GS_LONG_SLOWDOWN] = 0;
    return true;
}

static gs_kernel_fit borrow_fit(const gs_device_spec *spec, gs_expected_source *source) {
    wanted_fit w = {source->family, source->is_grouped, false};
    gs_kernel_fit fit = *fit_in(source->device.fits, &w);
    if (source->device.kinship == GS_ITSELF) return fit;
    fit.cached_mb = 0; /* The table of devices has no cache sizes. */
    if (source->device.kinship == GS_OTHER_ARCHITECTURE) {
        /* What an odd M costs beyond its padding is one library's weakness. */
        fit.constants[GS_UNALIGNED_SLOWDOWN] = 0;
        if (!source->is_grouped)
            fit.constants[GS_PADDING_WEIGHT] = fmin(fit.constants[GS_PADDING_WEIGHT], 1);
    }
    if (!gs_has_own_fit(spec))
        source->is_scaled_to_published = scale_to_published(spec, source, &fit);
    return fit;
}

static int order_types(const gs_case *a, const gs_case *b) {
    int order = GS_ORDER(a->dtype, b->dtype);
    if (!order) order = GS_ORDER(a->b_dtype, b->b_dtype);
    if (!order) order = GS_ORDER(a->scaling, b->scaling);
    return order ? order : GS_ORDER(a->act_quant, b->act_quant);
}

int gs_order_kernels(const gs_case *a, const gs_case *b) {
    int order = order_types(a, b);
    if (!order) order = GS_ORDER(a->op, b->op);
    if (!order) order = GS_ORDER(a->packed, b->packed);
    return order ? order : GS_ORDER(a->layout, b->layout);
}

/* A fit of the same types can stand in for another layout, packing or op. */
static gs_expected_source find_calibrated(const gs_calibration *calibration, const gs_case *c) {
    gs_expected_source found = {0};
    int fewest = INT_MAX;
    for (size_t i = 0; calibration && gs_is_gemm(c) && i < calibration->count; i++) {
        const gs_case *example = &calibration->types[i].example;
        int differences = (example->op != c->op) + (example->packed != c->packed) +
                          (example->layout != c->layout);
        if (order_types(example, c) != 0 || differences >= fewest) continue;
        fewest = differences;
        found = (gs_expected_source){.calibrated = &calibration->types[i],
                                     .provider = calibration->provider,
                                     .is_other_type = differences > 0};
    }
    return found;
}

static gs_case plain_case_in(gs_dtype type) {
    return (gs_case){.op = GS_OP_GEMM, .dtype = type, .b_dtype = type, .out_dtype = GS_BFLOAT16};
}

/* A narrow A needs quantising even where the constants come from a type that does not. */
static void add_quantising(gs_kernel_fit *fit) {
    const double read_wide_and_write_narrow = 1.5;
    fit->quantise_launch_us = fit->constants[GS_LAUNCH_US];
    fit->constants[GS_A_PASSES] = read_wide_and_write_narrow / fit->constants[GS_BANDWIDTH_SHARE];
}

static gs_band band_for(const gs_case *c, const gs_expected_source *source, gs_band band) {
    double doubt = gs_in_quadrature(source->calibrated ? 0 : gs_doubt_of(source->device.kinship),
                                    source->is_other_type ? other_type_doubt : 0);
    gs_band wide = gs_widen_band(band, doubt);
    bool has_same_types = source->calibrated && order_types(&source->calibrated->example, c) == 0;
    if (source->is_other_type && !has_same_types && gs_is_weight_only(c->dtype, c->b_dtype))
        wide.high = gs_widen_band(wide, widened_weights_doubt).high;
    return wide;
}

/* Gives false if nothing can stand for the case. */
static bool find_fit(const gs_device_spec *spec, const gs_case *c, gs_dtype math,
                     gs_expected_source *source, gs_kernel_fit *fit) {
    *source = find_calibrated(spec->calibration, c);
    if (!source->calibrated) {
        /* It may be a CPU, which is no GPU's relative, and whose types differ far more. */
        if (spec->calibrated_peak_source) return false;
        wanted_fit wanted = wanted_for(c, math);
        *source = find_source(spec, c->step.workload ? as_in_engine(spec, wanted) : wanted);
        gs_case wide = plain_case_in(GS_BFLOAT16);
        gs_expected_source own = find_calibrated(spec->calibration, &wide);
        own.is_other_type = true;
        if (own.calibrated && source->device.kinship == GS_OTHER_ARCHITECTURE) *source = own;
    }
    *fit = source->calibrated ? source->calibrated->fit : borrow_fit(spec, source);
    return true;
}

gs_expected gs_expect_under(const gs_device_spec *spec, const gs_case *c,
                            const gs_call_context *context) {
    gs_expected e = {.us = NAN, .low_us = NAN, .high_us = NAN, .quantise_us = NAN};
    if (!gs_has_operands(c)) return e;
    gs_kernel_work work = gs_kernel_work_of(spec, c, context->precision, context->groups_hit);
    gs_dtype math = gs_arithmetic_of(spec, c, context->precision).math;
    gs_kernel_fit fit;
    if (isnan(work.compute_us + work.memory_us) || !find_fit(spec, c, math, &e.source, &fit))
        return e;
    work.may_stay_in_cache = context->may_stay_in_cache;
    /* A provider that was calibrated with --act-quant has quantised A within its times. */
    bool was_timed = e.source.calibrated && e.source.calibrated->example.act_quant;
    bool quantises = gs_is_gemm(c) &&
                     (gs_dtypes[c->dtype].bits <= 8 || (gs_dtypes[math].bits <= 8 && !was_timed));
    if (quantises && fit.constants[GS_A_PASSES] == 0) add_quantising(&fit);
    gs_kernel_time time = gs_kernel_time_of(&fit, &work);
    if (context->may_pad_rows && c->op == GS_OP_GEMM) {
        gs_case padded = *c;
        padded.m = gs_whole_tile_rows(c->m);
        gs_kernel_work more = gs_kernel_work_of(spec, &padded, context->precision, 1);
        gs_kernel_time other = gs_kernel_time_of(&fit, &more);
        if (other.us < time.us) time = other;
    }
    gs_band band = band_for(c, &e.source, gs_band_at(&fit, time.us));
    e.us = time.us;
    e.low_us = time.us * band.low;
    e.high_us = time.us * band.high;
    e.quantise_us = quantises ? time.a_us : 0;
    e.source.is_in_cache = time.cached > 0.5 || time.us < work.memory_us;
    /* No measurement can lie under the floor, so neither does the band. Only L2 can beat memory. */
    e.low_us = fmax(e.low_us, fmax(work.compute_us, e.source.is_in_cache ? 0 : work.memory_us));
    return e;
}

gs_expected gs_expect(const gs_device_spec *spec, const gs_case *c, int precision) {
    double hit = c->op == GS_OP_GROUPED_GEMM ? gs_mean_groups_hit(&c->routing, c->m) : 1;
    gs_call_context context = {.precision = precision, .groups_hit = hit, .may_pad_rows = true};
    return gs_expect_under(spec, c, &context);
}

gs_kernel_fit gs_plain_fit_for(const gs_device_spec *spec, gs_dtype math) {
    gs_case c = plain_case_in(math);
    gs_expected_source source;
    gs_kernel_fit fit = {0};
    find_fit(spec, &c, math, &source, &fit);
    return fit;
}

double gs_expected_bandwidth_share(const gs_device_spec *spec) {
    return gs_plain_fit_for(spec, GS_BFLOAT16).constants[GS_BANDWIDTH_SHARE];
}

double gs_expected_compute_share(const gs_device_spec *spec, gs_dtype math) {
    gs_kernel_fit fit = gs_plain_fit_for(spec, math);
    return gs_sustained_share(&fit);
}

bool gs_has_own_fit(const gs_device_spec *spec) {
    return spec->calibration ||
           gs_nearest_relative(spec, has_fit, &(wanted_fit){0}).kinship == GS_ITSELF;
}

bool gs_is_own_source(const gs_expected_source *source) {
    return (source->calibrated || source->device.kinship == GS_ITSELF) && !source->is_other_type &&
           !source->is_past_measured_ring;
}

#define BORROWED "borrowed from "

bool gs_is_borrowed_basis(const char *basis) {
    return strncmp(basis, BORROWED, strlen(BORROWED)) == 0;
}

static void add_measurements(gs_string *text, const gs_expected_source *source) {
    if (source->calibrated) {
        const gs_case *c = &source->calibrated->example;
        gs_add(text, "the calibration's %zu shapes in %s%s %s on %s", source->calibrated->shapes,
               c->op == GS_OP_GROUPED_GEMM ? "grouped " : "", gs_case_types_text(c).text,
               gs_layout_name(c->layout), source->provider);
        return;
    }
    gs_add(text, "%s's ", source->device.fits->short_name);
    if (source->collective)
        gs_add(text, "%ss on up to 8 GPUs", source->collective);
    else
        gs_add(text, "%s in %s", source->is_grouped ? "expert layers" : "GEMMs",
               families[source->family].name);
}

const char *gs_add_expected_basis(gs_string *text, const gs_expected_source *source) {
    bool is_own = gs_is_own_source(source);
    gs_add(text, "%s", is_own ? "fitted to " : BORROWED);
    add_measurements(text, source);
    if (source->is_scaled_to_published) gs_add(text, ", scaled to this device's published best");
    if (!is_own) gs_add(text, ", with a wider band");
    if (source->family == GS_FAMILY_MXFP4_WEIGHTS &&
        source->device.fits->grouped[GS_FAMILY_MXFP8_MXFP4])
        gs_add(text, ", which are much slower than with A in mxfp8");
    if (source->is_in_cache) gs_add(text, "; " GS_STAYS_IN_CACHE);
    return gs_text(text);
}
