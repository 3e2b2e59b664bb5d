/* The conformance of every microkernel that can run here, through the whole native loop nest, held
 * against a plain triple loop that shares no code with the engine's checks. */
#include "unit.h"

#include "backend/cpu/native/gemm.h"
#include "backend/cpu/native/pack_weights.h"
#include "backend/cpu/native/prepack.h"
#include "backend/cpu/peak_loops.h"
#include "narrow_formats.h"
#include "scale_layouts.h"

#include <stdio.h>

static uint64_t draws;

static int64_t draw(int64_t least, int64_t most) {
    return least + gs_random_below(2026, (int64_t)draws++, most - least + 1);
}

/* Few bits keep every sum exact, so the only rounding is the output's own. int8 spans its range. */
static double draw_element(gs_dtype type) {
    static const double e2m1[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
    if (gs_is_narrow_float(type)) return e2m1[draw(0, 7)] * (draw(0, 1) ? 1 : -1);
    return (double)(type == GS_INT8 ? draw(-128, 127) : draw(-7, 7));
}

static void apply_scales(const gs_gemm *g, const gs_matrix *matrix, double *values) {
    bool is_b = matrix->is_b;
    int64_t slots = g->batch * slots_in_item(g, is_b);
    double *scales = calloc((size_t)slots, sizeof *scales);
    for (int64_t slot = 0; slot < slots; slot++) {
        scales[slot] =
            (double)(g->scaling == GS_SCALING_BLOCK32 ? 1 << draw(0, 4) : draw(1, 15)) / 8;
        gs_store_scale(matrix, slot, scales[slot]);
    }
    int64_t lines = is_b ? g->n : g->m;
    bool k_contiguous = is_b ? g->b_transposed : !g->a_transposed;
    for (int64_t item = 0; item < g->batch; item++)
        for (int64_t line = 0; line < lines; line++)
            for (int64_t k = 0; k < g->k; k++)
                values[item * lines * g->k + (k_contiguous ? line * g->k + k : k * lines + line)] *=
                    scales[slot_of(g, is_b, item, line, k)];
    free(scales);
}

static double *fill(const gs_gemm *g, gs_matrix *matrix) {
    int64_t count = gs_matrix_elements(matrix);
    double *values = calloc((size_t)count, sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = draw_element(matrix->type);
    gs_dtypes[matrix->type].encode(values, count, matrix->data, 0);
    if (matrix->scales_offset > 0) apply_scales(g, matrix, values);
    return values;
}

static const void *part_at(const gs_matrix *matrix, int64_t offset) {
    return offset > 0 ? (const char *)matrix->data + offset : NULL;
}

/* Any valid blocking, since the cost model would leave small shapes whole and on one thread. */
static gs_blocking random_blocking(const gs_native_problem *problem) {
    gs_strategy strategy = {.swapped = !gs_has_fixed_panels(problem) && draw(0, 1), .k_splits = 1};
    bool is_integer = problem->weights && problem->weights->math == GS_INT8;
    if (is_integer || draw(0, 2)) strategy.kind = gs_special_kind(problem, strategy.swapped);
    if (problem->kernel->skinny && !gs_has_fixed_panels(problem) && !draw(0, 2))
        strategy.kind = GS_SKINNY;
    strategy.row_splits = draw(0, 1) ? 1 : draw(2, 3);
    strategy.col_splits = draw(0, 1) ? 1 : draw(2, 3);
    int64_t most = problem->topology->threads / gs_blocking_of(problem, &strategy).tasks;
    if (most > 1 && !problem->group_tasks) strategy.k_splits = draw(1, most);
    return gs_blocking_of(problem, &strategy);
}

static void *aligned_garbage(int64_t bytes) {
    size_t whole = (size_t)gs_round_up(bytes, 64);
    return memset(aligned_alloc(64, whole), 0xFF, whole);
}

/* Unless k is split, which needs a thread for each task, one thread now takes them all. */
static void check_same_bits(gs_native_plan *plan, const gs_operands *operands, const gs_matrix *c) {
    gs_operands again = *operands;
    again.c = aligned_garbage(gs_matrix_bytes(c));
    if (plan->parts[0].blocking.k.count == 1) plan->pool = NULL;
    gs_native_gemm(plan, &again);
    assert_true(memcmp(again.c, c->data, (size_t)gs_matrix_bytes(c)) == 0);
    free(again.c);
}

static gs_blocking mostly_random_blocking(const gs_native_problem *problem) {
    return draw(0, 7) ? random_blocking(problem) : gs_choose_blocking(problem);
}

static void run_native(const gs_native_problem *problem, gs_blocking_fn *choose, gs_pool *pool,
                       const gs_product *p) {
    gs_native_plan *plan = gs_plan_native(problem, choose, pool);
    gs_operands operands = {.a = p->a.data,
                            .b = p->b.data,
                            .c = p->c.data,
                            .a_scales = part_at(&p->a, p->a.scales_offset),
                            .b_scales = part_at(&p->b, p->b.scales_offset),
                            .b_zero_points = part_at(&p->b, p->b.zero_points_offset),
                            .bias = p->bias.data,
                            .workspace = aligned_garbage(plan->threads * plan->thread_bytes)};
    void *packed = NULL;
    if (problem->gemm->packed) {
        packed = aligned_garbage(gs_prepacked_bytes(plan));
        gs_prepack(plan, &operands, packed);
        operands.b = packed;
        operands.b_scales = operands.b_zero_points = NULL;
    }
    if (problem->gemm->beta == 0) memset(p->c.data, 0xFF, (size_t)gs_matrix_bytes(&p->c));
    gs_native_gemm(plan, &operands);
    if (problem->gemm->groups && problem->gemm->beta == 0) check_same_bits(plan, &operands, &p->c);
    free(operands.workspace);
    free(packed);
    free(plan);
}

static void check(const gs_kernel *kernel, const gs_case *c, const gs_topology *machine,
                  gs_pool *pool) {
    gs_gemm g = gs_case_gemm(c);
    gs_product p = allocate_product(&g);
    double *a = fill(&g, &p.a);
    double *b = fill(&g, &p.b);
    run_native(&(gs_native_problem){kernel, .gemm = &g, .topology = machine},
               mostly_random_blocking, pool, &p);
    for (int64_t index = 0; index < g.batch * g.m * g.n; index++) {
        int64_t item = index / g.n / g.m;
        int64_t i = index / g.n % g.m;
        int64_t j = index % g.n;
        double sum = 0;
        for (int64_t k = 0; k < g.k; k++)
            sum += a[item * g.m * g.k + (g.a_transposed ? k * g.m + i : i * g.k + k)] *
                   b[item * g.k * g.n + (g.b_transposed ? j * g.k + k : k * g.n + j)];
        double rounded = 0;
        gs_dtypes[g.c_type].encode(&sum, 1, &rounded, 0);
        gs_dtypes[g.c_type].decode(&rounded, 0, 1, 1, &sum);
        if (gs_matrix_at(&p.c, item, i, j) != sum)
            fail_msg("%s%s, %s, %s, %d threads: element %ld is %g, not %g", kernel->name,
                     kernel->tile->suffix, gs_shape_text(c).text, gs_types_text(&g).text,
                     machine->threads, (long)index, gs_matrix_at(&p.c, item, i, j), sum);
    }
    free(a);
    free(b);
    free_product(&p);
}

static gs_dtype random_output(const gs_kernel *kernel) {
    static const gs_dtype floats[] = {GS_FLOAT32, GS_BFLOAT16, GS_FLOAT16};
    return kernel->sum == GS_FLOAT32 ? floats[draw(0, 2)] : kernel->sum;
}

static void check_layouts(const gs_kernel *kernel, int64_t m, int64_t n, int64_t k, int64_t batch,
                          const gs_topology *machine, gs_pool *pool) {
    for (gs_layout layout = GS_NN; layout <= GS_TT; layout++) {
        gs_case c = gs_make_case(kernel->input, m, n, k);
        c.layout = layout;
        c.batch = batch;
        c.out_dtype = random_output(kernel);
        check(kernel, &c, machine, pool);
    }
}

/* Tiny caches give small shapes many kc and nc blocks; five threads outnumber most cores. */
static const gs_topology tiny = {.threads = 5, .l1_bytes = 1024, .l2_bytes = 16384};
static const gs_topology usual = {.threads = 1, .l1_bytes = 48 << 10, .l2_bytes = 1 << 20};

#include "inference_cases.h"

/* Odd sizes start 4-bit rows and batch items in the middle of a byte. The last three shapes exceed
 * a chunk of widening, a tile of scales and a realistic kc. */
static void check_narrow_format(const gs_kernel *kernel, const narrow_format *format,
                                gs_pool *pool) {
    const int64_t shapes[][4] = {
        {1, 1, 1, 3},    {3, 5, 7, 2},    {draw(1, 20), draw(1, 150), draw(1, 150), 2},
        {7, 9, 131, 2},  {259, 2, 35, 1}, {2, 261, 133, 1},
        {3, 19, 1101, 1}};
    for (size_t i = 0; i < GS_COUNT(shapes) * 4; i++) {
        const int64_t *shape = shapes[i / 4];
        gs_case c = make_narrow_case(format, shape[0], shape[1], shape[2]);
        c.batch = shape[3];
        c.layout = (gs_layout)(i % 4);
        c.out_dtype = random_output(kernel);
        check(kernel, &c, c.batch > 1 ? &tiny : &usual, c.batch > 1 ? pool : NULL);
    }
}

/* Row i of A holds code i and column j of B holds 1, so C shows each code times its scale. That
 * has all the bits that the format allows, none of which the chosen kernel may lose. */
static void check_every_code(const gs_kernel *kernel, const narrow_format *format) {
    gs_case c = make_narrow_case(format, 512, 1, 1);
    c.out_dtype = GS_FLOAT32;
    c.layout = GS_TN;
    gs_gemm g = gs_case_gemm(&c);
    gs_product p = allocate_product(&g);
    for (int64_t i = 0; i < gs_element_bytes(&p.a); i++)
        ((uint8_t *)p.a.data)[i] = (uint8_t)i;
    gs_dtypes[p.b.type].encode(&(double){1}, 1, p.b.data, 0);
    for (int64_t line = 0; p.a.scales_offset > 0 && line < g.m; line++)
        gs_store_scale(&p.a, slot_of(&g, false, 0, line, 0),
                       g.scaling == GS_SCALING_BLOCK32 ? 0x1p-20 : 1.876);
    if (p.b.scales_offset > 0) gs_store_scale(&p.b, 0, 1);
    run_native(&(gs_native_problem){kernel, .gemm = &g, .topology = &usual}, mostly_random_blocking,
               NULL, &p);
    for (int64_t i = 0; i < g.m; i++) {
        double expected = (float)gs_matrix_at(&p.a, 0, i, 0);
        double got = gs_matrix_at(&p.c, 0, i, 0);
        if (got != expected && !(isnan(got) && isnan(expected)))
            fail_msg("%s, %s: element %ld is %g, not %g", kernel->name, gs_types_text(&g).text,
                     (long)i, got, expected);
    }
    free_product(&p);
}

/* Column i of B holds code i and A holds 1, so C shows each code times its scale. */
static void check_every_weight(const gs_kernel *kernel, const gs_weight_kernel *weights,
                               const narrow_format *format) {
    gs_case c = gs_make_case(GS_FLOAT32, 1, 512, 1);
    c.b_dtype = format->b;
    c.scaling = format->scaling;
    c.layout = GS_NN;
    gs_gemm g = gs_case_gemm(&c);
    gs_product p = allocate_product(&g);
    *(float *)p.a.data = 1;
    for (int64_t i = 0; i < gs_element_bytes(&p.b); i++)
        ((uint8_t *)p.b.data)[i] = (uint8_t)i;
    for (int64_t line = 0; p.b.scales_offset > 0 && line < g.n; line++) {
        int64_t slot = slot_of(&g, true, 0, line, 0);
        if (has_byte_scales(&g)) /* Every code of the scale, too. */
            ((uint8_t *)p.b.data)[p.b.scales_offset + slot] = (uint8_t)(line * 7 / 2);
        else
            gs_store_scale(&p.b, slot, 1.876);
    }
    run_native(&(gs_native_problem){kernel, weights, &g, .topology = &usual},
               mostly_random_blocking, NULL, &p);
    for (int64_t i = 0; i < g.n; i++) {
        double expected = (float)gs_matrix_at(&p.b, 0, 0, i);
        double got = gs_matrix_at(&p.c, 0, 0, i);
        if (got != expected && !(isnan(got) && isnan(expected)))
            fail_msg("%s: element %ld is %g, not %g", gs_types_text(&g).text, (long)i, got,
                     expected);
    }
    free_product(&p);
}

static bool runs_here(unsigned needs) {
#ifdef X86_MODEL
    needs = GS_AVX2; /* The modelled kernels still transpose with real AVX2. */
#endif
    return (gs_cpu_features() & needs) == needs;
}

static gs_kernel runnable(const gs_kernel *kernel) {
    gs_kernel copy = *kernel;
#ifdef X86_MODEL
    copy.converter = &gs_avx2_converter;
#endif
    return copy;
}

static gs_pool *five_threads(void) {
    gs_error err;
    gs_pool *pool = NULL;
    assert_int_equal(gs_pool_create(5, NULL, &pool, &err), GS_OK);
    return pool;
}

/* Between them, the partners run each code on each height of tile, and in some random case. */
static void check_weights_beside(const gs_kernel *kernel, int partner,
                                 const gs_weight_kernel *weights, gs_pool *pool) {
    bool is_integer = weights->math == GS_INT8;
    for (const weight_type *b = weight_types; b < weight_types + GS_COUNT(weight_types); b++) {
        if (is_integer && !gs_dtypes[b->type].is_integer && gs_dtypes[b->type].bits != 4) continue;
        int64_t turn = b - weight_types + partner;
        check_weight_type(kernel, weights, b, 1 + turn % GS_WEIGHT_MR, pool);
        if (turn % 3 == 0) check_weight_type(kernel, weights, b, GS_WEIGHT_MR + draw(1, 4), pool);
        if (is_integer && partner == 0) check_extreme_codes(kernel, weights, b, pool);
        if (turn % 2) check_weight_type(kernel, weights, b, 0, pool);
    }
    /* More rows than one call takes, and more than one block of k. */
    if (is_integer && partner == 0)
        check_weight_shape(kernel, weights, &weight_types[2], GS_INTEGER_MR + 3, 2304, pool);
    if (is_integer || kernel->input != kernel->math) return;
    FOR_EACH_NARROW_FORMAT(format) {
        if (kernel->math == GS_FLOAT32) check_every_weight(kernel, weights, format);
        if (kernel->math == GS_FLOAT32 || has_byte_scales(&(gs_gemm){.scaling = format->scaling}))
            check_narrow_pair(kernel, weights, format, pool);
    }
}

static void weights_conform(void **state) {
    const gs_weight_kernel *weights = *state;
    gs_pool *pool = five_threads();
    int partners = 0;
    draws = 0;
    for (const gs_kernel *kernel = gs_kernels; kernel->name; kernel++) {
        if (kernel->sum != GS_FLOAT32 || kernel->format->lanes != weights->lanes ||
            kernel->format->nr != weights->nr || !runs_here(kernel->needs) ||
            (weights->math == GS_INT8 && kernel->math != GS_FLOAT32))
            continue;
        gs_kernel copy = runnable(kernel);
        check_weights_beside(&copy, partners++, weights, pool);
    }
    assert_true(partners >= 3); /* One for each type of A. */
    gs_pool_free(pool);
}

static void conforms(void **state) {
    const gs_kernel copy = runnable(*state);
    const gs_kernel *kernel = &copy;
    gs_pool *pool = five_threads();
    int64_t nr = kernel->format->nr;
    int64_t kr = kernel->format->kr;
    const int64_t widths[] = {1, nr - 1, nr, nr + 1, 2 * nr + 3};
    const int64_t depths[] = {1, 2, 3, 4, 5, 16 * kr, 16 * kr + 1};
    draws = 0;
    for (int64_t m = 1; m <= GS_MR + 1; m++)
        for (size_t n = 0; n < GS_COUNT(widths); n++)
            for (size_t k = 0; k < GS_COUNT(depths); k++)
                check_layouts(kernel, m, widths[n], depths[k], 1, &tiny, pool);
    for (int i = 0; i < 10; i++)
        check_layouts(kernel, draw(1, 50), draw(1, 200), draw(1, 150), draw(1, 2), &tiny, pool);
    /* Few rows or few columns, over several kc and nc blocks of axpy and dot. */
    for (int i = 0; i < 16; i++) {
        const int64_t counts[] = {1, 1, draw(2, GS_STREAMED_AXPY_ROWS), draw(5, GS_MAX_MR + 1)};
        int64_t few = counts[i / 4];
        int64_t many = draw(nr, 300);
        check_layouts(kernel, i % 2 ? few : many, i % 2 ? many : few,
                      draw(1, (few > GS_STREAMED_AXPY_ROWS ? 220 : 700) * kr), 1, &tiny, pool);
    }
    /* Larger than the chunks in which packing transposes, and than a realistic kc. */
    check_layouts(kernel, 270, 9, 20 * kr + 1, 1, &usual, NULL);
    check_layouts(kernel, 3, 1100, 70, 1, &usual, NULL);
    check_layouts(kernel, 7, 19, 600 * kr + 1, 1, &usual, NULL);
    check_layouts(kernel, 2200, 2, 3, 1, &usual, NULL);
    FOR_EACH_NARROW_FORMAT(format) {
        gs_case c = make_narrow_case(format, 1, 1, 1);
        gs_gemm gemm = gs_case_gemm(&c);
        if (gs_kernel_for(&gemm, kernel->needs) != *state) continue;
        check_narrow_format(kernel, format, pool);
        check_every_code(kernel, format);
        check_narrow_pair(kernel, NULL, format, pool);
    }
    check_plain_types(kernel, pool);
    gs_pool_free(pool);
}

TEST(the_best_kernel_that_runs_is_chosen) {
    assert_string_equal(gs_choose_kernel(GS_FLOAT32, 0)->name, "portable_f32");
    assert_null(gs_choose_kernel(GS_MXFP4, ~0U));
#if defined(__x86_64__)
    unsigned skylake = GS_AVX2 | GS_AVX512;
    assert_int_equal(gs_choose_kernel(GS_BFLOAT16, skylake)->math, GS_FLOAT32);
    assert_int_equal(gs_choose_kernel(GS_BFLOAT16, skylake | GS_AVX512_BF16)->math, GS_BFLOAT16);
    assert_string_equal(gs_choose_kernel(GS_INT8, skylake | GS_AVX512_VNNI)->name,
                        "avx512_i8_vnni");
    assert_string_equal(gs_choose_kernel(GS_INT8, GS_AVX2)->name, "avx2_i8_as_i16");
    assert_string_equal(gs_choose_kernel(GS_INT8, GS_AVX2 | GS_AVX_VNNI)->name, "avx2_i8_vnni");
    assert_string_equal(gs_choose_kernel(GS_INT8, ~0U)->tile->suffix, "_amx");
    assert_string_equal(gs_choose_kernel(GS_BFLOAT16, ~0U)->tile->suffix, "_amx");
#else
    assert_string_equal(gs_choose_kernel(GS_INT8, GS_NEON)->name, "portable_i8_as_i32");
    assert_string_equal(gs_choose_kernel(GS_INT8, GS_NEON | GS_ARM_DOT)->name, "neon_i8");
    assert_string_equal(gs_choose_kernel(GS_INT8, ~0U)->tile->suffix, "_mmla");
    assert_int_equal(gs_choose_kernel(GS_BFLOAT16, GS_NEON)->math, GS_FLOAT32);
#endif
}

TEST(narrow_formats_use_bfloat16_only_where_it_is_exact_and_has_an_instruction) {
    FOR_EACH_NARROW_FORMAT(format) {
        gs_case c = make_narrow_case(format, 1, 1, 1);
        gs_gemm gemm = gs_case_gemm(&c);
        assert_string_equal(gs_kernel_for(&gemm, 0)->name, "portable_f32");
#if defined(__x86_64__)
        bool float_scales = c.scaling == GS_SCALING_ROW || c.scaling == GS_SCALING_BLOCK128;
        assert_string_equal(gs_kernel_for(&gemm, GS_AVX2)->name, "avx2_f32");
        assert_string_equal(gs_kernel_for(&gemm, GS_AVX512)->name, "avx512_f32");
        assert_string_equal(gs_kernel_for(&gemm, GS_AVX512_BF16 | GS_AVX512)->name,
                            float_scales ? "avx512_f32" : "avx512_bf16");
#endif
        gemm.b_type = GS_BFLOAT16;
        assert_null(gs_kernel_for(&gemm, ~0U));
    }
}

TEST(a_is_quantised_only_if_the_case_allows_it) {
    for (const weight_type *b = weight_types; b < weight_types + GS_COUNT(weight_types); b++) {
        for (gs_act_quant act_quant = 0; act_quant <= GS_ACT_QUANT_INT8; act_quant++) {
            gs_gemm g = {.m = 64,
                         .k = 256,
                         .a_type = GS_BFLOAT16,
                         .b_type = b->type,
                         .scaling = b->scaling,
                         .act_quant = act_quant,
                         .group_size = 128};
            const gs_kernel *kernel = gs_kernel_for(&g, ~0U);
            bool quantises = act_quant && !gs_is_float8(b->type) && b->type != GS_MXFP8;
            assert_int_equal(gs_weight_kernel_for(&g, kernel, ~0U)->math == GS_INT8, quantises);
            assert_int_equal(kernel->math, quantises ? GS_FLOAT32 : GS_BFLOAT16);
            g.k = 31;
            assert_int_equal(gs_weight_kernel_for(&g, kernel, ~0U)->math, GS_FLOAT32);
        }
    }
}

static void check_activation(const gs_converter *converter, gs_activation activation) {
    enum { COUNT = 4096 };
    static double x[COUNT], y[COUNT], zeros[COUNT];
    static float x32[COUNT], y32[COUNT];
    for (int i = 0; i < COUNT; i++) {
        int exponent = (int)(i % 4 ? draw(-3, 5) : draw(-40, 120));
        x[i] = x32[i] = ldexpf((float)draw(-(1 << 23), 1 << 23), exponent - 23);
    }
    const gs_epilogue epilogue = {1, 0, activation};
    converter->finish_f64(&epilogue, &(gs_row_terms){.sums = x, .bias = zeros}, COUNT, y);
    converter->finish_f32(&epilogue, &(gs_row_terms){.sums = x32, .bias = zeros}, COUNT, y32);
    for (int i = 0; i < COUNT; i++) {
        assert_near(y[i], activated(activation, x[i]), 4 * 0x1p-53 * fabs(x[i]));
        assert_near(y32[i], activated(activation, x[i]), 3 * 0x1p-24 * fabs(x[i]));
    }
}

TEST(activations_are_good_to_a_few_roundings_at_any_size) {
    for (gs_activation activation = GS_RELU; activation <= GS_SILU; activation++) {
        check_activation(&gs_portable_converter, activation);
        check_activation(gs_choose_kernel(GS_FLOAT32, gs_cpu_features())->converter, activation);
    }
}

/* A kernel with no peak for its math would have no MFU. */
TEST(every_kernel_has_a_peak_loop_that_needs_no_more_than_it_does) {
    for (const gs_kernel *kernel = gs_kernels; kernel->name; kernel++) {
        bool found = false;
        for (const gs_peak_loop *loop = gs_peak_loops; loop->name; loop++)
            found |= loop->math == kernel->math && (loop->needs & ~kernel->needs) == 0;
        assert_true(found);
    }
}

static bool is_tested_here(unsigned needs) {
#ifdef X86_MODEL
    if (!(needs & ~(unsigned)GS_AVX2)) return false;
#endif
    return runs_here(needs);
}

int main(void) {
    struct CMUnitTest tests[64] = {
        cmocka_unit_test(the_best_kernel_that_runs_is_chosen),
        cmocka_unit_test(narrow_formats_use_bfloat16_only_where_it_is_exact_and_has_an_instruction),
        cmocka_unit_test(every_kernel_has_a_peak_loop_that_needs_no_more_than_it_does),
        cmocka_unit_test(a_is_quantised_only_if_the_case_allows_it),
        cmocka_unit_test(activations_are_good_to_a_few_roundings_at_any_size)};
    size_t count = 5;
    char names[GS_COUNT(tests)][64];
    for (const gs_kernel *kernel = gs_kernels; kernel->name; kernel++) {
        if (!is_tested_here(kernel->needs)) continue;
        snprintf(names[count], sizeof names[count], "%s%s", kernel->name, kernel->tile->suffix);
        tests[count] = (struct CMUnitTest){names[count], conforms, NULL, NULL, (void *)kernel};
        count++;
    }
    for (const gs_weight_kernel *weights = gs_weight_kernels; weights->name; weights++) {
        if (!is_tested_here(weights->needs)) continue;
        snprintf(names[count], sizeof names[count], "%s_%s", weights->name,
                 weights->math == GS_INT8 ? "integer" : "dequant");
        tests[count] =
            (struct CMUnitTest){names[count], weights_conform, NULL, NULL, (void *)weights};
        count++;
    }
    return _cmocka_run_group_tests("kernels", tests, count, NULL, NULL);
}
