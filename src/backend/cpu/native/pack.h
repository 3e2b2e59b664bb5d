/* Copies slices of A and B, stored either way round, into the layouts that the kernels read. */
#pragma once

#include "backend/cpu/kernels/kernel.h"

/* A *line* is a row of A or a column of B. */
typedef struct gs_slice {
    const char *data; /* The first k of the first line. */
    int64_t ld;       /* In bytes. */
    bool k_contiguous;
    int64_t lines, k;
} gs_slice;

/* The words that k values pack into, with the zeros that the kernel needs after them. */
static inline int64_t gs_packed_steps(const gs_kernel *kernel, int64_t k) {
    return gs_round_up(gs_ceil_div(k, kernel->format->depth), kernel->unit->step_unit);
}

/* Line r goes to out + r * lda bytes, and may spill up to a vector further. */
void gs_pack_a(const gs_kernel *kernel, const gs_slice *slice, char *out, int64_t lda);

/* Fills panels that are `steps` long, from their step `first` on. */
void gs_pack_b(const gs_kernel *kernel, const gs_slice *slice, char *out, int64_t steps,
               int64_t first);
