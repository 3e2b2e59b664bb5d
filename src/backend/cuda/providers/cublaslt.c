/* `cublaslt` runs the heuristic's first choice; `cublaslt-tuned` offers the engine all of them. */
#include "backend/cuda/providers/blas.h"
#include "backend/cuda/providers/groups.h"

#include <stdlib.h>

enum { MOST_CANDIDATES = 32 };

typedef struct library {
    gs_cublaslt_api api;
    gs_cuda *cuda;
    void *handle;
    int max_candidates;
} library;

typedef struct plan {
    const library *lt;
    const gs_gemm *gemm;
    gs_blas_gemm blas;
    void *product, *first, *second, *result, *preference; /* Descriptors. */
    gs_lt_candidate candidates[MOST_CANDIDATES];
    const gs_lt_candidate *chosen;
    size_t workspace_bytes;
    gs_blas_groups groups;
    gs_buffer *group_sizes;
} plan;

#define LT(function, ...)                                                                          \
    gs_blas_status(#function, lt->api.function(__VA_ARGS__), lt->api.cublasLtGetStatusString, err)
#define LT_GEMM(function, ...)                                                                     \
    gs_blas_gemm_status(&lt->cuda->gpu, p->gemm, #function, lt->api.function(__VA_ARGS__),         \
                        lt->api.cublasLtGetStatusString, err)
#define SET(kind, descriptor, attribute, value)                                                    \
    LT(cublasLt##kind##SetAttribute, descriptor, GS_CUBLASLT_##attribute, &(value), sizeof(value))

static gs_status start(library *lt, gs_cuda *cuda, const char *path, gs_provider_info *info,
                       gs_error *err) {
    GS_TRY(path[0] ? gs_open_cublaslt_at(&cuda->search, path, &lt->api, err)
                   : gs_open_cuda_library(&cuda->search, GS_LIB_CUBLASLT, &lt->api, err));
    GS_TRY(gs_describe_blas("cuBLASLt", lt->api.cublasLtGetVersion(), info, err));
    gs_listen_to_cublaslt(&lt->api);
    return LT(cublasLtCreate, &lt->handle);
}

static gs_status open_for(int max_candidates, const gs_target *target, gs_provider_info *info,
                          void **state, gs_error *err) {
    library *lt = gs_allocate(1, sizeof *lt);
    lt->cuda = target->context;
    lt->max_candidates = max_candidates;
    return gs_keep_if_ok(start(lt, target->context, target->argument, info, err), lt, free, state);
}

static gs_status open_plain(const gs_target *target, gs_provider_info *info, void **state,
                            gs_error *err) {
    return open_for(1, target, info, state, err);
}

static gs_status open_tuned(const gs_target *target, gs_provider_info *info, void **state,
                            gs_error *err) {
    return open_for(MOST_CANDIDATES, target, info, state, err);
}

static void close_library(void *state) {
    library *lt = state;
    lt->api.cublasLtDestroy(lt->handle);
    free(lt);
}

static gs_status describe_matrix(const plan *p, const gs_blas_matrix *matrix, void **out,
                                 gs_error *err) {
    const library *lt = p->lt;
    GS_TRY(LT(cublasLtMatrixLayoutCreate, out, matrix->type, (uint64_t)matrix->rows,
              (uint64_t)matrix->cols, matrix->ld));
    if (p->blas.batch == 1) return GS_OK;
    GS_TRY(SET(MatrixLayout, *out, MATRIX_LAYOUT_BATCH_COUNT, p->blas.batch));
    return SET(MatrixLayout, *out, MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix->stride);
}

/* A grouped layout has three arrays on the device: each group's rows, columns and leading
 * dimension. */
static gs_status describe_grouped_matrices(plan *p, gs_error *err) {
    enum { MATRICES = 3, ARRAYS = 3 };
    const library *lt = p->lt;
    const gs_blas_matrix *matrices[MATRICES] = {&p->blas.first, &p->blas.second, &p->blas.result};
    void **layouts[MATRICES] = {&p->first, &p->second, &p->result};
    /* In a model only the device knows which groups are empty, so the library gets them all. */
    gs_list_blas_groups(lt->cuda, p->gemm, true, &p->groups);
    int64_t count = p->groups.count, total = count * MATRICES * ARRAYS;
    int *sizes = gs_allocate((size_t)total, sizeof *sizes);
    for (int64_t i = 0; i < MATRICES; i++) {
        int *rows = sizes + i * ARRAYS * count, *cols = rows + count, *ld = cols + count;
        for (int64_t group = 0; group < count; group++) {
            rows[group] = matrices[i]->rows;
            cols[group] = i == 0 ? matrices[i]->cols : p->groups.rows[group];
            ld[group] = matrices[i]->ld;
        }
    }
    gs_status status = gs_cuda_copy_to_device(p->groups.device, sizes,
                                              total * (int64_t)sizeof *sizes, &p->group_sizes, err);
    free(sizes);
    GS_TRY(status);
    for (int64_t i = 0; i < MATRICES; i++) {
        const int *rows = (int *)gs_cuda_address(p->group_sizes, 0) + i * ARRAYS * count;
        GS_TRY(LT(cublasLtGroupedMatrixLayoutCreate, layouts[i], matrices[i]->type, (int)count,
                  rows, rows + count, rows + 2 * count));
    }
    return GS_OK;
}

static gs_status point_at_scales(const plan *p, const void *of_a, const void *of_b, gs_error *err) {
    const library *lt = p->lt;
    GS_TRY(SET(MatmulDesc, p->product, MATMUL_DESC_A_SCALE_POINTER, of_b));
    return SET(MatmulDesc, p->product, MATMUL_DESC_B_SCALE_POINTER, of_a);
}

static gs_status describe_scales(const plan *p, gs_error *err) {
    static const int32_t modes[] = {
        [GS_SCALING_ROW] = GS_CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F,
        [GS_SCALING_BLOCK128] = GS_CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F,
        [GS_SCALING_BLOCK32] = GS_CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0,
        [GS_SCALING_BLOCK16] = GS_CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3,
    };
    const library *lt = p->lt;
    int32_t of_a = modes[p->gemm->scaling];
    int32_t of_b = p->gemm->scaling == GS_SCALING_BLOCK128
                       ? GS_CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F
                       : of_a;
    GS_TRY(SET(MatmulDesc, p->product, MATMUL_DESC_A_SCALE_MODE, of_b));
    GS_TRY(SET(MatmulDesc, p->product, MATMUL_DESC_B_SCALE_MODE, of_a));
    /* The heuristic wants to see addresses, though it reads nothing there. */
    return point_at_scales(p, lt->cuda->scratch, lt->cuda->scratch, err);
}

static gs_status describe_bias(const plan *p, gs_error *err) {
    const library *lt = p->lt;
    /* By default, a bias beside a float32 result is sometimes taken to be bfloat16. */
    GS_TRY(SET(MatmulDesc, p->product, MATMUL_DESC_BIAS_DATA_TYPE, p->blas.result.type));
    /* A grouped GEMM's bias is an array of pointers, and this steps from one to the next. */
    const int64_t next_pointer = 1;
    if (p->gemm->groups)
        GS_TRY(SET(MatmulDesc, p->product, MATMUL_DESC_BIAS_BATCH_STRIDE, next_pointer));
    /* The heuristic takes the bias's alignment from this address, and reads nothing there. */
    const void *address = lt->cuda->scratch + p->blas.bias_alignment;
    return SET(MatmulDesc, p->product, MATMUL_DESC_BIAS_POINTER, address);
}

static gs_status describe_epilogue(const plan *p, gs_error *err) {
    /* Without a bias, and with one. */
    static const uint32_t epilogues[][2] = {
        [GS_ACTIVATION_NONE] = {0, GS_CUBLASLT_EPILOGUE_BIAS},
        [GS_RELU] = {GS_CUBLASLT_EPILOGUE_RELU, GS_CUBLASLT_EPILOGUE_RELU_BIAS},
        [GS_GELU] = {GS_CUBLASLT_EPILOGUE_GELU, GS_CUBLASLT_EPILOGUE_GELU_BIAS},
    };
    const library *lt = p->lt;
    const gs_gemm *gemm = p->gemm;
    if (gemm->activation >= GS_COUNT(epilogues))
        return gs_fail(err, GS_UNSUPPORTED, "cuBLASLt has no %s epilogue, only relu and gelu",
                       gs_axis_value_name(GS_AXIS_ACTIVATION, gemm->activation));
    GS_TRY(
        SET(MatmulDesc, p->product, MATMUL_DESC_EPILOGUE, epilogues[gemm->activation][gemm->bias]));
    return gemm->bias ? describe_bias(p, err) : GS_OK;
}

static gs_status describe_product(plan *p, gs_error *err) {
    const library *lt = p->lt;
    const gs_blas_gemm *blas = &p->blas;
    const int8_t yes = 1;
    GS_TRY(LT(cublasLtMatmulDescCreate, &p->product, blas->compute_type, blas->scalar_type));
    GS_TRY(SET(MatmulDesc, p->product, MATMUL_DESC_TRANSA, blas->first.operation));
    GS_TRY(SET(MatmulDesc, p->product, MATMUL_DESC_TRANSB, blas->second.operation));
    if (p->gemm->fast_accum) GS_TRY(SET(MatmulDesc, p->product, MATMUL_DESC_FAST_ACCUM, yes));
    if (p->gemm->scaling > GS_SCALING_TENSOR) GS_TRY(describe_scales(p, err));
    if (p->gemm->bias || p->gemm->activation) GS_TRY(describe_epilogue(p, err));
    if (p->gemm->groups) return describe_grouped_matrices(p, err);
    GS_TRY(describe_matrix(p, &blas->first, &p->first, err));
    GS_TRY(describe_matrix(p, &blas->second, &p->second, err));
    return describe_matrix(p, &blas->result, &p->result, err);
}

/* The heuristic cannot read the sizes on the device. The header gives these means 32 bits, but the
 * library takes only 64. */
static gs_status give_mean_sizes(const plan *p, gs_error *err) {
    const library *lt = p->lt;
    const int64_t k = p->blas.k, rows = p->blas.m, cols = gs_ceil_div(p->blas.n, p->groups.count);
    GS_TRY(SET(MatmulPreference, p->preference, MATMUL_PREF_GROUPED_AVERAGE_REDUCTION_DIM, k));
    GS_TRY(SET(MatmulPreference, p->preference, MATMUL_PREF_GROUPED_DESC_D_AVERAGE_ROWS, rows));
    return SET(MatmulPreference, p->preference, MATMUL_PREF_GROUPED_DESC_D_AVERAGE_COLS, cols);
}

static gs_status find_candidates(plan *p, int32_t *count, gs_error *err) {
    const library *lt = p->lt;
    const gs_blas_gemm *blas = &p->blas;
    const uint64_t workspace_limit = GS_BLAS_WORKSPACE_BYTES;
    GS_TRY(LT(cublasLtMatmulPreferenceCreate, &p->preference));
    GS_TRY(SET(MatmulPreference, p->preference, MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_limit));
    GS_TRY(SET(MatmulPreference, p->preference, MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
               blas->first.alignment));
    GS_TRY(SET(MatmulPreference, p->preference, MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
               blas->second.alignment));
    GS_TRY(SET(MatmulPreference, p->preference, MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
               blas->result.alignment));
    GS_TRY(SET(MatmulPreference, p->preference, MATMUL_PREF_MIN_ALIGNMENT_D_BYTES,
               blas->result.alignment));
    if (p->gemm->groups) GS_TRY(give_mean_sizes(p, err));
    int found = 0;
    GS_TRY(LT_GEMM(cublasLtMatmulAlgoGetHeuristic, lt->handle, p->product, p->first, p->second,
                   p->result, p->result, p->preference, lt->max_candidates, p->candidates, &found));
    for (int i = 0; i < found; i++) {
        if (p->candidates[i].state != 0) continue;
        p->candidates[(*count)++] = p->candidates[i];
        if (p->candidates[i].workspaceSize > p->workspace_bytes)
            p->workspace_bytes = p->candidates[i].workspaceSize;
    }
    if (*count > 0) return GS_OK;
    gs_set_error(err, GS_UNSUPPORTED, "cublasLtMatmulAlgoGetHeuristic found no algorithm");
    return gs_blas_refusal(&lt->cuda->gpu, p->gemm, err);
}

static gs_status read_setting(const plan *p, int attribute, int32_t *out, gs_error *err) {
    const library *lt = p->lt;
    size_t written = 0;
    return LT(cublasLtMatmulAlgoConfigGetAttribute, p->chosen->algo, attribute, out, sizeof *out,
              &written);
}

static gs_status choose(void *handle, int32_t candidate, gs_plan_info *info, gs_error *err) {
    plan *p = handle;
    int32_t id = 0, tile = 0, splits = 0, reduction = 0;
    p->chosen = &p->candidates[candidate];
    GS_TRY(read_setting(p, GS_CUBLASLT_ALGO_CONFIG_ID, &id, err));
    GS_TRY(read_setting(p, GS_CUBLASLT_ALGO_CONFIG_TILE_ID, &tile, err));
    GS_TRY(read_setting(p, GS_CUBLASLT_ALGO_CONFIG_SPLITK_NUM, &splits, err));
    GS_TRY(read_setting(p, GS_CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME, &reduction, err));
    /* Older releases give 0 for no split. A negative count leaves the number to the kernel. */
    bool split = splits > 1 || splits < 0;
    GS_FORMAT(info->kernel, "algorithm %d, tile %d", id, tile);
    if (split)
        gs_append(info->kernel, sizeof info->kernel, ", ", "split-K %d, reduction scheme %d",
                  splits, reduction);
    /* Only this scheme promises wide partial sums. Some kernels split K without naming a scheme. */
    bool narrow = split && gs_dtypes[p->gemm->c_type].bits == 16 &&
                  reduction != GS_CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    info->narrow_partial_sums = !narrow ? 0 : splits < 0 ? GS_ASSUMED_SPLITS : splits;
    return GS_OK;
}

static void plan_free(void *handle) {
    plan *p = handle;
    const gs_cublaslt_api *api = &p->lt->api;
    void *layouts[] = {p->first, p->second, p->result};
    for (size_t i = 0; i < GS_COUNT(layouts); i++)
        if (layouts[i]) api->cublasLtMatrixLayoutDestroy(layouts[i]);
    if (p->preference) api->cublasLtMatmulPreferenceDestroy(p->preference);
    if (p->product) api->cublasLtMatmulDescDestroy(p->product);
    gs_free_blas_groups(&p->groups);
    gs_cuda_release(p->group_sizes);
    free(p);
}

/* The first version whose grouped kernels Transformer Engine trusts with the case, or SIZE_MAX if
 * the manual has none for it. Those of 13.2 can be wrong when a group is empty. */
static size_t first_grouping_version(const gs_gpu *gpu, const gs_gemm *gemm) {
    bool has_types = gs_dtypes[gemm->a_type].bits == 16 || gs_is_narrow_float(gemm->a_type);
    if (!gs_is_nvidia(gpu) || !has_types || gemm->scaling == GS_SCALING_ROW || gemm->activation)
        return SIZE_MAX;
    if (gpu->capability == GS_HOPPER && !gemm->bias)
        return gs_is_float8(gemm->a_type) && gemm->scaling <= GS_SCALING_TENSOR ? 130500 : 130400;
    if (gpu->capability < GS_BLACKWELL || gpu->capability >= GS_BLACKWELL_GEFORCE) return SIZE_MAX;
    return gemm->a_type == GS_NVFP4 ? 130400 : 130300;
}

static bool has_rows_of_16_bytes(const gs_blas_matrix *matrix, gs_dtype type) {
    return (matrix->rows | matrix->ld) % (128 / gs_dtypes[type].bits) == 0;
}

/* The sizes are on the device, where the library cannot check them, and a broken rule is undefined
 * behaviour. The types that go together are left to the heuristic. */
static bool has_grouped_kernel(const plan *p) {
    const library *lt = p->lt;
    const gs_gemm *gemm = p->gemm;
    for (int64_t i = 0; i < gemm->groups && gemm->scaling == GS_SCALING_BLOCK128; i++)
        if (gemm->group_rows[i] % 4 != 0) return false;
    if (gemm->bias && gemm->c_type == GS_FLOAT32) return false;
    return lt->api.cublasLtGroupedMatrixLayoutCreate &&
           lt->api.cublasLtGetVersion() >= first_grouping_version(&lt->cuda->gpu, gemm) &&
           has_rows_of_16_bytes(&p->blas.first, gemm->b_type) &&
           has_rows_of_16_bytes(&p->blas.second, gemm->a_type) &&
           has_rows_of_16_bytes(&p->blas.result, gemm->c_type);
}

static gs_status build(plan *p, gs_plan_info *info, gs_error *err) {
    const gs_gpu *gpu = &p->lt->cuda->gpu;
    GS_TRY(gs_describe_blas_gemm(gpu, p->gemm, &p->blas, info, err));
    if (p->gemm->scaling > GS_SCALING_TENSOR && p->gemm->batch > 1)
        return gs_fail(err, GS_UNSUPPORTED,
                       "cuBLASLt does not document a batch of scaled matrices");
    size_t needed = p->gemm->scaling >= GS_SCALING_BLOCK32 ? 120800 : 120900;
    if (p->gemm->scaling > GS_SCALING_TENSOR && gs_is_nvidia(gpu) &&
        p->lt->api.cublasLtGetVersion() < needed)
        return gs_fail(err, GS_UNSUPPORTED, "%s needs cuBLASLt 12.%zu (see --cuda-lib-dir)",
                       gs_types_text(p->gemm).text, needed / 100 % 100);
    if (p->gemm->groups && !has_grouped_kernel(p))
        return gs_fail(err, GS_UNSUPPORTED, "cuBLASLt has no grouped kernel for this case");
    /* NVIDIA states no accuracy for GELU, and its GPUs have an estimate of tanh that keeps 11 bits.
     */
    info->approximate_activation = p->gemm->activation == GS_GELU;
    GS_TRY(describe_product(p, err));
    GS_TRY(find_candidates(p, &info->candidates, err));
    info->workspace_bytes = p->workspace_bytes;
    return choose(p, 0, info, err);
}

static gs_status make_plan(void *state, const gs_gemm *gemm, gs_plan_info *info, void **out,
                           gs_error *err) {
    plan *p = gs_allocate(1, sizeof *p);
    p->lt = state;
    p->gemm = gemm;
    return gs_keep_if_ok(build(p, info, err), p, plan_free, out);
}

static gs_status launch(void *handle, const gs_operands *operands, gs_error *err) {
    plan *p = handle;
    const library *lt = p->lt;
    gs_operands at = *operands;
    /* Only a loop over groups gives such an address, and no plan can foresee it. */
    if ((uintptr_t)at.a_scales % 16 != 0)
        return gs_fail(err, GS_UNSUPPORTED,
                       "cuBLASLt needs scales that are aligned to 16 bytes, so each group's rows "
                       "must be a multiple of 4");
    if (p->gemm->groups) GS_TRY(gs_point_at_groups(&p->groups, &at, err));
    if (at.a_scales) GS_TRY(point_at_scales(p, at.a_scales, at.b_scales, err));
    if (at.bias) GS_TRY(SET(MatmulDesc, p->product, MATMUL_DESC_BIAS_POINTER, at.bias));
    return LT_GEMM(cublasLtMatmul, lt->handle, p->product, &p->blas.alpha, at.b, p->first, at.a,
                   p->second, &p->blas.beta, at.c, p->result, at.c, p->result, p->chosen->algo,
                   at.workspace, p->workspace_bytes, at.stream);
}

#define PROVIDER(opener)                                                                           \
    {                                                                                              \
        .close = close_library, .choose = choose, .features = GS_BLAS_FEATURES,                    \
        GS_PROVIDER_SLOTS(opener, make_plan, launch, plan_free)                                    \
    }

const gs_provider gs_cublaslt_provider = PROVIDER(open_plain);
const gs_provider gs_cublaslt_tuned_provider = PROVIDER(open_tuned);
