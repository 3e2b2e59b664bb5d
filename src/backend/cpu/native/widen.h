/* Packs operands of 8 and 4 bits, for which no CPU kernel exists. Each piece is widened to the
 * kernel's input type, times its scales, and then packed as that type is. */
#pragma once

#include "backend/cpu/kernels/kernel.h"
#include "core/matrix.h"

/* A or B, as it is stored. Strides are in elements. */
typedef struct gs_source {
    const gs_matrix *shape;
    const uint8_t *elements;
    const void *scales;
    int64_t ld, stride;
} gs_source;

static inline bool gs_is_k_contiguous(const gs_matrix *shape) {
    return shape->transposed == shape->is_b;
}

/* Of one batch item: `lines` lines from `line`, and in each `length` values from `k`. */
typedef struct gs_region {
    int64_t item, line, lines, k, length;
} gs_region;

/* Where a region goes, and whether as by gs_pack_a or gs_pack_b. */
typedef struct gs_packed {
    gs_operand as;
    char *data;
    int64_t lda;
} gs_packed;

void gs_widen_and_pack(const gs_kernel *kernel, const gs_source *from, const gs_region *region,
                       gs_packed out);
