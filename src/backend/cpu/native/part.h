/* One task of the native GEMM: a rectangle of C, over a range of k. */
#pragma once

#include "backend/cpu/native/gemm.h"
#include "backend/cpu/native/widen.h"

/* Rows and columns elsewhere count from its corner. */
typedef struct gs_part {
    const gs_kernel *kernel;
    const gs_blocking *blocking;
    const gs_gemm *gemm;
    gs_source a, b;
    int64_t item, first_row, first_col, rows, cols, first_k, end_k;
    char *c; /* Its corner. */
    char *packed_a, *packed_b, *sums;
} gs_part;

/* Fills its rectangle of C or, if k is cut, only its sums. */
void gs_multiply_part(const gs_part *part);

/* Moves finished sums into C, rounded and turned as C needs. */
void gs_write_sums(const gs_part *part, const char *sums, int64_t row, int64_t rows, int64_t col,
                   int64_t cols);

/* sums += others, in the kernel's type. */
void gs_add_sums(const gs_part *part, char *sums, const char *others, int64_t rows, int64_t cols);
