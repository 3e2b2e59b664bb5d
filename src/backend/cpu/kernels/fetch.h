/* Prefetching spread evenly over a kernel's arithmetic, so that memory and the multipliers work at
 * the same time. A burst would stall the core, and its own prefetcher stops at each row's end. */
#pragma once

#include <stdint.h>

/* `rows` runs of `bytes`, each ld bytes from the last. */
typedef struct gs_span {
    const char *first;
    int64_t rows, bytes, ld;
} gs_span;

enum { GS_LINE_BYTES = 64, GS_CREDIT_PER_LINE = 1 << 12 };

typedef struct gs_fetcher {
    const char *at, *row_end;
    int64_t credit, rate, rows_left;
    const gs_span *span, *last;
} gs_fetcher;

#define GS_INLINE __attribute__((always_inline)) static inline

GS_INLINE int64_t gs_lines_in(const gs_span *span) {
    int64_t skew = (int64_t)(((uintptr_t)span->first | (uintptr_t)span->ld) % GS_LINE_BYTES);
    return span->rows * ((span->bytes + GS_LINE_BYTES - 1) / GS_LINE_BYTES + (skew != 0));
}

GS_INLINE void gs_fetch_row(gs_fetcher *fetcher, const char *row) {
    fetcher->at = row - (uintptr_t)row % GS_LINE_BYTES;
    fetcher->row_end = row + fetcher->span->bytes;
}

GS_INLINE void gs_fetch_span(gs_fetcher *fetcher, const gs_span *span) {
    fetcher->span = span;
    fetcher->rows_left = span->rows;
    gs_fetch_row(fetcher, span->first);
}

/* Covers both spans in `ticks` calls of gs_fetch_some. */
GS_INLINE gs_fetcher gs_start_fetching(const gs_span spans[2], int64_t ticks) {
    int64_t lines = gs_lines_in(&spans[0]) + gs_lines_in(&spans[1]);
    gs_fetcher fetcher = {.last = &spans[spans[1].rows > 0]};
    if (lines == 0 || ticks == 0) return fetcher;
    fetcher.rate = lines * GS_CREDIT_PER_LINE / ticks + 1;
    gs_fetch_span(&fetcher, &spans[spans[0].rows == 0]);
    return fetcher;
}

GS_INLINE void gs_fetch_some(gs_fetcher *fetcher) {
    for (fetcher->credit += fetcher->rate; fetcher->credit >= GS_CREDIT_PER_LINE;) {
        __builtin_prefetch(fetcher->at, 0, 2);
        fetcher->credit -= GS_CREDIT_PER_LINE;
        fetcher->at += GS_LINE_BYTES;
        if (__builtin_expect(fetcher->at < fetcher->row_end, 1)) continue;
        if (--fetcher->rows_left > 0)
            gs_fetch_row(fetcher, fetcher->row_end - fetcher->span->bytes + fetcher->span->ld);
        else if (fetcher->span != fetcher->last)
            gs_fetch_span(fetcher, fetcher->last);
        else
            fetcher->credit = fetcher->rate = 0;
    }
}

GS_INLINE void gs_fetch_now(gs_span span) {
    for (int64_t row = 0; row < span.rows; row++)
        for (int64_t at = 0; at < span.bytes; at += GS_LINE_BYTES)
            __builtin_prefetch(span.first + row * span.ld + at, 0, 2);
}
