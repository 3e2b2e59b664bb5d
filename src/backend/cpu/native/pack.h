/* Packs blocks of A and B, in either storage order, into the layouts that the microkernels read. */
#pragma once

#include "backend/cpu/kernels/kernel.h"
#include "model/matrix.h"

/* A block to pack. Here `mn` indexes the rows of A or the columns of B. */
typedef struct gs_pack_source {
    const char *data; /* The block's first element. */
    int64_t ld;       /* In bytes. */
    bool k_major;
    int64_t mn_count, k;
} gs_pack_source;

/* The steps that k values pack into, including the zero padding that the microkernel needs. */
static inline int64_t gs_packed_steps(const gs_kernel *kernel, int64_t k) {
    return gs_round_up(gs_ceil_div(k, kernel->format->kr), kernel->tile->step_multiple);
}

/* Writes row r to out + r * lda bytes, and may write up to a vector past the row's end. */
void gs_pack_a(const gs_kernel *kernel, const gs_pack_source *source, char *out, int64_t lda);

/* Fills panels that are panel_steps long, starting at their step first_step. */
void gs_pack_b(const gs_kernel *kernel, const gs_pack_source *source, char *out,
               int64_t panel_steps, int64_t first_step);

/* A or B, as it is stored. Strides are in elements. */
typedef struct gs_stored_operand {
    const gs_matrix *shape;
    const uint8_t *elements;
    const void *scales, *zero_points;
    int64_t ld, stride;
    int64_t item; /* The batch item or group to read. */
} gs_stored_operand;

static inline bool gs_is_k_major(const gs_matrix *shape) {
    return shape->transposed == shape->is_b;
}

/* A block of an operand: mn_count rows or columns from mn, by k_count values from k. */
typedef struct gs_region {
    int64_t mn, mn_count, k, k_count;
} gs_region;

/* The memory that holds a region. */
static inline gs_prefetch_region gs_stored_bytes(const gs_stored_operand *from, gs_region region) {
    const gs_dtype type = from->shape->type;
    int64_t bits = gs_dtypes[type].bits;
    bool k_major = gs_is_k_major(from->shape);
    int64_t first = from->item * from->stride +
                    (k_major ? region.mn * from->ld + region.k : region.k * from->ld + region.mn);
    if (gs_is_gguf(type))
        return (gs_prefetch_region){(const char *)from->elements + gs_bytes_of(type, first),
                                    region.mn_count, gs_bytes_of(type, region.k_count),
                                    gs_bytes_of(type, from->ld)};
    return (gs_prefetch_region){
        (const char *)from->elements + first * bits / 8, k_major ? region.mn_count : region.k_count,
        (k_major ? region.k_count : region.mn_count) * bits / 8, from->ld * bits / 8};
}

/* Where a region is packed to, and whether in the layout of gs_pack_a or gs_pack_b. */
typedef struct gs_pack_target {
    gs_operand as;
    char *data;
    int64_t lda;
} gs_pack_target;

/* Packs an operand of 8- or 4-bit floats, for which no microkernel exists. Each chunk is widened to
 * the kernel's input type, multiplied by its scales, and then packed as that type. */
void gs_widen_and_pack(const gs_kernel *kernel, const gs_stored_operand *from,
                       const gs_region *region, gs_pack_target out);

static inline void gs_pack(const gs_kernel *kernel, const gs_stored_operand *from, gs_region region,
                           gs_pack_target out) {
    if (from->shape->type != kernel->input) {
        gs_widen_and_pack(kernel, from, &region, out);
        return;
    }
    gs_prefetch_region in_memory = gs_stored_bytes(from, region);
    gs_pack_source source = {in_memory.first, in_memory.ld, gs_is_k_major(from->shape),
                             region.mn_count, region.k_count};
    if (out.as == GS_A)
        gs_pack_a(kernel, &source, out.data, out.lda);
    else
        gs_pack_b(kernel, &source, out.data, gs_packed_steps(kernel, region.k_count), 0);
}
