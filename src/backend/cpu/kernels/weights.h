/* Weight panels: how a quantised B lies in memory for the microkernels, whatever its type.
 *
 * As in every panel, each of nr columns has one lane of 32 bits, so word w of column j is at lane
 * w * nr + j. A column is a series of superblocks of 256 k. Each has a header with its scales, and
 * then its codes in runs of 16 k. The last superblock may be shorter, and is padded with zeros to a
 * multiple of 32 k. All the arithmetic is lane by lane, with no shuffle and no horizontal sum.
 *
 * A quad is four codes of consecutive k, one in each byte of a word, as integer dot products take
 * them. The four quads of a run are stored in
 *
 *   8 bits   four words
 *   6 bits   three words; the top two bits of their bytes make up the fourth quad, lowest first
 *   4 bits   two words, each with one quad in its low nibbles and the next in its high nibbles
 */
#pragma once

#include "base/base.h"

enum {
    GS_SUPERBLOCK_K = 256,
    GS_RUN_K = 16,
    GS_WEIGHT_K_MULTIPLE = 32,
    GS_WEIGHT_MR = 4,        /* Rows of the tile of a microkernel that reads weight panels. */
    GS_DEQUANTISED_ROWS = 8, /* With more rows, it pays to expand a block once for all of them. */
    GS_INTEGER_MR = 64,      /* The most rows of one call of an integer microkernel. */
};

/* Integer codes are unsigned: int8 is stored with 128 added. */
typedef enum gs_weight_code {
    GS_CODE_4_BITS,
    GS_CODE_6_BITS,
    GS_CODE_8_BITS,
    GS_CODE_E2M1,
    GS_CODE_E4M3,
    GS_CODE_E5M2,
} gs_weight_code;

/* What a header holds for each block. A value is scale * (code - zero), except in Q4_K. */
typedef enum gs_weight_header {
    GS_HEADER_NONE,
    GS_HEADER_FLOAT32,
    GS_HEADER_FLOAT16,
    GS_HEADER_E8M0,
    GS_HEADER_E4M3,
    GS_HEADER_ZERO_POINTS, /* A float16 scale, and a byte for the zero. */
    /* These two begin with one word of the superblock's own float16 scales: see model/gguf.h. */
    GS_HEADER_Q4_K, /* A byte for the sub-scale, and one for the sub-minimum. */
    GS_HEADER_Q6_K, /* A signed byte for the sub-scale. */
    GS_WEIGHT_HEADERS
} gs_weight_header;

typedef struct gs_weight_format {
    gs_weight_code code;
    gs_weight_header header;
    int block_k;     /* The k that share a scale: a power of two from 16 to 256. */
    int zero;        /* The code of 0, where the header has no zero. */
    int scale_bytes; /* Of one block. */
    /* The words of the header at which the blocks' scales begin, and their zeros or minima. */
    int first_scale, first_zero;
    int header_words;
} gs_weight_format;

static inline int gs_run_words(gs_weight_code code) {
    return code == GS_CODE_4_BITS || code == GS_CODE_E2M1 ? 2 : code == GS_CODE_6_BITS ? 3 : 4;
}

static inline int64_t gs_weight_column_bytes(const gs_weight_format *format, int64_t k) {
    return 4 * (gs_ceil_div(k, GS_SUPERBLOCK_K) * format->header_words +
                gs_round_up(k, GS_WEIGHT_K_MULTIPLE) / GS_RUN_K * gs_run_words(format->code));
}

/* An e2m1 value becomes the integer 2 * value + GS_E2M1_ZERO. */
enum { GS_E2M1_ZERO = 12 };

/* The middle of the range of integer codes, which is the code of 0 unless the header has zeros. */
static inline int gs_middle_code(gs_weight_code code) {
    return code == GS_CODE_4_BITS   ? 8
           : code == GS_CODE_6_BITS ? 32
           : code == GS_CODE_8_BITS ? 128
                                    : GS_E2M1_ZERO;
}

static inline bool gs_has_zeros(const gs_weight_format *format) {
    return format->header_words > format->first_zero;
}

/* Microkernels multiply a slice of one or two runs at a time, which never spans two blocks. */
static inline int64_t gs_slice_k(const gs_weight_format *format) {
    return gs_min(format->block_k, GS_WEIGHT_K_MULTIPLE);
}

/* A row of a quantised A has this for each slice, followed by the slice's int8 codes. */
typedef struct gs_a_slice {
    float scale;
    float sum; /* Of the rounded values, for the offsets of a B that has zeros. */
    /* Minus B's middle code times the sum of A's codes. Dot products start from it, and so come out
     * as if B's codes were signed. */
    int32_t start;
    int16_t pair_starts[2]; /* The same for the first two bytes of each quad, and the last two. */
} gs_a_slice;

/* Turns `cols` columns of weight panels into packed panels of float32, or of bfloat16 pairs. cols
 * is a multiple of nr, and k of GS_WEIGHT_K_MULTIPLE. */
typedef void gs_expand_fn(const gs_weight_format *format, const char *panels, int64_t cols,
                          int64_t k, bool to_bfloat16, char *out);
