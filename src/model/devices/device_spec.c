#include "model/devices/device_spec.h"

#include "base/text.h"

#include <math.h>

const gs_device_spec *gs_find_device_spec(const char *driver_name) {
    for (const gs_device_spec *spec = gs_device_specs; spec->name; spec++)
        if (gs_find_name(driver_name, spec->driver_names, GS_COUNT(spec->driver_names)) >= 0)
            return spec;
    return NULL;
}

/* NULL for a type that no device multiplies in. */
static const double *peak_for(const gs_spec_peaks *peaks, gs_dtype math) {
    const double *const by_type[GS_DTYPE_COUNT] = {
        [GS_FLOAT64] = &peaks->float64,      [GS_FLOAT32] = &peaks->float32,
        [GS_TFLOAT32] = &peaks->tfloat32,    [GS_BFLOAT16] = &peaks->bfloat16,
        [GS_FLOAT16] = &peaks->float16,      [GS_INT8] = &peaks->int8,
        [GS_FLOAT8_E4M3FN] = &peaks->float8, [GS_FLOAT8_E5M2] = &peaks->float8,
        [GS_MXFP8] = &peaks->mxfp8,          [GS_MXFP4] = &peaks->mxfp4,
        [GS_NVFP4] = &peaks->nvfp4,          [GS_UINT8] = &peaks->int8,
    };
    return by_type[math];
}

double gs_spec_tflops(const gs_device_spec *spec, gs_dtype math) {
    const double *peak = peak_for(&spec->tflops, math);
    return peak && *peak > 0 ? *peak : NAN;
}

void gs_raise_spec_tflops(gs_device_spec *spec, gs_dtype math, double tflops) {
    double *peak = (double *)peak_for(&spec->tflops, math);
    if (peak) *peak = fmax(*peak, tflops);
}

const char *gs_spec_peak_source(const gs_device_spec *spec, gs_dtype math) {
    if (spec->calibrated_peak_source) return spec->calibrated_peak_source;
    if (spec->given && gs_spec_tflops(spec->given, math) > 0) return "user";
    if (spec->int8_disputed && gs_dtypes[math].is_integer) return "datasheet, disputed";
    return spec->derived ? "derived" : "datasheet";
}

gs_spec_math gs_tpu_math(const gs_device_spec *spec, gs_dtype type, int precision) {
    /* The matrix unit takes neither float32 nor float16: they are rounded to bfloat16, or split
     * into several. Three passes already keep all of a float16. */
    const int passes[] = {1, 3, type == GS_FLOAT16 ? 3 : 6};
    if (type == GS_FLOAT32 || type == GS_FLOAT16)
        return (gs_spec_math){GS_BFLOAT16, passes[precision]};
    /* Unless the user gave a float8 peak, the built-in peaks decide whether float8 is widened. */
    for (const gs_device_spec *own = gs_device_specs;
         spec && spec->given && spec->given->tflops.float8 == 0 && own->name; own++)
        if (own->name == spec->name) spec = own;
    bool widened = gs_is_float8(type) && spec &&
                   !(gs_spec_tflops(spec, type) > gs_spec_tflops(spec, GS_BFLOAT16));
    return (gs_spec_math){widened ? GS_BFLOAT16 : type, 0};
}

gs_short_text gs_chip_share(const gs_device_spec *spec) {
    gs_short_text share = {""};
    if (spec && spec->devices_per_chip > 1 && !spec->whole_chip)
        GS_FORMAT(share.text, "1/%d of a chip", spec->devices_per_chip);
    return share;
}

typedef struct generation {
    int capability;
    int float64, float32, tfloat32, float16, float8, int8, float4;
} generation;

/* Vendor peaks, each divided by its GPU's SM count and clock. */
static const generation generations[] = {
    {70, 64, 128, 0, 1024, 0, 0, 0},
    {75, 4, 128, 0, 1024, 0, 2048, 0},
    {80, 128, 128, 1024, 2048, 0, 4096, 0},
    {86, 4, 256, 512, 1024, 0, 2048, 0},
    {89, 4, 256, 512, 1024, 2048, 2048, 0},
    {90, 256, 256, 2048, 4096, 8192, 8192, 0},
    {100, 128, 256, 4096, 8192, 16384, 16384, 32768},
    {103, 0, 256, 4096, 8192, 16384, 0, 49152},
    {120, 4, 256, 512, 1024, 2048, 2048, 4096},
};

int gs_operations_per_sm_cycle(int capability, bool geforce, gs_dtype math) {
    /* GeForce runs at half rate when it sums in float32, except in block-scaled instructions. */
    int halved = geforce ? 2 : 1;
    for (const generation *g = generations; g < generations + GS_COUNT(generations); g++) {
        if (g->capability != capability) continue;
        const int by_type[GS_DTYPE_COUNT] = {
            [GS_FLOAT64] = g->float64,
            [GS_FLOAT32] = g->float32,
            [GS_TFLOAT32] = g->tfloat32 / halved,
            [GS_BFLOAT16] = capability >= 80 ? g->float16 / halved : 0,
            [GS_FLOAT16] = g->float16 / halved,
            [GS_INT8] = g->int8,
            [GS_FLOAT8_E4M3FN] = g->float8 / halved,
            [GS_FLOAT8_E5M2] = g->float8 / halved,
            [GS_MXFP8] = capability >= 100 ? g->float8 : 0,
            [GS_MXFP4] = g->float4,
            [GS_NVFP4] = g->float4,
        };
        return by_type[math];
    }
    return 0;
}
