/* The streaming microkernel, which reads prepacked panels once, as streams.h describes, and widens
 * them in registers if they are narrow. Included by format_template.h. */

#define STEP_BYTES (VECTORS * B_BYTES)
/* A turn is four cache lines, or eight where one step is already four. */
#define TURN_STEPS (STEP_BYTES <= 32 ? 8 : STEP_BYTES <= 64 ? 4 : 2)
#define TURN_BYTES (TURN_STEPS * STEP_BYTES)

/* Multiplies one panel of each stream, for a multiple of TURN_STEPS. The streams take turns, and
 * their sums wait in memory in between. */
SPECIALISED void LOCAL(take_turns)(const int rows, const gs_ukernel_args *args, gs_streams streams,
                                   VECTOR totals[][GS_MR][VECTORS]) {
    if (B_BYTES < VECTOR_BYTES && rows > GS_STREAMED_NARROW_ROWS) return; /* Saves the code. */
    const int64_t lda = args->lda;
    const char *a = args->a;
    for (int64_t turns = args->steps / TURN_STEPS; turns > 0; turns--) {
        const char *b = streams.first;
        ROLLED for (int s = 0; s < streams.count; s++, b += streams.stride) {
            VECTOR sums[GS_MR][VECTORS];
            RELOAD(a);
            gs_prefetch_next_turn(&streams, s, TURN_BYTES);
            UNROLLED for (int r = 0; r < rows; r++) {
                UNROLLED for (int v = 0; v < VECTORS; v++) sums[r][v] = totals[s][r][v];
            }
            UNROLLED for (int64_t p = 0; p < TURN_STEPS; p++) {
                LOCAL(step)
                (rows, VECTORS, 0, a + p * sizeof(SUM_TYPE), lda, b + p * STEP_BYTES, sums);
            }
            UNROLLED for (int r = 0; r < rows; r++) {
                UNROLLED for (int v = 0; v < VECTORS; v++) totals[s][r][v] = sums[r][v];
            }
        }
        a += TURN_STEPS * sizeof(SUM_TYPE);
        streams.first += TURN_BYTES;
    }
}

/* Multiplies the steps that fill no turn, and writes the sums of one row of a panel. */
SPECIALISED void LOCAL(finish_row)(const gs_ukernel_args *args, const char *a, const char *b,
                                   VECTOR sums[][VECTORS], UNALIGNED *c) {
    ROLLED for (int64_t p = args->steps - args->steps % TURN_STEPS; p < args->steps; p++) {
        LOCAL(step)(1, VECTORS, 0, a + p * sizeof(SUM_TYPE), 0, b + p * STEP_BYTES, sums);
    }
    UNROLLED for (int v = 0; v < VECTORS; v++) {
        if (args->accumulate) sums[0][v] += c[v];
        c[v] = sums[0][v];
    }
}

TARGET static void LOCAL(streaming)(const gs_ukernel_args *in) {
    const gs_ukernel_args args = *in;
    const int64_t panels = args.cols / NR, length = gs_stream_length(panels);
    SUM_TYPE compensation[GS_MR];
    for (int64_t r = 0; r < args.rows; r++)
        compensation[r] = LOCAL(compensation)(args.a + r * args.lda, args.steps);
    for (int64_t place = 0; place < length; place++) {
        const gs_streams streams = gs_streams_at(place, args.b, panels, NR * args.ldb);
        VECTOR totals[GS_STREAMS][GS_MR][VECTORS];
        for (int s = 0; s < streams.count; s++) {
            for (int64_t r = 0; r < args.rows; r++) {
                UNROLLED for (int v = 0; v < VECTORS; v++) {
                    totals[s][r][v] = compensation[r] - (VECTOR){0};
                }
            }
        }
        WITH_CONSTANT_ROWS(args.rows, LOCAL(take_turns), &args, streams, totals);
        for (int s = 0; s < streams.count; s++)
            for (int64_t r = 0; r < args.rows; r++)
                LOCAL(finish_row)
        (&args, args.a + r * args.lda, streams.first + s * streams.stride, &totals[s][r],
         (UNALIGNED *)(args.c + r * args.ldc) + (place + s * length) * VECTORS);
    }
}

#undef STEP_BYTES
#undef TURN_STEPS
#undef TURN_BYTES
