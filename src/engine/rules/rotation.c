#include "engine/rules/rotation.h"

#include <math.h>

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

/* A bias is among the weights. */
static bool rotates(gs_cache cache, int operand) {
    return cache == GS_CACHE_COLD ||
           (cache == GS_CACHE_WEIGHTS && (operand == GS_B || operand == GS_BIAS));
}

gs_footprint gs_footprint_of(const gs_case *problem, int64_t packed_bytes) {
    gs_product shapes = gs_case_matrices(problem);
    gs_footprint bytes = {0};
    for (gs_operand i = 0; i < GS_OPERAND_COUNT; i++) {
        const gs_matrix *shape = gs_matrix_of(&shapes, i);
        bool is_partly_used = shape->padding > 0 || problem->op == GS_OP_GROUPED_GEMM;
        bytes.allocated[i] = gs_matrix_bytes(shape);
        bytes.used[i] = is_partly_used ? gs_operand_bytes(problem, i) : bytes.allocated[i];
    }
    if (packed_bytes == 0) return bytes;
    /* Some libraries ask for far more than they fill. */
    bytes.allocated[GS_B] = packed_bytes;
    bytes.used[GS_B] = gs_min(packed_bytes, bytes.used[GS_B]);
    return bytes;
}

enum { CACHE_LINE = 64 }; /* Tiny operands fill the cache by whole lines. */

/* The bytes in one set, of the operands that rotate or of those that do not. */
static double set_bytes(const int64_t *bytes, const gs_rotation *rotation, bool rotating) {
    double total = 0;
    for (int i = 0; i < GS_OPERAND_COUNT; i++)
        if (rotation->rotates[i] == rotating)
            total += (double)gs_ceil_div(bytes[i], CACHE_LINE) * CACHE_LINE;
    return total;
}

static gs_rotation rotate(const gs_footprint *bytes, gs_rotation out, double sets) {
    out.sets = (int64_t)fmax(1, sets);
    out.step = scattering_step(out.sets);
    out.rotated_bytes =
        (int64_t)fmin((double)out.sets * set_bytes(bytes->used, &out, true), 0x1p62);
    out.total_bytes = (double)out.sets * set_bytes(bytes->allocated, &out, true) +
                      set_bytes(bytes->allocated, &out, false);
    for (int i = 0; i < GS_OPERAND_COUNT; i++)
        out.copies[i] = out.rotates[i] ? out.sets : 1;
    return out;
}

gs_rotation gs_plan_rotation(const gs_footprint *bytes, gs_cache cache,
                             const gs_device_info *device, double spare_bytes) {
    /* Where launches use little of each copy, the copies take up to this many times the usual
     * memory, or more until the used bytes are this many times the cache. */
    const double most_memory = 8, least_caches = 4;
    gs_rotation out = {0};
    for (int i = 0; i < GS_OPERAND_COUNT; i++)
        out.rotates[i] =
            device->cache_bytes > 0 && rotates(cache, i) && !(i == GS_C && bytes->has_one_c);
    double used = set_bytes(bytes->used, &out, true);
    double allocated = set_bytes(bytes->allocated, &out, true);
    if (used == 0) return rotate(bytes, out, 1);
    double fitting = floor((spare_bytes - set_bytes(bytes->allocated, &out, false)) / allocated);
    double sets = ceil((double)device->rotation_bytes / used);
    if (allocated > used) {
        double usual_sets = ceil((double)device->rotation_bytes / allocated);
        double enough = fmax(most_memory * (double)device->rotation_bytes / allocated,
                             ceil(least_caches * (double)device->cache_bytes / used));
        sets = fmax(usual_sets, fmin(sets, fmin(enough, fitting)));
    }
    return rotate(bytes, out, fmin(fmax(sets, fitting >= 2 ? 2 : 1), (double)device->max_copies));
}

bool gs_runs_from_cache(const gs_case *problem, gs_cache cache, const gs_device_info *device) {
    if (!gs_has_operands(problem)) return true;
    double kept = 0;
    double rotated = 0;
    for (gs_operand i = 0; i < GS_OPERAND_COUNT; i++)
        *(rotates(cache, i) ? &rotated : &kept) += (double)gs_operand_bytes(problem, i);
    /* A cache keeps a good part of up to twice its size. */
    return kept > rotated && kept < 2 * (double)device->cache_bytes;
}

gs_rotation gs_plan_filling_rotation(const gs_footprint *bytes, gs_cache cache,
                                     const gs_device_info *device, double free_bytes) {
    /* The remaining memory is for what a library allocates once it runs. */
    const double filled_share = 0.9;
    /* With more sets, a soak of a small shape would check each copy too seldom. */
    enum { MOST_SETS = 1024 };
    gs_rotation usual = gs_plan_rotation(bytes, cache, device, 0);
    if (usual.rotated_bytes == 0) return usual;
    double fitting = (filled_share * free_bytes - set_bytes(bytes->allocated, &usual, false)) /
                     set_bytes(bytes->allocated, &usual, true);
    return rotate(bytes, usual,
                  fmin(fitting, (double)gs_min(gs_max(MOST_SETS, usual.sets), device->max_copies)));
}
