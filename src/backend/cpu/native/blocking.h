/* How the native GEMM partitions a problem, computed from the shape and the caches.
 *
 * The product is split along M, N and K into tasks, each run by one thread. A task loops over k in
 * blocks of kc steps, and then over blocks of nc columns. The kc x nc block of B stays in L2 while
 * the microkernel multiplies it by mr rows of A at a time. */
#pragma once

#include "backend/cpu/kernels/kernel.h"
#include "base/topology.h"

/* Shared by all threads, to keep within the 128 MiB that a run may use beyond its operands. */
enum { GS_WORKSPACE_BUDGET = 88 << 20 };

/* The rows that are transposed together: a multiple of every mr, and of a transpose's block. */
enum { GS_TRANSPOSED_MC = 96 };

/* The microkernel that does the bulk; kernel.h describes them. The edges that axpy and dot leave go
 * to the packed one. */
typedef enum gs_ukernel_kind {
    GS_PACKED_GEMM,
    GS_SKINNY,
    GS_AXPY,
    GS_DOT,
    GS_STREAMING,
    GS_WIDENING,
    GS_DEQUANT,
    GS_INTEGER_DOT,
    GS_UKERNEL_KINDS
} gs_ukernel_kind;

typedef struct gs_native_problem {
    const gs_kernel *kernel;
    const gs_weight_kernel *weights; /* From gs_weight_kernel_for. */
    const gs_gemm *gemm;
    const gs_topology *topology;
    /* 0 if the product has all the threads. If it is one group among others, the tasks to aim for;
     * k is then not split. */
    int group_tasks;
} gs_native_problem;

/* The free choices. The rest of a blocking follows from them. */
typedef struct gs_strategy {
    gs_ukernel_kind kind;
    /* Computes the transpose of C, from the transposes of B and A. Here and in the loop nest, A, B,
     * rows and columns are then those of that product. */
    bool swapped;
    /* Upper limits. If k is split, there must be a thread for every task. */
    int64_t row_splits, col_splits, k_splits;
} gs_strategy;

/* One dimension, split into `count` ranges of `size`; the last may be shorter. size is a multiple
 * of `multiple`, or else the total. */
typedef struct gs_partition {
    int64_t total, multiple, size, count;
} gs_partition;

typedef struct gs_blocking {
    gs_ukernel_kind kind;
    int threads; /* The threads that have work, if the product is alone. */
    bool swapped;
    bool a_k_major, b_k_major; /* Stored with k contiguous. */
    bool expands_b;    /* Narrow or weight panels are expanded for the packed microkernel. */
    bool streams_b;    /* One call takes all the rows, and reads B straight from memory. */
    bool b_in_place;   /* The skinny microkernel reads B as it is stored. */
    bool packs_a;      /* If false, A is read in place, unless a block's k needs padding. */
    bool keeps_a;      /* A is packed once for each kc block, and reused by all nc blocks. */
    bool prefetches_a; /* If false, A is left to the hardware prefetcher. */
    bool prefetches_b; /* The microkernel prefetches the next block. */
    bool keeps_sums;   /* The workspace holds the sums of the whole task, not just of mc rows. */
    gs_partition rows, cols, k;
    int64_t tasks;
    int64_t lane_bytes;
    /* 2 under swiglu, else 1. The partitions then cover the gate's columns, and a task multiplies
     * its rectangle twice: for the gate, and for the columns that lie n / 2 further. */
    int64_t halves;
    int64_t mr, col_multiple; /* What the microkernel takes. */
    int64_t call_rows;        /* The most rows of one call. Some kinds take several tiles. */
    int64_t kc, nc;           /* In steps, and in columns. */
    int64_t mc;               /* The rows that are packed, and written to C, together. */
    int64_t lda;              /* Of packed A, in bytes. */
    int64_t ld_sums;          /* In bytes; 0 if the sums are made in C itself. */
    /* One thread's workspace, in bytes. The packed block of B comes first. */
    int64_t weights_offset, a_offset, sums_offset, thread_bytes;
    int64_t up_offset; /* From a sum of the gate to that of the other half. */
} gs_blocking;

static inline int gs_threads_of_problem(const gs_native_problem *problem) {
    return problem->group_tasks ? problem->group_tasks : problem->topology->threads;
}

static inline int64_t gs_thread_budget(const gs_topology *topology) {
    return gs_min(16 << 20, GS_WORKSPACE_BUDGET / topology->threads);
}

static inline bool gs_reads_b_in_place(gs_ukernel_kind kind) {
    return kind == GS_AXPY || kind == GS_DOT;
}

/* Whether B reaches the loop nest in panels whose layout no strategy may change. The product is
 * then never swapped. */
static inline bool gs_has_fixed_panels(const gs_native_problem *problem) {
    return problem->weights || problem->gemm->packed;
}

/* Whether each stored element is a lane as it stands, in either storage order. */
static inline bool gs_stores_lanes(const gs_pack_format *format) {
    return format->kr == 1 && !format->converts;
}

/* Axpy and dot take k in multiples of this. */
static inline int64_t gs_unpacked_k_multiple(const gs_pack_format *format, gs_ukernel_kind kind) {
    if (kind == GS_DOT && gs_stores_lanes(format)) return 1;
    return (int64_t)format->kr * (kind == GS_DOT ? format->lanes : GS_AXPY_STEPS);
}

/* The kind that suits the problem in this orientation, besides GS_PACKED_GEMM, or else that one. */
gs_ukernel_kind gs_special_kind(const gs_native_problem *problem, bool swapped);

gs_blocking gs_blocking_of(const gs_native_problem *problem, const gs_strategy *strategy);
