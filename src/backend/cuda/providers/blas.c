#include "backend/cuda/providers/blas.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int type_of(gs_dtype type) {
    static const int types[][2] = {
        {GS_FLOAT64, GS_CUDA_R_64F},   {GS_FLOAT32, GS_CUDA_R_32F},
        {GS_TFLOAT32, GS_CUDA_R_32F},  {GS_BFLOAT16, GS_CUDA_R_16BF},
        {GS_FLOAT16, GS_CUDA_R_16F},   {GS_INT8, GS_CUDA_R_8I},
        {GS_INT32, GS_CUDA_R_32I},     {GS_FLOAT8_E4M3FN, GS_CUDA_R_8F_E4M3},
        {GS_MXFP8, GS_CUDA_R_8F_E4M3}, {GS_FLOAT8_E5M2, GS_CUDA_R_8F_E5M2},
        {GS_NVFP4, GS_CUDA_R_4F_E2M1}};
    for (size_t i = 0; i < GS_COUNT(types); i++)
        if (types[i][0] == (int)type) return types[i][1];
    return -1;
}

/* Of addresses that lie this many elements apart, in a buffer that is aligned to 256 bytes. */
static uint32_t alignment_of(gs_dtype type, int64_t step) {
    return 1U << __builtin_ctzll((uint64_t)step * (uint64_t)gs_dtypes[type].bits / 8 | 256);
}

/* A row-major matrix is its own transpose in column-major. */
static gs_blas_matrix matrix_of(const gs_matrix *ours, int64_t ld, int64_t stride,
                                bool has_groups) {
    /* Among groups, B follows another B, and A and C begin at any row. */
    int64_t step = ours->batch > 1 || (has_groups && ours->is_b) ? stride : has_groups ? ld : 0;
    return (gs_blas_matrix){.type = type_of(ours->type),
                            .operation = ours->transposed ? GS_CUBLAS_OP_T : GS_CUBLAS_OP_N,
                            .rows = (int)gs_stored_cols(ours),
                            .cols = (int)gs_stored_rows(ours),
                            .ld = (int)ld,
                            .stride = stride,
                            .alignment = alignment_of(ours->type, step)};
}

static bool is_set_to(const char *variable, const char *value) {
    const char *text = getenv(variable);
    return text && strcmp(text, value) == 0;
}

/* The libraries would run these silently in another type than the one that the row names. */
static gs_status refuse_substitutes(const gs_gpu *gpu, gs_dtype type, gs_error *err) {
    static const struct {
        gs_dtype type;
        const char *variable, *value;
    } overrides[] = {{GS_TFLOAT32, "NVIDIA_TF32_OVERRIDE", "0"},
                     {GS_FLOAT32, "NVIDIA_TF32_OVERRIDE", "1"},
                     {GS_FLOAT32, "CUBLAS_EMULATE_SINGLE_PRECISION", "1"},
                     {GS_FLOAT64, "CUBLAS_EMULATE_DOUBLE_PRECISION", "1"}};
    for (size_t i = 0; i < GS_COUNT(overrides); i++)
        if (type == overrides[i].type && is_set_to(overrides[i].variable, overrides[i].value))
            return gs_fail(err, GS_UNSUPPORTED, "with %s=%s the library would not multiply in %s",
                           overrides[i].variable, overrides[i].value, gs_dtype_name(type));
    if ((type == GS_TFLOAT32 || type == GS_BFLOAT16) && gs_is_nvidia(gpu) &&
        gpu->capability < GS_AMPERE)
        return gs_fail(err, GS_UNSUPPORTED, "%s needs compute capability 8.0", gs_dtype_name(type));
    return GS_OK;
}

static gs_accumulator accumulator_of(const gs_gpu *gpu, const gs_gemm *gemm) {
    gs_dtype type = gemm->a_type;
    if (type == GS_FLOAT64 || type == GS_FLOAT32 || type == GS_INT8) return GS_SUM_ROUNDED;
    if (!gs_is_float8(type) || (gs_is_nvidia(gpu) && gpu->capability >= GS_BLACKWELL))
        return GS_SUM_TRUNCATED;
    return gemm->fast_accum ? GS_SUM_14_BITS : GS_SUM_14_BITS_PROMOTED;
}

void gs_set_usual_arithmetic(const gs_gpu *gpu, const gs_gemm *gemm, gs_plan_info *info) {
    gs_dtype a = gemm->a_type, b = gemm->b_type;
    info->math =
        !gs_is_weight_only(a, b) && gs_dtypes[b].precision > gs_dtypes[a].precision ? b : a;
    info->accumulator = accumulator_of(gpu, gemm);
}

static gs_blas_scalar scalar_of(gs_dtype type, double value) {
    if (type == GS_FLOAT64) return (gs_blas_scalar){.float64 = value};
    if (type == GS_INT8) return (gs_blas_scalar){.int32 = (int32_t)value};
    return (gs_blas_scalar){.float32 = (float)value};
}

static void choose_arithmetic(const gs_gemm *gemm, gs_blas_gemm *out) {
    gs_dtype type = gemm->a_type;
    out->alpha = scalar_of(type, gemm->alpha);
    out->beta = scalar_of(type, gemm->beta);
    out->scalar_type = GS_CUDA_R_32F;
    out->compute_type =
        type == GS_TFLOAT32 ? GS_CUBLAS_COMPUTE_32F_FAST_TF32 : GS_CUBLAS_COMPUTE_32F;
    if (type != GS_FLOAT64 && type != GS_INT8) return;
    out->scalar_type = type == GS_INT8 ? GS_CUDA_R_32I : GS_CUDA_R_64F;
    out->compute_type = type == GS_INT8 ? GS_CUBLAS_COMPUTE_32I : GS_CUBLAS_COMPUTE_64F;
}

gs_status gs_describe_blas_gemm(const gs_gpu *gpu, const gs_gemm *gemm, gs_blas_gemm *out,
                                gs_plan_info *info, gs_error *err) {
    gs_dtype a = gemm->a_type;
    gs_dtype b = gemm->b_type;
    if (type_of(a) < 0 || (b != a && !(gs_is_float8(a) && gs_is_float8(b))) ||
        type_of(gemm->c_type) < 0 || gemm->c_type == GS_TFLOAT32 ||
        !gs_takes_scaling(a, gemm->scaling))
        return gs_fail(err, GS_UNSUPPORTED, "the library has no %s", gs_types_text(gemm).text);
    const int64_t sizes[] = {gemm->m,   gemm->n,   gemm->k,  gemm->batch,
                             gemm->lda, gemm->ldb, gemm->ldc};
    for (size_t i = 0; i < GS_COUNT(sizes); i++)
        if (sizes[i] > INT32_MAX)
            return gs_fail(err, GS_UNSUPPORTED, "the library takes sizes below 2^31");
    if (a == GS_INT8 && fmax(fabs(gemm->alpha), fabs(gemm->beta)) > INT32_MAX)
        return gs_fail(err, GS_UNSUPPORTED, "in int8, the library takes alpha and beta below 2^31");
    GS_TRY(refuse_substitutes(gpu, a, err));
    gs_gemm unscaled = *gemm;
    unscaled.scaling = GS_SCALING_NONE;
    gs_product ours = gs_product_of(&unscaled);
    bool has_groups = gemm->groups || gemm->is_group;
    *out = (gs_blas_gemm){.m = (int)gemm->n,
                          .n = (int)gemm->m,
                          .k = (int)gemm->k,
                          .batch = (int)gemm->batch,
                          .first = matrix_of(&ours.b, gemm->ldb, gemm->stride_b, has_groups),
                          .second = matrix_of(&ours.a, gemm->lda, gemm->stride_a, has_groups),
                          .result = matrix_of(&ours.c, gemm->ldc, gemm->stride_c, has_groups),
                          .bias_alignment = alignment_of(gemm->c_type, has_groups ? gemm->n : 0)};
    choose_arithmetic(gemm, out);
    gs_set_usual_arithmetic(gpu, gemm, info);
    return GS_OK;
}

gs_status gs_describe_blas(const char *library, size_t version, gs_provider_info *info,
                           gs_error *err) {
    static const char *const kernel_variables[] = {
        "NVIDIA_TF32_OVERRIDE", "CUBLAS_WORKSPACE_CONFIG", "CUBLAS_EMULATE_SINGLE_PRECISION",
        "CUBLAS_EMULATE_DOUBLE_PRECISION"};
    /* Up to 11.6 the major version counted in thousands. */
    size_t major = version < 100000 ? version / 1000 : version / 10000;
    size_t rest = version % (version < 100000 ? 1000 : 10000);
    GS_FORMAT(info->version, "%s %zu.%zu.%zu", library, major, rest / 100, rest % 100);
    if (major < 11)
        return gs_fail(err, GS_ABSENT, "%s is too old: it has no compute types", info->version);
    for (size_t i = 0; i < GS_COUNT(kernel_variables); i++) {
        const char *value = getenv(kernel_variables[i]);
        if (value)
            gs_append(info->environment, sizeof info->environment, " ", "%s=%s",
                      kernel_variables[i], value);
    }
    return GS_OK;
}

/* What cuBLASLt logged first in this thread's latest call. */
static _Thread_local char logged_error[256];

static void keep_error(int level, const char *function, const char *message) {
    enum { ERROR_LEVEL = 1 };
    (void)function;
    if (level == ERROR_LEVEL && !logged_error[0]) GS_FORMAT(logged_error, "%s", message);
}

void gs_listen_to_cublaslt(const gs_cublaslt_api *api) {
    enum { ERRORS_ONLY = 1 };
    if (!api->cublasLtLoggerSetCallback || !api->cublasLtLoggerSetMask ||
        !api->cublasLtLoggerOpenFile || api->cublasLtLoggerSetCallback(keep_error) != 0 ||
        getenv("CUBLASLT_LOG_LEVEL") || getenv("CUBLASLT_LOG_MASK"))
        return;
    /* Without a log file, cuBLASLt would also print each message on standard output. */
    if (api->cublasLtLoggerOpenFile("/dev/null") == 0) api->cublasLtLoggerSetMask(ERRORS_ONLY);
}

gs_status gs_blas_status(const char *call, int result, const char *(*explain)(int), gs_error *err) {
    gs_status status = GS_OK;
    if (result != 0) {
        status = gs_fail(err, result == GS_CUBLAS_STATUS_ALLOC_FAILED ? GS_NO_MEMORY : GS_DEVICE,
                         "%s: %s (%d)", call, explain ? explain(result) : "failed", result);
        if (logged_error[0]) gs_append(err->text, sizeof err->text, ": ", "%s", logged_error);
    }
    logged_error[0] = '\0';
    return status;
}

static const char *missing_hardware(int capability, const gs_gemm *gemm) {
    if (gemm->scaling >= GS_SCALING_BLOCK32)
        return capability < GS_BLACKWELL ? "10.0 or later" : NULL;
    if (gemm->scaling > GS_SCALING_TENSOR) return capability != GS_HOPPER ? "9.0" : NULL;
    return gs_is_float8(gemm->a_type) && capability < GS_ADA ? "8.9 or later" : NULL;
}

static bool has_output_type(const gs_gemm *gemm) {
    gs_dtype in = gemm->a_type;
    gs_dtype out = gemm->c_type;
    if (in == GS_INT8) return out == GS_INT32;
    if (in == GS_FLOAT64) return out == in;
    if (gs_is_narrow_float(in) && (out == GS_BFLOAT16 || out == GS_FLOAT16)) return true;
    return out == in || out == GS_FLOAT32;
}

/* For a GEMM whose A has 8 bits or fewer. */
static int stride_multiple(const gs_gemm *gemm, gs_dtype type) {
    return gemm->a_type == GS_INT8 ? 4 : 128 / gs_dtypes[type].bits;
}

/* The rule of NVIDIA's manual that the GEMM breaks, or "". */
static gs_error broken_rule(const gs_gpu *gpu, const gs_gemm *gemm) {
    int bits = gs_dtypes[gemm->a_type].bits;
    int k_step = stride_multiple(gemm, gemm->a_type);
    int n_step = stride_multiple(gemm, gemm->c_type);
    const char *capability = gs_is_nvidia(gpu) ? missing_hardware(gpu->capability, gemm) : NULL;
    gs_short_text types = gs_types_text(gemm);
    gs_error rule = {0};
    if (capability)
        GS_FORMAT(rule.text, "%s needs compute capability %s", types.text, capability);
    else if (!has_output_type(gemm))
        GS_FORMAT(rule.text, "the library has no kernel for %s", types.text);
    else if (gemm->a_type == GS_FLOAT8_E5M2 && gemm->b_type == GS_FLOAT8_E5M2)
        GS_FORMAT(rule.text, "only one operand may be float8_e5m2; try --b-dtype float8_e4m3fn");
    else if (bits <= 8 && (gemm->k % k_step != 0 || gemm->n % n_step != 0))
        GS_FORMAT(rule.text, "%s needs K to be a multiple of %d, and N of %d", types.text, k_step,
                  n_step);
    else if (bits <= 8 && gs_layout_of(gemm) != GS_NT)
        GS_FORMAT(rule.text, "the library takes %s in layout NT", types.text);
    else if (gemm->scaling == GS_SCALING_BLOCK128 && gemm->m % 4 != 0)
        GS_FORMAT(rule.text, "%s needs M to be a multiple of 4", types.text);
    else if (bits <= 8 && (gemm->lda % k_step || gemm->ldb % k_step || gemm->ldc % n_step))
        GS_FORMAT(rule.text, "%s needs lda and ldb to be multiples of %d, and ldc of %d",
                  types.text, k_step, n_step);
    else if (gemm->a_type == GS_INT8 && (gemm->bias || gemm->activation))
        GS_FORMAT(rule.text, "the library has no bias or activation for %s", types.text);
    else if (bits <= 8 && gemm->bias && gemm->c_type == GS_FLOAT32)
        GS_FORMAT(rule.text, "%s takes no bias in float32; try --out-dtype bfloat16", types.text);
    return rule;
}

gs_status gs_blas_refusal(const gs_gpu *gpu, const gs_gemm *gemm, gs_error *err) {
    gs_error library_error = *err;
    gs_error rule = broken_rule(gpu, gemm);
    if (!rule.text[0])
        GS_FORMAT(rule.text, "the library refuses this shape in %s", gs_types_text(gemm).text);
    return gs_fail(err, GS_UNSUPPORTED, "%s [%s]", rule.text, library_error.text);
}

gs_status gs_blas_gemm_status(const gs_gpu *gpu, const gs_gemm *gemm, const char *call, int result,
                              const char *(*explain)(int), gs_error *err) {
    gs_status status = gs_blas_status(call, result, explain, err);
    bool refused = result == GS_CUBLAS_STATUS_NOT_SUPPORTED ||
                   result == GS_CUBLAS_STATUS_ARCH_MISMATCH ||
                   (result == GS_CUBLAS_STATUS_INVALID_VALUE && broken_rule(gpu, gemm).text[0]);
    return refused ? gs_blas_refusal(gpu, gemm, err) : status;
}
