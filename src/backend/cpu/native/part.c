/* The loop nest: slices of k, blocks of B, groups of rows, strips. */
#include "backend/cpu/native/part.h"

#include "backend/cpu/native/pack.h"

#include <stdalign.h>
#include <string.h>

typedef struct block {
    int64_t k, length, col, cols;
    int64_t thin_cols; /* The first so many go to axpy or dot, and the rest are packed. */
} block;

static gs_region of_a(const gs_part *part, const block *at, int64_t row, int64_t rows) {
    return (gs_region){part->item, part->first_row + row, rows, at->k, at->length};
}

static gs_region of_b(const gs_part *part, const block *at, int64_t skipped) {
    return (gs_region){part->item, part->first_col + at->col + skipped, at->cols - skipped, at->k,
                       at->length};
}

static inline gs_span stored(const gs_source *from, gs_region region) {
    int64_t bits = gs_dtypes[from->shape->type].bits;
    bool along = gs_is_k_contiguous(from->shape);
    int64_t first = region.item * from->stride +
                    (along ? region.line * from->ld + region.k : region.k * from->ld + region.line);
    return (gs_span){(const char *)from->elements + first * bits / 8,
                     along ? region.lines : region.length,
                     (along ? region.length : region.lines) * bits / 8, from->ld * bits / 8};
}

/* As A or, with an lda of 0, as B. */
static void pack(const gs_kernel *kernel, const gs_source *from, gs_region region, char *out,
                 int64_t lda) {
    if (from->shape->type != kernel->input) {
        gs_widen_and_pack(kernel, from, &region, out, lda);
        return;
    }
    gs_span span = stored(from, region);
    gs_slice slice = {span.first, span.ld, gs_is_k_contiguous(from->shape), region.lines,
                      region.length};
    if (lda)
        gs_pack_a(kernel, &slice, out, lda);
    else
        gs_pack_b(kernel, &slice, out, gs_packed_steps(kernel, region.length), 0);
}

/* Past the end of the part, its length is 0. */
static block block_at(const gs_part *part, int64_t k, int64_t col) {
    const gs_blocking *blocking = part->blocking;
    const gs_word_format *format = part->kernel->format;
    block at = {k, gs_min(blocking->steps * format->depth, part->end_k - k), col,
                gs_min(blocking->block_cols, part->cols - col), 0};
    int64_t unit =
        (int64_t)format->depth * (blocking->method == GS_DOT ? format->lanes : GS_AXPY_STEPS);
    if (blocking->method == GS_STRIPS || at.length < unit) return at;
    at.length -= at.length % unit;
    at.thin_cols = blocking->method == GS_DOT ? at.cols : at.cols - at.cols % format->columns;
    return at;
}

static block block_after(const gs_part *part, const block *at) {
    return at->col + at->cols < part->cols ? block_at(part, at->k, at->col + at->cols)
                                           : block_at(part, at->k + at->length, 0);
}

/* One or two rows alone would leave the multipliers idle, so the strip before gives up two. */
static int64_t next_rows(int64_t left, int64_t most) {
    return most == GS_STRIP_ROWS && left > most && left < most + 4 ? most - 2 : gs_min(most, left);
}

/* Takes this strip's share off the front of a span. Early strips may get none, since what comes
 * last stays in L2. */
static gs_span take_share(gs_span *span, int64_t share, int64_t strips_left) {
    gs_span taken = *span;
    taken.rows = gs_clamp(span->rows - share * (strips_left - 1), 0, span->rows);
    span->rows -= taken.rows;
    if (span->rows > 0) span->first += taken.rows * span->ld;
    return taken;
}

/* A panel that hangs over the right edge of C is computed aside. */
static void multiply_strip(const gs_part *part, gs_strip *strip) {
    const gs_kernel *kernel = part->kernel;
    int64_t cols = strip->cols;
    strip->cols = (cols + kernel->format->lanes - 1) & -kernel->format->lanes;
    if (strip->cols == cols || part->blocking->ld_sums) {
        kernel->strip(strip);
        return;
    }
    alignas(64) char aside[GS_MAX_STRIP_ROWS][GS_MAX_PANEL_ROW_BYTES];
    int64_t whole = cols - cols % kernel->format->columns;
    int64_t word_bytes = part->blocking->word_bytes;
    gs_strip edge = *strip;
    edge.cols -= whole;
    edge.b += whole * strip->steps * word_bytes;
    edge.c = (char *)aside;
    edge.ldc = sizeof aside[0];
    strip->cols = whole;
    if (whole > 0) {
        kernel->strip(strip);
        edge.ahead[0].rows = edge.ahead[1].rows = 0;
    }
    char *c = strip->c + whole * word_bytes;
    size_t bytes = (size_t)((cols - whole) * word_bytes);
    for (int64_t r = 0; edge.accumulate && r < edge.rows; r++) {
        memset(aside[r], 0, sizeof aside[r]);
        memcpy(aside[r], c + r * strip->ldc, bytes);
    }
    kernel->strip(&edge);
    for (int64_t r = 0; r < edge.rows; r++)
        memcpy(c + r * strip->ldc, aside[r], bytes);
}

/* group has all its columns and rows. b_ahead is what remains to fetch of the next block. */
static void multiply_group(const gs_part *part, const block *at, gs_strip group, gs_span a_ahead,
                           gs_span b_ahead) {
    const gs_kernel *kernel = part->kernel;
    if (at->thin_cols > 0) {
        gs_span b = stored(&part->b, of_b(part, at, 0));
        gs_strip thin = group;
        thin.cols = at->thin_cols;
        thin.steps = at->length / kernel->format->depth;
        thin.b = b.first;
        thin.ldb = b.ld;
        thin.ahead[0] = a_ahead;
        thin.ahead[1] = b_ahead;
        (part->blocking->method == GS_DOT ? kernel->format->dot : kernel->format->axpy)(&thin);
        if (at->thin_cols == at->cols) return;
        a_ahead.rows = b_ahead.rows = 0;
        group.cols -= at->thin_cols;
        group.c += at->thin_cols * part->blocking->word_bytes;
    }
    int64_t strips = gs_ceil_div(group.rows, kernel->unit->rows);
    int64_t a_share = gs_ceil_div(a_ahead.rows, strips);
    int64_t b_share = gs_ceil_div(b_ahead.rows, strips);
    for (int64_t row = 0; row < group.rows; strips--) {
        gs_strip strip = group;
        strip.rows = next_rows(group.rows - row, kernel->unit->rows);
        strip.a += row * group.lda;
        strip.c += row * group.ldc;
        strip.ahead[0] = take_share(&a_ahead, a_share, strips);
        strip.ahead[1] = take_share(&b_ahead, b_share, strips);
        row += strip.rows;
        multiply_strip(part, &strip);
    }
}

/* Where the group from this row on will be read from. */
static gs_span group_ahead(const gs_part *part, const block *at, int64_t row) {
    const gs_blocking *blocking = part->blocking;
    if (at->length == 0) return (gs_span){0};
    int64_t rows = next_rows(part->rows - row, blocking->group_rows);
    if (!blocking->keeps_a || at->col == 0) return stored(&part->a, of_a(part, at, row, rows));
    return (gs_span){part->packed_a + row * blocking->lda, 1, rows * blocking->lda, 0};
}

static void multiply_block(const gs_part *part, const block *at, const block *next) {
    const gs_kernel *kernel = part->kernel;
    const gs_blocking *blocking = part->blocking;
    if (at->thin_cols < at->cols)
        pack(kernel, &part->b, of_b(part, at, at->thin_cols), part->packed_b, 0);
    gs_span b_ahead = next->length > 0 ? stored(&part->b, of_b(part, next, 0)) : (gs_span){0};
    int64_t groups = gs_ceil_div(part->rows, blocking->group_rows);
    int64_t b_share = gs_ceil_div(b_ahead.rows, groups);
    gs_strip group = {.cols = at->cols,
                      .steps = gs_packed_steps(kernel, at->length),
                      .b = part->packed_b,
                      .ldc = blocking->ld_sums ? blocking->ld_sums
                                               : part->gemm->ldc * blocking->word_bytes,
                      .accumulate = at->k > part->first_k};
    bool packs_a = blocking->packs_a || group.steps * kernel->format->depth != at->length;
    bool writes = blocking->ld_sums && at->length + at->k == part->end_k && blocking->k.parts == 1;
    for (int64_t row = 0; row < part->rows; row += group.rows, groups--) {
        group.rows = next_rows(part->rows - row, blocking->group_rows);
        gs_region region = of_a(part, at, row, group.rows);
        gs_span a = stored(&part->a, region);
        char *packed = part->packed_a + (blocking->keeps_a ? row * blocking->lda : 0);
        if (packs_a && (!blocking->keeps_a || at->col == 0))
            pack(kernel, &part->a, region, packed, blocking->lda);
        group.a = packs_a ? packed : a.first;
        group.lda = packs_a ? blocking->lda : a.ld;
        group.c = blocking->ld_sums ? part->sums : part->c;
        if (!blocking->ld_sums || blocking->keeps_sums)
            group.c += row * group.ldc + at->col * blocking->word_bytes;
        gs_span a_ahead =
            groups > 1 ? group_ahead(part, at, row + group.rows) : group_ahead(part, next, 0);
        multiply_group(part, at, group, a_ahead, take_share(&b_ahead, b_share, groups));
        if (writes) gs_write_sums(part, group.c, row, group.rows, at->col, at->cols);
    }
}

void gs_multiply_part(const gs_part *part) {
    for (block at = block_at(part, part->first_k, 0); at.length > 0;) {
        block next = block_after(part, &at);
        multiply_block(part, &at, &next);
        at = next;
    }
}
