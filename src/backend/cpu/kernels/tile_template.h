/* The loops of the packed and widening microkernels, which hold a tile of sums in registers. */

SPECIALISED void LOCAL(tile)(const int rows, const int vectors, const gs_ukernel_args *args,
                             const SUM_TYPE *compensation, int64_t col, gs_prefetcher *prefetcher) {
    /* A tile one vector wide would wait on the instruction's latency, so it alternates between two
     * sets of sums. */
    const int chains = vectors == 1 ? 2 : 1;
    const char *a = args->a;
    const int64_t lda = args->lda;
    const char *b = args->b + col / LANES * args->steps * B_BYTES;
    char *c = args->c + col * (int64_t)sizeof(SUM_TYPE);
    const int64_t ldc = args->ldc;
    VECTOR sums[GS_MR][VECTORS];
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            if (v * VECTOR_BYTES % GS_LINE_BYTES == 0)
                __builtin_prefetch((UNALIGNED *)(c + r * ldc) + v, 1, 2);
            sums[r][v] = compensation[r] - (VECTOR){0};
        }
        if (chains == 2) sums[r][1] = (VECTOR){0};
    }

    for (int64_t rounds = args->steps / K_UNROLL; rounds > 0; rounds--) {
        gs_prefetch_next(prefetcher);
        UNROLLED for (int p = 0; p < K_UNROLL; p++, a += sizeof(SUM_TYPE), b += vectors * B_BYTES) {
            /* The hardware prefetcher cannot bring four cache lines a step from L2. */
            UNROLLED for (int v = 0; v < vectors; v++) {
                if (VECTOR_BYTES == 64 && vectors > 1)
                    __builtin_prefetch(b + (8 * vectors + v) * B_BYTES);
            }
            LOCAL(step)(rows, vectors, p % chains, a, lda, b, sums);
        }
    }
    ROLLED for (int64_t p = args->steps % K_UNROLL; p > 0;
                p--, a += sizeof(SUM_TYPE), b += vectors * B_BYTES) {
        LOCAL(step)(rows, vectors, 0, a, lda, b, sums);
    }

    const bool accumulate = args->accumulate;
    UNROLLED for (int r = 0; r < rows; r++) {
        UNALIGNED *row = (UNALIGNED *)(c + r * ldc);
        if (chains == 2) sums[r][0] += sums[r][1];
        UNROLLED for (int v = 0; v < vectors; v++) {
            if (accumulate) sums[r][v] += row[v];
            row[v] = sums[r][v];
        }
    }
}

SPECIALISED void LOCAL(panels)(const int rows, const gs_ukernel_args *args) {
    SUM_TYPE compensation[GS_MR];
    UNROLLED for (int r = 0; r < rows; r++) {
        compensation[r] = LOCAL(compensation)(args->a + r * args->lda, args->steps);
    }
    gs_prefetcher prefetcher =
        gs_start_prefetch(args->prefetch, gs_ceil_div(args->cols, NR) * (args->steps / K_UNROLL));
    int64_t col = 0;
    for (; col + NR <= args->cols; col += NR)
        LOCAL(tile)(rows, VECTORS, args, compensation, col, &prefetcher);
#ifndef WIDENS /* Narrow panels are all whole. */
    int64_t left = (args->cols - col) / LANES;
    if (left == 1) LOCAL(tile)(rows, 1, args, compensation, col, &prefetcher);
#if VECTORS == 4
    if (left == 2) LOCAL(tile)(rows, 2, args, compensation, col, &prefetcher);
    if (left == 3) LOCAL(tile)(rows, 3, args, compensation, col, &prefetcher);
#endif
#endif
}
