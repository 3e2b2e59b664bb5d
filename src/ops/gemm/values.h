/* The values in A and B. Each is a function of the seed and the position alone, so every provider
 * gets the same ones, whichever thread or device makes them. */
#pragma once

#include "model/storage.h"

/* Small integers on which a GEMM is exact in any order of summation.
 *
 * Every output sums products of one sign, so lost or doubled terms cannot cancel. Where K such
 * products would outgrow `range`, the inner k are dealt to classes (p, q, pass): k is nonzero only
 * in that pass, in rows of A equal to p modulo row_classes and in columns of B equal to q modulo
 * col_classes. Every window of C that size still sees every k. The first and last k, which kernels
 * get wrong most often, are nonzero everywhere. */
typedef struct gs_exact_pattern {
    uint64_t seed;
    int64_t k, range;
    int64_t row_classes, col_classes, passes;
} gs_exact_pattern;

typedef enum gs_fill_kind {
    /* The timed values: zero-mean, full-mantissa and never subnormal. Plainer data runs faster. */
    GS_FILL_RANDOM,
    GS_FILL_EXACT,
    /* An A with one full-mantissa value in each row, which makes every output a single product. */
    GS_FILL_PROBE,
    /* A bias, or the C that beta reads, from 1 to 8 times addend_size. */
    GS_FILL_ADDEND,
    /* The same, in whole multiples of addend_size, which keep the exact pattern exact. */
    GS_FILL_EXACT_ADDEND,
    /* A C that no product gives, so that an unwritten element shows. */
    GS_FILL_POISON
} gs_fill_kind;

typedef struct gs_filling {
    gs_fill_kind kind;
    uint64_t seed;
    gs_exact_pattern pattern;
    int64_t pass;
    double row_factor; /* Multiplies a random half of a random A's rows. 0 is none. */
    /* Only the host knows the rest, and the two kinds of addend. */
    double addend_size;
    bool negates_a;   /* In the exact pattern, so that an activation hides the other outputs. */
    bool quantises_a; /* The exact pattern gives neighbouring blocks of A different maxima. */
} gs_filling;

/* One random stream for each purpose. B's follows A's. */
enum {
    GS_STREAM_RANDOM,
    GS_STREAM_SIZES = 2,
    GS_STREAM_LINE_SIGNS = 4,
    GS_STREAM_K_SIGNS = 6,
    GS_STREAM_DEALING,
    GS_STREAM_PROBE,
    GS_STREAM_SCALES
};

GS_SHARED uint64_t gs_stream_of(const gs_matrix *matrix, uint64_t seed, int purpose) {
    return gs_random(seed, (uint64_t)purpose + matrix->is_b);
}

/* Random magnitudes are uniform from least to least + span. */
typedef struct gs_magnitudes {
    double least, span;
} gs_magnitudes;

GS_SHARED double gs_random_value(uint64_t stream, int64_t index, gs_magnitudes sizes) {
    double unit = (double)(int64_t)gs_random(stream, (uint64_t)index) * 0x1p-63;
    return unit * sizes.span + copysign(sizes.least, unit);
}

/* The exact pattern's scales divide its values without rounding. There are only three, so they
 * alternate: a random scale would often equal its neighbour, and a kernel that read the neighbour
 * would pass. */
GS_SHARED double gs_exact_scale(uint64_t stream, int64_t item, int64_t line, int64_t block) {
    return (double)(1 << (stream % 3 + (uint64_t)(item + line + 2 * block)) % 3) / 2;
}

/* Small enough to keep a sum within float16's range. */
GS_SHARED double gs_random_scale(gs_scaling scaling, uint64_t bits) {
    double power = (double)(1 << (uint32_t)(bits >> 32) % 3);
    if (scaling == GS_SCALING_BLOCK32) return power / 8;
    return power / 16 * (1 + (double)(uint32_t)bits * 0x1p-32);
}

GS_SHARED void gs_fill_scale(const gs_matrix *matrix, const gs_filling *filling, int64_t number) {
    int64_t blocks = gs_blocks_in_line(matrix);
    int64_t step = gs_lines_per_scale(matrix);
    int64_t lines = gs_ceil_div(gs_matrix_lines(matrix), step);
    int64_t item = number / blocks / lines;
    int64_t line = number / blocks % lines;
    int64_t block = number % blocks;
    uint64_t stream = gs_stream_of(matrix, filling->seed, GS_STREAM_SCALES);
    gs_store_scale(matrix, gs_scale_index(matrix, item, line * step, block),
                   filling->kind == GS_FILL_EXACT
                       ? gs_exact_scale(stream, item, line, block)
                       : gs_random_scale(matrix->scaling, gs_random(stream, (uint64_t)number)));
}

/* row counts within a batch item. */
GS_SHARED double gs_row_factor(const gs_filling *filling, int64_t row) {
    /* With no branch, filling takes the same path for any values, as control launches need. */
    const double factors[2] = {1, filling->row_factor};
    return factors[gs_random(filling->seed, (uint64_t)row) >> 63];
}

/* A stored row's or column's part in the exact pattern: an element is nonzero where the groups of
 * its row and column agree. The fields are doubles so that the host's loop vectorises. */
enum { GS_EVERY_GROUP = -1, GS_NO_GROUP = -2 };
typedef struct gs_exact_line {
    double group, sign;
} gs_exact_line;

GS_SHARED double gs_random_sign(uint64_t stream, int64_t index) {
    return gs_random(stream, (uint64_t)index) & 1 ? -1 : 1;
}

GS_SHARED double gs_group_of_k(const gs_matrix *matrix, const gs_filling *filling,
                               uint64_t item_seed, int64_t k) {
    const gs_exact_pattern *pattern = &filling->pattern;
    int64_t window = pattern->row_classes * pattern->col_classes;
    int64_t classes = window * pattern->passes;
    if (k == 0 || k == pattern->k - 1 || classes == 1) return GS_EVERY_GROUP;
    /* Each round of dealing gives every class one k, starting at a random one. */
    int64_t start =
        gs_random_below(gs_random(item_seed, GS_STREAM_DEALING), (k - 1) / classes, classes);
    int64_t dealt = (k - 1 + start) % classes;
    if (dealt / window != filling->pass) return GS_NO_GROUP;
    int64_t p = dealt % pattern->row_classes;
    /* Skewed, so that neighbouring k differ in both, and pairing A's k with B's next shows. */
    int64_t q = (dealt / pattern->row_classes + p) % pattern->col_classes;
    return (double)(matrix->is_b ? q : p);
}

GS_SHARED gs_exact_line gs_exact_line_at(const gs_matrix *matrix, const gs_filling *filling,
                                         uint64_t item_seed, bool stored_col, int64_t index) {
    gs_exact_line line;
    if (stored_col == (matrix->is_b == matrix->transposed)) {
        line.group = gs_group_of_k(matrix, filling, item_seed, index);
        line.sign = gs_random_sign(gs_random(item_seed, GS_STREAM_K_SIGNS), index);
    } else {
        const gs_exact_pattern *pattern = &filling->pattern;
        line.group = (double)(index % (matrix->is_b ? pattern->col_classes : pattern->row_classes));
        line.sign = gs_random_sign(gs_stream_of(matrix, item_seed, GS_STREAM_LINE_SIGNS), index);
    }
    return line;
}

/* One random word gives a coin flip to this many elements of a stored row, from a byte each. */
enum { GS_COINS = 8 };

GS_SHARED double gs_exact_value(gs_exact_line row, double col_group, double col_sign, int coin) {
    int present =
        (row.group == col_group) | (row.group == GS_EVERY_GROUP) | (col_group == GS_EVERY_GROUP);
    return row.sign * col_sign * (present + (present & coin));
}

#define GS_PROBE_VALUE (4.0 / 3) /* 1.0101... in binary, so cutting it anywhere loses bits. */

/* The column in which that row of A has the probe value. */
GS_SHARED int64_t gs_probe_column(const gs_matrix *a, uint64_t seed, int64_t item, int64_t row) {
    return gs_random_below(gs_random(seed, GS_STREAM_PROBE), item * a->rows + row, a->cols);
}
