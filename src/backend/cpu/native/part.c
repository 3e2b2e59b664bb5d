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

static void pack(const gs_kernel *kernel, const gs_source *from, gs_region region, gs_packed out) {
    if (from->shape->type != kernel->input) {
        gs_widen_and_pack(kernel, from, &region, out);
        return;
    }
    gs_span span = stored(from, region);
    gs_slice slice = {span.first, span.ld, gs_is_k_contiguous(from->shape), region.lines,
                      region.length};
    if (out.as == GS_A)
        gs_pack_a(kernel, &slice, out.data, out.lda);
    else
        gs_pack_b(kernel, &slice, out.data, gs_packed_steps(kernel, region.length), 0);
}

/* Past the end of the part, its length is 0. */
static block block_at(const gs_part *part, int64_t k, int64_t col) {
    const gs_blocking *blocking = part->blocking;
    const gs_word_format *format = part->kernel->format;
    block at = {k, gs_min(blocking->steps * format->depth, part->end_k - k), col,
                gs_min(blocking->block_cols, part->cols - col), 0};
    int64_t unit = gs_thin_unit(format, blocking->method);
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

/* Deals the rows of a span out to strips, as their `ahead`. */
typedef struct dealer {
    gs_span *share;
    int64_t rows_left, each, strips_left;
} dealer;

static inline dealer start_dealing(gs_span *share, gs_span whole, int64_t strips) {
    *share = (gs_span){whole.first, 0, whole.bytes, whole.ld};
    return (dealer){share, whole.rows, strips > 1 ? gs_ceil_div(whole.rows, strips) : 0, strips};
}

/* Early strips may get none, since what comes last stays in L2. */
static inline void deal(dealer *from) {
    gs_span *share = from->share;
    if (from->rows_left > 0) share->first += share->rows * share->ld;
    from->strips_left--;
    share->rows = gs_max(0, from->rows_left - from->each * from->strips_left);
    from->rows_left -= share->rows;
}

/* For a last panel that hangs over the right edge of C. */
static void multiply_edge_aside(const gs_part *part, gs_strip *strip, int64_t cols) {
    const gs_kernel *kernel = part->kernel;
    alignas(64) char aside[GS_MAX_STRIP_ROWS][GS_MAX_PANEL_ROW_BYTES];
    int64_t whole = cols - cols % kernel->format->columns;
    int64_t word_bytes = part->blocking->word_bytes;
    gs_strip edge = *strip;
    if (whole > 0) {
        edge.cols = whole;
        kernel->strip(&edge);
        edge.ahead[0].rows = edge.ahead[1].rows = 0;
    }
    edge.cols = strip->cols - whole;
    edge.b += whole * strip->steps * word_bytes;
    edge.c = (char *)aside;
    edge.ldc = sizeof aside[0];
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

/* Gives all rows of the group to axpy or dot. */
static void multiply_unpacked(const gs_part *part, const block *at, const gs_strip *group) {
    const gs_word_format *format = part->kernel->format;
    gs_span b = stored(&part->b, of_b(part, at, 0));
    gs_strip thin = *group;
    thin.cols = at->thin_cols;
    thin.steps = at->length / format->depth;
    thin.b = b.first;
    thin.ldb = b.ld;
    (part->blocking->method == GS_DOT ? format->dot : format->axpy)(&thin);
}

/* The strip comes with the rows of a whole group, and is changed in place: copying it for each
 * call would wait for the last one's stores. */
static inline void multiply_group(const gs_part *part, const block *at, gs_strip *strip,
                                  gs_span a_ahead, dealer *b_ahead) {
    const gs_kernel *kernel = part->kernel;
    int64_t most = kernel->unit->rows;
    int64_t left = strip->rows;
    bool thin = at->thin_cols > 0;
    dealer next_a = start_dealing(&strip->ahead[0], a_ahead,
                                  thin || left <= most ? 1 : gs_ceil_div(left, most));
    int64_t cols = at->cols - at->thin_cols;
    if (thin) {
        deal(&next_a);
        deal(b_ahead);
        multiply_unpacked(part, at, strip);
        strip->c += at->thin_cols * part->blocking->word_bytes;
    }
    for (; left > 0 && cols > 0; left -= strip->rows) {
        strip->rows = next_rows(left, most);
        deal(&next_a);
        deal(b_ahead);
        if (strip->cols == cols || part->blocking->ld_sums)
            kernel->strip(strip);
        else
            multiply_edge_aside(part, strip, cols);
        if (left == strip->rows) break;
        strip->a += strip->rows * strip->lda;
        strip->c += strip->rows * strip->ldc;
    }
}

/* Where the group from this row on will be read from. */
static inline gs_span group_ahead(const gs_part *part, const block *at, int64_t row) {
    const gs_blocking *blocking = part->blocking;
    if (at->length == 0 || !blocking->fetches_a) return (gs_span){0};
    int64_t rows = next_rows(part->rows - row, blocking->group_rows);
    if (!blocking->keeps_a || at->col == 0) return stored(&part->a, of_a(part, at, row, rows));
    return (gs_span){part->packed_a + row * blocking->lda, rows, blocking->lda, blocking->lda};
}

static void multiply_block(const gs_part *part, const block *at, const block *next) {
    const gs_kernel *kernel = part->kernel;
    const gs_blocking *blocking = part->blocking;
    if (at->thin_cols < at->cols)
        pack(kernel, &part->b, of_b(part, at, at->thin_cols), (gs_packed){GS_B, part->packed_b, 0});
    gs_strip strip = {.cols = gs_round_up(at->cols - at->thin_cols, kernel->format->lanes),
                      .steps = gs_packed_steps(kernel, at->length),
                      .b = part->packed_b,
                      .ldc = blocking->ld_sums ? blocking->ld_sums
                                               : part->gemm->ldc * blocking->word_bytes,
                      .accumulate = at->k > part->first_k};
    dealer next_b = start_dealing(
        &strip.ahead[1], next->length > 0 ? stored(&part->b, of_b(part, next, 0)) : (gs_span){0},
        at->thin_cols > 0 ? 1 : gs_ceil_div(part->rows, kernel->unit->rows));
    bool packs_a = blocking->packs_a || strip.steps * kernel->format->depth != at->length;
    bool writes = blocking->ld_sums && at->length + at->k == part->end_k && blocking->k.parts == 1;
    for (int64_t row = 0, rows = 0; row < part->rows; row += rows) {
        rows = next_rows(part->rows - row, blocking->group_rows);
        gs_span a = stored(&part->a, of_a(part, at, row, rows));
        char *packed = part->packed_a + (blocking->keeps_a ? row * blocking->lda : 0);
        if (packs_a && (!blocking->keeps_a || at->col == 0))
            pack(kernel, &part->a, of_a(part, at, row, rows),
                 (gs_packed){GS_A, packed, blocking->lda});
        char *sums = blocking->ld_sums ? part->sums : part->c;
        if (!blocking->ld_sums || blocking->keeps_sums)
            sums += row * strip.ldc + at->col * blocking->word_bytes;
        strip.rows = rows;
        strip.a = packs_a ? packed : a.first;
        strip.lda = packs_a ? blocking->lda : a.ld;
        strip.c = sums;
        bool last = row + rows == part->rows;
        multiply_group(part, at, &strip, group_ahead(part, last ? next : at, last ? 0 : row + rows),
                       &next_b);
        if (writes) gs_write_sums(part, sums, row, rows, at->col, at->cols);
    }
}

void gs_multiply_part(const gs_part *part) {
    block at = block_at(part, part->first_k, 0);
    /* No strip has come before to ask for it, and packing B covers the wait. */
    if (part->blocking->group_rows == GS_STRIP_ROWS) gs_fetch_now(group_ahead(part, &at, 0));
    while (at.length > 0) {
        block next = block_after(part, &at);
        multiply_block(part, &at, &next);
        at = next;
    }
}
