/* Multiplies weight panels in floats. Defines NAME, the microkernel that dequantises in registers,
 * and EXPAND, which dequantises into the panels of a packed microkernel. Include it once. */
#include "backend/cpu/kernels/weight_decoding.h"

#define TARGET WEIGHT_TARGET

/* The values of the codes in one byte of a quad. */
SPECIALISED floats dequantise(const gs_weight_code code, words quad, const int byte, floats scale,
                              floats offset) {
    if (code == GS_CODE_E4M3 || code == GS_CODE_E5M2)
        return scale * small_floats(quad >> 8 * byte << 24, code == GS_CODE_E4M3 ? 4 : 5);
    floats codes = to_floats(quad >> 8 * byte & 255);
    /* With the largest e8m0 scales, the offset overflows. */
    if (code == GS_CODE_E2M1) return scale * (codes - (float)GS_E2M1_ZERO);
    return WEIGHT_MADD(offset, scale, codes);
}

SPECIALISED void LOCAL(slice)(const gs_weight_code code, const int rows, const slice *at,
                              row_sums *totals) {
    /* One row would wait on the latency, so it alternates between two sets of sums. */
    const int chains = rows == 1 ? 2 : 1;
    const int together = code == GS_CODE_4_BITS ? 2 : 1; /* Quads that share a word. */
    const int parts = QUADS / together;
    const char *a = at->a;
    const words *run = at->b;
    const block_scales *block = at->block;
    row_sums sums[GS_WEIGHT_MR] = {0};
    ROLLED for (int64_t k = 0; k < at->k; k += GS_RUN_K) {
        ROLLED for (int64_t part = 0; part < parts; part++) {
            UNROLLED for (int i = 0; i < 4 * together; i++, a += sizeof(float)) {
                floats b[VECTORS];
                if (rows > 2) RELOAD(block);
                if (rows > 2 && i == 4) RELOAD(run);
                UNROLLED for (int v = 0; v < VECTORS; v++) {
                    b[v] = dequantise(code, load_quad(code, run + v, together * part + i / 4),
                                      i % 4, block->scale[v], block->offset[v]);
                }
                UNROLLED for (int r = 0; r < rows; r++) {
                    floats value = (floats)broadcast_word(a + r * at->lda);
                    UNROLLED for (int v = 0; v < VECTORS; v++) {
                        sums[r + i % chains][v] = WEIGHT_MADD(sums[r + i % chains][v], value, b[v]);
                    }
                }
            }
        }
        run += (ptrdiff_t)gs_run_words(code) * VECTORS;
    }
    UNROLLED for (int r = 0; r < rows * chains; r++) {
        UNROLLED for (int v = 0; v < VECTORS; v++) totals[r / chains][v] += sums[r][v];
    }
}

SPECIALISED void LOCAL(begin)(const gs_ukernel_args *args, const superblock *at,
                              const words *header, block_scales *scales, row_sums *sums) {
    (void)sums;
    load_header(args->weights, header, at->k, 0, scales);
}

#define LAST_CODE GS_CODE_E5M2
#define A_BYTES(k) ((k) * (int64_t)sizeof(float))
#include "backend/cpu/kernels/weight_streams_template.h"

TARGET void NAME(const gs_ukernel_args *args) {
    LOCAL(few_rows)(args);
}

/* To nearest even, in the low half of each lane. */
SPECIALISED words round_to_bfloat16(floats values) {
    words bits = (words)values;
    words is_number = (words)((ints)(bits & 0x7FFFFFFF) <= 0x7F800000);
    return (bits + ((0x7FFF + (bits >> 16 & 1)) & is_number)) >> 16;
}

SPECIALISED words *expand_run(const gs_weight_code code, const words *run,
                              const block_scales *block, bool to_bfloat16, words *out) {
    ROLLED for (int64_t quad = 0; quad < QUADS; quad++) {
        UNROLLED for (int v = 0; v < VECTORS; v++) {
            words codes = load_quad(code, run + v, quad);
            floats values[4];
            UNROLLED for (int byte = 0; byte < 4; byte++) {
                values[byte] = dequantise(code, codes, byte, block->scale[v], block->offset[v]);
            }
            if (to_bfloat16) {
                out[v] = round_to_bfloat16(values[0]) | round_to_bfloat16(values[1]) << 16;
                out[VECTORS + v] = round_to_bfloat16(values[2]) | round_to_bfloat16(values[3])
                                                                      << 16;
            } else {
                UNROLLED for (int i = 0; i < 4; i++) out[i * VECTORS + v] = (words)values[i];
            }
        }
        out += (ptrdiff_t)(to_bfloat16 ? 2 : 4) * VECTORS;
    }
    return out;
}

TARGET void EXPAND(const gs_weight_format *format, const char *panels, int64_t cols, int64_t k,
                   bool to_bfloat16, char *out) {
    const gs_weight_code code = format->code;
    const int block_shift = __builtin_ctz((unsigned)format->block_k);
    const words *b = (const words *)panels;
    words *to = (words *)out;
    for (int64_t col = 0; col < cols; col += WEIGHT_NR) {
        for (int64_t left = k; left > 0; left -= GS_SUPERBLOCK_K) {
            superblock_scales blocks;
            int64_t length = gs_min(left, GS_SUPERBLOCK_K);
            load_header(format, b, length, 0, blocks);
            b += (ptrdiff_t)format->header_words * VECTORS;
            for (int64_t at = 0; at < length; at += GS_RUN_K) {
                const block_scales block = blocks[at >> block_shift];
                /* The commonest code gets a loop of its own. */
                to = code == GS_CODE_4_BITS ? expand_run(GS_CODE_4_BITS, b, &block, to_bfloat16, to)
                                            : expand_run(code, b, &block, to_bfloat16, to);
                b += (ptrdiff_t)gs_run_words(code) * VECTORS;
            }
        }
    }
}

#undef NAME
#undef EXPAND
#undef TARGET
#undef A_BYTES
