/* Register-only loops that issue one multiply instruction as fast as a core can. */
#pragma once

#include "core/dtype.h"

typedef struct gs_peak_loop {
    const char *name;
    gs_dtype math;
    unsigned needs; /* A mask of gs_feature. */
    int operations; /* In one iteration; a multiply-add is two. */
    int cycles;     /* Roughly, for one iteration. It only sets the length of a try. */
    void (*run)(int64_t iterations);
} gs_peak_loop;

/* Ends with a NULL name. Without AVX2, the first float32 row that a CPU can run is its reference
 * loop, so the order of those rows must not change: reference_us is compared between versions. */
extern const gs_peak_loop gs_peak_loops[];

/* The first from loop on that multiplies in math with those features, or NULL. */
static inline const gs_peak_loop *gs_next_peak_loop(unsigned features, gs_dtype math,
                                                    const gs_peak_loop *loop) {
    for (; loop->name; loop++)
        if (loop->math == math && (features & loop->needs) == loop->needs) return loop;
    return NULL;
}
