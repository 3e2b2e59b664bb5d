#include "measure/rotation.h"

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Neighbouring copies would be prefetched by the launch before, so jump far. */
static int64_t scattering_step(int64_t sets) {
    int64_t step = gs_max(1, sets * 5 / 13);
    while (common_divisor(sets, step) != 1)
        step++;
    return step;
}

gs_rotation gs_plan_rotation(const gs_product *shapes, gs_cache cache,
                             const gs_device_info *device) {
    enum { CACHE_LINE = 64 };
    const int64_t bytes[] = {gs_matrix_bytes(&shapes->a), gs_matrix_bytes(&shapes->b),
                             gs_matrix_bytes(&shapes->c)};
    gs_rotation out = {.sets = 1};
    int64_t lines = 0; /* Tiny operands fill the cache by whole lines. */
    for (int i = 0; i < GS_OPERAND_COUNT; i++) {
        out.rotates[i] = device->cache_bytes > 0 &&
                         (cache == GS_CACHE_COLD || (cache == GS_CACHE_WEIGHTS && i == GS_B));
        lines += out.rotates[i] ? gs_ceil_div(bytes[i], CACHE_LINE) : 0;
    }
    if (lines > 0)
        out.sets = gs_clamp(gs_ceil_div(device->rotation_bytes / CACHE_LINE, lines), 1,
                            device->max_copies);
    out.step = scattering_step(out.sets);
    out.rotated_bytes = gs_min(out.sets * lines, INT64_MAX / CACHE_LINE) * CACHE_LINE;
    for (int i = 0; i < GS_OPERAND_COUNT; i++) {
        out.copies[i] = out.rotates[i] ? out.sets : 1;
        out.total_bytes +=
            (double)out.copies[i] * (double)gs_ceil_div(bytes[i], CACHE_LINE) * CACHE_LINE;
    }
    return out;
}
