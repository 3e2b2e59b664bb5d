#include "backend/cpu/kernels/ukernels.h"

#include "model/matrix.h"

static const gs_tile_shape vectors = {.suffix = "", .mr = GS_MR, .step_multiple = 1, .speedup = 1};
#if defined(__x86_64__)
static const gs_tile_shape tiles = {.suffix = "_amx", .mr = 32, .step_multiple = 16, .speedup = 8};
#else
static const gs_tile_shape blocks = {.suffix = "_mmla",
                                     .mr = GS_MR,
                                     .step_multiple = 2,
                                     .speedup = 2,
                                     .rearrange = gs_interleave_steps};
#endif

/* clang-format off */
const gs_kernel gs_kernels[] = {
#if defined(__x86_64__)
    {"avx512_bf16", GS_BFLOAT16, GS_BFLOAT16, GS_FLOAT32, GS_AMX | GS_AVX512_BF16, gs_ukernel_bf16_amx, NULL,
     &gs_format_bf16_avx512, &gs_avx512_bf16_converter, &tiles, 0},
    {"avx512_i8", GS_INT8, GS_INT8, GS_INT32, GS_AMX | GS_AVX512_VNNI, gs_ukernel_i8_amx, NULL,
     &gs_format_i8_avx512, &gs_avx2_converter, &tiles, 0},

    {"avx512_f64", GS_FLOAT64, GS_FLOAT64, GS_FLOAT64, GS_AVX512, WITH_SKINNY(gs_ukernel_f64_avx512),
     &gs_format_f64_avx512, &gs_avx2_converter, &vectors, 0},
    {"avx512_f32", GS_FLOAT32, GS_FLOAT32, GS_FLOAT32, GS_AVX512, WITH_SKINNY(gs_ukernel_f32_avx512),
     &gs_format_f32_avx512, &gs_avx2_converter, &vectors, 0},
    {"avx512_bf16", GS_BFLOAT16, GS_BFLOAT16, GS_FLOAT32, GS_AVX512_BF16, WITH_SKINNY(gs_ukernel_bf16_avx512),
     &gs_format_bf16_avx512, &gs_avx512_bf16_converter, &vectors, 0},
    {"avx512_bf16_as_f32", GS_BFLOAT16, GS_FLOAT32, GS_FLOAT32, GS_AVX512, WITH_SKINNY(gs_ukernel_f32_avx512),
     &gs_format_bf16_as_f32_avx512, &gs_avx2_converter, &vectors, 0},
    {"avx512_f16_as_f32", GS_FLOAT16, GS_FLOAT32, GS_FLOAT32, GS_AVX512, WITH_SKINNY(gs_ukernel_f32_avx512),
     &gs_format_f16_as_f32_avx512, &gs_avx2_converter, &vectors, 0},
    {"avx512_i8_vnni", GS_INT8, GS_INT8, GS_INT32, GS_AVX512_VNNI, WITH_SKINNY(gs_ukernel_i8_avx512),
     &gs_format_i8_avx512, &gs_avx2_converter, &vectors, GS_TO_UNSIGNED},
    {"avx512_i8_as_i16", GS_INT8, GS_INT8, GS_INT32, GS_AVX512, WITH_SKINNY(gs_ukernel_i16_avx512),
     &gs_format_i8_as_i16_avx512, &gs_avx2_converter, &vectors, 0},

    {"avx2_f64", GS_FLOAT64, GS_FLOAT64, GS_FLOAT64, GS_AVX2, WITH_SKINNY(gs_ukernel_f64_avx2),
     &gs_format_f64_avx2, &gs_avx2_converter, &vectors, 0},
    {"avx2_f32", GS_FLOAT32, GS_FLOAT32, GS_FLOAT32, GS_AVX2, WITH_SKINNY(gs_ukernel_f32_avx2),
     &gs_format_f32_avx2, &gs_avx2_converter, &vectors, 0},
    {"avx2_bf16_as_f32", GS_BFLOAT16, GS_FLOAT32, GS_FLOAT32, GS_AVX2, WITH_SKINNY(gs_ukernel_f32_avx2),
     &gs_format_bf16_as_f32_avx2, &gs_avx2_converter, &vectors, 0},
    {"avx2_f16_as_f32", GS_FLOAT16, GS_FLOAT32, GS_FLOAT32, GS_AVX2, WITH_SKINNY(gs_ukernel_f32_avx2),
     &gs_format_f16_as_f32_avx2, &gs_avx2_converter, &vectors, 0},
    {"avx2_i8_vnni", GS_INT8, GS_INT8, GS_INT32, GS_AVX_VNNI, WITH_SKINNY(gs_ukernel_i8_avx2),
     &gs_format_i8_avx2, &gs_avx2_converter, &vectors, GS_TO_UNSIGNED},
    {"avx2_i8_as_i16", GS_INT8, GS_INT8, GS_INT32, GS_AVX2, WITH_SKINNY(gs_ukernel_i16_avx2),
     &gs_format_i8_as_i16_avx2, &gs_avx2_converter, &vectors, 0},
#else
    {"neon_f64", GS_FLOAT64, GS_FLOAT64, GS_FLOAT64, GS_NEON, WITH_SKINNY(gs_ukernel_f64_neon),
     &gs_format_f64_neon, &gs_portable_converter, &vectors, 0},
    {"neon_f32", GS_FLOAT32, GS_FLOAT32, GS_FLOAT32, GS_NEON, WITH_SKINNY(gs_ukernel_f32_neon),
     &gs_format_f32_neon, &gs_portable_converter, &vectors, 0},
    {"neon_bf16", GS_BFLOAT16, GS_BFLOAT16, GS_FLOAT32, GS_ARM_BF16, gs_ukernel_bf16_mmla, NULL,
     &gs_format_bf16_neon, &gs_portable_converter, &blocks, 0},
    {"neon_bf16_as_f32", GS_BFLOAT16, GS_FLOAT32, GS_FLOAT32, GS_NEON, WITH_SKINNY(gs_ukernel_f32_neon),
     &gs_format_bf16_as_f32_neon, &gs_portable_converter, &vectors, 0},
    {"neon_f16_as_f32", GS_FLOAT16, GS_FLOAT32, GS_FLOAT32, GS_NEON, WITH_SKINNY(gs_ukernel_f32_neon),
     &gs_format_f16_as_f32_neon, &gs_portable_converter, &vectors, 0},
    {"neon_i8", GS_INT8, GS_INT8, GS_INT32, GS_ARM_I8MM | GS_ARM_DOT, gs_ukernel_i8_mmla, NULL,
     &gs_format_i8_neon, &gs_portable_converter, &blocks, 0},
    {"neon_i8", GS_INT8, GS_INT8, GS_INT32, GS_ARM_DOT, WITH_SKINNY(gs_ukernel_i8_neon),
     &gs_format_i8_neon, &gs_portable_converter, &vectors, 0},
#endif
    {"portable_f64", GS_FLOAT64, GS_FLOAT64, GS_FLOAT64, 0, WITH_SKINNY(gs_ukernel_f64_portable),
     &gs_format_f64_portable, &gs_portable_converter, &vectors, 0},
    {"portable_f32", GS_FLOAT32, GS_FLOAT32, GS_FLOAT32, 0, WITH_SKINNY(gs_ukernel_f32_portable),
     &gs_format_f32_portable, &gs_portable_converter, &vectors, 0},
    {"portable_bf16_as_f32", GS_BFLOAT16, GS_FLOAT32, GS_FLOAT32, 0, WITH_SKINNY(gs_ukernel_f32_portable),
     &gs_format_bf16_as_f32_portable, &gs_portable_converter, &vectors, 0},
    {"portable_f16_as_f32", GS_FLOAT16, GS_FLOAT32, GS_FLOAT32, 0, WITH_SKINNY(gs_ukernel_f32_portable),
     &gs_format_f16_as_f32_portable, &gs_portable_converter, &vectors, 0},
    {"portable_i8_as_i32", GS_INT8, GS_INT8, GS_INT32, 0, WITH_SKINNY(gs_ukernel_i32_portable),
     &gs_format_i8_as_i32_portable, &gs_portable_converter, &vectors, 0},
    {0},
};

const gs_weight_kernel gs_weight_kernels[] = {
#if defined(__x86_64__)
    {"avx512_vnni", GS_INT8, GS_AVX512_VNNI, 16, 64, gs_ukernel_integer_avx512_vnni, NULL},
    {"avx512", GS_INT8, GS_AVX512, 16, 64, gs_ukernel_integer_avx512, NULL},
    {"avx512", GS_FLOAT32, GS_AVX512, 16, 64, gs_ukernel_dequantise_avx512, gs_expand_avx512},
    {"avx2_vnni", GS_INT8, GS_AVX_VNNI, 8, 16, gs_ukernel_integer_avx2_vnni, NULL},
    {"avx2", GS_INT8, GS_AVX2, 8, 16, gs_ukernel_integer_avx2, NULL},
    {"avx2", GS_FLOAT32, GS_AVX2, 8, 16, gs_ukernel_dequantise_avx2, gs_expand_avx2},
#else
    {"neon", GS_INT8, GS_ARM_DOT, 4, 16, gs_ukernel_integer_neon, NULL},
    {"neon", GS_FLOAT32, GS_NEON, 4, 16, gs_ukernel_dequantise_neon, gs_expand_neon},
#endif
    {"portable", GS_FLOAT32, 0, 4, 8, gs_ukernel_dequantise_portable, gs_expand_portable},
    {0},
};
/* clang-format on */

const gs_kernel *gs_choose_kernel(gs_dtype input, unsigned features) {
    for (const gs_kernel *kernel = gs_kernels; kernel->name; kernel++)
        if (kernel->input == input && (features & kernel->needs) == kernel->needs) return kernel;
    return NULL;
}

static const gs_kernel *kernel_after_widening(gs_scaling scaling, unsigned features) {
    /* An element has at most 4 significant bits, and an e8m0 scale adds none. NVFP4's e4m3 scale
     * adds 4 to its element's 2. So only float32 scales need more than bfloat16's 8 bits. */
    bool fits_bfloat16 = scaling != GS_SCALING_ROW && scaling != GS_SCALING_BLOCK128;
    const gs_kernel *kernel = gs_choose_kernel(GS_BFLOAT16, features);
    return fits_bfloat16 && kernel->math == GS_BFLOAT16 ? kernel
                                                        : gs_choose_kernel(GS_FLOAT32, features);
}

static bool has_weight_panels(const gs_gemm *gemm) {
    return gs_is_weight_only(gemm->a_type, gemm->b_type) ||
           (gemm->packed && gs_is_narrow_float(gemm->b_type));
}

/* A scale of A must cover at least 32 k. */
static bool may_quantise_a(const gs_gemm *gemm) {
    bool has_integer_codes =
        gs_dtypes[gemm->b_type].is_integer || gs_dtypes[gemm->b_type].bits == 4;
    return gemm->act_quant == GS_ACT_QUANT_INT8 && gs_is_weight_only(gemm->a_type, gemm->b_type) &&
           has_integer_codes && gemm->k >= GS_WEIGHT_K_MULTIPLE;
}

int64_t gs_groups_with_rows(const gs_gemm *gemm) {
    int64_t count = gemm->groups == 0;
    for (int64_t group = 0; group < gemm->groups; group++)
        count += gemm->group_rows[group] > 0;
    return count;
}

const gs_kernel *gs_kernel_for(const gs_gemm *gemm, unsigned features) {
    if (!gs_can_have_its_scales(gemm)) return NULL;
    bool has_few_rows = gemm->m <= GS_DEQUANTISED_ROWS * gs_groups_with_rows(gemm);
    /* The microkernels that read weight panels take A as float32. */
    if (has_weight_panels(gemm) && (may_quantise_a(gemm) || has_few_rows))
        features &= ~(unsigned)(GS_AVX512_BF16 | GS_ARM_BF16);
    if (gs_is_narrow_float(gemm->a_type) && gs_is_narrow_float(gemm->b_type))
        return kernel_after_widening(gemm->scaling, features);
    if (gs_is_weight_only(gemm->a_type, gemm->b_type))
        return gs_choose_kernel(gemm->a_type, features);
    bool is_plain = gemm->b_type == gemm->a_type && gemm->scaling == GS_SCALING_NONE;
    return is_plain ? gs_choose_kernel(gemm->a_type, features) : NULL;
}

const gs_weight_kernel *gs_weight_kernel_for(const gs_gemm *gemm, const gs_kernel *kernel,
                                             unsigned features) {
    if (!has_weight_panels(gemm)) return NULL;
    for (const gs_weight_kernel *weights = gs_weight_kernels; weights->name; weights++)
        if (weights->lanes == kernel->format->lanes && weights->nr == kernel->format->nr &&
            (features & weights->needs) == weights->needs &&
            (weights->math != GS_INT8 || may_quantise_a(gemm)))
            return weights;
    return NULL;
}
