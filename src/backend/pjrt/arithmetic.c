#include "backend/pjrt/arithmetic.h"

#include "backend/cpu/isa.h"
#include "backend/pjrt/stablehlo.h"
#include "core/case.h"

#include <inttypes.h>
#include <string.h>

static bool has_program(const gs_gemm *gemm) {
    gs_dtype in = gemm->a_type;
    gs_dtype out = gemm->c_type;
    bool output_fits = in == GS_INT8 ? out == GS_INT32
                       : in == GS_FLOAT64
                           ? out == GS_FLOAT64
                           : out == GS_FLOAT32 || out == GS_BFLOAT16 || out == GS_FLOAT16;
    return gs_pjrt_type(in) && gemm->b_type == in && output_fits && !gemm->fast_accum &&
           (gemm->scaling == GS_SCALING_NONE ||
            (gemm->scaling == GS_SCALING_TENSOR && gs_is_float8(in)));
}

static void choose_for_tpu(const gs_part *part, gs_dtype type, gs_precision wanted,
                           gs_precision *precision, gs_plan_info *info) {
    gs_part_math chosen = gs_tpu_math(part, type, (int)wanted);
    info->math = chosen.math;
    info->passes = chosen.passes;
    if (chosen.passes > 0) *precision = chosen.passes == 3 ? GS_PRECISION_HIGH : wanted;
}

gs_status gs_choose_arithmetic(const char *platform, const gs_part *part, const gs_gemm *gemm,
                               gs_precision wanted, gs_precision *precision, gs_plan_info *info,
                               gs_error *err) {
    gs_dtype type = gemm->a_type;
    bool tpu = strcmp(platform, "tpu") == 0;
    bool cpu = strcmp(platform, "cpu") == 0;
    bool has_tf32 = strcmp(platform, "cuda") == 0 && (!part || part->tflops.tfloat32 > 0);
    if (!has_program(gemm) || (type == GS_FLOAT64 && tpu) || (type == GS_TFLOAT32 && !has_tf32))
        return gs_fail(err, GS_UNSUPPORTED, "no program for %s on %s", gs_types_text(gemm).text,
                       platform);
    const int64_t sizes[] = {gemm->m, gemm->n, gemm->k};
    if (sizes[gemm->shard_axis] % gemm->shards != 0)
        return gs_fail(err, GS_UNSUPPORTED, "%s = %" PRId64 " does not divide into %d shards",
                       gs_shard_axis_names[gemm->shard_axis], sizes[gemm->shard_axis],
                       gemm->shards);

    /* Left to the default, a GPU would multiply float32 as TF32. */
    *precision = type == GS_FLOAT32 ? GS_PRECISION_HIGHEST : GS_PRECISION_DEFAULT;
    info->math = type;
    if (tpu) choose_for_tpu(part, type, wanted, precision, info);
    if (cpu) info->math = gs_is_float8(type) ? GS_FLOAT32 : gs_math_for(type, gs_cpu_features());
    /* No maker says how its matrix unit rounds, so the wider bound applies to all. */
    if (!cpu && info->math != GS_FLOAT32 && type != GS_FLOAT64)
        info->accumulator = gs_is_float8(type) && !tpu ? GS_SUM_14_BITS : GS_SUM_TRUNCATED;
    /* Each device rounds its share of the sum to the output's type before they are added. */
    if (gemm->shards > 1 && gemm->shard_axis == GS_SHARD_K && gs_dtypes[gemm->c_type].bits == 16)
        info->narrow_partial_sums = gemm->shards;
    return GS_OK;
}
