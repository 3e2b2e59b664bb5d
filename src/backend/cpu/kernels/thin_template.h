/* The kernels that read B where it lies, as a part of format_template.h. */

#ifdef UNSIGNED_B
#define FLIP GS_TO_UNSIGNED
#else
#define FLIP 0
#endif

/* Where reading B takes all the time, so many of its stored rows are read at once. They lie far
 * apart, so that each is one long stream for the core's prefetcher. */
#define STREAMS 4

#define BAND 6 /* Steps of B that fit in the registers. */

#define UPDATE OWN(update)
#define MULTIPLY_BAND OWN(band)

/* The strip kernel turned round: some steps of B stay in registers while a row's sums pass by. */
SPECIALISED void UPDATE(const int held, const char *a, VECTOR steps[][VECTORS], char *c,
                        bool accumulate, const WORD *bias) {
    VECTOR sums[VECTORS];
    UNROLLED for (int v = 0; v < VECTORS; v++) {
        sums[v] = (VECTOR){0};
        if (accumulate) sums[v] = ((UNALIGNED *)c)[v];
        if (FLIP && bias) sums[v] += *bias;
    }
    UNROLLED for (int p = 0; p < held; p++) {
        VECTOR spread = OWN(spread)(a + p * sizeof(WORD));
        UNROLLED for (int v = 0; v < VECTORS; v++) sums[v] = MADD(sums[v], spread, steps[p][v]);
    }
    UNROLLED for (int v = 0; v < VECTORS; v++)((UNALIGNED *)c)[v] = sums[v];
}

/* A word may hold any values of k, if A's word holds the same. */
SPECIALISED void OWN(axpy_streams)(const int64_t rows, const gs_strip *given, const WORD *bias) {
    enum { HELD = STREAMS / DEPTH, VALUE_BYTES = sizeof(WORD) / DEPTH };
    const gs_strip strip = *given;
    const int64_t apart = strip.steps / HELD;
    for (int64_t k = 0; k < apart; k++) {
        char words[GS_FEW_ROWS][STREAMS * VALUE_BYTES];
        for (int64_t r = 0; r < rows; r++)
            for (int64_t s = 0; s < STREAMS; s++)
                memcpy(&words[r][s * VALUE_BYTES],
                       strip.a + r * strip.lda + (k + s * apart) * VALUE_BYTES, VALUE_BYTES);
        for (int64_t col = 0; col < strip.cols; col += COLUMNS) {
            const char *b = strip.b + k * strip.ldb + col * ELEMENT_BYTES;
            VECTOR steps[HELD][VECTORS];
            UNROLLED for (int p = 0; p < HELD; p++, b += DEPTH * apart * strip.ldb) {
                OWN(load_step)(b, apart * strip.ldb, FLIP, steps[p]);
            }
            char *c = strip.c + col * (int64_t)sizeof(WORD);
            for (int64_t r = 0; r < rows; r++, c += strip.ldc)
                UPDATE(HELD, words[r], steps, c, k > 0 || strip.accumulate,
                       k == 0 ? &bias[r] : NULL);
        }
    }
}

/* One band of one panel, for all rows. */
SPECIALISED void MULTIPLY_BAND(const gs_strip *strip, int64_t first, int64_t col, const char *b,
                               int64_t ldb, const WORD *bias, gs_fetcher *fetcher) {
    VECTOR steps[BAND][VECTORS];
    UNROLLED for (int p = 0; p < BAND; p++, b += DEPTH * ldb) {
        OWN(load_step)(b, ldb, FLIP, steps[p]);
    }
    const char *a = strip->a + first * (int64_t)sizeof(WORD);
    char *c = strip->c + col * (int64_t)sizeof(WORD);
    for (int64_t r = 0; r < strip->rows; r++, a += strip->lda, c += strip->ldc) {
        if (fetcher)
            gs_fetch_some(fetcher);
        else
            __builtin_prefetch(c + GS_LINE_BYTES);
        UPDATE(BAND, a, steps, c, first > 0 || strip->accumulate, first == 0 ? &bias[r] : NULL);
    }
}

#if VECTOR_BYTES == 64
#define AXPY_SLICE (2 * BAND)

/* A band is up to 24 lines, too many to ask for at once. */
SPECIALISED void OWN(axpy_bands)(const gs_strip *given, const WORD *bias) {
    const gs_strip strip = *given;
    gs_fetcher fetcher =
        gs_start_fetching(given->ahead, strip.cols / COLUMNS * (strip.steps / BAND) * strip.rows);
    for (int64_t col = 0; col < strip.cols; col += COLUMNS)
        for (int64_t first = 0; first < strip.steps; first += BAND)
            MULTIPLY_BAND(&strip, first, col,
                          strip.b + first * DEPTH * strip.ldb + col * ELEMENT_BYTES, strip.ldb,
                          bias, &fetcher);
}

#else
#define AXPY_SLICE (32 * BAND)

/* Cores with narrow vectors have small caches, which would lose what was fetched a block ahead. */
SPECIALISED void OWN(axpy_bands)(const gs_strip *given, const WORD *bias) {
    enum { LEAD_BYTES = 512, ROWS = BAND * DEPTH };
    const gs_strip strip = *given;
    _Static_assert(GS_LINE_BYTES % (COLUMNS * ELEMENT_BYTES) == 0, "a line is whole panels");
    const int64_t row_bytes = strip.cols * ELEMENT_BYTES;
    for (int64_t first = 0; first < strip.steps; first += BAND) {
        for (int64_t at = 0; at < row_bytes; at += GS_LINE_BYTES) {
            const char *b = strip.b + first * DEPTH * strip.ldb + at;
            int64_t ldb = strip.ldb;
            int64_t lead = LEAD_BYTES + (at + LEAD_BYTES < row_bytes ? 0 : ROWS * ldb - row_bytes);
            UNROLLED for (int k = 0; k < ROWS; k++) __builtin_prefetch(b + k * ldb + lead, 0, 2);
            /* So many rows may share a set of L1, and each line serves several panels. */
            char lines[ROWS][GS_LINE_BYTES];
            int64_t bytes = gs_min(GS_LINE_BYTES, row_bytes - at);
            if (DEPTH > 1 && bytes == GS_LINE_BYTES) {
                for (int k = 0; k < ROWS; k++)
                    memcpy(lines[k], b + k * ldb, GS_LINE_BYTES);
                b = (const char *)lines;
                ldb = GS_LINE_BYTES;
            }
            for (int64_t i = 0; i < bytes; i += COLUMNS * ELEMENT_BYTES)
                MULTIPLY_BAND(&strip, first, (at + i) / ELEMENT_BYTES, b + i, ldb, bias, NULL);
        }
    }
}

#endif

TARGET static void OWN(axpy)(const gs_strip *strip) {
    WORD bias[GS_MAX_STRIP_ROWS];
    for (int64_t r = 0; r < strip->rows; r++)
        bias[r] = OWN(bias)(strip->a + r * strip->lda, strip->steps);
    if (strip->rows == 1)
        OWN(axpy_streams)(1, strip, bias);
    else if (strip->rows <= GS_FEW_ROWS)
        OWN(axpy_streams)(strip->rows, strip, bias);
    else
        OWN(axpy_bands)(strip, bias);
}

TARGET static void OWN(dot)(const gs_strip *given) {
    const gs_strip strip = *given;
    const WORD bias = OWN(bias)(strip.a, strip.steps);
    /* Odd, so that the streams are not a large power of two apart. */
    const int64_t apart = gs_ceil_div(strip.cols, STREAMS) | 1;
    for (int64_t col = 0; col < apart; col++) {
        const char *b[STREAMS];
        VECTOR sums[STREAMS];
        UNROLLED for (int s = 0; s < STREAMS; s++) {
            b[s] = strip.b + gs_min(col + s * apart, strip.cols - 1) * strip.ldb;
            sums[s] = (VECTOR){0};
        }
        for (int64_t p = 0; p < strip.steps; p += LANES) {
            VECTOR words = *(const UNALIGNED *)(strip.a + p * (int64_t)sizeof(WORD));
            UNROLLED for (int s = 0; s < STREAMS; s++) {
                VECTOR stored = (VECTOR)ALONG(b[s] + p * DEPTH * ELEMENT_BYTES);
                sums[s] = MADD(sums[s], words, OWN(flipped)(stored, FLIP));
            }
        }
        UNROLLED for (int s = 0; s < STREAMS; s++) {
            if (col + s * apart >= strip.cols) continue;
            WORD *c = (WORD *)strip.c + col + s * apart;
            *c = OWN(total)(sums[s]) + bias + (strip.accumulate ? *c : 0);
        }
    }
}

#undef FLIP
