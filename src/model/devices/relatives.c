#include "model/devices/relatives.h"

#include "base/stats.h"

#include <math.h>
#include <string.h>

/* The first row that fits a device names its relatives, nearest first. */
static const struct {
    const char *prefix; /* Of the device's short name, or of its architecture. */
    size_t close;       /* How many of the relatives share that architecture. */
    const char *relatives[3];
} lineages[] = {
    {"h200", 2, {"h200-sxm", "h100-sxm", "b200"}},
    {"gh200", 2, {"h200-sxm", "h100-sxm", "b200"}},
    {"9.0", 1, {"h100-sxm", "b200"}},
    {"gb200", 2, {"gb200", "b200", "h100-sxm"}},
    {"gb300", 2, {"gb200", "b200", "h100-sxm"}},
    {"10.", 1, {"b200", "h100-sxm"}},
    {"8.0", 1, {"a100-sxm-80gb", "h100-sxm", "b200"}},
    {"7.", 0, {"a100-sxm-80gb", "h100-sxm", "b200"}},
    {"8.9", 1, {"l40s", "h100-sxm", "b200"}},
    {"8.6", 0, {"l40s", "h100-sxm", "b200"}},
    {"12.", 0, {"l40s", "h100-sxm", "b200"}},
    {"", 0, {"h100-sxm", "b200"}},
};

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text ? text : "", prefix, strlen(prefix)) == 0;
}

static const gs_device_fits *fits_of(const char *short_name) {
    for (const gs_device_fits *fits = gs_fitted_devices; fits->short_name; fits++)
        if (strcmp(fits->short_name, short_name) == 0) return fits;
    return NULL;
}

static bool has_other_peaks(const gs_device_spec *spec) {
    if (!spec->given) return false;
    for (const gs_device_spec *own = gs_device_specs; own->name; own++) {
        if (strcmp(own->short_name, spec->short_name) != 0) continue;
        for (int type = 0; type < GS_DTYPE_COUNT; type++)
            if (fmax(gs_spec_tflops(own, type), 0) != fmax(gs_spec_tflops(spec, type), 0))
                return true;
        return own->gbps != spec->gbps;
    }
    return true;
}

gs_relative gs_nearest_relative(const gs_device_spec *spec, gs_has_fit_fn *has_fit,
                                const void *context) {
    const gs_device_fits *fits = fits_of(spec->short_name);
    if (fits && has_fit(fits, context))
        return (gs_relative){fits, has_other_peaks(spec) ? GS_SAME_ARCHITECTURE : GS_ITSELF};
    size_t row = 0;
    while (!starts_with(spec->short_name, lineages[row].prefix) &&
           !starts_with(spec->arch, lineages[row].prefix))
        row++;
    const char *const *names = lineages[row].relatives;
    for (size_t i = 0; i < GS_COUNT(lineages->relatives) && names[i]; i++) {
        if (!(fits = fits_of(names[i])) || !has_fit(fits, context)) continue;
        return (gs_relative){fits, i < lineages[row].close ? GS_SAME_ARCHITECTURE
                                                           : GS_OTHER_ARCHITECTURE};
    }
    return (gs_relative){NULL, GS_OTHER_ARCHITECTURE};
}

/* `make accuracy` shows how often the bands of borrowed constants hold a measurement. */
double gs_doubt_of(gs_kinship kinship) {
    return kinship == GS_ITSELF ? 0 : kinship == GS_SAME_ARCHITECTURE ? 0.1 : 0.25;
}

gs_band gs_widen_band(gs_band band, double doubt) {
    if (doubt == 0) return band;
    const double deviations_to_80_percent = 1.28;
    double added = deviations_to_80_percent * doubt;
    return (gs_band){exp(-gs_in_quadrature(log(band.low), added)),
                     exp(gs_in_quadrature(log(band.high), added))};
}
