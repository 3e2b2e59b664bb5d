/* Which operands are rotated to keep them out of the cache, and through how many copies. */
#pragma once

#include "backend/backend.h"

/* One copy of each operand. A launch uses less than all of it if there is padding, or a group
 * without rows; and only what it uses displaces anything from a cache. */
typedef struct gs_footprint {
    int64_t allocated[GS_OPERAND_COUNT], used[GS_OPERAND_COUNT];
    bool has_one_c; /* Launches write to memory of their own, so there is no C to rotate. */
} gs_footprint;

/* packed_bytes is 0 unless B is packed. */
gs_footprint gs_footprint_of(const gs_case *problem, int64_t packed_bytes);

typedef struct gs_rotation {
    bool rotates[GS_OPERAND_COUNT];
    int64_t copies[GS_OPERAND_COUNT];
    int64_t sets; /* The copies of whichever operands rotate. */
    int64_t step; /* From one launch's set to the next. Every set is used before any repeats. */
    int64_t rotated_bytes; /* That launches use. */
    double total_bytes;    /* A double, as an absurd case can overflow. */
} gs_rotation;

/* Operands that are larger than the cache still get a second set, since the cache keeps a part of
 * them from one launch to the next, but only if all then fit in spare_bytes. */
gs_rotation gs_plan_rotation(const gs_footprint *bytes, gs_cache cache,
                             const gs_device_info *device, double spare_bytes);

/* Whether most of the case's bytes stay cached between launches, so that it has no memory roof. */
bool gs_runs_from_cache(const gs_case *problem, gs_cache cache, const gs_device_info *device);

/* Rotates the same operands through as many copies as fit in most of free_bytes, so that a soak
 * tests the memory too. */
gs_rotation gs_plan_filling_rotation(const gs_footprint *bytes, gs_cache cache,
                                     const gs_device_info *device, double free_bytes);
