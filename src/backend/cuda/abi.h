/* The parts of NVIDIA's interfaces that we use, so that the program builds without the toolkit.
 * tests/unit/cuda_abi.c checks every line against the real headers. Handles are void pointers,
 * enums are ints, and a call that returns a status returns 0 for success. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* clang-format off */
#define GS_CUDA_CONSTANTS(X)                                                                       \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2) X(CUDA_ERROR_STUB_LIBRARY, 34) X(CUDA_ERROR_NO_DEVICE, 100)     \
    X(CU_DEVICE_ATTRIBUTE_WARP_SIZE, 10) X(CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 13)                     \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) X(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 36)   \
    X(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 37) X(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)    \
    X(CU_DEVICE_ATTRIBUTE_INTEGRATED, 18) X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)      \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                            \
    X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)                                   \
    X(CU_STREAM_NON_BLOCKING, 1) X(CU_STREAM_WAIT_VALUE_GEQ, 0) X(CU_MEMHOSTALLOC_DEVICEMAP, 2)    \
    X(CU_STREAM_CAPTURE_MODE_RELAXED, 2) X(CU_GRAPH_NODE_TYPE_KERNEL, 0)                           \
    X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)                                          \
    X(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 4) X(CU_CLUSTER_SCHEDULING_POLICY_SPREAD, 1)          \
    X(CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE, 5)                                 \
    X(CU_TENSOR_MAP_DATA_TYPE_UINT8, 0) X(CU_TENSOR_MAP_DATA_TYPE_UINT16, 1)                       \
    X(CU_TENSOR_MAP_DATA_TYPE_UINT32, 2) X(CU_TENSOR_MAP_DATA_TYPE_UINT64, 4)                      \
    X(CU_TENSOR_MAP_SWIZZLE_NONE, 0) X(CU_TENSOR_MAP_SWIZZLE_32B, 1)                               \
    X(CU_TENSOR_MAP_SWIZZLE_64B, 2) X(CU_TENSOR_MAP_SWIZZLE_128B, 3)                               \
    X(CU_TENSOR_MAP_INTERLEAVE_NONE, 0) X(CU_TENSOR_MAP_L2_PROMOTION_L2_128B, 2)                   \
    X(CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE, 0)                                                        \
    X(CUDA_R_32F, 0) X(CUDA_R_64F, 1) X(CUDA_R_16F, 2) X(CUDA_R_8I, 3) X(CUDA_R_32I, 10)           \
    X(CUDA_R_16BF, 14) X(CUDA_R_8F_E4M3, 28) X(CUDA_R_8F_E5M2, 29) X(CUDA_R_4F_E2M1, 33)           \
    X(CUBLAS_STATUS_ALLOC_FAILED, 3) X(CUBLAS_STATUS_INVALID_VALUE, 7)                             \
    X(CUBLAS_STATUS_ARCH_MISMATCH, 8) X(CUBLAS_STATUS_NOT_SUPPORTED, 15)                           \
    X(CUBLAS_OP_N, 0) X(CUBLAS_OP_T, 1) X(CUBLAS_GEMM_DEFAULT, -1)                                 \
    X(CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 16)                                        \
    X(CUBLAS_COMPUTE_32F, 68) X(CUBLAS_COMPUTE_64F, 70) X(CUBLAS_COMPUTE_32I, 72)                  \
    X(CUBLAS_COMPUTE_32F_FAST_TF32, 77)                                                            \
    X(CUBLASLT_MATMUL_DESC_TRANSA, 3) X(CUBLASLT_MATMUL_DESC_TRANSB, 4)                            \
    X(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, 17) X(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, 18)        \
    X(CUBLASLT_MATMUL_DESC_FAST_ACCUM, 25) X(CUBLASLT_MATMUL_DESC_EPILOGUE, 7)                     \
    X(CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8) X(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, 10)          \
    X(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, 26)                                                     \
    X(CUBLASLT_EPILOGUE_RELU, 2) X(CUBLASLT_EPILOGUE_BIAS, 4) X(CUBLASLT_EPILOGUE_RELU_BIAS, 6)    \
    X(CUBLASLT_EPILOGUE_GELU, 32) X(CUBLASLT_EPILOGUE_GELU_BIAS, 36)                               \
    X(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, 31) X(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, 32)              \
    X(CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3, 1) X(CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0, 2)  \
    X(CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F, 3) X(CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F, 4) \
    X(CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F, 5)                                              \
    X(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 5) X(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6)     \
    X(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)                                                 \
    X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5)                                               \
    X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6)                                               \
    X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7)                                               \
    X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8)                                               \
    X(CUBLASLT_ALGO_CONFIG_ID, 0) X(CUBLASLT_ALGO_CONFIG_TILE_ID, 1)                               \
    X(CUBLASLT_ALGO_CONFIG_SPLITK_NUM, 2) X(CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME, 3)              \
    X(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2)                                                   \
    X(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, 10) X(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED, 1)            \
    X(NVML_CLOCK_SM, 1) X(NVML_TEMPERATURE_GPU, 0) X(NVML_FI_DEV_POWER_INSTANT, 186)               \
    X(NVML_VALUE_TYPE_UNSIGNED_INT, 1) X(NVML_ERROR_INSUFFICIENT_SIZE, 7) X(NVML_ERROR_TIMEOUT, 10) \
    X(NVML_MEMORY_ERROR_TYPE_CORRECTED, 0) X(NVML_MEMORY_ERROR_TYPE_UNCORRECTED, 1)                \
    X(NVML_AGGREGATE_ECC, 1) X(NVML_PAGE_RETIREMENT_CAUSE_COUNT, 2)                                \
    X(nvmlEventTypeXidCriticalError, 8)

/* What came with cuBLAS 13.2 is listed apart, since older headers cannot check it. */
#define GS_CUBLASLT_GROUPED_CONSTANTS(X)                                                           \
    X(CUBLASLT_MATMUL_PREF_GROUPED_AVERAGE_REDUCTION_DIM, 13)                                      \
    X(CUBLASLT_MATMUL_PREF_GROUPED_DESC_D_AVERAGE_ROWS, 14)                                        \
    X(CUBLASLT_MATMUL_PREF_GROUPED_DESC_D_AVERAGE_COLS, 15)
/* clang-format on */

#define GS_CUDA_CONSTANT(name, value) GS_##name = value,
enum { GS_CUDA_CONSTANTS(GS_CUDA_CONSTANT) GS_CUBLASLT_GROUPED_CONSTANTS(GS_CUDA_CONSTANT) };

typedef struct gs_cuda_kernel_node {
    void *func;
    unsigned grid[3], block[3], sharedMemBytes;
    void **kernelParams, **extra;
    void *kern, *ctx;
} gs_cuda_kernel_node;

typedef struct gs_cuda_launch_attribute {
    int id;
    _Alignas(8) unsigned value[16];
} gs_cuda_launch_attribute;

typedef struct gs_cuda_launch_config {
    unsigned grid[3], block[3], sharedMemBytes;
    void *hStream;
    gs_cuda_launch_attribute *attrs;
    unsigned numAttrs;
} gs_cuda_launch_config;

typedef struct gs_lt_candidate {
    uint64_t algo[8];
    size_t workspaceSize;
    int state;
    float wavesCount;
    int reserved[4];
} gs_lt_candidate;

typedef void gs_lt_log_fn(int level, const char *function, const char *message);

/* The fields that begin every version of CUPTI's kernel record. */
typedef struct gs_cupti_kernel {
    int kind;
    char unused[12];
    uint64_t start, end;
    char more_unused[72];
    const char *name;
} gs_cupti_kernel;

typedef void gs_cupti_request_fn(uint8_t **buffer, size_t *size, size_t *most_records);
typedef void gs_cupti_complete_fn(void *context, uint32_t stream, uint8_t *buffer, size_t size,
                                  size_t valid_size);

typedef struct gs_nvml_field {
    unsigned fieldId, scopeId;
    long long timestamp, latencyUsec;
    int valueType, nvmlReturn;
    union {
        double dVal;
        unsigned uiVal;
    } value;
} gs_nvml_field;

typedef struct gs_nvml_event {
    void *device;
    unsigned long long eventType, eventData;
    unsigned gpuInstanceId, computeInstanceId;
} gs_nvml_event;

/* X(optional, result, name, parameters...). Optional functions are missing from some drivers of
 * CUDA 12, or from other vendors' drivers. */
/* clang-format off */
#define GS_DRIVER_FUNCTIONS(X)                                                                     \
    X(0, int, cuInit, unsigned)                                                                    \
    X(0, int, cuDriverGetVersion, int *)                                                           \
    X(0, int, cuGetErrorName, int, const char **)                                                  \
    X(0, int, cuGetErrorString, int, const char **)                                                \
    X(0, int, cuDeviceGetCount, int *)                                                             \
    X(0, int, cuDeviceGet, int *, int)                                                             \
    X(0, int, cuDeviceGetName, char *, int, int)                                                   \
    X(1, int, cuDeviceGetUuid_v2, void *, int)                                                     \
    X(0, int, cuDeviceGetAttribute, int *, int, int)                                               \
    X(0, int, cuDeviceTotalMem_v2, size_t *, int)                                                  \
    X(0, int, cuDevicePrimaryCtxRetain, void **, int)                                              \
    X(1, int, cuDevicePrimaryCtxRelease_v2, int)                                                   \
    X(0, int, cuCtxSetCurrent, void *)                                                             \
    X(0, int, cuMemGetInfo_v2, size_t *, size_t *)                                                 \
    X(0, int, cuMemAlloc_v2, void **, size_t)                                                      \
    X(0, int, cuMemFree_v2, uint64_t)                                                              \
    X(0, int, cuMemHostAlloc, void **, size_t, unsigned)                                           \
    X(0, int, cuMemHostGetDevicePointer_v2, uint64_t *, void *, unsigned)                          \
    X(0, int, cuMemFreeHost, void *)                                                               \
    X(0, int, cuMemcpyHtoDAsync_v2, uint64_t, const void *, size_t, void *)                        \
    X(0, int, cuMemcpyDtoHAsync_v2, void *, uint64_t, size_t, void *)                              \
    X(0, int, cuMemcpyDtoDAsync_v2, uint64_t, uint64_t, size_t, void *)                            \
    X(0, int, cuMemsetD8Async, uint64_t, unsigned char, size_t, void *)                            \
    X(0, int, cuStreamCreate, void **, unsigned)                                                   \
    X(0, int, cuStreamDestroy_v2, void *)                                                          \
    X(0, int, cuStreamSynchronize, void *)                                                         \
    X(1, int, cuStreamWaitValue32_v2, void *, uint64_t, uint32_t, unsigned)                        \
    X(0, int, cuEventCreate, void **, unsigned)                                                    \
    X(0, int, cuEventDestroy_v2, void *)                                                           \
    X(0, int, cuEventRecord, void *, void *)                                                       \
    X(0, int, cuEventElapsedTime, float *, void *, void *)                                         \
    X(0, int, cuModuleLoadData, void **, const void *)                                             \
    X(0, int, cuModuleLoad, void **, const char *)                                                 \
    X(0, int, cuModuleUnload, void *)                                                              \
    X(0, int, cuModuleGetFunction, void **, void *, const char *)                                  \
    X(0, int, cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,  \
      unsigned, void *, void **, void **)                                                          \
    X(1, int, cuLaunchKernelEx, const gs_cuda_launch_config *, void *, void **, void **)           \
    X(1, int, cuFuncSetAttribute, void *, int, int)                                                \
    X(1, int, cuFuncGetParamInfo, void *, size_t, size_t *, size_t *)                              \
    X(1, int, cuTensorMapEncodeTiled, void *, int, uint32_t, void *, const uint64_t *,             \
      const uint64_t *, const uint32_t *, const uint32_t *, int, int, int, int)                    \
    X(1, int, cuStreamBeginCapture_v2, void *, int)                                                \
    X(1, int, cuStreamEndCapture, void *, void **)                                                 \
    X(1, int, cuGraphGetNodes, void *, void **, size_t *)                                          \
    X(1, int, cuGraphNodeGetType, void *, int *)                                                   \
    X(1, int, cuGraphKernelNodeGetParams_v2, void *, gs_cuda_kernel_node *)                        \
    X(1, int, cuGraphDestroy, void *)                                                              \
    X(1, int, cuFuncGetName, const char **, void *)                                                \
    X(1, int, cuKernelGetName, const char **, void *)

#define GS_CUBLASLT_FUNCTIONS(X)                                                                   \
    X(0, int, cublasLtCreate, void **)                                                             \
    X(0, int, cublasLtDestroy, void *)                                                             \
    X(0, size_t, cublasLtGetVersion, void)                                                         \
    X(1, const char *, cublasLtGetStatusString, int)                                               \
    X(1, int, cublasLtLoggerSetCallback, gs_lt_log_fn *)                                           \
    X(1, int, cublasLtLoggerSetMask, int)                                                          \
    X(1, int, cublasLtLoggerOpenFile, const char *)                                                \
    X(0, int, cublasLtMatmulDescCreate, void **, int, int)                                         \
    X(0, int, cublasLtMatmulDescDestroy, void *)                                                   \
    X(0, int, cublasLtMatmulDescSetAttribute, void *, int, const void *, size_t)                   \
    X(0, int, cublasLtMatrixLayoutCreate, void **, int, uint64_t, uint64_t, int64_t)               \
    X(0, int, cublasLtMatrixLayoutDestroy, void *)                                                 \
    X(0, int, cublasLtMatrixLayoutSetAttribute, void *, int, const void *, size_t)                 \
    X(0, int, cublasLtMatmulPreferenceCreate, void **)                                             \
    X(0, int, cublasLtMatmulPreferenceDestroy, void *)                                             \
    X(0, int, cublasLtMatmulPreferenceSetAttribute, void *, int, const void *, size_t)             \
    X(0, int, cublasLtMatmulAlgoGetHeuristic, void *, void *, void *, void *, void *, void *,      \
      void *, int, gs_lt_candidate *, int *)                                                       \
    X(0, int, cublasLtMatmulAlgoConfigGetAttribute, const void *, int, void *, size_t, size_t *)   \
    X(0, int, cublasLtMatmul, void *, void *, const void *, const void *, void *, const void *,    \
      void *, const void *, const void *, void *, void *, void *, const void *, void *, size_t,    \
      void *)

#define GS_CUBLASLT_GROUPED_FUNCTIONS(X)                                                           \
    X(1, int, cublasLtGroupedMatrixLayoutCreate, void **, int, int, const void *, const void *,    \
      const void *)

#define GS_CUBLAS_FUNCTIONS(X)                                                                     \
    X(0, int, cublasCreate_v2, void **)                                                            \
    X(0, int, cublasDestroy_v2, void *)                                                            \
    X(0, int, cublasGetVersion_v2, void *, int *)                                                  \
    X(1, const char *, cublasGetStatusString, int)                                                 \
    X(0, int, cublasSetStream_v2, void *, void *)                                                  \
    X(1, int, cublasSetWorkspace_v2, void *, void *, size_t)                                       \
    X(0, int, cublasSetMathMode, void *, int)                                                      \
    X(0, int, cublasGemmEx, void *, int, int, int, int, int, const void *, const void *, int, int, \
      const void *, int, int, const void *, void *, int, int, int, int)                            \
    X(0, int, cublasGemmStridedBatchedEx, void *, int, int, int, int, int, const void *,           \
      const void *, int, int, long long, const void *, int, int, long long, const void *, void *,  \
      int, int, long long, int, int, int)                                                          \
    X(1, int, cublasGemmGroupedBatchedEx, void *, const int *, const int *, const int *,           \
      const int *, const int *, const void *, const void *const *, int, const int *,               \
      const void *const *, int, const int *, const void *, void *const *, int, const int *, int,   \
      const int *, int)

#define GS_CUPTI_FUNCTIONS(X)                                                                      \
    X(0, int, cuptiGetVersion, uint32_t *)                                                         \
    X(0, int, cuptiGetResultString, int, const char **)                                            \
    X(0, int, cuptiActivityRegisterCallbacks, gs_cupti_request_fn *, gs_cupti_complete_fn *)       \
    X(0, int, cuptiActivityEnable, int)                                                            \
    X(0, int, cuptiActivityDisable, int)                                                           \
    X(0, int, cuptiActivityFlushAll, uint32_t)                                                     \
    X(0, int, cuptiActivityGetNextRecord, uint8_t *, size_t, gs_cupti_kernel **)                   \
    X(0, int, cuptiActivityGetNumDroppedRecords, void *, uint32_t, size_t *)

#define GS_NVML_FUNCTIONS(X)                                                                       \
    X(0, int, nvmlInit_v2, void)                                                                   \
    X(0, int, nvmlShutdown, void)                                                                  \
    X(0, int, nvmlSystemGetDriverVersion, char *, unsigned)                                        \
    X(0, int, nvmlDeviceGetHandleByUUID, const char *, void **)                                    \
    X(1, int, nvmlDeviceGetClockInfo, void *, int, unsigned *)                                     \
    X(1, int, nvmlDeviceGetPowerUsage, void *, unsigned *)                                         \
    X(1, int, nvmlDeviceGetFieldValues, void *, int, gs_nvml_field *)                              \
    X(1, int, nvmlDeviceGetTemperature, void *, int, unsigned *)                                   \
    X(1, int, nvmlDeviceGetCurrentClocksThrottleReasons, void *, unsigned long long *)             \
    X(1, int, nvmlDeviceGetEnforcedPowerLimit, void *, unsigned *)                                 \
    X(1, int, nvmlDeviceGetSerial, void *, char *, unsigned)                                       \
    X(1, int, nvmlDeviceGetTotalEccErrors, void *, int, int, unsigned long long *)                 \
    X(1, int, nvmlDeviceGetRetiredPages, void *, int, unsigned *, unsigned long long *)            \
    X(1, int, nvmlDeviceGetRemappedRows, void *, unsigned *, unsigned *, unsigned *, unsigned *)   \
    X(1, int, nvmlEventSetCreate, void **)                                                         \
    X(1, int, nvmlDeviceRegisterEvents, void *, unsigned long long, void *)                        \
    X(1, int, nvmlEventSetWait_v2, void *, gs_nvml_event *, unsigned)                              \
    X(1, int, nvmlEventSetFree, void *)
/* clang-format on */

#define GS_CUDA_FIELD(optional, result, name, ...) result (*name)(__VA_ARGS__);
typedef struct gs_driver_api {
    GS_DRIVER_FUNCTIONS(GS_CUDA_FIELD)
} gs_driver_api;
typedef struct gs_cublaslt_api {
    GS_CUBLASLT_FUNCTIONS(GS_CUDA_FIELD)
    GS_CUBLASLT_GROUPED_FUNCTIONS(GS_CUDA_FIELD)
} gs_cublaslt_api;
typedef struct gs_cublas_api {
    GS_CUBLAS_FUNCTIONS(GS_CUDA_FIELD)
} gs_cublas_api;
typedef struct gs_cupti_api {
    GS_CUPTI_FUNCTIONS(GS_CUDA_FIELD)
} gs_cupti_api;
typedef struct gs_nvml_api {
    GS_NVML_FUNCTIONS(GS_CUDA_FIELD)
} gs_nvml_api;
