/* The microkernels of the native provider, and the contract between them and its loop nest.
 *
 * Kernels multiply *words*. A word is as wide as one sum (8 bytes for float64, else 4) and holds
 * `depth` consecutive values of k: one float, two 16-bit values or four bytes. In words every
 * kernel is the same outer product, and only the multiply-add instruction differs. */
#pragma once

#include "backend/cpu/isa.h"
#include "backend/cpu/kernels/convert.h"
#include "backend/cpu/kernels/fetch.h"

enum {
    GS_STRIP_ROWS = 6,      /* Of the vector kernels. */
    GS_MAX_STRIP_ROWS = 32, /* Of any kernel, axpy included. */
    GS_FEW_ROWS = 4,        /* For which axpy is best given long slices. */
    GS_AXPY_STEPS = 12,
    GS_MAX_PANEL_ROW_BYTES = 256,
};

/* A few rows of C: c (+)= a b, over steps >= 1 words. Strides are in bytes, and only packed panels
 * are aligned. */
typedef struct gs_strip {
    int64_t rows, cols, steps;
    const char *a; /* Each row is its words, one after another. */
    const char *b;
    char *c; /* Sums; read only if accumulate is set. */
    int64_t lda, ldb, ldc;
    gs_span ahead[2]; /* What to fetch into L2 meanwhile. */
    bool accumulate;
} gs_strip;

/* The kinds differ in what b is:
 *
 *   strip  Packed panels of `columns` columns, each with word p of column j at [p * width + j].
 *          The last may be narrower; cols is a multiple of `lanes`, and steps of `step_unit`.
 *   axpy   B as stored, with each k ldb from the last. cols is a multiple of `columns`, and steps
 *          of GS_AXPY_STEPS.
 *   dot    B as stored, with each column ldb from the last. rows is 1; steps is a multiple of
 *          `lanes`. */
typedef void gs_strip_fn(const gs_strip *strip);

/* How one type of element becomes words on one instruction set. Both packers fill the last word
 * with zeros, XOR every word with flip, and write whole vectors. */
typedef struct gs_word_format {
    int depth, lanes, columns;
    int axpy_steps; /* The slice that suits axpy with more than a few rows. */
    bool converts;  /* Otherwise a stored row is words already. */
    /* From k contiguous elements. */
    void (*along)(const char *source, int64_t k, uint32_t flip, char *out);
    /* From width <= columns lines side by side, to rows of words that are ldo bytes apart. */
    void (*across)(const char *source, int64_t ld, int64_t k, int64_t width, uint32_t flip,
                   char *out, int64_t ldo);
    gs_strip_fn *axpy, *dot;
} gs_word_format;

/* The shape of a strip kernel's instruction. */
typedef struct gs_matrix_unit {
    const char *suffix; /* For the kernel's name. axpy and dot always use vectors. */
    int rows, step_unit;
    int speedup; /* Roughly, over the format's own kernels. */
    /* If not NULL, reorders a packed panel in place. */
    void (*rearrange)(char *panel, int64_t steps, int64_t width);
} gs_matrix_unit;

typedef struct gs_kernel {
    const char *name;
    gs_dtype input, math, sum;
    unsigned needs; /* A mask of gs_feature. */
    gs_strip_fn *strip;
    const gs_word_format *format;
    const gs_converter *converter;
    const gs_matrix_unit *unit;
    uint32_t flip; /* What strip expects B to be packed with. */
} gs_kernel;

/* vpdpbusd takes one unsigned operand. This adds 128 to each byte of B, and kernels undo it. */
#define GS_TO_UNSIGNED 0x80808080U

/* Best first, ending with a NULL name. */
extern const gs_kernel gs_kernels[];

/* The first row for input that features can run, or NULL. */
const gs_kernel *gs_choose_kernel(gs_dtype input, unsigned features);

/* The same for a whole product, whose operands may first need widening. */
const gs_kernel *gs_kernel_for(const gs_gemm *gemm, unsigned features);
