#include "backend/cpu/native/blocking.h"

#include "model/matrix.h"

enum {
    PAGE = 4096,
    KC_MULTIPLE = 16,  /* Whole vectors, so that stored rows stay aligned. */
    DEFAULT_KC = 512,  /* Long enough that updating C costs little. */
    INTEGER_KC = 2048, /* As many bytes of a quantised A. */
    SKINNY_MC = 2 * GS_TRANSPOSED_MC,
    SKINNY_SIZE = 256,
    WIDENED_ROWS = 32, /* With more rows, it pays to widen a block once for all of them. */
};

static bool is_b_k_major(const gs_gemm *gemm, bool swapped) {
    return swapped ? !gemm->a_transposed : gemm->b_transposed;
}

static bool widens(const gs_native_problem *problem) {
    return problem->gemm->a_type != problem->kernel->input;
}

/* The two forms of axpy, as unpacked_template.h names them. */
static bool is_streamed_axpy(const gs_blocking *blocking) {
    return blocking->kind == GS_AXPY && blocking->rows.size <= GS_STREAMED_AXPY_ROWS;
}

static bool is_blocked_axpy(const gs_blocking *blocking) {
    return blocking->kind == GS_AXPY && !is_streamed_axpy(blocking);
}

static bool quantises_a(const gs_native_problem *problem) {
    return problem->weights && problem->weights->math == GS_INT8;
}

static int64_t halves_of(const gs_gemm *gemm) {
    return gemm->activation == GS_SWIGLU ? 2 : 1;
}

static bool has_narrow_panels(const gs_native_problem *problem) {
    return problem->weights || (problem->gemm->packed && problem->kernel->format->converts);
}

/* Whether B's last panel is padded to nr columns, as the streaming microkernel needs. A matrix
 * unit has none, and with few columns the padding would waste too much. */
static bool has_whole_panels(const gs_native_problem *problem) {
    int64_t n = problem->gemm->n / halves_of(problem->gemm), nr = problem->kernel->format->nr;
    return has_narrow_panels(problem) ||
           (problem->gemm->packed && problem->kernel->tile->speedup == 1 &&
            (n % nr == 0 || n > 16 * nr));
}

static gs_ukernel_kind kind_for_fixed_panels(const gs_native_problem *problem) {
    int64_t rows = problem->gemm->m;
    if (!problem->weights) {
        bool converts = problem->kernel->format->converts;
        if (has_whole_panels(problem) && rows <= (converts ? GS_STREAMED_NARROW_ROWS : GS_MR))
            return GS_STREAMING;
        return converts && rows <= WIDENED_ROWS ? GS_WIDENING : GS_PACKED_GEMM;
    }
    if (quantises_a(problem)) return GS_INTEGER_DOT;
    return problem->kernel->math == GS_FLOAT32 && rows <= GS_DEQUANTISED_ROWS ? GS_DEQUANT
                                                                              : GS_PACKED_GEMM;
}

gs_ukernel_kind gs_special_kind(const gs_native_problem *problem, bool swapped) {
    if (gs_has_fixed_panels(problem)) return kind_for_fixed_panels(problem);
    int64_t n = problem->gemm->n / halves_of(problem->gemm);
    int64_t rows = swapped ? n : problem->gemm->m;
    int64_t cols = swapped ? problem->gemm->m : n;
    const gs_pack_format *format = problem->kernel->format;
    gs_ukernel_kind kind = is_b_k_major(problem->gemm, swapped) ? GS_DOT : GS_AXPY;
    bool suits = rows <= GS_MAX_MR && (kind == GS_DOT || cols >= format->nr);
    return suits && !widens(problem) && problem->gemm->k >= gs_unpacked_k_multiple(format, kind)
               ? kind
               : GS_PACKED_GEMM;
}

static gs_partition partition(int64_t total, int64_t splits, int64_t multiple) {
    int64_t size = gs_min(gs_round_up(gs_ceil_div(total, splits), multiple), total);
    return (gs_partition){total, multiple, size, gs_ceil_div(total, size)};
}

/* Blocks of equal length, as far as `multiple` allows, and of no more than `longest` steps. */
static int64_t even_kc(int64_t steps, int64_t longest, int64_t multiple) {
    longest = gs_max(1, longest / multiple) * multiple;
    return gs_round_up(gs_ceil_div(steps, gs_ceil_div(steps, longest)), multiple);
}

static int64_t lane_bytes_of(const gs_kernel *kernel) {
    return gs_dtypes[kernel->sum].bits / 8;
}

/* The most steps with which mr rows of A stay in L1. */
static int64_t kc_for_l1(const gs_native_problem *problem) {
    int64_t step_bytes = problem->kernel->tile->mr * lane_bytes_of(problem->kernel);
    return gs_min(DEFAULT_KC, problem->topology->l1_bytes * 2 / 3 / step_bytes);
}

/* It must not depend on M, since it is part of a prepacked B's layout. */
static int64_t fixed_kc(const gs_native_problem *problem) {
    const gs_pack_format *format = problem->kernel->format;
    int64_t affordable =
        gs_thread_budget(problem->topology) / 2 / (format->nr * lane_bytes_of(problem->kernel));
    int64_t longest = gs_min(kc_for_l1(problem), affordable);
    /* M chooses the kernel beside weight panels, so their limits count k, not its steps. */
    if (problem->weights) longest = gs_min(longest, gs_min(DEFAULT_KC, affordable) / format->kr);
    if (quantises_a(problem)) longest = gs_min(INTEGER_KC, affordable);
    return even_kc(gs_ceil_div(problem->gemm->k, format->kr), longest,
                   problem->weights ? GS_SUPERBLOCK_K / format->kr : KC_MULTIPLE);
}

static int64_t max_kc(const gs_native_problem *problem, const gs_blocking *blocking,
                      int64_t block_lanes) {
    if (blocking->kind == GS_DOT) return block_lanes / (blocking->rows.size + 1);
    if (is_streamed_axpy(blocking)) return block_lanes / problem->kernel->format->nr;
    if (is_blocked_axpy(blocking)) return problem->kernel->format->axpy_kc;
    int64_t longest = kc_for_l1(problem);
    /* If one block holds all of B, reading A takes the time, and long rows read fastest. */
    int64_t cols = gs_round_up(blocking->cols.total, problem->kernel->format->lanes);
    if (!blocking->packs_a) longest = gs_max(longest, block_lanes / cols);
    /* With few rows, reading B takes the time, and a small kc leaves room for long rows of B. */
    if (!blocking->b_k_major && !blocking->b_in_place && cols > problem->kernel->format->nr)
        longest = gs_min(longest, gs_max(64, 2 * blocking->rows.total));
    return gs_min(longest, block_lanes / gs_min(cols, problem->kernel->format->nr));
}

static int64_t block_bytes(const gs_native_problem *problem, const gs_blocking *blocking) {
    int64_t l2 = problem->topology->l2_bytes;
    /* These two cases are fastest over whole stored rows, and prefetch nothing that a large block
     * could evict. */
    if (is_streamed_axpy(blocking)) return l2;
    if (blocking->kind == GS_PACKED_GEMM && !blocking->prefetches_a) return l2;
    /* With few rows or columns, the prefetched data takes as much of L2 as the block does. */
    return gs_min(blocking->rows.total, blocking->cols.total) < SKINNY_SIZE ? l2 / 4 : l2 * 3 / 8;
}

static void choose_kc_and_nc(const gs_native_problem *problem, gs_blocking *blocking) {
    const gs_pack_format *format = problem->kernel->format;
    int64_t block_lanes =
        gs_min(block_bytes(problem, blocking), gs_thread_budget(problem->topology) / 2) /
        blocking->lane_bytes;
    int64_t multiple = blocking->kind == GS_AXPY ? GS_AXPY_STEPS : KC_MULTIPLE;
    blocking->kc = gs_has_fixed_panels(problem)
                       ? fixed_kc(problem)
                       : even_kc(gs_ceil_div(blocking->k.size, format->kr),
                                 max_kc(problem, blocking, block_lanes), multiple);
    int64_t padded_steps = gs_round_up(blocking->kc, KC_MULTIPLE);
    int64_t packed_steps = gs_reads_b_in_place(blocking->kind) ? KC_MULTIPLE : padded_steps;
    /* The integer microkernel's weights take at most a byte each. */
    int64_t column_lanes =
        quantises_a(problem) ? packed_steps / blocking->lane_bytes : packed_steps;
    int64_t cols = gs_round_up(blocking->cols.size, blocking->col_multiple);
    int64_t widest = blocking->streams_b
                         ? cols
                         : gs_max(1, block_lanes / column_lanes / format->nr) * format->nr;
    blocking->nc = partition(cols, gs_ceil_div(cols, widest), format->nr).size;
    int64_t packed_lanes = packed_steps * blocking->nc;
    if (blocking->kind == GS_AXPY) packed_lanes = gs_max(packed_lanes, padded_steps * format->nr);
    if (blocking->b_in_place || (gs_has_fixed_panels(problem) && !blocking->expands_b))
        packed_lanes = 0;
    blocking->weights_offset = gs_round_up(packed_lanes * blocking->lane_bytes, PAGE);
    /* A weight and its share of a header take less than 10 bits. */
    int64_t weights =
        problem->weights && !problem->gemm->packed ? blocking->kc * format->kr * blocking->nc : 0;
    blocking->a_offset = blocking->weights_offset + gs_round_up(weights * 10 / 8, PAGE);
}

/* Rows are padded by a cache line, so that they do not share cache sets. */
static int64_t padded(int64_t bytes) {
    return gs_round_up(bytes, GS_LINE_BYTES) + GS_LINE_BYTES;
}

static void lay_out_workspace(const gs_native_problem *problem, gs_blocking *blocking) {
    bool unpacked = gs_reads_b_in_place(blocking->kind);
    blocking->mc = blocking->mr;
    if (blocking->swapped || !blocking->a_k_major || widens(problem))
        blocking->mc = GS_TRANSPOSED_MC;
    if (blocking->call_rows > blocking->mr) blocking->mc = blocking->call_rows;
    if (unpacked) blocking->mc = GS_MAX_MR;
    int64_t mc = gs_min(blocking->mc, blocking->rows.size);
    blocking->keeps_a = blocking->packs_a && blocking->cols.size > blocking->nc;
    blocking->lda = padded(blocking->kc * blocking->lane_bytes);
    blocking->sums_offset =
        blocking->a_offset + (blocking->keeps_a ? blocking->rows.size : mc) * blocking->lda;

    /* A dense column lies in memory as its transpose does. */
    bool lies_as_c = !blocking->swapped || (problem->gemm->n == 1 && problem->gemm->ldc == 1);
    /* The blocked axpy visits all its rows for each panel, so it needs the workspace's padded
     * rows. */
    bool in_c = lies_as_c && blocking->k.count == 1 && !gs_has_epilogue(problem->gemm) &&
                problem->gemm->c_type == problem->kernel->sum && !is_blocked_axpy(blocking);
    blocking->keeps_sums =
        unpacked || blocking->halves > 1 ||
        blocking->k.total > gs_min(blocking->k.size, blocking->kc * problem->kernel->format->kr);
    int64_t sums_rows = blocking->keeps_sums ? blocking->rows.size : mc;
    int64_t sums_cols = blocking->keeps_sums ? blocking->cols.size : blocking->nc;
    blocking->ld_sums =
        in_c ? 0 : padded(gs_round_up(sums_cols, blocking->col_multiple) * blocking->lane_bytes);
    blocking->up_offset = sums_rows * blocking->ld_sums;
    blocking->thread_bytes =
        gs_round_up(blocking->sums_offset + blocking->halves * blocking->up_offset, PAGE);
}

/* Whether mr rows of A, read in place, would evict each other from L1's sets, and are read often
 * enough for packing to pay. */
static bool a_conflicts_in_l1(const gs_native_problem *problem, const gs_blocking *blocking) {
    enum { WAYS_FOR_B = 2, MIN_COLS_TO_PACK = 512 };
    int64_t rows = blocking->mr;
    if (gs_reads_b_in_place(blocking->kind)) return is_blocked_axpy(blocking);
    if (blocking->kind == GS_STREAMING) return false;
    if (rows > GS_MR) return blocking->cols.total > rows;
    int64_t ld = blocking->swapped ? problem->gemm->ldb : problem->gemm->lda;
    return ld * gs_dtypes[problem->kernel->input].bits / 8 % PAGE == 0 &&
           rows + WAYS_FOR_B >= problem->topology->l1_bytes / PAGE &&
           blocking->cols.total >= MIN_COLS_TO_PACK;
}

/* Whether the skinny microkernel may walk down an operand whose values of k lie ld elements apart.
 * Few rows, or short ones, stay in the cache and are prefetched by the hardware. */
static bool can_step_in_place(const gs_native_problem *problem, int64_t ld) {
    enum { FEW_ROWS = 32, SHORT_ROW_BYTES = 512 };
    if (widens(problem) || !gs_stores_lanes(problem->kernel->format)) return false;
    int64_t bytes = ld * lane_bytes_of(problem->kernel), k = problem->gemm->k;
    return k <= FEW_ROWS || bytes <= SHORT_ROW_BYTES ||
           (bytes * k <= problem->topology->l2_bytes / 2 && bytes % 1024 != 0);
}

static bool reads_weights(gs_ukernel_kind kind) {
    return kind == GS_DEQUANT || kind == GS_INTEGER_DOT;
}

/* Which operands are read in place, and which are prefetched a block ahead. */
static void choose_reading(const gs_native_problem *problem, gs_blocking *blocking) {
    const gs_gemm *gemm = problem->gemm;
    const gs_pack_format *format = problem->kernel->format;
    bool is_skinny = blocking->kind == GS_SKINNY;
    bool steps_through_a =
        is_skinny && can_step_in_place(problem, blocking->swapped ? gemm->ldb : gemm->lda);
    bool steps_through_b =
        is_skinny && can_step_in_place(problem, blocking->swapped ? gemm->lda : gemm->ldb);
    blocking->b_in_place = steps_through_b && !blocking->b_k_major;
    blocking->packs_a =
        widens(problem) || format->converts || blocking->kind == GS_INTEGER_DOT ||
        (blocking->a_k_major ? a_conflicts_in_l1(problem, blocking) : !steps_through_a);
    bool has_streams = reads_weights(blocking->kind) || blocking->kind == GS_STREAMING;
    blocking->streams_b = has_streams && gemm->packed && blocking->rows.size <= blocking->call_rows;
    blocking->prefetches_b = !has_streams && !is_skinny;
    /* If B is one narrow panel, A's rows are long streams that the hardware prefetches better. */
    blocking->prefetches_a =
        !is_skinny && (blocking->packs_a || blocking->cols.total > format->nr ||
                       format->nr * blocking->lane_bytes > GS_LINE_BYTES);
}

gs_blocking gs_blocking_of(const gs_native_problem *problem, const gs_strategy *strategy) {
    const gs_kernel *kernel = problem->kernel;
    const gs_gemm *gemm = problem->gemm;
    bool swapped = strategy->swapped;
    int64_t mr = reads_weights(strategy->kind) ? GS_WEIGHT_MR : kernel->tile->mr;
    int64_t n = gemm->n / halves_of(gemm);
    int64_t step_multiple = gs_has_fixed_panels(problem) ? fixed_kc(problem) : KC_MULTIPLE;
    /* Dot has no panels, so its tasks need only have cache lines of sums to themselves. */
    int64_t split_multiple =
        strategy->kind == GS_DOT ? GS_LINE_BYTES / lane_bytes_of(kernel) : kernel->format->nr;
    gs_blocking blocking = {
        .kind = strategy->kind,
        .swapped = swapped,
        .a_k_major = is_b_k_major(gemm, !swapped),
        .b_k_major = is_b_k_major(gemm, swapped),
        .expands_b = has_narrow_panels(problem) && strategy->kind == GS_PACKED_GEMM,
        .rows = partition(swapped ? n : gemm->m, strategy->row_splits, mr),
        .cols = partition(swapped ? gemm->m : n, strategy->col_splits, split_multiple),
        .k = partition(gemm->k, strategy->k_splits, step_multiple * kernel->format->kr),
        .lane_bytes = lane_bytes_of(kernel),
        .halves = halves_of(gemm),
        .mr = mr,
        .call_rows = strategy->kind == GS_INTEGER_DOT ? GS_INTEGER_MR
                     : strategy->kind == GS_SKINNY    ? SKINNY_MC
                                                      : mr,
        .col_multiple = has_whole_panels(problem) ? kernel->format->nr : kernel->format->lanes,
    };
    blocking.tasks = gemm->batch * blocking.rows.count * blocking.cols.count * blocking.k.count;
    blocking.threads = (int)gs_min(gs_threads_of_problem(problem), blocking.tasks);
    choose_reading(problem, &blocking);
    choose_kc_and_nc(problem, &blocking);
    lay_out_workspace(problem, &blocking);
    return blocking;
}
