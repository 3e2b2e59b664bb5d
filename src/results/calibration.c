#include "results/calibration.h"

#include "base/stats.h"
#include "model/devices/kernel_fitting.h"
#include "results/result_order.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct row_list {
    const gs_result **rows;
    size_t count;
} row_list;

static bool is_usable(const gs_result *r) {
    return r->device && r->provider && gs_is_gemm(&r->problem) && gs_ran_plainly(r) &&
           !(r->cache && strcmp(r->cache, "warm") == 0);
}

static double threads_of(const gs_result *r) {
    return json_number_value(json_object_get(r->settings, "threads"));
}

static gs_status check_one_device(row_list list, gs_error *err) {
    if (list.count == 0)
        return gs_fail(err, GS_INVALID,
                       "it has no timed GEMM whose operands came from memory; `gemmscope run "
                       "--calibrate --output FILE` measures them");
    const gs_result *first = list.rows[0];
    for (size_t i = 1; i < list.count; i++) {
        const gs_result *r = list.rows[i];
        if (r->device != first->device)
            return gs_fail(err, GS_INVALID, "it has rows of two devices, %.100s and %.100s",
                           first->device, r->device);
        if (threads_of(r) != threads_of(first))
            return gs_fail(err, GS_INVALID, "it has rows with %g threads and rows with %g",
                           threads_of(first), threads_of(r));
    }
    return GS_OK;
}

static int by_kernel_case_and_provider(const void *left, const void *right) {
    const gs_result *a = gs_result_at(left), *b = gs_result_at(right);
    int order = gs_order_kernels(&a->problem, &b->problem);
    if (!order) order = gs_order_cases(&a->problem, &b->problem);
    return order ? order : strcmp(a->provider, b->provider);
}

/* Keeps one row for each case: of each provider's typical repeat, the fastest. */
static void keep_fastest(row_list *list) {
    const gs_result **rows = list->rows;
    size_t kept = 0;
    qsort(rows, list->count, sizeof(gs_result *), by_kernel_case_and_provider);
    for (size_t first = 0, next = 0; first < list->count; first = next) {
        while (next < list->count && by_kernel_case_and_provider(&rows[first], &rows[next]) == 0)
            next++;
        const gs_result *r = gs_typical_of(&rows[first], next - first);
        if (kept == 0 || gs_order_cases(&rows[kept - 1]->problem, &r->problem) != 0)
            rows[kept++] = r;
        else if (r->time_us < rows[kept - 1]->time_us)
            rows[kept - 1] = r;
    }
    list->count = kept;
}

static void name_providers(row_list list, gs_string *names) {
    json_t *seen = json_object();
    for (size_t i = 0; i < list.count; i++) {
        const char *provider = list.rows[i]->provider;
        if (!json_object_get(seen, provider)) gs_add_item(names, " or ", "%s", provider);
        json_object_set_new_nocheck(seen, provider, json_true());
    }
    json_decref(seen);
}

/* A peak is filed under A's type, which a CPU may widen before it multiplies. */
static gs_status add_device(row_list list, gs_catalog *catalog, const gs_device_spec **out,
                            gs_error *err) {
    const gs_result *first = list.rows[0];
    if (!first->spec && catalog->count == GS_MOST_DEVICE_SPECS)
        return gs_fail(err, GS_INVALID,
                       "the table of devices is full, so its device cannot be added");
    gs_device_spec *spec =
        &catalog->parts[first->spec ? first->spec - catalog->parts : (ptrdiff_t)catalog->count++];
    if (!first->spec)
        *spec = (gs_device_spec){
            .name = first->device, .short_name = first->device, .devices_per_chip = 1};
    spec->calibrated_peak_source = gs_text_or(first->peak_source, "its rows");
    for (size_t i = 0; i < list.count; i++) {
        const gs_result *r = list.rows[i];
        gs_dtype math = gs_arithmetic_of(spec, &r->problem, 0).math;
        gs_raise_spec_tflops(spec, math, r->peak_tflops);
        spec->gbps = fmax(spec->gbps, r->peak_gbps);
    }
    *out = spec;
    return GS_OK;
}

/* Two dozen shapes cannot tell all the constants apart, so the others keep those of the device's
 * relative. A device that has none does without their terms. */
static const unsigned fitted_constants =
    GS_CONSTANT_BIT(GS_LAUNCH_US) | GS_CONSTANT_BIT(GS_COMPUTE_SHARE) |
    GS_CONSTANT_BIT(GS_BANDWIDTH_SHARE) | GS_CONSTANT_BIT(GS_OVERLAP) |
    GS_CONSTANT_BIT(GS_PADDING_WEIGHT) | GS_CONSTANT_BIT(GS_TILE_START_K) |
    GS_CONSTANT_BIT(GS_C_PASSES);

static gs_kernel_fit starting_fit(const gs_device_spec *spec) {
    if (!spec->calibrated_peak_source) {
        gs_kernel_fit fit = gs_plain_fit_for(spec, GS_BFLOAT16);
        fit.cached_mb = 0;
        return fit;
    }
    gs_kernel_fit fit = gs_typical_fit();
    fit.constants[GS_LONG_SLOWDOWN] = fit.constants[GS_LATENCY_US] = 0;
    return fit;
}

/* A fit matches its own samples too well, so the band is that of samples left out of it. */
static gs_band band_of_left_out(const gs_timed_work *samples, size_t count,
                                const gs_kernel_fit *start) {
    enum { MOST_FOLDS = 24, MANY_SAMPLES = 200, FOLDS_OF_MANY = 4 };
    size_t folds = count > MANY_SAMPLES ? FOLDS_OF_MANY : MOST_FOLDS;
    gs_timed_work *others = gs_allocate(count, sizeof *others);
    double *ratios = gs_allocate(count, sizeof *ratios);
    for (size_t fold = 0; fold < folds && fold < count; fold++) {
        size_t kept = 0;
        for (size_t i = 0; i < count; i++)
            if (i % folds != fold) others[kept++] = samples[i];
        gs_kernel_fit fit = *start;
        gs_fit_constants(others, kept, fitted_constants, &fit);
        for (size_t i = fold; i < count; i += folds)
            ratios[i] = samples[i].time_us / gs_fitted_us(&fit, &samples[i]);
    }
    gs_band band = gs_band_of_ratios(ratios, count);
    free(others);
    free(ratios);
    return band;
}

static void fit_type(const gs_device_spec *spec, row_list list, gs_warn_fn *warn,
                     gs_calibration *out) {
    gs_timed_work *samples = gs_allocate(list.count, sizeof *samples);
    gs_calibrated_type type = {.example = list.rows[0]->problem, .math = list.rows[0]->math};
    bool has_bound[2] = {false};
    for (size_t i = 0; i < list.count; i++) {
        const gs_result *r = list.rows[i];
        gs_kernel_work work = gs_kernel_work_of(spec, &r->problem, gs_precision_of(r),
                                                (double)gs_case_groups_hit(&r->problem));
        if (isnan(work.compute_us + work.memory_us)) continue;
        has_bound[work.compute_us > work.memory_us] = true;
        samples[type.shapes++] = (gs_timed_work){{work}, 1, r->time_us};
    }
    gs_short_text name = gs_case_types_text(&type.example);
    if (type.shapes < GS_FEWEST_CALIBRATION_SHAPES) {
        warn("--calibration: %s is left out, with %zu shape%s whose peaks are known; it needs %d",
             name.text, type.shapes, gs_plural((int64_t)type.shapes), GS_FEWEST_CALIBRATION_SHAPES);
    } else if (!has_bound[0] || !has_bound[1]) {
        warn("--calibration: %s is left out, as none of its shapes is bound by %s", name.text,
             has_bound[0] ? "compute" : "memory");
    } else {
        type.fit = starting_fit(spec);
        type.fit.short_band = type.fit.long_band =
            band_of_left_out(samples, type.shapes, &type.fit);
        gs_fit_constants(samples, type.shapes, fitted_constants, &type.fit);
        GS_PUSH(out->types, out->capacity, out->count, type);
    }
    free(samples);
}

static gs_status calibrate(row_list list, gs_catalog *catalog, gs_warn_fn *warn,
                           gs_calibrated_device *out, gs_error *err) {
    GS_TRY(check_one_device(list, err));
    keep_fastest(&list);
    name_providers(list, &out->providers);
    out->calibration.provider = gs_text(&out->providers);
    /* A user's table may give a CPU only its memory. */
    out->spec = list.rows[0]->spec;
    if (!out->spec || !(out->spec->gbps > 0)) GS_TRY(add_device(list, catalog, &out->spec, err));
    for (size_t first = 0, next = 0; first < list.count; first = next) {
        while (next < list.count &&
               gs_order_kernels(&list.rows[first]->problem, &list.rows[next]->problem) == 0)
            next++;
        fit_type(out->spec, (row_list){&list.rows[first], next - first}, warn, &out->calibration);
    }
    catalog->parts[out->spec - catalog->parts].calibration = &out->calibration;
    if (out->calibration.count > 0) return GS_OK;
    return gs_fail(err, GS_INVALID,
                   "its shapes are too few or too much alike; `gemmscope run --calibrate --output "
                   "FILE` measures the right ones");
}

gs_status gs_read_calibration(const char *path, gs_catalog *catalog, gs_warn_fn *warn,
                              gs_calibrated_device *out, gs_error *err) {
    out->rows.catalog = catalog;
    GS_TRY(gs_collect_file(&out->rows, path, warn, err));
    row_list list = {gs_allocate(out->rows.count, sizeof(gs_result *)), 0};
    for (const gs_result *r = out->rows.rows; r < out->rows.rows + out->rows.count; r++)
        if (is_usable(r)) list.rows[list.count++] = r;
    gs_status status = calibrate(list, catalog, warn, out, err);
    free(list.rows);
    if (status != GS_OK) gs_add_context(err, "--calibration: %.200s", path);
    return status;
}

void gs_calibrated_device_free(gs_calibrated_device *device) {
    free(device->calibration.types);
    gs_collection_free(&device->rows);
    gs_string_free(&device->providers);
    *device = (gs_calibrated_device){0};
}
