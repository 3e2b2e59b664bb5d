/* A GEMM as cuBLAS and cuBLASLt see it. They are column-major, where our C = A B reads as
 * C' = B' A', so their first operand is our B, and their m is our n. */
#pragma once

#include "backend/cuda/cuda.h"

/* NVIDIA's advice for Hopper and later. With less, the heuristic leaves out fast kernels. */
enum { GS_BLAS_WORKSPACE_BYTES = 32 << 20 };

/* Both providers know every feature of this release, if only to say why they refuse it. */
#define GS_BLAS_FEATURES                                                                           \
    (GS_FEATURES_FIRST_RELEASE | GS_FEATURE_PADDING | GS_FEATURE_WEIGHT_ONLY |                     \
     GS_FEATURE_ALPHA_BETA | GS_FEATURE_BIAS | GS_FEATURE_ACTIVATION | GS_FEATURE_GROUPS)

/* Compute capabilities. */
enum {
    GS_AMPERE = 80,
    GS_ADA = 89,
    GS_HOPPER = 90,
    GS_BLACKWELL = 100,
    GS_BLACKWELL_GEFORCE = 120
};

typedef struct gs_blas_matrix {
    int type, operation;
    int rows, cols, ld; /* As stored. */
    int64_t stride;
    uint32_t alignment; /* Of every batch item or group, in bytes. */
} gs_blas_matrix;

/* In the scalar_type. */
typedef union gs_blas_scalar {
    double float64;
    float float32;
    int32_t int32;
} gs_blas_scalar;

/* In a grouped GEMM, n and the columns of the second operand and of the result are those of all the
 * groups together. */
typedef struct gs_blas_gemm {
    int m, n, k, batch;
    gs_blas_matrix first, second, result;
    int compute_type, scalar_type;
    gs_blas_scalar alpha, beta;
    uint32_t bias_alignment;
} gs_blas_gemm;

/* Says in info how a library on this GPU multiplies and sums. */
void gs_set_usual_arithmetic(const gs_gpu *gpu, const gs_gemm *gemm, gs_plan_info *info);

/* Also says in info how the GPU will multiply and sum. */
gs_status gs_describe_blas_gemm(const gs_gpu *gpu, const gs_gemm *gemm, gs_blas_gemm *out,
                                gs_plan_info *info, gs_error *err);

/* Fills in info from the library's version number. Refuses a version before 11, whose functions
 * take other arguments. */
gs_status gs_describe_blas(const char *library, size_t version, gs_provider_info *info,
                           gs_error *err);

/* Adds cuBLASLt's logged errors, which say far more than its statuses, to our messages. cuBLAS runs
 * on cuBLASLt, and so gets them too. A log that the user has asked for stays as it is. */
void gs_listen_to_cublaslt(const gs_cublaslt_api *api);

/* For a call that fails only through a fault in gemmscope or the device. explain may be NULL. */
gs_status gs_blas_status(const char *call, int result, const char *(*explain)(int), gs_error *err);

/* For a call that may refuse the GEMM, which is then GS_UNSUPPORTED. The library returns
 * INVALID_VALUE both for some refusals and for our own mistakes, so that result counts as a refusal
 * only where the GEMM breaks a documented rule. */
gs_status gs_blas_gemm_status(const gs_gpu *gpu, const gs_gemm *gemm, const char *call, int result,
                              const char *(*explain)(int), gs_error *err);

/* Turns the library's error in err into GS_UNSUPPORTED, and adds the rule that the GEMM breaks. */
gs_status gs_blas_refusal(const gs_gpu *gpu, const gs_gemm *gemm, gs_error *err);
