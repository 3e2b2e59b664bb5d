/* The axpy and dot microkernels, which read B in place. Included by format_template.h. */

#ifdef UNSIGNED_B
#define XOR_MASK GS_TO_UNSIGNED
#else
#define XOR_MASK 0
#endif

#define K_BLOCK 6 /* Steps of B that fit in the registers. */

#define UPDATE LOCAL(update)
#define MULTIPLY_K_BLOCK LOCAL(multiply_k_block)

/* Updates one row's sums in memory from `held` steps of B, which stay in registers. The packed
 * microkernel does the opposite: it keeps the sums in registers. */
SPECIALISED void UPDATE(const int held, const char *a, VECTOR steps[][VECTORS], char *c,
                        bool accumulate, const SUM_TYPE *compensation) {
    VECTOR sums[VECTORS];
    UNROLLED for (int v = 0; v < VECTORS; v++) {
        sums[v] = (VECTOR){0};
        if (accumulate) sums[v] = ((UNALIGNED *)c)[v];
        if (XOR_MASK && compensation) sums[v] += *compensation;
    }
    UNROLLED for (int p = 0; p < held; p++) {
        VECTOR a_lanes = LOCAL(broadcast)(a + p * sizeof(SUM_TYPE));
        UNROLLED for (int v = 0; v < VECTORS; v++) sums[v] = MADD(sums[v], a_lanes, steps[p][v]);
    }
    UNROLLED for (int v = 0; v < VECTORS; v++)((UNALIGNED *)c)[v] = sums[v];
}

/* A lane here holds values of k that are not consecutive, so A's lanes are gathered to match. */
SPECIALISED void LOCAL(axpy_streamed)(const int64_t rows, const gs_ukernel_args *in,
                                      const SUM_TYPE *compensation) {
    enum { HELD = GS_STREAMS / KR, VALUE_BYTES = sizeof(SUM_TYPE) / KR };
    const gs_ukernel_args args = *in;
    const int64_t stream_stride = args.steps / HELD;
    for (int64_t k = 0; k < stream_stride; k++) {
        char values[GS_STREAMED_AXPY_ROWS][GS_STREAMS * VALUE_BYTES];
        for (int64_t r = 0; r < rows; r++)
            for (int64_t s = 0; s < GS_STREAMS; s++)
                memcpy(&values[r][s * VALUE_BYTES],
                       args.a + r * args.lda + (k + s * stream_stride) * VALUE_BYTES, VALUE_BYTES);
        for (int64_t col = 0; col < args.cols; col += NR) {
            const char *b = args.b + k * args.ldb + col * ELEMENT_BYTES;
            VECTOR steps[HELD][VECTORS];
            UNROLLED for (int p = 0; p < HELD; p++, b += KR * stream_stride * args.ldb) {
                LOCAL(load_step)(b, stream_stride * args.ldb, XOR_MASK, steps[p]);
            }
            char *c = args.c + col * (int64_t)sizeof(SUM_TYPE);
            for (int64_t r = 0; r < rows; r++, c += args.ldc)
                UPDATE(HELD, values[r], steps, c, k > 0 || args.accumulate,
                       k == 0 ? &compensation[r] : NULL);
        }
    }
}

/* Multiplies K_BLOCK steps of one panel, for all rows. */
SPECIALISED void MULTIPLY_K_BLOCK(const gs_ukernel_args *args, int64_t first, int64_t col,
                                  const char *b, int64_t ldb, const SUM_TYPE *compensation,
                                  gs_prefetcher *prefetcher) {
    VECTOR steps[K_BLOCK][VECTORS];
    UNROLLED for (int p = 0; p < K_BLOCK; p++, b += KR * ldb) {
        LOCAL(load_step)(b, ldb, XOR_MASK, steps[p]);
    }
    const char *a = args->a + first * (int64_t)sizeof(SUM_TYPE);
    char *c = args->c + col * (int64_t)sizeof(SUM_TYPE);
    for (int64_t r = 0; r < args->rows; r++, a += args->lda, c += args->ldc) {
        if (prefetcher)
            gs_prefetch_next(prefetcher);
        else
            __builtin_prefetch(c + GS_LINE_BYTES);
        UPDATE(K_BLOCK, a, steps, c, first > 0 || args->accumulate,
               first == 0 ? &compensation[r] : NULL);
    }
}

#if VECTOR_BYTES == 64
#define AXPY_KC (2 * K_BLOCK)

/* K_BLOCK steps are up to 24 cache lines, too many to prefetch at once. */
SPECIALISED void LOCAL(axpy_blocked)(const gs_ukernel_args *in, const SUM_TYPE *compensation) {
    const gs_ukernel_args args = *in;
    gs_prefetcher prefetcher =
        gs_start_prefetch(in->prefetch, args.cols / NR * (args.steps / K_BLOCK) * args.rows);
    for (int64_t col = 0; col < args.cols; col += NR)
        for (int64_t first = 0; first < args.steps; first += K_BLOCK)
            MULTIPLY_K_BLOCK(&args, first, col,
                             args.b + first * KR * args.ldb + col * ELEMENT_BYTES, args.ldb,
                             compensation, &prefetcher);
}

#else
#define AXPY_KC (32 * K_BLOCK)

/* Cores with narrow vectors have small caches, which would evict data prefetched a whole block
 * ahead. So this version prefetches a fixed short distance. */
SPECIALISED void LOCAL(axpy_blocked)(const gs_ukernel_args *in, const SUM_TYPE *compensation) {
    enum { PREFETCH_BYTES = 512, ROWS = K_BLOCK * KR };
    const gs_ukernel_args args = *in;
    _Static_assert(GS_LINE_BYTES % (NR * ELEMENT_BYTES) == 0, "a cache line holds whole panels");
    const int64_t row_bytes = args.cols * ELEMENT_BYTES;
    for (int64_t first = 0; first < args.steps; first += K_BLOCK) {
        for (int64_t at = 0; at < row_bytes; at += GS_LINE_BYTES) {
            const char *b = args.b + first * KR * args.ldb + at;
            int64_t ldb = args.ldb;
            int64_t distance =
                PREFETCH_BYTES + (at + PREFETCH_BYTES < row_bytes ? 0 : ROWS * ldb - row_bytes);
            UNROLLED for (int k = 0; k < ROWS; k++)
                __builtin_prefetch(b + k * ldb + distance, 0, 2);
            /* The lines are copied because each serves several panels, and this many rows may
             * conflict in one set of L1. */
            char lines[ROWS][GS_LINE_BYTES];
            int64_t bytes = gs_min(GS_LINE_BYTES, row_bytes - at);
            if (KR > 1 && bytes == GS_LINE_BYTES) {
                for (int k = 0; k < ROWS; k++)
                    memcpy(lines[k], b + k * ldb, GS_LINE_BYTES);
                b = (const char *)lines;
                ldb = GS_LINE_BYTES;
            }
            for (int64_t i = 0; i < bytes; i += NR * ELEMENT_BYTES)
                MULTIPLY_K_BLOCK(&args, first, (at + i) / ELEMENT_BYTES, b + i, ldb, compensation,
                                 NULL);
        }
    }
}

#endif

TARGET static void LOCAL(axpy)(const gs_ukernel_args *args) {
    SUM_TYPE compensation[GS_MAX_MR];
    for (int64_t r = 0; r < args->rows; r++)
        compensation[r] = LOCAL(compensation)(args->a + r * args->lda, args->steps);
    if (args->rows == 1)
        LOCAL(axpy_streamed)(1, args, compensation);
    else if (args->rows <= GS_STREAMED_AXPY_ROWS)
        LOCAL(axpy_streamed)(args->rows, args, compensation);
    else
        LOCAL(axpy_blocked)(args, compensation);
}

/* The dot products of some rows with one column of each stream. With several tiles of rows, each
 * prefetches its share of the next columns, from `ahead` on. */
SPECIALISED void LOCAL(dot_tile)(const int rows, const gs_ukernel_args *args, int64_t row,
                                 const SUM_TYPE *compensation, int64_t col, int64_t stream_stride,
                                 int64_t ahead, int64_t pace) {
    const char *a = args->a + row * args->lda, *b[GS_STREAMS];
    VECTOR sums[GS_DOT_MR][GS_STREAMS];
    UNROLLED for (int s = 0; s < GS_STREAMS; s++) {
        b[s] = args->b + gs_min(col + s * stream_stride, args->cols - 1) * args->ldb;
        UNROLLED for (int r = 0; r < rows; r++) sums[r][s] = (VECTOR){0};
    }
    int64_t p = 0;
    ROLLED for (; p + LANES <= args->steps; p += LANES, ahead += pace) {
        VECTOR values[GS_DOT_MR];
        UNROLLED for (int r = 0; r < rows; r++) {
            values[r] = *(const UNALIGNED *)(a + r * args->lda + p * (int64_t)sizeof(SUM_TYPE));
        }
        UNROLLED for (int s = 0; s < GS_STREAMS; s++) {
            if (rows > 1) __builtin_prefetch(b[s] + ahead, 0, 2);
            VECTOR stored = LOCAL(apply_xor)(LOAD_B(b[s] + p * KR * ELEMENT_BYTES), XOR_MASK);
            UNROLLED for (int r = 0; r < rows; r++) sums[r][s] =
                MADD(sums[r][s], values[r], stored);
        }
    }
    if (ELEMENT_BYTES == sizeof(SUM_TYPE) && p < args->steps) {
        const int64_t at = p * ELEMENT_BYTES, bytes = args->steps * ELEMENT_BYTES - at;
        UNROLLED for (int i = 0; i < rows * GS_STREAMS; i++) {
            const int r = i / GS_STREAMS, s = i % GS_STREAMS;
            sums[r][s] = MADD(sums[r][s], (VECTOR)LOAD_PART(a + r * args->lda + at, bytes),
                              (VECTOR)LOAD_PART(b[s] + at, bytes));
        }
    }
    UNROLLED for (int s = 0; s < GS_STREAMS; s++) {
        if (col + s * stream_stride >= args->cols) continue;
        UNROLLED for (int r = 0; r < rows; r++) {
            SUM_TYPE *c = (SUM_TYPE *)(args->c + (row + r) * args->ldc) + col + s * stream_stride;
            *c = LOCAL(sum_lanes)(sums[r][s]) + compensation[row + r] + (args->accumulate ? *c : 0);
        }
    }
}

TARGET static void LOCAL(dot)(const gs_ukernel_args *in) {
    const gs_ukernel_args args = *in;
    SUM_TYPE compensation[GS_MAX_MR];
    for (int64_t r = 0; r < args.rows; r++)
        compensation[r] = LOCAL(compensation)(args.a + r * args.lda, args.steps);
    /* Odd, so that long streams are not a large power of two apart. */
    const int64_t stream_stride = gs_stream_length(args.cols) | (args.cols >= 128);
    if (args.rows == 1) {
        for (int64_t col = 0; col < stream_stride; col++)
            LOCAL(dot_tile)(1, &args, 0, compensation, col, stream_stride, 0, 0);
        return;
    }
    const int64_t tiles = gs_ceil_div(args.rows, GS_DOT_MR), pace = gs_ceil_div(B_BYTES, tiles);
    for (int64_t col = 0; col < stream_stride; col++) {
        int64_t ahead = tiles > 1 ? args.ldb : 4L * GS_LINE_BYTES;
        for (int64_t row = 0, rows = 0; row < args.rows;
             row += rows, ahead += args.steps / LANES * pace) {
            /* No tile is left with one row. */
            rows = args.rows - row == 2 || args.rows - row == 4 ? 2 : GS_DOT_MR;
            if (rows == 2)
                LOCAL(dot_tile)(2, &args, row, compensation, col, stream_stride, ahead, pace);
            else
                LOCAL(dot_tile)
            (GS_DOT_MR, &args, row, compensation, col, stream_stride, ahead, pace);
        }
    }
}

#undef XOR_MASK
