#include "backend/cpu/native/pack_weights.h"

#include "model/gguf.h"

#include <stdalign.h>
#include <string.h>

enum {
    MAX_NR = GS_MAX_PANEL_ROW_BYTES / 4,
    MAX_BLOCKS = GS_SUPERBLOCK_K / GS_RUN_K,
    MAX_HEADER_WORDS = 16,
    MAX_WORDS = MAX_HEADER_WORDS + GS_SUPERBLOCK_K / 4,
    ROW_CHUNK = 256,   /* A multiple of every nr. */
    GGUF_BLOCK_K = 32, /* In Q8_0 and Q4_0, and a sub-block of Q4_K. */
};

static gs_weight_format with_header(gs_weight_code code, int zero, gs_weight_header header,
                                    int block_k, int scale_bytes) {
    int blocks = GS_SUPERBLOCK_K / block_k;
    bool has_zeros = header == GS_HEADER_ZERO_POINTS || header == GS_HEADER_Q4_K;
    int first_scale = header == GS_HEADER_Q4_K || header == GS_HEADER_Q6_K;
    int first_zero = first_scale + (int)gs_ceil_div((int64_t)blocks * scale_bytes, 4);
    return (gs_weight_format){.code = code,
                              .header = header,
                              .block_k = block_k,
                              .zero = zero,
                              .scale_bytes = scale_bytes,
                              .first_scale = first_scale,
                              .first_zero = first_zero,
                              .header_words = first_zero + has_zeros * (int)gs_ceil_div(blocks, 4)};
}

static gs_weight_code code_of(gs_dtype type) {
    if (type == GS_INT8) return GS_CODE_8_BITS;
    if (type == GS_INT4) return GS_CODE_4_BITS;
    if (gs_dtypes[type].bits == 4) return GS_CODE_E2M1;
    return type == GS_FLOAT8_E5M2 ? GS_CODE_E5M2 : GS_CODE_E4M3;
}

/* A group that is not one block is several, which repeat its scale. */
static int block_in_group(const gs_matrix *b) {
    if (b->group_size == b->rows) return GS_SUPERBLOCK_K;
    return (int)gs_min(b->group_size & -b->group_size, GS_SUPERBLOCK_K);
}

gs_weight_format gs_weight_format_of(const gs_matrix *b) {
    if (b->type == GS_Q8_0) return with_header(GS_CODE_8_BITS, 128, GS_HEADER_FLOAT16, 32, 2);
    if (b->type == GS_Q4_0) return with_header(GS_CODE_4_BITS, 8, GS_HEADER_FLOAT16, 32, 2);
    if (b->type == GS_Q4_K) return with_header(GS_CODE_4_BITS, 0, GS_HEADER_Q4_K, 32, 1);
    if (b->type == GS_Q6_K) return with_header(GS_CODE_6_BITS, 32, GS_HEADER_Q6_K, 16, 1);
    gs_weight_code code = code_of(b->type);
    switch (b->scaling) {
    case GS_SCALING_ROW:
        return with_header(code, 0, GS_HEADER_FLOAT32, GS_SUPERBLOCK_K, 4);
    case GS_SCALING_BLOCK128:
        return with_header(code, 0, GS_HEADER_FLOAT32, 128, 4);
    case GS_SCALING_BLOCK32:
        return with_header(code, 0, GS_HEADER_E8M0, 32, 1);
    case GS_SCALING_BLOCK16:
        return with_header(code, 0, GS_HEADER_E4M3, 16, 1);
    case GS_SCALING_GROUP:
        return with_header(code, 0, GS_HEADER_ZERO_POINTS, block_in_group(b), 2);
    default:
        return with_header(code, b->type == GS_INT8 ? 128 : 0, GS_HEADER_NONE, GS_SUPERBLOCK_K, 0);
    }
}

/* The superblocks of some adjacent columns. */
typedef struct packing {
    const gs_weight_format *format;
    const gs_stored_operand *from;
    int64_t k, k_count;
    int64_t blocks;
    /* In every layout, the index of a scale is one term for its column plus one for its block. */
    int64_t block_terms[MAX_BLOCKS];
} packing;

/* One column's superblock, with a byte for each code. */
typedef struct column {
    alignas(64) uint8_t codes[GS_SUPERBLOCK_K];
    uint8_t *header, *scales, *zeros;
} column;

static inline void split_nibbles(const uint8_t *restrict bytes, int count, uint8_t *restrict out) {
    for (int i = 0; i < count; i++) {
        out[i] = bytes[i] & 15;
        out[count + i] = bytes[i] >> 4;
    }
}

static void read_q8_0(const gs_block_q8_0 *blocks, int64_t count, column *out) {
    for (int64_t i = 0; i < count; i++) {
        memcpy(out->scales + 2 * i, &blocks[i].scale, 2);
        for (int j = 0; j < GGUF_BLOCK_K; j++)
            out->codes[GGUF_BLOCK_K * i + j] = (uint8_t)blocks[i].codes[j] ^ 128;
    }
}

static void read_q4_0(const gs_block_q4_0 *blocks, int64_t count, column *out) {
    for (int64_t i = 0; i < count; i++) {
        memcpy(out->scales + 2 * i, &blocks[i].scale, 2);
        split_nibbles(blocks[i].codes, GGUF_BLOCK_K / 2, out->codes + GGUF_BLOCK_K * i);
    }
}

static void read_q4_k(const gs_block_q4_k *block, column *out) {
    memcpy(out->header, &block->scale, 2);
    memcpy(out->header + 2, &block->min_scale, 2);
    for (int i = 0; i < GS_SUPERBLOCK_K / GGUF_BLOCK_K; i++) {
        gs_sub_block sub_block = gs_q4_k_sub_block(block, i);
        out->scales[i] = (uint8_t)sub_block.scale;
        out->zeros[i] = (uint8_t)sub_block.minimum;
    }
    for (size_t at = 0; at < sizeof block->codes; at += GGUF_BLOCK_K)
        split_nibbles(block->codes + at, GGUF_BLOCK_K, out->codes + 2 * at);
}

static void read_q6_k(const gs_block_q6_k *restrict block, column *restrict out) {
    memcpy(out->header, &block->scale, 2);
    memcpy(out->scales, block->sub_scales, sizeof block->sub_scales);
    for (int64_t half = 0; half < 2; half++) {
        uint8_t *codes = out->codes + 128 * half;
        split_nibbles(block->low_bits + 64 * half, 64, codes);
        for (int quarter = 0; quarter < 4; quarter++)
            for (int j = 0; j < 32; j++)
                codes[32 * quarter + j] |= (block->high_bits[32 * half + j] >> 2 * quarter & 3)
                                           << 4;
    }
}

static void read_gguf(const packing *job, int64_t first, column *out) {
    gs_dtype type = job->from->shape->type;
    const void *blocks = job->from->elements + gs_bytes_of(type, first);
    if (type == GS_Q8_0) read_q8_0(blocks, job->blocks, out);
    if (type == GS_Q4_0) read_q4_0(blocks, job->blocks, out);
    if (type == GS_Q4_K) read_q4_k(blocks, out);
    if (type == GS_Q6_K) read_q6_k(blocks, out);
}

/* Reads `count` stored neighbours, which are elements or zero points of that type. */
static inline void read_codes(gs_dtype type, const uint8_t *restrict data, int64_t first,
                              int64_t count, uint8_t *restrict out) {
    if (gs_dtypes[type].bits == 8) {
        uint8_t added = type == GS_INT8 ? 128 : 0;
        for (int64_t i = 0; i < count; i++)
            out[i] = data[first + i] ^ added;
        return;
    }
    if (first & 1) *out++ = gs_nibble_at(data, first++), count--;
    const uint8_t *pairs = data + first / 2;
    for (int64_t i = 0; i < count / 2; i++) {
        out[2 * i] = pairs[i] & 15;
        out[2 * i + 1] = pairs[i] >> 4;
    }
    if (count & 1) out[count - 1] = gs_nibble_at(pairs, count - 1);
}

static void read_scales(const packing *job, int64_t col, column *out) {
    const gs_stored_operand *from = job->from;
    const int bytes = job->format->scale_bytes;
    int64_t column_term = gs_scale_index(from->shape, from->item, col, 0);
    for (int64_t i = 0; i < job->blocks; i++) {
        int64_t index = column_term + job->block_terms[i];
        const uint8_t *scales = from->scales;
        if (bytes == 1) out->scales[i] = scales[index];
        if (bytes == 2) memcpy(out->scales + 2 * i, scales + 2 * index, 2);
        if (bytes == 4) memcpy(out->scales + 4 * i, scales + 4 * index, 4);
        if (from->zero_points)
            read_codes(from->shape->type, from->zero_points, index, 1, out->zeros + i);
    }
}

/* Stores the quads of whole runs as weights.h describes. */
static void join_quads(gs_weight_code code, const uint8_t *codes, int64_t runs,
                       uint32_t *restrict out) {
    typedef uint32_t word __attribute__((may_alias));
    const word *restrict quads = (const word *)codes;
    if (gs_run_words(code) == 4) {
        memcpy(out, quads, (size_t)runs * GS_RUN_K);
    } else if (gs_run_words(code) == 2) {
        for (int64_t i = 0; i < 2 * runs; i++)
            out[i] = quads[2 * i] | quads[2 * i + 1] << 4;
    } else {
        for (int64_t run = 0; run < runs; run++, quads += 4, out += 3)
            for (int i = 0; i < 3; i++)
                out[i] = quads[i] | (quads[3] >> 2 * i & 0x03030303) << 6;
    }
}

/* Writes one column's header and, if k is contiguous in memory, its codes. */
static void pack_column(const packing *job, int64_t col, uint32_t *out) {
    const gs_weight_format *format = job->format;
    const gs_stored_operand *from = job->from;
    int64_t first = from->item * from->stride + col * from->ld + job->k;
    int64_t padded = gs_round_up(job->k_count, GS_WEIGHT_K_MULTIPLE);
    column line;
    line.header = memset(out, 0, MAX_HEADER_WORDS * sizeof *out);
    line.scales = (uint8_t *)(out + format->first_scale);
    line.zeros = (uint8_t *)(out + format->first_zero);
    if (from->scales) read_scales(job, col, &line);
    if (!gs_is_k_major(from->shape)) return;
    memset(line.codes + padded - GS_WEIGHT_K_MULTIPLE, 0, GS_WEIGHT_K_MULTIPLE);
    if (gs_is_gguf(from->shape->type))
        read_gguf(job, first, &line);
    else
        read_codes(from->shape->type, from->elements, first, job->k_count, line.codes);
    join_quads(format->code, line.codes, padded / GS_RUN_K, out + format->header_words);
}

/* Writes the headers of one panel and, if k is contiguous in memory, its codes. */
static void pack_columns(const gs_kernel *kernel, const packing *job, int64_t col, int64_t cols,
                         char *out) {
    alignas(64) uint32_t columns[MAX_NR][MAX_WORDS];
    const int64_t nr = kernel->format->nr;
    const int64_t words = gs_is_k_major(job->from->shape)
                              ? gs_weight_column_bytes(job->format, job->k_count) / 4
                              : job->format->header_words;
    if (cols < nr) memset(out, 0, (size_t)(words * nr * 4));
    for (int64_t j = 0; j < cols; j++) {
        /* Packing takes longer than multiplying few rows, so it is here that reading overlaps. */
        if (gs_is_k_major(job->from->shape) && col + j + nr < job->from->shape->cols)
            gs_prefetch_all(
                gs_stored_bytes(job->from, (gs_region){col + j + nr, 1, job->k, job->k_count}));
        pack_column(job, col + j, columns[j]);
    }
    kernel->converter->transpose_32(columns, MAX_WORDS, cols, words, out, nr);
}

/* One word of each of `cols` columns, from k on, out of a B that is stored as [k, n]. Its codes
 * have 4 or 8 bits. What lies past the columns or the superblock is 0. */
static void interleave_rows(const packing *job, int64_t k, int64_t col, int64_t cols,
                            int64_t padded_cols, uint32_t *restrict out) {
    const gs_stored_operand *from = job->from;
    const gs_dtype type = from->shape->type;
    alignas(64) uint8_t rows[8][ROW_CHUNK];
    const int count = gs_dtypes[type].bits == 4 ? 8 : 4;
    for (int i = 0; i < count; i++) {
        int64_t read = k + i < job->k_count ? cols : 0;
        int64_t first = from->item * from->stride + (job->k + k + i) * from->ld + col;
        /* The piece that the next block will read. */
        for (int64_t at = read; at < 2 * read; at += GS_LINE_BYTES)
            __builtin_prefetch(from->elements + ((first + at) >> count / 8) + GS_LINE_BYTES / 2, 0,
                               2);
        if (read) read_codes(type, from->elements, first, read, rows[i]);
        if (read < padded_cols) memset(rows[i] + read, 0, (size_t)(padded_cols - read));
    }
    for (int i = 4; i < count; i++)
        for (int64_t j = 0; j < padded_cols; j++)
            rows[i - 4][j] |= (uint8_t)(rows[i][j] << 4);
    uint8_t *bytes = (uint8_t *)out;
    for (int64_t j = 0; j < padded_cols; j++)
        for (int i = 0; i < 4; i++)
            bytes[4 * j + i] = rows[i][j];
}

/* Writes the codes of all a region's panels, which lie panel_bytes apart, so that stored rows are
 * read in long pieces. */
static void pack_rows(const packing *job, const gs_region *region, int64_t nr, int64_t panel_bytes,
                      char *out) {
    alignas(64) uint32_t words[ROW_CHUNK];
    const int64_t k_in_word = 32 / gs_dtypes[job->from->shape->type].bits;
    const int64_t padded_k = gs_round_up(job->k_count, GS_WEIGHT_K_MULTIPLE);
    for (int64_t col = 0; col < region->mn_count; col += ROW_CHUNK) {
        int64_t cols = gs_min(ROW_CHUNK, region->mn_count - col);
        int64_t padded_cols = gs_round_up(cols, nr);
        char *step = out + col / nr * panel_bytes + job->format->header_words * nr * 4;
        for (int64_t k = 0; k < padded_k; k += k_in_word, step += nr * 4) {
            interleave_rows(job, k, region->mn + col, cols, padded_cols, words);
            for (int64_t j = 0, at = 0; j < cols; j += nr, at += panel_bytes)
                memcpy(step + at, words + j, (size_t)nr * 4);
        }
    }
}

void gs_pack_weights(const gs_kernel *kernel, const gs_weight_format *format,
                     const gs_stored_operand *from, const gs_region *region, char *out) {
    const int64_t nr = kernel->format->nr;
    const int64_t column_bytes = gs_weight_column_bytes(format, region->k_count);
    for (int64_t k = 0; k < region->k_count; k += GS_SUPERBLOCK_K) {
        packing job = {format, from, region->k + k,
                       .k_count = gs_min(GS_SUPERBLOCK_K, region->k_count - k)};
        job.blocks = gs_ceil_div(job.k_count, format->block_k);
        for (int64_t i = 0; from->scales && i < job.blocks; i++)
            job.block_terms[i] = gs_scale_index(
                from->shape, 0, 0, gs_block_of(from->shape, job.k + i * format->block_k));
        char *first = out + nr * gs_weight_column_bytes(format, k);
        for (int64_t col = 0; col < region->mn_count; col += nr)
            pack_columns(kernel, &job, region->mn + col, gs_min(nr, region->mn_count - col),
                         first + col * column_bytes);
        if (!gs_is_k_major(from->shape)) pack_rows(&job, region, nr, nr * column_bytes, first);
    }
}
