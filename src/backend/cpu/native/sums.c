/* Sums that wait outside C: to be rounded once, transposed, or added to other threads'. */
#include "backend/cpu/native/part.h"

#include <stdalign.h>
#include <string.h>

enum { PIECE_ROWS = 16, PIECE_COLS = 96 };

static void write_rows(const gs_part *part, const char *sums, int64_t ld_sums, int64_t row,
                       int64_t rows, int64_t col, int64_t cols) {
    const gs_converter *converter = part->kernel->converter;
    gs_dtype type = part->gemm->c_type;
    int64_t bytes = gs_dtypes[type].bits / 8;
    gs_narrow_fn *narrow = type == GS_BFLOAT16 ? converter->to_bf16 : converter->to_f16;
    for (int64_t r = 0; r < rows; r++, sums += ld_sums) {
        char *c = part->c + ((row + r) * part->gemm->ldc + col) * bytes;
        if (type == part->kernel->sum)
            memcpy(c, sums, (size_t)(cols * bytes));
        else
            narrow((const float *)sums, cols, (uint16_t *)c);
    }
}

void gs_write_sums(const gs_part *part, const char *sums, int64_t row, int64_t rows, int64_t col,
                   int64_t cols) {
    int64_t ld = part->blocking->ld_sums;
    if (!part->blocking->swapped) {
        write_rows(part, sums, ld, row, rows, col, cols);
        return;
    }
    alignas(64) char piece[PIECE_ROWS * PIECE_COLS * 8];
    int64_t word_bytes = part->blocking->word_bytes;
    const gs_converter *converter = part->kernel->converter;
    gs_transpose_fn *transpose =
        word_bytes == 8 ? converter->transpose_64 : converter->transpose_32;
    for (int64_t i = 0; i < rows; i += PIECE_COLS) {
        for (int64_t j = 0; j < cols; j += PIECE_ROWS) {
            int64_t piece_cols = gs_min(PIECE_COLS, rows - i);
            int64_t piece_rows = gs_min(PIECE_ROWS, cols - j);
            transpose(sums + i * ld + j * word_bytes, ld / word_bytes, piece_cols, piece_rows,
                      piece, PIECE_COLS);
            write_rows(part, piece, PIECE_COLS * word_bytes, col + j, piece_rows, row + i,
                       piece_cols);
        }
    }
}

/* clang-format off */
#define ADDER(name, type)                                                                          \
    static void name(char *sums, const char *others, int64_t count) {                              \
        _Pragma("omp simd")                                                                        \
        for (int64_t i = 0; i < count; i++)                                                        \
            ((type *)sums)[i] += ((const type *)others)[i];                                        \
    }
ADDER(add_doubles, double)
ADDER(add_floats, float)
ADDER(add_integers, uint32_t)
/* clang-format on */

void gs_add_sums(const gs_part *part, char *sums, const char *others, int64_t rows, int64_t cols) {
    gs_dtype type = part->kernel->sum;
    void (*add)(char *, const char *, int64_t) = type == GS_FLOAT64   ? add_doubles
                                                 : type == GS_FLOAT32 ? add_floats
                                                                      : add_integers;
    int64_t ld = part->blocking->ld_sums;
    for (int64_t r = 0; r < rows; r++)
        add(sums + r * ld, others + r * ld, cols);
}
