/* How the microkernels for few rows read B from memory.
 *
 * One core reads fastest in several long streams that take turns, a few cache lines at a time,
 * since the hardware prefetcher then runs ahead in each. On a Zen 3 a single stream gets three
 * quarters as much, however it is prefetched. So each stream is a long range of panels, and a
 * microkernel works on one panel of each. */
#pragma once

#include "backend/cpu/kernels/prefetch.h"

enum { GS_STREAMS = 4 };

typedef struct gs_streams {
    const char *first; /* Where the first stream has got to. */
    int64_t stride;    /* In bytes, to the next. */
    int count;
} gs_streams;

/* The panels in each stream. The last streams may have fewer. */
GS_INLINE int64_t gs_stream_length(int64_t panels) {
    return gs_ceil_div(panels, GS_STREAMS);
}

/* The streams that have a panel at this place in their range. */
GS_INLINE gs_streams gs_streams_at(int64_t place, const char *b, int64_t panels,
                                   int64_t panel_bytes) {
    const int64_t length = gs_stream_length(panels);
    gs_streams streams = {b + place * panel_bytes, length * panel_bytes, 1};
    while (place + streams.count * length < panels)
        streams.count++;
    return streams;
}

/* Each stream's turn prefetches a quarter of the next turn of every stream. That keeps loads in
 * flight while the core is busy multiplying. Prefetching any further ahead is slower on a Zen 3. */
GS_INLINE void gs_prefetch_next_turn(const gs_streams *streams, int stream, const int64_t bytes) {
    const int64_t share = bytes / GS_STREAMS;
    for (int64_t at = 0; at < share; at += GS_LINE_BYTES)
        for (int s = 0; s < GS_STREAMS; s++)
            __builtin_prefetch(streams->first + s * streams->stride + bytes + stream * share + at);
}
