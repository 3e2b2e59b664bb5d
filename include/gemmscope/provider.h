/* A provider is one implementation of GEMM. The built-in ones fill this table too. A library
 * defines gemmscope_provider, and `--provider ./libmine.so` runs it.
 *
 * Structs only ever grow at the end, and enums keep their values. Whoever allocates a struct sets
 * its struct_size; a reader must not touch a field that lies beyond it. */
#ifndef GEMMSCOPE_PROVIDER_H
#define GEMMSCOPE_PROVIDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GS_PROVIDER_ABI 1

typedef enum gs_status {
    GS_OK,
    GS_INVALID,     /* The user's input is wrong. */
    GS_UNSUPPORTED, /* This case cannot be run here: a `skipped` row. */
    GS_NO_MEMORY,   /* Also a `skipped` row. */
    GS_DEVICE,      /* A `failed` row, after which the worker is replaced. */
    GS_ABSENT,      /* A library or device is missing. */
    GS_WRONG,       /* This and those below are the engine's own. */
    GS_IO,
    GS_INTERRUPTED
} gs_status;

/* Whoever returns a status other than GS_OK writes one sentence for the user into text. */
typedef struct gs_error {
    gs_status status;
    char text[512];
} gs_error;

typedef enum gs_dtype {
    GS_FLOAT64,
    GS_FLOAT32,
    GS_TFLOAT32,
    GS_BFLOAT16,
    GS_FLOAT16,
    GS_INT8,
    GS_UINT8,
    GS_INT32,
    GS_FLOAT8_E4M3FN,
    GS_FLOAT8_E5M2,
    GS_MXFP8, /* e4m3fn elements. */
    GS_MXFP4, /* e2m1 elements: element i of the whole batch is in byte i / 2, the low half first.
               */
    GS_NVFP4  /* Likewise. */
} gs_dtype;

/* A value is its stored element times its scale. A line is a row of A or a column of B, a block is
 * a run of k, and P is the blocks in a line rounded up to a multiple of 4. Scales lie the same way
 * in every layout; padding is zero, and each batch item's follow the last one's. */
typedef enum gs_scaling {
    GS_SCALING_NONE,
    GS_SCALING_TENSOR, /* One scale, which is 1 and is not passed. */
    GS_SCALING_ROW,    /* A float for each line. */
    /* Floats for blocks of 128: A's at [block * m + line], B's at [line / 128 * P + block]. */
    GS_SCALING_BLOCK128,
    /* The MX formats' own: an e8m0 byte for each block of 32, in whole tiles of 128 lines, at
     * [(line / 128 * P + block / 4 * 4) * 128 + line % 32 * 16 + line / 32 % 4 * 4 + block % 4]. */
    GS_SCALING_BLOCK32,
    GS_SCALING_BLOCK16 /* NVFP4's own: likewise, an e4m3 byte for each block of 16. */
} gs_scaling;

/* How products are summed. It selects the error bound that the result is held to. */
typedef enum gs_accumulator {
    GS_SUM_ROUNDED,   /* float32 (float64 for float64 math) to nearest, or exact for integers. */
    GS_SUM_TRUNCATED, /* float32 towards zero, as in matrix units. */
    GS_SUM_14_BITS,   /* FP8 fast accumulation, never promoted. */
    GS_SUM_14_BITS_PROMOTED /* The same, but added into float32 at least every 512 k. */
} gs_accumulator;

typedef enum gs_shard_axis { GS_SHARD_M, GS_SHARD_N, GS_SHARD_K } gs_shard_axis;

/* Row-major C[m,n] = A[m,k] B[k,n], `batch` times. C is overwritten and may hold NaN on entry. */
typedef struct gs_gemm {
    size_t struct_size;
    int64_t m, n, k, batch;
    int64_t lda, ldb, ldc;                /* Elements from one stored row to the next. */
    int64_t stride_a, stride_b, stride_c; /* Elements from one batch item to the next. */
    gs_dtype a_type, b_type, c_type;
    gs_scaling scaling;
    bool a_transposed; /* A is stored as [k,m]. */
    bool b_transposed; /* B is stored as [n,k]. */
    int32_t shards; /* Devices that share the product: 1, except on a back end that can split it. */
    gs_shard_axis shard_axis;
    bool fast_accum; /* Sum FP8 products without promotion, or refuse the case. */
} gs_gemm;

/* Where the provider runs. Valid until close. */
typedef struct gs_target {
    size_t struct_size;
    const char *kind;     /* "cpu", "cuda"... */
    const char *argument; /* What follows the colon in --provider PATH:ARGUMENT, or "". */
    const char *isa;      /* The instruction set that --isa asks for, or "". */
    void *context;        /* For built-in providers; NULL in a library. */
    int32_t ordinal;
    int32_t threads; /* On a CPU, how many to use. The process is confined to their cores. */
} gs_target;

/* Zeroed by the engine and filled by open. */
typedef struct gs_provider_info {
    size_t struct_size;
    char version[128];     /* Of the library as loaded. */
    char isa[32];          /* Set only by a provider that holds itself to this instruction set. */
    char environment[256]; /* NAME=value for each variable in force that steers its kernels. */
} gs_provider_info;

/* Filled by plan. The engine presets math to a_type, and code as below, and zeroes the rest. */
typedef struct gs_plan_info {
    size_t struct_size;
    char kernel[256];
    uint64_t workspace_bytes;
    gs_dtype math; /* The type in which it really multiplies. A probe checks the claim. */
    gs_accumulator accumulator;
    int32_t narrow_partial_sums; /* Partial sums kept in 16 bits, as some split-K kernels do. */
    int32_t passes; /* Products in `math` that make up each one asked for: 3 or 6, or 0 for 1. */
    int32_t candidates; /* Kernels for the engine to time and choose among; 0 if there is one. */
    /* A file with the kernel's code, of a kind that `gemmscope inspect` reads, or "". For a library
     * on a GPU it starts as the library itself. */
    char code[4096];
} gs_plan_info;

/* Device memory for one launch. The addresses may differ on every launch. */
typedef struct gs_operands {
    size_t struct_size;
    const void *a, *b;
    void *c;
    const void *a_scales, *b_scales; /* NULL where every scale is 1. */
    void *workspace;                 /* Aligned to 256 bytes; contents undefined. */
    void *stream;                    /* Where to queue the work; NULL on a CPU. */
} gs_operands;

typedef struct gs_provider {
    uint32_t abi; /* GS_PROVIDER_ABI */
    uint32_t struct_size;
    gs_status (*open)(const gs_target *target, gs_provider_info *info, void **state, gs_error *err);
    /* Not timed: compile and tune here. gemm outlives the plan. */
    gs_status (*plan)(void *state, const gs_gemm *gemm, gs_plan_info *info, void **plan,
                      gs_error *err);
    /* Timed. It may return once the work is queued on the stream. It must leave A and B as they
     * are, and remember nothing about their values. */
    gs_status (*launch)(void *plan, const gs_operands *operands, gs_error *err);
    void (*plan_free)(void *plan); /* Called only after plan has succeeded. */
    void (*close)(void *state);    /* Called only after open has succeeded. May be NULL. */
    /* Needed with candidates, of which a plan starts on the first. Later launches use this one, and
     * info is to describe it; workspace_bytes must already cover them all. */
    gs_status (*choose)(void *plan, int32_t candidate, gs_plan_info *info, gs_error *err);
    /* In a library, the kind of device that it is for: "cpu" or "cuda". On CUDA, the device's
     * primary context is current in every call, and the stream is a cudaStream_t. */
    const char *kind;
} gs_provider;

extern __attribute__((visibility("default"))) const gs_provider gemmscope_provider;

#ifdef __cplusplus
}
#endif

#endif
