#include "backend/cpu/native/pack.h"

#include "core/dtype.h"

#include <stdalign.h>
#include <string.h>

/* Where the source runs the wrong way, words are made in a piece of this size, then transposed. */
enum { PIECE_ROWS = 16, PIECE_COLS = 256, PIECE_LD = PIECE_COLS + 16 };

/* Panels are filled this many words of k at a time, so that stored rows are read in order. */
enum { BAND = 8 };

typedef struct packing {
    gs_slice slice;
    gs_word_format format;
    gs_transpose_fn *transpose;
    int64_t element_bytes, word_bytes;
    int64_t words, padding;
    uint32_t flip;
} packing;

static packing start(const gs_kernel *kernel, const gs_slice *slice, uint32_t flip) {
    int64_t word_bytes = gs_dtypes[kernel->sum].bits / 8;
    int64_t words = gs_ceil_div(slice->k, kernel->format->depth);
    return (packing){
        .slice = *slice,
        .format = *kernel->format,
        .transpose =
            word_bytes == 8 ? kernel->converter->transpose_64 : kernel->converter->transpose_32,
        .element_bytes = gs_dtypes[kernel->input].bits / 8,
        .word_bytes = word_bytes,
        .words = words,
        .padding = gs_packed_steps(kernel, slice->k) - words,
        .flip = flip,
    };
}

/* Each of these makes `words` words from `word` on, as far as the slice has them. */
static void along(const packing *job, int64_t line, int64_t word, int64_t words, char *out) {
    int64_t k = word * job->format.depth;
    job->format.along(job->slice.data + line * job->slice.ld + k * job->element_bytes,
                      gs_min(words * job->format.depth, job->slice.k - k), job->flip, out);
}

static void across(const packing *job, int64_t line, int64_t word, int64_t words, char *out,
                   int64_t ldo) {
    int64_t k = word * job->format.depth;
    job->format.across(job->slice.data + k * job->slice.ld + line * job->element_bytes,
                       job->slice.ld, gs_min(words * job->format.depth, job->slice.k - k),
                       gs_min(job->format.columns, job->slice.lines - line), job->flip, out, ldo);
}

static void transpose_into_lines(const packing *job, char *out, int64_t lda) {
    alignas(64) char piece[PIECE_ROWS * PIECE_LD * 8];
    for (int64_t line = 0; line < job->slice.lines; line += PIECE_COLS) {
        int64_t lines = gs_min(PIECE_COLS, job->slice.lines - line);
        for (int64_t word = 0; word < job->words; word += PIECE_ROWS) {
            int64_t words = gs_min(PIECE_ROWS, job->words - word);
            for (int64_t i = 0; i < lines; i += job->format.columns)
                across(job, line + i, word, words, piece + i * job->word_bytes,
                       PIECE_LD * job->word_bytes);
            job->transpose(piece, PIECE_LD, words, lines, out + line * lda + word * job->word_bytes,
                           lda / job->word_bytes);
        }
    }
}

void gs_pack_a(const gs_kernel *kernel, const gs_slice *slice, char *out, int64_t lda) {
    const packing job = start(kernel, slice, 0);
    if (!slice->k_contiguous) transpose_into_lines(&job, out, lda);
    for (int64_t line = 0; line < slice->lines; line++, out += lda) {
        if (slice->k_contiguous) along(&job, line, 0, job.words, out);
        if (job.padding)
            memset(out + job.words * job.word_bytes, 0, (size_t)(job.padding * job.word_bytes));
    }
}

/* In words, of the panel that starts at this line. */
static int64_t panel_width(const packing *job, int64_t line) {
    int64_t left = job->slice.lines - line;
    return left >= job->format.columns ? job->format.columns : gs_round_up(left, job->format.lanes);
}

static void transpose_into_panel(const packing *job, int64_t first_line, char *out) {
    alignas(64) char piece[PIECE_ROWS * PIECE_LD * 8];
    int64_t width = panel_width(job, first_line);
    int64_t used = gs_min(width, job->slice.lines - first_line);
    /* Left-over bytes could be subnormal numbers, which are slow. */
    if (used < width) memset(out, 0, (size_t)(job->words * width * job->word_bytes));
    for (int64_t line = 0; line < used; line += PIECE_ROWS) {
        int64_t lines = gs_min(PIECE_ROWS, used - line);
        for (int64_t word = 0; word < job->words; word += PIECE_COLS) {
            int64_t words = gs_min(PIECE_COLS, job->words - word);
            for (int64_t i = 0; i < lines; i++)
                along(job, first_line + line + i, word, words,
                      piece + i * PIECE_LD * job->word_bytes);
            job->transpose(piece, PIECE_LD, lines, words,
                           out + (word * width + line) * job->word_bytes, width);
        }
    }
}

void gs_pack_b(const gs_kernel *kernel, const gs_slice *slice, char *out, int64_t steps,
               int64_t first) {
    const packing job = start(kernel, slice, kernel->flip);
    int64_t band = slice->k_contiguous || slice->lines <= job.format.columns ? job.words : BAND;
    for (int64_t word = 0; word < job.words; word += band) {
        for (int64_t line = 0; line < slice->lines; line += job.format.columns) {
            int64_t width = panel_width(&job, line);
            int64_t row_bytes = width * job.word_bytes;
            char *panel = out + line * steps * job.word_bytes + first * row_bytes;
            if (slice->k_contiguous)
                transpose_into_panel(&job, line, panel);
            else
                across(&job, line, word, band, panel + word * row_bytes, row_bytes);
            if (word + band < job.words) continue;
            if (job.padding)
                memset(panel + job.words * row_bytes, 0, (size_t)(job.padding * row_bytes));
            if (kernel->unit->rearrange)
                kernel->unit->rearrange(panel, job.words + job.padding, width);
        }
    }
}
