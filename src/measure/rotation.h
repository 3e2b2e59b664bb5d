/* Which operands are rotated to keep them out of the cache, and through how many copies. */
#pragma once

#include "backend/backend.h"

typedef struct gs_rotation {
    bool rotates[GS_OPERAND_COUNT];
    int64_t copies[GS_OPERAND_COUNT];
    int64_t sets; /* The copies of whichever operands rotate. */
    int64_t step; /* From one launch's set to the next. It visits all before any comes again. */
    int64_t rotated_bytes;
    double total_bytes; /* A double, as an absurd case can overflow. */
} gs_rotation;

gs_rotation gs_plan_rotation(const gs_product *shapes, gs_cache cache,
                             const gs_device_info *device);
