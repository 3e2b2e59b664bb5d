/* cublasGemmEx, as most frameworks call it. */
#include "backend/cuda/providers/blas.h"
#include "backend/cuda/providers/providers.h"

#include <stdlib.h>

typedef struct library {
    gs_cublas_api api;
    const gs_cuda *cuda;
    void *handle;
} library;

typedef struct plan {
    const library *cublas;
    const gs_gemm *gemm;
    gs_blas_gemm blas;
    bool has_workspace;
} plan;

#define CUBLAS(function, ...)                                                                      \
    gs_blas_status(#function, cublas->api.function(__VA_ARGS__),                                   \
                   cublas->api.cublasGetStatusString, err)

static void close_library(void *state) {
    library *cublas = state;
    if (cublas->handle) cublas->api.cublasDestroy_v2(cublas->handle);
    free(cublas);
}

static gs_status start(library *cublas, gs_cuda *cuda, gs_provider_info *info, gs_error *err) {
    /* It needs cuBLASLt, which the loader may not find where we do. If that is missing, it says so.
     */
    gs_cublaslt_api unused;
    gs_open_cuda_library(&cuda->search, GS_LIB_CUBLASLT, &unused, err);
    GS_TRY(gs_open_cuda_library(&cuda->search, GS_LIB_CUBLAS, &cublas->api, err));
    int version = 0;
    GS_TRY(CUBLAS(cublasCreate_v2, &cublas->handle));
    GS_TRY(CUBLAS(cublasGetVersion_v2, cublas->handle, &version));
    GS_TRY(gs_describe_blas("cuBLAS", (size_t)version, info, err));
    GS_TRY(CUBLAS(cublasSetStream_v2, cublas->handle, cuda->stream));
    /* It does not tell when it keeps partial sums in 16 bits, so no bound could allow for them. */
    return CUBLAS(cublasSetMathMode, cublas->handle,
                  GS_CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
}

static gs_status open_library(const gs_target *target, gs_provider_info *info, void **state,
                              gs_error *err) {
    library *cublas = calloc(1, sizeof *cublas);
    if (!cublas) return gs_out_of_memory(err);
    cublas->cuda = target->context;
    gs_status status = start(cublas, target->context, info, err);
    if (status == GS_OK)
        *state = cublas;
    else
        close_library(cublas);
    return status;
}

static gs_status make_plan(void *state, const gs_gemm *gemm, gs_plan_info *info, void **out,
                           gs_error *err) {
    plan made = {.cublas = state, .gemm = gemm};
    if (gs_is_narrow_float(gemm->a_type))
        return gs_fail(err, GS_UNSUPPORTED, "cublasGemmEx has no %s; try --provider cublaslt",
                       gs_dtype_name(gemm->a_type));
    GS_TRY(gs_describe_blas_gemm(&made.cublas->cuda->gpu, gemm, &made.blas, info, err));
    if (made.cublas->api.cublasSetWorkspace_v2) info->workspace_bytes = GS_BLAS_WORKSPACE_BYTES;
    plan *p = *out = malloc(sizeof *p);
    if (!p) return gs_out_of_memory(err);
    *p = made;
    return GS_OK;
}

static gs_status multiply(const library *cublas, const gs_blas_gemm *g, const gs_operands *operands,
                          gs_error *err) {
    const gs_blas_matrix *first = &g->first, *second = &g->second, *result = &g->result;
    if (g->batch == 1)
        return CUBLAS(cublasGemmEx, cublas->handle, first->operation, second->operation, g->m, g->n,
                      g->k, g->one, operands->b, first->type, first->ld, operands->a, second->type,
                      second->ld, g->zero, operands->c, result->type, result->ld, g->compute_type,
                      GS_CUBLAS_GEMM_DEFAULT);
    return CUBLAS(cublasGemmStridedBatchedEx, cublas->handle, first->operation, second->operation,
                  g->m, g->n, g->k, g->one, operands->b, first->type, first->ld, first->stride,
                  operands->a, second->type, second->ld, second->stride, g->zero, operands->c,
                  result->type, result->ld, result->stride, g->batch, g->compute_type,
                  GS_CUBLAS_GEMM_DEFAULT);
}

static gs_status launch(void *handle, const gs_operands *operands, gs_error *err) {
    plan *p = handle;
    const library *cublas = p->cublas;
    if (operands->workspace && !p->has_workspace)
        GS_TRY(CUBLAS(cublasSetWorkspace_v2, cublas->handle, operands->workspace,
                      GS_BLAS_WORKSPACE_BYTES));
    p->has_workspace = true;
    gs_status status = multiply(cublas, &p->blas, operands, err);
    if (status == GS_UNSUPPORTED) gs_explain_refusal(&cublas->cuda->gpu, p->gemm, err);
    return status;
}

const gs_provider gs_cublas_provider = {.abi = GS_PROVIDER_ABI,
                                        .struct_size = sizeof(gs_provider),
                                        .open = open_library,
                                        .plan = make_plan,
                                        .launch = launch,
                                        .plan_free = free,
                                        .close = close_library};
