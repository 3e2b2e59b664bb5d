/* Reads the codes and scales of weight panels, in vectors that suit any instruction set. Besides
 * VECTOR_BYTES and VECTORS, the includer defines
 *
 *   WEIGHT_TARGET            the attributes of these functions
 *   WEIGHT_MADD(s, a, b)     s + a * b, for vectors of floats
 *   LOOK_UP(table, indices)  each byte of indices, from 0 to 15, replaced by that byte of the
 *                            table, which repeats every 16 bytes
 *   FROM_FLOAT16(pairs, i)   the floats of the float16 codes in half i of each lane
 */
#pragma once

#include "backend/cpu/kernels/unrolling.h"

#include <stdalign.h>

typedef float floats __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));
typedef int32_t ints __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));

enum { WEIGHT_NR = VECTORS * VECTOR_BYTES / 4, QUADS = GS_RUN_K / 4 };

#define TARGET WEIGHT_TARGET

SPECIALISED floats to_floats(words integers) {
    return __builtin_convertvector((ints)integers, floats);
}

TARGET GS_INLINE words broadcast_word(const char *address) {
    uint32_t word;
    memcpy(&word, address, sizeof word);
    return word - (words){0};
}

/* A float16, e5m2 or e4m3 code in the top bits of each lane, with zeros below it. No step makes a
 * subnormal float, which would be slow. */
SPECIALISED floats small_floats(words codes, const int exponent_bits) {
    const uint32_t bias = (1U << (exponent_bits - 1)) - 1;
    const int32_t first_not_finite = exponent_bits == 5 ? 31 << 23 : 0x7F << 20;
    ints magnitude = (ints)((codes & 0x7FFFFFFF) >> (8 - exponent_bits));
    floats normal = (floats)((words)magnitude + ((127 - bias) << 23));
    floats subnormal = normal + normal - 2.0F / (float)(1 << bias);
    words is_subnormal = (words)(magnitude < 1 << 23);
    words bits = ((words)subnormal & is_subnormal) | ((words)normal & ~is_subnormal);
    return (floats)(bits | ((words)(magnitude >= first_not_finite) & 0x7F800000) |
                    (codes & 0x80000000));
}

/* One quad of one vector of columns. `run` points to that vector's first word. */
SPECIALISED words load_quad(const gs_weight_code code, const words *run, int64_t quad) {
    static const uint8_t e2m1[64] = {
#define SIXTEEN 12, 13, 14, 15, 16, 18, 20, 24, 12, 11, 10, 9, 8, 6, 4, 0
        SIXTEEN, SIXTEEN, SIXTEEN, SIXTEEN
#undef SIXTEEN
    };
    if (gs_run_words(code) == QUADS) return run[quad * VECTORS];
    if (code == GS_CODE_6_BITS && quad < 3) return run[quad * VECTORS] & 0x3F3F3F3F;
    if (code == GS_CODE_6_BITS)
        return (run[0] >> 6 & 0x03030303) | (run[VECTORS] >> 4 & 0x0C0C0C0C) |
               (run[(ptrdiff_t)2 * VECTORS] >> 2 & 0x30303030);
    words nibbles = run[(quad >> 1) * VECTORS] >> (int)(4 * (quad & 1)) & 0x0F0F0F0F;
    if (code == GS_CODE_4_BITS) return nibbles;
    words table;
    memcpy(&table, e2m1, sizeof table);
    return (words)LOOK_UP(table, nibbles);
}

/* In one block, value = scale * code + offset. */
typedef struct block_scales {
    alignas(VECTOR_BYTES) floats scale[VECTORS], offset[VECTORS];
} block_scales;

/* With one to spare, so that those of several streams lie in different sets of L1. */
typedef block_scales superblock_scales[GS_SUPERBLOCK_K / GS_RUN_K + 1];

SPECIALISED int scales_in_word(const gs_weight_header kind) {
    if (kind == GS_HEADER_NONE || kind == GS_HEADER_FLOAT32) return 1;
    return kind == GS_HEADER_FLOAT16 || kind == GS_HEADER_ZERO_POINTS ? 2 : 4;
}

/* Scale i of those in a word, without the superblock's own scale, which Q4_K and Q6_K have. */
SPECIALISED floats load_scale(const gs_weight_header kind, const words *word, const int i) {
    if (kind == GS_HEADER_NONE) return 1 - (floats){0};
    if (kind == GS_HEADER_FLOAT32) return (floats)*word;
    if (scales_in_word(kind) == 2) return FROM_FLOAT16(*word, i);
    words byte = *word >> 8 * i & 255;
    if (kind == GS_HEADER_Q4_K) return to_floats(byte);
    if (kind == GS_HEADER_Q6_K) return to_floats((words)((ints)(byte << 24) >> 24));
    if (kind == GS_HEADER_E4M3) return small_floats(byte << 24, 4);
    /* The least code is a subnormal float, and the greatest is NaN. */
    return (floats)(byte << 23 | ((words)((byte == 0) | (byte == 0xFF)) & 0x400000));
}

/* One vector of columns. It decodes whole words, and so may fill blocks past the last. */
SPECIALISED void decode_header(const gs_weight_header kind, const gs_weight_format *format,
                               const words *header, const int v, int64_t blocks, float zero,
                               block_scales *restrict out) {
    const int in_word = scales_in_word(kind);
    floats unit = (format->code == GS_CODE_E2M1 ? 0.5F : 1) - (floats){0};
    if (kind == GS_HEADER_Q4_K || kind == GS_HEADER_Q6_K) unit = FROM_FLOAT16(header[v], 0);
    const words *word = header + (ptrdiff_t)format->first_scale * VECTORS + v;
    ROLLED for (int64_t block = 0; block < blocks; block += in_word, word += VECTORS) {
        UNROLLED for (int i = 0; i < in_word; i++) {
            floats scale = load_scale(kind, word, i);
            if (in_word == 4) scale *= unit;
            out[block + i].scale[v] = scale;
        }
    }
    if (kind != GS_HEADER_Q4_K && kind != GS_HEADER_ZERO_POINTS) {
        if (zero == 0) return;
        ROLLED for (int64_t block = 0; block < blocks; block++) {
            out[block].offset[v] = -zero * out[block].scale[v];
        }
        return;
    }
    word = header + (ptrdiff_t)format->first_zero * VECTORS + v;
    ROLLED for (int64_t block = 0; block < blocks; block += 4, word += VECTORS) {
        UNROLLED for (int i = 0; i < 4; i++) {
            if (block + i == blocks) break;
            floats scale = out[block + i].scale[v];
            floats step = scale;
            if (kind == GS_HEADER_Q4_K) step = FROM_FLOAT16(header[v], 1);
            out[block + i].offset[v] =
                WEIGHT_MADD(-zero * scale, -step, to_floats(*word >> 8 * i & 255));
        }
    }
}

/* Decodes the header of a superblock of k values, for a caller that subtracts `taken_off` from each
 * code. If that leaves all the offsets 0, they are not written. */
TARGET __attribute__((noinline, unused)) static void load_header(const gs_weight_format *weights,
                                                                 const words *header, int64_t k,
                                                                 int taken_off, block_scales *out) {
    const gs_weight_format format = *weights;
    const int zero = (format.code == GS_CODE_E2M1 ? GS_E2M1_ZERO : format.zero) - taken_off;
    const int64_t blocks = (k + format.block_k - 1) >> __builtin_ctz((unsigned)format.block_k);
    UNROLLED for (gs_weight_header kind = 0; kind < GS_WEIGHT_HEADERS; kind++) {
        if (kind != format.header) continue;
        ROLLED for (int v = 0; v < VECTORS; v++) {
            decode_header(kind, &format, header, v, blocks, (float)zero, out);
        }
    }
}

/* What multiplying one slice of one panel reads. */
typedef struct slice {
    const char *a;
    int64_t lda;
    const words *b;
    const block_scales *block;
    int64_t k;
} slice;

/* A superblock of k values, of which a whole one has that many slices. */
typedef struct superblock {
    slice first;
    int64_t k, slices;
    int block_shift;
} superblock;

SPECIALISED superblock first_superblock(const gs_ukernel_args *args) {
    int64_t slice_k = gs_slice_k(args->weights);
    return (superblock){.first = {.a = args->a, .lda = args->lda, .k = slice_k},
                        .slices = GS_SUPERBLOCK_K / slice_k,
                        .block_shift = __builtin_ctz((unsigned)args->weights->block_k)};
}

/* The sums of one row of a panel. */
typedef float aligned_floats __attribute__((vector_size(VECTOR_BYTES)));
typedef aligned_floats row_sums[VECTORS];

/* Calls a function whose first parameter must be a constant, from 1 to GS_WEIGHT_MR. */
#define WITH_WEIGHT_ROWS(rows, function, ...)                                                      \
    ((rows) == 4   ? function(4, __VA_ARGS__)                                                      \
     : (rows) == 3 ? function(3, __VA_ARGS__)                                                      \
     : (rows) == 2 ? function(2, __VA_ARGS__)                                                      \
                   : function(1, __VA_ARGS__))

SPECIALISED void start_sums(const gs_ukernel_args *args, int64_t col, row_sums *sums) {
    for (int64_t r = 0; r < args->rows; r++) {
        UNROLLED for (int v = 0; v < VECTORS; v++) sums[r][v] = (floats){0};
        __builtin_prefetch(args->c + r * args->ldc + col * 4, 1);
    }
}

SPECIALISED void store_sums(const gs_ukernel_args *args, int64_t col, row_sums *sums) {
    for (int64_t r = 0; r < args->rows; r++) {
        floats *c = (floats *)(args->c + r * args->ldc + col * 4);
        UNROLLED for (int v = 0; v < VECTORS; v++) {
            if (args->accumulate) sums[r][v] += c[v];
            c[v] = sums[r][v];
        }
    }
}

#undef TARGET
