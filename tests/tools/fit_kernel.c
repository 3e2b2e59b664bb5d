/* Fits one kernel's constants for scripts/prediction/fit.py, with the program's own formula.
 *
 *     fit_kernel TARGET CONFIG CACHED_MB
 *
 * CONFIG lists cases with a recorded_us. Grouped cases come in pairs, the two halves of an expert
 * layer, and the first has the layer's time. It prints a gs_kernel_fit as JSON. */
#include "base/stats.h"
#include "cli/cli.h"
#include "formats/config/config.h"
#include "model/devices/catalog.h"
#include "model/devices/kernel_fitting.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static unsigned constants_to_fit(const gs_case *c, const gs_kernel_fit *fit) {
    bool is_grouped = c->op == GS_OP_GROUPED_GEMM, quantises = gs_dtypes[c->dtype].bits <= 8;
    unsigned fitted = GS_CONSTANT_BIT(GS_CONSTANTS) - 1;
    if (!is_grouped) fitted &= ~GS_CONSTANT_BIT(GS_GROUP_US);
    if (!is_grouped && !quantises) fitted &= ~GS_CONSTANT_BIT(GS_A_PASSES);
    if (is_grouped || !quantises) fitted &= ~GS_CONSTANT_BIT(GS_UNALIGNED_SLOWDOWN);
    if (fit->cached_mb == 0) fitted &= ~GS_CONSTANT_BIT(GS_CACHE_SPEEDUP);
    return fitted;
}

/* Slow outliers are far more common than fast ones, so this is much narrower than the band between
 * the 10th and the 90th percentile. */
static gs_band narrowest_band(double *ratios, size_t count) {
    if (count == 0) return (gs_band){1, 1};
    gs_sort_numbers(ratios, count);
    size_t span = count * 4 / 5, best = 0;
    for (size_t i = 1; i + span < count; i++)
        if (ratios[i + span] / ratios[i] < ratios[best + span] / ratios[best]) best = i;
    return (gs_band){fmin(ratios[best], 1), fmax(ratios[best + span], 1)};
}

static void print_band(const char *name, const gs_kernel_fit *fit, const gs_timed_work *samples,
                       size_t count, bool is_short) {
    gs_series all = {0}, own = {0};
    for (const gs_timed_work *s = samples; s < samples + count; s++) {
        double us = gs_fitted_us(fit, s);
        gs_series_add(&all, s->time_us / us);
        if ((us / s->kernel_count < GS_SHORT_KERNEL_US) == is_short)
            gs_series_add(&own, s->time_us / us);
    }
    enum { FEWEST_FOR_OWN_BAND = 50 };
    gs_series *ratios = own.count >= FEWEST_FOR_OWN_BAND ? &own : &all;
    gs_band band = narrowest_band(ratios->values, ratios->count);
    printf(", \"%s\": [%g, %g]", name, band.low, band.high);
    gs_series_free(&all);
    gs_series_free(&own);
}

static void fit_and_print(const gs_device_spec *spec, const gs_sweep *sweep, gs_kernel_fit fit) {
    gs_timed_work *samples = gs_allocate(sweep->count, sizeof *samples);
    int kernels = sweep->cases->op == GS_OP_GROUPED_GEMM ? 2 : 1;
    size_t count = sweep->count / (size_t)kernels;
    const gs_case *c = sweep->cases;
    for (gs_timed_work *s = samples; s < samples + count; s++) {
        *s = (gs_timed_work){.kernel_count = kernels, .time_us = c->recorded_us};
        for (int i = 0; i < kernels; i++, c++) {
            s->kernels[i] = gs_kernel_work_of(spec, c, 0, (double)gs_case_groups_hit(c));
            s->kernels[i].may_stay_in_cache = true;
        }
    }
    gs_fit_constants(samples, count, constants_to_fit(sweep->cases, &fit), &fit);
    for (gs_constant i = 0; i < GS_CONSTANTS; i++)
        printf("%s%g", i ? ", " : "{\"constants\": [", fit.constants[i]);
    putchar(']');
    print_band("short_band", &fit, samples, count, true);
    print_band("long_band", &fit, samples, count, false);
    puts("}");
    free(samples);
}

int main(int argc, char **argv) {
    gs_catalog catalog;
    gs_catalog_open(&catalog);
    gs_sweep sweep = gs_empty_sweep();
    const gs_device_spec *spec = NULL;
    gs_error err;
    gs_status status = argc == 4 ? gs_catalog_resolve(&catalog, argv[1], &spec, &err)
                                 : gs_fail(&err, GS_INVALID, "expected three arguments");
    if (status == GS_OK)
        status = gs_read_config(argv[2], &(gs_overrides){0}, gs_warn, &sweep, &err);
    if (status == GS_OK) {
        gs_kernel_fit fit = gs_typical_fit();
        fit.cached_mb = strtod(argv[3], NULL);
        fit_and_print(spec, &sweep, fit);
    } else {
        gs_warn("%s", err.text);
    }
    gs_sweep_free(&sweep);
    gs_catalog_free(&catalog);
    return status != GS_OK;
}
