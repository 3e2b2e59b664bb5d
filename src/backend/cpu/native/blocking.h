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

typedef struct gs_cut {
    int64_t total, size, parts;
} gs_cut;

typedef struct gs_blocking {
    gs_method method;
    /* Computes the transpose of C, from the transposes of B and A. Here and in the loop nest, A, B,
     * rows and columns are then those of that product. */
    bool swapped;
    bool packs_a; /* Otherwise it is read where it lies, except for a slice that ends mid-word. */
    bool keeps_a; /* A slice of it is packed once for all blocks. */
    bool keeps_sums; /* For the whole part, not just for a group of rows. */
    int threads;     /* That have any work. If k is cut, each has one part. */
    gs_cut rows, cols, k;
    int64_t word_bytes;
    int64_t steps, block_cols;
    int64_t group_rows; /* Packed and written out together. */
    int64_t lda;        /* Of packed A, in bytes. */
    int64_t ld_sums;    /* In bytes; 0 if the sums are made in C itself. */
    /* One thread's workspace, in bytes. The packed block of B comes first. */
    int64_t a_offset, sums_offset, thread_bytes;
} gs_blocking;

gs_blocking gs_choose_blocking(const gs_kernel *kernel, const gs_gemm *gemm,
                               const gs_topology *topology);
