#include "hardware/parts.h"

#include "core/text.h"

#include <math.h>

const gs_part *gs_find_part(const char *driver_name) {
    for (const gs_part *part = gs_parts; part->name; part++)
        if (gs_find_name(driver_name, part->driver_names, GS_COUNT(part->driver_names)) >= 0)
            return part;
    return NULL;
}

double gs_part_tflops(const gs_part *part, gs_dtype math) {
    const gs_part_peaks *peaks = &part->tflops;
    const double by_type[GS_DTYPE_COUNT] = {
        [GS_FLOAT64] = peaks->float64,      [GS_FLOAT32] = peaks->float32,
        [GS_TFLOAT32] = peaks->tfloat32,    [GS_BFLOAT16] = peaks->bfloat16,
        [GS_FLOAT16] = peaks->float16,      [GS_INT8] = peaks->int8,
        [GS_FLOAT8_E4M3FN] = peaks->float8, [GS_FLOAT8_E5M2] = peaks->float8,
        [GS_MXFP8] = peaks->mxfp8,          [GS_MXFP4] = peaks->mxfp4,
        [GS_NVFP4] = peaks->nvfp4,          [GS_UINT8] = peaks->int8,
    };
    return by_type[math] > 0 ? by_type[math] : NAN;
}

const char *gs_part_peak_source(const gs_part *part, gs_dtype math) {
    if (part->given && gs_part_tflops(part->given, math) > 0) return "user";
    if (part->int8_disputed && gs_dtypes[math].is_integer) return "datasheet, disputed";
    return part->derived ? "derived" : "datasheet";
}

gs_part_math gs_tpu_math(const gs_part *part, gs_dtype type, int precision) {
    /* The matrix unit takes neither: they are rounded to bfloat16, or split into several. Three
     * passes already keep all of a float16. */
    const int passes[] = {1, 3, type == GS_FLOAT16 ? 3 : 6};
    if (type == GS_FLOAT32 || type == GS_FLOAT16)
        return (gs_part_math){GS_BFLOAT16, passes[precision]};
    /* A user's figure for another type says nothing of this one. */
    for (const gs_part *own = gs_parts;
         part && part->given && part->given->tflops.float8 == 0 && own->name; own++)
        if (own->name == part->name) part = own;
    bool widened = gs_is_float8(type) && part &&
                   !(gs_part_tflops(part, type) > gs_part_tflops(part, GS_BFLOAT16));
    return (gs_part_math){widened ? GS_BFLOAT16 : type, 0};
}

gs_short_text gs_chip_share(const gs_part *part) {
    gs_short_text share = {""};
    if (part && part->devices_per_chip > 1 && !part->whole_chip)
        GS_FORMAT(share.text, "1/%d of a chip", part->devices_per_chip);
    return share;
}
