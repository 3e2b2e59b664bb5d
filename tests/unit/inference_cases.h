/* Seeded cases with padding, epilogues, groups, a packed B and quantised weights, held against a
 * plain loop. Part of kernels.c, which defines how to draw and run them. */
#pragma once

#include "model/gguf.h"

typedef struct weight_type {
    gs_dtype type;
    gs_scaling scaling;
    int64_t group_size; /* -1 for all of K. */
} weight_type;

static const weight_type weight_types[] = {
    {GS_Q8_0, GS_SCALING_NONE, 0},
    {GS_Q4_0, GS_SCALING_NONE, 0},
    {GS_Q4_K, GS_SCALING_NONE, 0},
    {GS_Q6_K, GS_SCALING_NONE, 0},
    {GS_INT4, GS_SCALING_GROUP, 128},
    {GS_INT4, GS_SCALING_GROUP, 48},
    {GS_INT4, GS_SCALING_GROUP, -1},
    {GS_INT8, GS_SCALING_GROUP, 32},
    {GS_INT8, GS_SCALING_GROUP, 512},
    {GS_INT8, GS_SCALING_NONE, 0},
    {GS_MXFP4, GS_SCALING_BLOCK32, 0},
    {GS_NVFP4, GS_SCALING_BLOCK16, 0},
    {GS_MXFP8, GS_SCALING_BLOCK32, 0},
    {GS_FLOAT8_E4M3FN, GS_SCALING_TENSOR, 0},
    {GS_FLOAT8_E4M3FN, GS_SCALING_BLOCK128, 0},
    {GS_FLOAT8_E5M2, GS_SCALING_ROW, 0},
};

enum { MOST_GROUPS = 5 };

/* A GEMM with its group_rows, which it points to. */
typedef struct drawn_gemm {
    gs_gemm gemm;
    int64_t group_rows[MOST_GROUPS];
    bool keeps_rows; /* No group or random blocking may change which microkernel its rows get. */
} drawn_gemm;

static void draw_epilogue(gs_gemm *g) {
    bool is_integer = gs_dtypes[g->c_type].is_integer;
    g->alpha = is_integer ? (double)draw(-3, -1) : (double)draw(1, 5) / 64;
    g->bias = draw(0, 1);
    g->activation = (gs_activation)draw(0, is_integer ? GS_RELU : GS_SWIGLU + 1);
    if (g->activation >= GS_SWIGLU) {
        g->activation = GS_SWIGLU;
        g->n += g->n % 2;
    } else if (draw(0, 1)) {
        g->beta = is_integer ? 2 : -0.75;
    }
}

/* Completes a GEMM that has its types and sizes. */
static void draw_axes(drawn_gemm *out) {
    gs_gemm *g = &out->gemm;
    int64_t block = gs_max(1, gs_dtypes[g->b_type].block_size);
    g->alpha = 1;
    g->batch = 1;
    if (draw(0, 2)) draw_epilogue(g);
    if (out->keeps_rows || draw(0, 1)) {
        g->a_transposed = draw(0, 1);
        g->batch = draw(1, 2);
    } else {
        g->groups = draw(1, MOST_GROUPS);
        g->group_rows = out->group_rows;
        int64_t empty = g->groups > 1 ? draw(0, g->groups - 1) : -1;
        for (int64_t row = 0; row < g->m;) {
            int64_t group = draw(0, draw(0, g->groups - 1));
            if (group != empty) out->group_rows[group]++, row++;
        }
    }
    g->b_transposed = block > 1 || draw(0, 1);
    int64_t pad = draw(0, 1);
    g->lda = (g->a_transposed ? g->m : g->k) + pad * draw(0, 9);
    g->ldb = (g->b_transposed ? g->k : g->n) + pad * draw(0, 3) * block;
    g->ldc = (g->activation == GS_SWIGLU ? g->n / 2 : g->n) + pad * draw(0, 9);
    if (g->groups) g->lda += g->lda % 2, g->ldb += g->ldb % 2; /* For 4-bit elements. */
    g->stride_a = (g->a_transposed ? g->k : g->m) * g->lda;
    g->stride_b = (g->b_transposed ? g->n : g->k) * g->ldb;
    g->stride_c = g->m * g->ldc;
}

/* If it is not negative, this is every byte of B's codes, and A's codes are all 127. */
static int repeated_byte = -1;

static void draw_bytes(void *data, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        ((uint8_t *)data)[i] = (uint8_t)(repeated_byte < 0 ? draw(0, 255) : repeated_byte);
}

static uint16_t draw_half(int exponent) {
    return gs_to_float16(ldexpf((float)draw(-2047, 2047), exponent - 11));
}

/* Every code and sub-scale occurs, and subnormal float16 scales too. */
static void fill_gguf(const gs_matrix *b) {
    int64_t bytes = gs_element_bytes(b);
    draw_bytes(b->data, bytes);
    for (char *at = b->data; at < (char *)b->data + bytes; at += gs_dtypes[b->type].block_bytes) {
        if (b->type == GS_Q8_0) ((gs_block_q8_0 *)at)->scale = draw_half(-6);
        if (b->type == GS_Q4_0) ((gs_block_q4_0 *)at)->scale = draw_half(-2);
        if (b->type == GS_Q6_K) ((gs_block_q6_k *)at)->scale = draw_half(-12);
        if (b->type != GS_Q4_K) continue;
        ((gs_block_q4_k *)at)->scale = draw_half(-8);
        ((gs_block_q4_k *)at)->min_scale = draw_half(-5);
    }
}

static void set_element(const gs_matrix *matrix, int64_t index, double value) {
    gs_dtypes[matrix->type].encode(&value, 1, matrix->data, index);
}

static void draw_scales(const gs_matrix *matrix) {
    int64_t slots = matrix->scales_offset ? matrix->batch * gs_scale_slots(matrix) : 0;
    for (int64_t slot = 0; slot < slots; slot++)
        gs_store_scale(
            matrix, slot,
            (double)(matrix->scaling == GS_SCALING_BLOCK32 ? 1 << draw(0, 3) : draw(1, 15)) /
                (matrix->type == GS_INT8 ? 1024 : 16));
    if (matrix->zero_points_offset)
        draw_bytes((char *)matrix->data + matrix->zero_points_offset,
                   gs_bytes_of(matrix->type, slots));
}

/* Rounding to int8 loses nothing of these: each run of `shared` k is whole numbers that reach 127,
 * times its own power of two. */
static double draw_quantisable(int64_t row, int64_t k, int64_t shared) {
    double code = k % shared ? (double)draw(-127, 127) : draw(0, 1) ? 127 : -127;
    if (repeated_byte >= 0) code = 127;
    return ldexp(code, -7 - (int)((row + k / shared) % 3));
}

/* The padding keeps its bytes, which are NaN in the float types. If `shared` is not 0, the matrix
 * is an A that will be quantised. */
static void draw_matrix(const gs_matrix *matrix, int64_t shared) {
    if (gs_is_gguf(matrix->type)) {
        fill_gguf(matrix);
        return;
    }
    for (int64_t item = 0; item < matrix->batch; item++)
        for (int64_t row = 0; row < matrix->rows; row++)
            for (int64_t col = 0; col < matrix->cols; col++)
                set_element(matrix, gs_matrix_index(matrix, item, row, col),
                            shared                    ? draw_quantisable(row, col, shared)
                            : matrix->type == GS_INT4 ? (double)draw(0, 15)
                                                      : draw_element(matrix->type));
    if (matrix->is_b && repeated_byte >= 0) draw_bytes(matrix->data, gs_element_bytes(matrix));
    draw_scales(matrix);
}

typedef struct bounded {
    double value, error;
} bounded;

/* What the plain loop knows of one batch item or group. B's columns are contiguous. */
typedef struct reference {
    const gs_gemm *gemm;
    const gs_product *product;
    int64_t item;
    double *a_row, *b;
    double largest_b;
    double roundoff; /* Of the sums' type; 0 for integers. */
} reference;

static bounded linear_part(const reference *r, int64_t row, int64_t col) {
    const gs_gemm *g = r->gemm;
    gs_matrix old_c = r->product->c;
    old_c.data = r->product->old_c;
    double sum = 0, size = 0;
    for (int64_t k = 0; k < g->k; k++) {
        sum += r->a_row[k] * r->b[col * g->k + k];
        size += fabs(r->a_row[k]) * r->largest_b;
    }
    double kept = g->beta != 0 ? g->beta * gs_matrix_at(&old_c, r->item, row, col) : 0;
    double bias = g->bias ? gs_matrix_at(&r->product->bias, 0, 0, col) : 0;
    /* Sums of plain operands are exact. */
    size = gs_is_weight_only(g->a_type, g->b_type) || g->scaling ? 4 * size : fabs(sum);
    return (bounded){g->alpha * sum + kept + bias,
                     2 * r->roundoff * (fabs(g->alpha) * size + fabs(kept) + fabs(bias))};
}

static double activated(gs_activation activation, double x) {
    if (activation == GS_RELU) return fmax(x, 0);
    if (activation == GS_GELU)
        return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
    return activation ? x / (1 + exp(-x)) : x;
}

static bounded expected_element(const reference *r, int64_t row, int64_t col) {
    const gs_gemm *g = r->gemm;
    bounded x = linear_part(r, row, col);
    bounded y = {activated(g->activation, x.value),
                 1.2 * x.error + 6 * r->roundoff * fabs(x.value)};
    if (g->activation != GS_SWIGLU) return y;
    bounded up = linear_part(r, row, g->n / 2 + col);
    return (bounded){y.value * up.value,
                     y.error * (fabs(up.value) + up.error) + fabs(y.value) * up.error};
}

static void check_item(const gs_native_problem *problem, const gs_product *p, int64_t item) {
    const gs_gemm *g = problem->gemm;
    const gs_dtype_info *c_type = &gs_dtypes[g->c_type];
    reference r = {g, p, item, calloc((size_t)g->k, sizeof(double)),
                   .b = calloc((size_t)(g->k * g->n), sizeof(double))};
    r.roundoff = c_type->is_integer ? 0 : ldexp(1, -gs_dtypes[problem->kernel->sum].precision);
    for (int64_t col = 0; col < g->n; col++)
        gs_matrix_read_col(&p->b, item, 0, col, g->k, r.b + col * g->k);
    for (int64_t i = 0; i < g->k * g->n; i++) {
        if (problem->kernel->math == GS_BFLOAT16)
            r.b[i] = gs_from_bfloat16(gs_to_bfloat16((float)r.b[i]));
        if (fabs(r.b[i]) > r.largest_b) r.largest_b = fabs(r.b[i]);
    }
    for (int64_t row = 0; row < p->c.rows; row++) {
        gs_matrix_read_row(&p->a, item, row, 0, g->k, r.a_row);
        for (int64_t col = 0; col < p->c.cols; col++) {
            bounded want = expected_element(&r, row, col);
            if (!c_type->is_integer)
                want.error += ldexp(fabs(want.value) + want.error, -c_type->precision) +
                              c_type->smallest_normal;
            double got = gs_matrix_at(&p->c, item, row, col);
            bool overflows = g->c_type == GS_FLOAT16 && fabs(want.value) > 65000;
            if (!(fabs(got - want.value) <= want.error) && !(overflows && isinf(got)))
                fail_msg("%s%s, %ldx%ldx%ld, %s, %ld groups, packed %d, activation %d: C[%ld,%ld] "
                         "is %.9g, not %.9g",
                         problem->kernel->name, problem->kernel->tile->suffix, (long)g->m,
                         (long)g->n, (long)g->k, gs_types_text(g).text, (long)g->groups, g->packed,
                         g->activation, (long)row, (long)col, got, want.value);
        }
        const uint8_t *c = p->c.data;
        for (int64_t at = gs_matrix_index(&p->c, item, row, p->c.cols) * c_type->bits / 8;
             at < gs_matrix_index(&p->c, item, row + 1, 0) * c_type->bits / 8; at++)
            assert_int_equal(c[at], 0xFF);
    }
    free(r.a_row);
    free(r.b);
}

static void *poisoned(const gs_matrix *matrix) {
    size_t bytes = (size_t)gs_max(1, gs_matrix_bytes(matrix));
    return memset(malloc(bytes), 0xFF, bytes);
}

static void check_drawn(const gs_kernel *kernel, const gs_weight_kernel *weights, drawn_gemm *drawn,
                        gs_pool *pool) {
    draw_axes(drawn);
    const gs_gemm *g = &drawn->gemm;
    bool is_threaded = draw(0, 3);
    gs_native_problem problem = {kernel, weights, g, .topology = is_threaded ? &tiny : &usual};
    gs_product p = gs_product_of(g);
    for (gs_operand operand = 0; operand < GS_OPERAND_COUNT; operand++)
        gs_matrix_of(&p, operand)->data = poisoned(gs_matrix_of(&p, operand));
    int64_t shared = weights && weights->math == GS_INT8 ? GS_WEIGHT_K_MULTIPLE : 0;
    for (gs_row_group group = {0}; gs_next_row_group(g, &p, &group);) {
        gs_product part = gs_group_product(&p, &group);
        draw_matrix(&part.a, shared);
    }
    draw_matrix(&p.b, 0);
    draw_matrix(&p.bias, 0);
    if (g->beta != 0) draw_matrix(&p.c, 0);
    p.old_c = memcpy(poisoned(&p.c), p.c.data, (size_t)gs_matrix_bytes(&p.c));
    run_native(&problem, drawn->keeps_rows ? gs_choose_blocking : mostly_random_blocking,
               is_threaded ? pool : NULL, &p);
    for (gs_row_group group = {0}; gs_next_row_group(g, &p, &group);) {
        gs_product part = gs_group_product(&p, &group);
        for (int64_t item = 0; item < g->batch; item++)
            check_item(&problem, &part, item);
    }
    free_product(&p);
    free(p.bias.data);
    free(p.old_c);
}

/* Each count of rows around the tiles, and the counts at which the kind of microkernel changes. */
static int64_t draw_rows(void) {
    return draw(0, 3) ? draw(1, GS_DEQUANTISED_ROWS + 2) : draw(11, 45);
}

static void check_plain_types(const gs_kernel *kernel, gs_pool *pool) {
    for (int i = 0; i < 40; i++) {
        int64_t few = i % 8 == 0 ? 1 : draw_rows();
        int64_t many = draw(1, i % 16 == 1 ? 600 : 2 * kernel->format->nr + 20);
        bool is_tall = i % 3 == 2;
        drawn_gemm drawn = {
            .gemm = {.m = is_tall ? many : few,
                     .n = is_tall ? few : many,
                     .k = draw(1, (many > 200 ? 10 : 50) * (int64_t)kernel->format->kr),
                     .a_type = kernel->input,
                     .b_type = kernel->input,
                     .c_type = random_output(kernel),
                     .packed = i % 5 < 2}};
        check_drawn(kernel, NULL, &drawn, pool);
    }
    /* A packed B in whole panels, for each height of tile, with streams of unequal length. */
    for (int64_t m = 1; m <= GS_MR + 1; m++) {
        int64_t nr = kernel->format->nr;
        drawn_gemm drawn = {.gemm = {.m = m,
                                     .n = m % 3 ? draw(1, 7) * nr : 16 * nr + draw(1, nr),
                                     .k = draw(1, (m % 3 ? 50 : 10) * (int64_t)kernel->format->kr),
                                     .a_type = kernel->input,
                                     .b_type = kernel->input,
                                     .c_type = random_output(kernel),
                                     .packed = true},
                            .keeps_rows = true};
        check_drawn(kernel, NULL, &drawn, pool);
    }
}

/* With `rows` of 0 the case is larger, and has any number of rows. */
static void check_weight_shape(const gs_kernel *kernel, const gs_weight_kernel *weights,
                               const weight_type *b, int64_t rows, int64_t k, gs_pool *pool) {
    drawn_gemm drawn = {.keeps_rows = rows > 0};
    drawn.gemm = (gs_gemm){.a_type = kernel->input,
                           .b_type = b->type,
                           .scaling = b->scaling,
                           .k = k,
                           .group_size = b->group_size < 0 ? k : b->group_size};
    drawn.gemm.m = rows ? rows : draw_rows();
    drawn.gemm.n = draw(1, rows || k > 256 ? weights->nr + 3 : k < 100 ? 300 : 140);
    drawn.gemm.c_type = random_output(kernel);
    drawn.gemm.packed = draw(0, 1);
    check_drawn(kernel, weights, &drawn, pool);
}

static void check_weight_type(const gs_kernel *kernel, const gs_weight_kernel *weights,
                              const weight_type *b, int64_t rows, gs_pool *pool) {
    int64_t unit = gs_max(1, gs_max(b->group_size, gs_dtypes[b->type].block_size));
    int64_t k = gs_round_up(draw(1, rows || draw(0, 1) ? 256 : 700), unit);
    check_weight_shape(kernel, weights, b, rows, k, pool);
}

/* Random codes cancel, and so would never overflow a sum that is kept in 16 bits. */
static void check_extreme_codes(const gs_kernel *kernel, const gs_weight_kernel *weights,
                                const weight_type *b, gs_pool *pool) {
    static const int bytes[] = {0x00, 0x77, 0x7F, 0x80, 0xFF};
    for (size_t i = 0; i < GS_COUNT(bytes); i++) {
        repeated_byte = bytes[i];
        check_weight_type(kernel, weights, b, i % 2 ? 1 : GS_WEIGHT_MR + 1, pool);
    }
    repeated_byte = -1;
}

/* Both operands are narrow floats. Only a packed B goes through weight panels. */
static void check_narrow_pair(const gs_kernel *kernel, const gs_weight_kernel *weights,
                              const narrow_format *format, gs_pool *pool) {
    bool is_wide = draw(0, 1); /* Past a tile of scales in N, or else in K. */
    drawn_gemm drawn = {.gemm = {.m = draw_rows(),
                                 .n = is_wide ? draw(129, 140) : draw(1, 20),
                                 .k = draw(1, is_wide ? 40 : 300),
                                 .a_type = format->a,
                                 .b_type = format->b,
                                 .c_type = random_output(kernel),
                                 .scaling = format->scaling,
                                 .packed = weights != NULL}};
    check_drawn(kernel, weights, &drawn, pool);
}
