/* The skinny microkernel, for products so small in some dimension that packing, or a call for each
 * tile, would take longer than multiplying. Included by ukernel_template.h. */

/* A tile is a whole panel wide, or else one vector of which only `bytes` exist. */
SPECIALISED VECTOR LOCAL(load_columns)(const int vectors, const char *address, int64_t bytes) {
    if (vectors == 1) return (VECTOR)LOAD_PART(address, bytes);
    return *(const UNALIGNED *)address;
}

SPECIALISED void LOCAL(skinny_step)(const int rows, const int vectors, const int chain,
                                    const char *a, int64_t lda, const char *b, int64_t bytes,
                                    VECTOR sums[][GS_MR][VECTORS]) {
    VECTOR step[VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) {
        step[v] = LOCAL(load_columns)(vectors, b + v * B_BYTES, bytes);
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        VECTOR a_lanes = LOCAL(broadcast)(a + r * lda);
        UNROLLED for (int v = 0; v < vectors; v++) {
            sums[chain][r][v] = MADD(sums[chain][r][v], a_lanes, step[v]);
        }
    }
}

SPECIALISED void LOCAL(skinny_store)(const int rows, const int vectors, const gs_ukernel_args *args,
                                     VECTOR sums[][VECTORS], char *c, int64_t bytes) {
    if (args->accumulate) {
        UNROLLED for (int i = 0; i < rows * vectors; i++) {
            const char *old = c + i / vectors * args->ldc + i % vectors * B_BYTES;
            sums[i / vectors][i % vectors] += LOCAL(load_columns)(vectors, old, bytes);
        }
    }
    if (vectors > 1 || bytes == VECTOR_BYTES) {
        UNROLLED for (int i = 0; i < rows * vectors; i++) {
            ((UNALIGNED *)(c + i / vectors * args->ldc))[i % vectors] =
                sums[i / vectors][i % vectors];
        }
        return;
    }
    /* In pieces of 2^n bytes, since a masked store takes AMD's cores dozens of cycles. */
    VECTOR lanes[GS_MR];
    UNROLLED for (int r = 0; r < rows; r++) lanes[r] = sums[r][0];
    UNROLLED for (int shift = 0; shift < 4; shift++) {
        const int64_t size = (int64_t)sizeof(SUM_TYPE) << shift, at = bytes & -2 * size;
        if (size >= VECTOR_BYTES || !(bytes & size)) continue;
        UNROLLED for (int r = 0; r < rows; r++) {
            memcpy(c + r * args->ldc + at, (char *)&lanes[r] + at, (size_t)size);
        }
    }
}

SPECIALISED void LOCAL(skinny_tile)(const int rows, const int vectors, const gs_ukernel_args *args,
                                    const char *a, const SUM_TYPE *compensation, const char *b,
                                    int64_t b_step, char *c, int64_t bytes) {
    /* Few sums would wait on the instruction's latency, so steps alternate between sets of them. */
    const int chains = rows * vectors <= 2 ? 4 : rows * vectors <= 4 ? 2 : 1;
    VECTOR sums[4][GS_MR][VECTORS];
    UNROLLED for (int i = 0; i < chains * rows * vectors; i++) {
        int r = i / vectors % rows, chain = i / vectors / rows;
        sums[chain][r][i % vectors] = (chain ? 0 : compensation[r]) - (VECTOR){0};
    }
    int64_t left = args->steps;
    ROLLED for (; left >= chains; left -= chains) {
        UNROLLED for (int i = 0; i < chains; i++, a += args->a_step, b += b_step) {
            LOCAL(skinny_step)(rows, vectors, i, a, args->lda, b, bytes, sums);
        }
    }
    ROLLED for (; left > 0; left--, a += args->a_step, b += b_step) {
        LOCAL(skinny_step)(rows, vectors, 0, a, args->lda, b, bytes, sums);
    }
    UNROLLED for (int i = 0; i < (chains - 1) * rows * vectors; i++) {
        int r = i / vectors % rows;
        sums[0][r][i % vectors] += sums[1 + i / vectors / rows][r][i % vectors];
    }
    LOCAL(skinny_store)(rows, vectors, args, sums[0], c, bytes);
}

/* `tiles` tiles of that many rows, from `row` on. */
SPECIALISED void LOCAL(skinny_rows)(const int rows, const gs_ukernel_args *in, int64_t row,
                                    int64_t tiles) {
    const gs_ukernel_args args = *in;
    const int64_t whole = args.cols - args.cols % NR;
    const int64_t edge_bytes = (args.cols - whole) * (int64_t)sizeof(SUM_TYPE);
    const int64_t panel_step = args.b_step ? args.b_step : VECTORS * B_BYTES;
    const int64_t edge_step = args.b_step ? args.b_step : gs_round_up(edge_bytes, VECTOR_BYTES);
    const char *a = args.a + row * args.lda;
    for (char *c = args.c + row * args.ldc; tiles > 0;
         tiles--, a += rows * args.lda, c += rows * args.ldc) {
        SUM_TYPE compensation[GS_MR];
        UNROLLED for (int r = 0; r < rows; r++) {
            compensation[r] = LOCAL(compensation)(a + r * args.lda, args.steps);
        }
        ROLLED for (int64_t col = 0; col < whole; col += NR) {
            LOCAL(skinny_tile)
            (rows, VECTORS, &args, a, compensation, args.b + col * args.ldb, panel_step,
             c + col * sizeof(SUM_TYPE), 0);
        }
        ROLLED for (int64_t at = 0; at < edge_bytes; at += VECTOR_BYTES) {
            LOCAL(skinny_tile)
            (rows, 1, &args, a, compensation, args.b + whole * args.ldb + at, edge_step,
             c + whole * sizeof(SUM_TYPE) + at, gs_min(VECTOR_BYTES, edge_bytes - at));
        }
    }
}

TARGET void JOIN(NAME, skinny)(const gs_ukernel_args *args) {
    for (int64_t row = 0, rows = 0, tiles = 0; row < args->rows; row += tiles * rows) {
        rows = gs_next_rows(args->rows - row, GS_MR);
        tiles = gs_max(1, (args->rows - row - 4) / GS_MR);
        WITH_CONSTANT_ROWS(rows, LOCAL(skinny_rows), args, row, tiles);
    }
}
