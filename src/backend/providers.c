#include "backend/providers.h"

#include "model/dtype.h"

#define END_TEXT(array) ((array)[sizeof(array) - 1] = '\0')

void gs_end_provider_texts(gs_provider_info *info) {
    END_TEXT(info->version);
    END_TEXT(info->isa);
    END_TEXT(info->environment);
    END_TEXT(info->handicap);
}

static gs_status check_ranges(const gs_gemm *gemm, const gs_plan_info *info, gs_error *err) {
    const char *field = NULL;
    if ((unsigned)info->math >= GS_DTYPE_COUNT || gs_is_weight_type(info->math)) field = "math";
    if ((unsigned)info->accumulator > GS_SUM_14_BITS_PROMOTED) field = "accumulator";
    if (info->narrow_partial_sums < 0 || info->narrow_partial_sums > gemm->k)
        field = "narrow_partial_sums";
    if (info->passes != 0 && info->passes != 1 && info->passes != 3 && info->passes != 6)
        field = "passes";
    if (info->candidates < 0) field = "candidates";
    if (info->workspace_bytes > INT64_MAX / 2) field = "workspace_bytes";
    if (info->packed_bytes > (gemm->packed ? INT64_MAX / 2 : 0)) field = "packed_bytes";
    return field ? gs_fail(err, GS_INVALID, "the plan's `%s` is out of range", field) : GS_OK;
}

gs_status gs_check_claims(const gs_gemm *gemm, gs_plan_info *info, gs_error *err) {
    END_TEXT(info->kernel);
    END_TEXT(info->code);
    GS_TRY(check_ranges(gemm, info, err));
    const gs_dtype_info *math = &gs_dtypes[info->math];
    const gs_dtype_info *stored = &gs_dtypes[gemm->a_type];
    /* The error bound for such narrow math would pass almost any result. */
    bool may_quantise = gemm->act_quant == GS_ACT_QUANT_INT8 && info->math == GS_INT8;
    if (info->math == GS_INT8 && gs_is_weight_only(gemm->a_type, gemm->b_type) && !may_quantise)
        return gs_fail(err, GS_UNSUPPORTED, "it quantises A to int8, so it needs --act-quant int8");
    if (math->bits <= 8 && !may_quantise &&
        (math->bits < stored->bits || math->is_integer != stored->is_integer))
        return gs_fail(err, GS_UNSUPPORTED, "%s multiplied as %s cannot be verified", stored->name,
                       math->name);
    if (info->accumulator >= GS_SUM_14_BITS && !gs_is_narrow_float(info->math))
        return gs_fail(err, GS_INVALID, "the plan claims 14-bit sums, which only FP8 units have");
    if (info->narrow_partial_sums > 0 && gs_dtypes[gemm->c_type].bits > 16)
        return gs_fail(err, GS_UNSUPPORTED, "16-bit partial sums of a wider C cannot be verified");
    if (info->accumulator == GS_SUM_14_BITS && !gemm->fast_accum)
        return gs_fail(
            err, GS_UNSUPPORTED,
            "the kernel never promotes its sums to full float32, so it needs --fast-accum");
    return GS_OK;
}
