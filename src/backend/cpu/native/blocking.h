/* How the native GEMM cuts a problem up. Plain arithmetic, from the shape and the caches.
 *
 * The product is cut into *parts*, each one task for a thread. A part takes k a *slice* at a time,
 * and a slice takes B a *block* at a time. The block stays in L2 while *strips* of A pass over it.
 */
#pragma once

#include "backend/cpu/kernels/kernel.h"
#include "backend/cpu/topology.h"

/* Shared by all threads, to keep within the 128 MiB that a run may use beyond its operands. */
enum { GS_WORKSPACE_BUDGET = 88 << 20 };

/* Which kind of gs_strip_fn does the bulk. What axpy and dot leave at the edges goes in strips. */
typedef enum gs_method { GS_STRIPS, GS_AXPY, GS_DOT } gs_method;

typedef struct gs_native_problem {
    const gs_kernel *kernel;
    const gs_gemm *gemm;
    const gs_topology *topology;
} gs_native_problem;

/* The free choices. The rest of a blocking follows from them. */
typedef struct gs_approach {
    gs_method method;
    /* Computes the transpose of C, from the transposes of B and A. Here and in the loop nest, A, B,
     * rows and columns are then those of that product. */
    bool swapped;
    /* At most so many. If k is cut, there must be a thread for every part. */
    int64_t row_parts, col_parts, k_parts;
} gs_approach;

/* Into parts of one size, except the last. That size is a multiple of unit, or the total. */
typedef struct gs_cut {
    int64_t total, unit, size, parts;
} gs_cut;

typedef struct gs_blocking {
    gs_method method;
    int threads; /* That have any work. */
    bool swapped;
    bool a_along, b_along; /* Stored with k contiguous. */
    bool packs_a;   /* Otherwise it is read where it lies, except for a slice that ends mid-word. */
    bool keeps_a;   /* A slice of it is packed once for all blocks. */
    bool fetches_a; /* Otherwise that is left to the core's own prefetcher. */
    bool keeps_sums; /* For the whole part, not just for a group of rows. */
    gs_cut rows, cols, k;
    int64_t tasks;
    int64_t word_bytes;
    int64_t steps, block_cols;
    int64_t group_rows; /* Packed and written out together. */
    int64_t lda;        /* Of packed A, in bytes. */
    int64_t ld_sums;    /* In bytes; 0 if the sums are made in C itself. */
    /* One thread's workspace, in bytes. The packed block of B comes first. */
    int64_t a_offset, sums_offset, thread_bytes;
} gs_blocking;

static inline int64_t gs_thread_budget(const gs_topology *topology) {
    return gs_min(16 << 20, GS_WORKSPACE_BUDGET / topology->threads);
}

/* Axpy and dot take k in multiples of this. */
static inline int64_t gs_thin_unit(const gs_word_format *format, gs_method method) {
    return (int64_t)format->depth * (method == GS_DOT ? format->lanes : GS_AXPY_STEPS);
}

/* The one of GS_AXPY and GS_DOT that can take the problem that way round, or else GS_STRIPS. */
gs_method gs_thin_method(const gs_native_problem *problem, bool swapped);

gs_blocking gs_blocking_of(const gs_native_problem *problem, const gs_approach *approach);
