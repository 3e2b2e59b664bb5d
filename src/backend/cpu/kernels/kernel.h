/* The microkernels of the native provider, and the contract between them and its loop nest.
 *
 * As in BLIS, a microkernel updates a tile of mr rows by nr columns. A vector lane is as wide as
 * one sum (8 bytes for float64, else 4) and holds kr consecutive values of k: one float, two 16-bit
 * values or four bytes. One step of the loop over k consumes kr values. Counted in lanes and steps,
 * every microkernel is the same outer product, and only the multiply-add instruction differs. */
#pragma once

#include "backend/cpu/isa.h"
#include "backend/cpu/kernels/convert.h"
#include "backend/cpu/kernels/streams.h"

enum {
    GS_MR = 6,                   /* Rows of a vector microkernel's tile. */
    GS_MAX_MR = 32,              /* The most rows of any tile, and of axpy and dot. */
    GS_STREAMED_AXPY_ROWS = 4,   /* Up to this many rows, axpy streams B and wants a large kc. */
    GS_STREAMED_NARROW_ROWS = 4, /* With more rows, widening and multiplying take the time. */
    GS_DOT_MR = 3,               /* Rows of a tile of dot, which has a column for each stream. */
    GS_AXPY_STEPS = 12,
    GS_MAX_PANEL_ROW_BYTES = 256,
};

/* One microkernel call: c = a b, or c += a b, for a few rows of C and steps >= 1. Strides are in
 * bytes, and only packed panels are aligned. */
typedef struct gs_ukernel_args {
    int64_t rows, cols, steps;
    const char *a; /* One lane for each step; contiguous, except in the skinny microkernel. */
    const char *b;
    char *c; /* Sums; read only if accumulate is set. */
    int64_t lda, ldb, ldc;
    int64_t a_step, b_step;         /* For the skinny microkernel: from one step to the next. */
    gs_prefetch_region prefetch[2]; /* For packed, widening and axpy to bring into L2. */
    bool accumulate;
    const gs_weight_format *weights; /* If b is weight panels. */
} gs_ukernel_args;

/* The rows for the next tile. A last tile of one or two rows would leave the multipliers idle, so
 * the one before it takes two rows fewer. */
static inline int64_t gs_next_rows(int64_t left, int64_t max_rows) {
    return max_rows == GS_MR && left > max_rows && left < max_rows + 4 ? max_rows - 2
                                                                       : gs_min(max_rows, left);
}

/* The kinds of microkernel differ in the layout of b, and in how many rows a call takes:
 *
 *   packed     Panels of nr columns, with step p of column j at lane p * width + j. The last panel
 *              may be narrower. rows is at most mr, cols is a multiple of `lanes`, and steps of
 *              `step_multiple`.
 *   skinny     Any rows and cols. Packed panels if b_step is 0, and otherwise B as stored.
 *   axpy       B as stored, with ldb between values of k. rows is at most GS_MAX_MR, cols is a
 *              multiple of nr, and steps of GS_AXPY_STEPS.
 *   dot        B as stored, with ldb between columns. rows is at most GS_MAX_MR. Unless an element
 *              is a whole lane, steps is a multiple of `lanes`.
 *   widening   Packed panels whose elements keep the stored type. cols is a multiple of nr.
 *   streaming  As widening, for any type. Narrow types take up to GS_STREAMED_NARROW_ROWS rows.
 *   dequant    Weight panels, which weights.h describes. a is float32, rows is at most
 *              GS_WEIGHT_MR, cols is a multiple of nr, and steps of GS_WEIGHT_K_MULTIPLE.
 *   integer    As dequant, but for up to GS_INTEGER_MR rows, each made of gs_a_slices.
 *
 * In panels, ldb is the bytes that one column takes. */
typedef void gs_ukernel_fn(const gs_ukernel_args *args);

/* How one element type is packed into lanes on one instruction set. Both packing routines pad the
 * last step with zeros, XOR every lane with xor_mask, and write whole vectors. */
typedef struct gs_pack_format {
    int kr, lanes, nr;
    int axpy_kc;   /* The best kc for axpy with more than GS_STREAMED_AXPY_ROWS rows. */
    bool converts; /* If false, a k-major row is already in packed form. */
    /* Packs k contiguous elements. */
    void (*pack_k_major)(const char *source, int64_t k, uint32_t xor_mask, char *out);
    /* Packs width <= nr adjacent rows of A or columns of B. Steps are ldo bytes apart in out. */
    void (*pack_mn_major)(const char *source, int64_t ld, int64_t k, int64_t width,
                          uint32_t xor_mask, char *out, int64_t ldo);
    gs_ukernel_fn *axpy, *dot, *streaming;
    gs_ukernel_fn *widening; /* Only if the format converts. */
} gs_pack_format;

/* The tile of a packed microkernel, which depends on its instruction: vector, AMX or MMLA. */
typedef struct gs_tile_shape {
    const char *suffix; /* For the kernel's name. axpy and dot always use vectors. */
    int mr, step_multiple;
    int speedup; /* Roughly, compared with the format's axpy and dot. */
    /* If not NULL, reorders a packed panel in place. */
    void (*rearrange)(char *panel, int64_t steps, int64_t width);
} gs_tile_shape;

typedef struct gs_kernel {
    const char *name;
    gs_dtype input, math, sum;
    unsigned needs; /* A mask of gs_feature. */
    gs_ukernel_fn *ukernel;
    gs_ukernel_fn *skinny; /* NULL if ukernel uses a matrix unit. */
    const gs_pack_format *format;
    const gs_converter *converter;
    const gs_tile_shape *tile;
    uint32_t xor_mask; /* ukernel expects B to be packed with this mask. */
} gs_kernel;

/* What reads weight panels on one instruction set. It works beside a gs_kernel of the same nr,
 * which packs A and multiplies expanded panels. */
typedef struct gs_weight_kernel {
    const char *name;
    gs_dtype math; /* int8 for an integer microkernel, float32 for a dequant one. */
    unsigned needs;
    int lanes, nr;
    gs_ukernel_fn *ukernel;
    gs_expand_fn *expand; /* Only beside a dequant microkernel. */
} gs_weight_kernel;

/* vpdpbusd takes one unsigned operand. This adds 128 to each byte of B, and kernels undo it. */
#define GS_TO_UNSIGNED 0x80808080U

/* Best first, ending with a NULL name. */
extern const gs_kernel gs_kernels[];
extern const gs_weight_kernel gs_weight_kernels[];

/* The first kernel of the table that takes this input type and runs with features, or NULL. */
const gs_kernel *gs_choose_kernel(gs_dtype input, unsigned features);

/* The same for a whole product, whose operands may first need widening. */
const gs_kernel *gs_kernel_for(const gs_gemm *gemm, unsigned features);

/* 1 for a GEMM without groups. */
int64_t gs_groups_with_rows(const gs_gemm *gemm);

/* NULL unless the product's B goes through weight panels. */
const gs_weight_kernel *gs_weight_kernel_for(const gs_gemm *gemm, const gs_kernel *kernel,
                                             unsigned features);
