/* Register-only loops that issue one multiply instruction as fast as a core can. */
#pragma once

#include "model/dtype.h"

typedef struct gs_peak_loop {
    const char *name;
    gs_dtype math;
    unsigned needs; /* A mask of gs_feature. */
    int operations; /* In one iteration; a multiply-add is two. */
    int cycles;     /* For one iteration, on a usual core. */
    void (*run)(int64_t iterations);
} gs_peak_loop;

/* Ends with a NULL name. Without AVX2, the first float32 row that a CPU can run is its reference
 * loop, so the order of those rows must not change: reference_us is compared between versions. */
extern const gs_peak_loop gs_peak_loops[];

/* The first loop, from `loop` on, that multiplies in math and runs with features, or NULL.
 * GS_INT4 stands for int8 times narrower codes, which the int8 loops can multiply too. */
static inline const gs_peak_loop *gs_next_peak_loop(unsigned features, gs_dtype math,
                                                    const gs_peak_loop *loop) {
    for (; loop->name; loop++) {
        bool multiplies = loop->math == math || (math == GS_INT4 && loop->math == GS_INT8);
        if (multiplies && (features & loop->needs) == loop->needs) return loop;
    }
    return NULL;
}
