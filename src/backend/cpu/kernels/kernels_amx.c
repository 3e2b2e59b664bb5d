/* Strips of up to 32 rows on Intel's tile unit. A tile is 16 rows of 16 words, so the panels of the
 * AVX-512 formats are already what it reads.
 *
 * Tiles 0 and 1 hold the sums of the upper rows, 2 and 3 of the lower; 4 and 5 hold A, 6 and 7 B.
 */
#include "backend/cpu/kernels/members.h"

#include <immintrin.h>
#include <stdalign.h>

#define AMX GS_TARGET("amx-tile,amx-bf16,amx-int8")

enum { SIDE = 16, WORD_BYTES = 4, ROW_BYTES = SIDE * WORD_BYTES, COLUMNS = 64 };

typedef struct tile_config {
    alignas(64) uint8_t palette;
    uint8_t reserved[15];
    uint16_t row_bytes[16];
    uint8_t rows[16];
} tile_config;

/* GCC's tile intrinsics do not tell it what memory they touch. */
#define PUBLISH(address) __asm__ volatile("" : : "r"(address) : "memory")

AMX static void configure(int64_t rows) {
    uint8_t upper = (uint8_t)gs_min(rows, SIDE);
    uint8_t lower = (uint8_t)(rows - upper);
    tile_config config = {.palette = 1,
                          .rows = {upper, upper, lower, lower, upper, lower, SIDE, SIDE}};
    for (int tile = 0; tile < 8; tile++)
        config.row_bytes[tile] = config.rows[tile] ? ROW_BYTES : 0;
    PUBLISH(&config);
    _tile_loadconfig(&config);
    PUBLISH(&config);
}

/* Tile numbers must be literals. */
#define START(tile, c)                                                                             \
    if (strip->accumulate)                                                                         \
        _tile_loadd(tile, c, strip->ldc);                                                          \
    else                                                                                           \
        _tile_zero(tile)
#define MULTIPLY(sums, a, b)                                                                       \
    if (floats)                                                                                    \
        _tile_dpbf16ps(sums, a, b);                                                                \
    else                                                                                           \
        _tile_dpbssd(sums, a, b)

/* The 16 columns from col on and, if wide, the next 16. */
AMX GS_INLINE void multiply_tiles(const bool floats, const bool tall, const bool wide,
                                  const gs_strip *strip, int64_t col, gs_fetcher *fetcher) {
    int64_t panel = col - col % COLUMNS;
    int64_t ldb = gs_min(COLUMNS, strip->cols - panel) * WORD_BYTES;
    const char *a = strip->a;
    const char *b = strip->b + (panel * strip->steps + col - panel) * WORD_BYTES;
    char *upper = strip->c + col * WORD_BYTES;
    char *lower = tall ? upper + SIDE * strip->ldc : NULL;
    START(0, upper);
    if (wide) {
        START(1, upper + ROW_BYTES);
    }
    if (tall) {
        START(2, lower);
    }
    if (tall && wide) {
        START(3, lower + ROW_BYTES);
    }
    for (int64_t p = 0; p < strip->steps; p += SIDE, a += ROW_BYTES, b += SIDE * ldb) {
        _tile_loadd(4, a, strip->lda);
        _tile_stream_loadd(6, b, ldb); /* Passes through L1 without evicting A. */
        MULTIPLY(0, 4, 6);
        if (wide) {
            _tile_stream_loadd(7, b + ROW_BYTES, ldb);
            MULTIPLY(1, 4, 7);
        }
        if (tall) {
            _tile_loadd(5, a + SIDE * strip->lda, strip->lda);
            MULTIPLY(2, 5, 6);
        }
        if (tall && wide) {
            MULTIPLY(3, 5, 7);
        }
        gs_fetch_some(fetcher);
    }
    _tile_stored(0, upper, strip->ldc);
    if (wide) _tile_stored(1, upper + ROW_BYTES, strip->ldc);
    if (tall) _tile_stored(2, lower, strip->ldc);
    if (tall && wide) _tile_stored(3, lower + ROW_BYTES, strip->ldc);
}

AMX GS_INLINE void multiply_strip(const bool floats, const gs_strip *strip) {
    enum { PAIR = 2 * SIDE };
    configure(strip->rows);
    gs_fetcher fetcher =
        gs_start_fetching(strip->ahead, gs_ceil_div(strip->cols, PAIR) * strip->steps / SIDE);
    for (int64_t col = 0; col < strip->cols; col += PAIR)
        multiply_tiles(floats, strip->rows > SIDE, strip->cols - col > SIDE, strip, col, &fetcher);
    /* Otherwise Linux saves the tiles on every switch, and the core cannot sleep deeply. */
    _tile_release();
    PUBLISH(strip->c);
}

AMX void gs_strip_bf16_amx(const gs_strip *strip) {
    multiply_strip(true, strip);
}

AMX void gs_strip_i8_amx(const gs_strip *strip) {
    multiply_strip(false, strip);
}
