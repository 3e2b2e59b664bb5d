/* The checks must pass honest products, and catch each planted fault. */
#include "unit.h"

#include "faulty_gemm.h"
#include "narrow_formats.h"
#include "ops/gemm/operands.h"
#include "ops/gemm/verify.h"

static gs_error err;
static gs_checker checker;

static void fill(gs_matrix *matrix, gs_fill_kind kind, uint64_t seed) {
    gs_fill(matrix, &(gs_filling){.kind = kind, .seed = seed}, NULL);
}

static void fill_exact(gs_product *p, const gs_exact_pattern *pattern, int64_t pass) {
    gs_filling filling = {
        .kind = GS_FILL_EXACT, .seed = pattern->seed, .pattern = *pattern, .pass = pass};
    gs_fill(&p->a, &filling, NULL);
    gs_fill(&p->b, &filling, NULL);
}

static bool passes_exact(const gs_case *c, int64_t range, fault kind, int64_t at) {
    gs_gemm gemm = gs_case_gemm(c);
    gs_product p = allocate_product(&gemm);
    gs_exact_pattern pattern = gs_make_exact_pattern(&gemm, range, 7);
    bool passed = true;
    for (int64_t pass = 0; pass < pattern.passes && passed; pass++) {
        fill_exact(&p, &pattern, pass);
        multiply(&p, kind, at);
        passed = gs_verify_exact(&checker, &p, &pattern, &err) == GS_OK;
    }
    free_product(&p);
    return passed;
}

static const int64_t shapes[][3] = {{1, 1, 1},    {1, 1, 2},    {3, 2, 3},
                                    {1, 1, 300},  {9, 8, 4096}, {1, 40, 700},
                                    {40, 1, 700}, {2, 3, 1000}, {70, 5, 65}};

TEST(the_exact_pattern_is_exact_even_when_summed_in_bfloat16) {
    for (size_t i = 0; i < GS_COUNT(shapes) * 4; i++) {
        gs_case c = gs_make_case(GS_BFLOAT16, shapes[i / 4][0], shapes[i / 4][1], shapes[i / 4][2]);
        c.layout = (gs_layout)(i % 4);
        c.batch = 2;
        assert_true(passes_exact(&c, 256, SUMS_IN_BFLOAT16, 0));
    }
}

TEST(any_k_that_is_lost_or_doubled_is_caught) {
    for (size_t i = 0; i < GS_COUNT(shapes); i++) {
        gs_case c = gs_make_case(GS_BFLOAT16, shapes[i][0], shapes[i][1], shapes[i][2]);
        for (int64_t fixture = 0; fixture < 12; fixture++) {
            int64_t at = fixture < 2 ? fixture * (c.k - 1) : gs_random_below(3, fixture, c.k);
            c.layout = (gs_layout)(fixture % 4);
            assert_false(passes_exact(&c, 256, LOSES_K, at));
            assert_false(passes_exact(&c, 256, DOUBLES_K, at));
        }
        if (c.k > 2) assert_false(passes_exact(&c, 256, SHIFTS_K, 0));
    }
}

static void set_element(gs_matrix *c, int64_t index, double value) {
    gs_dtypes[c->type].encode(&value, 1, c->data, index);
}

TEST(one_element_off_by_its_last_bit_is_caught_and_named_wherever_it_is) {
    gs_case c = gs_make_case(GS_FLOAT64, 5, 7, 100);
    c.batch = 2;
    gs_gemm gemm = gs_case_gemm(&c);
    gs_product p = allocate_product(&gemm);
    gs_exact_pattern pattern = gs_make_exact_pattern(&gemm, 1 << 20, 7);
    fill_exact(&p, &pattern, 0);
    multiply(&p, HONEST, 0);
    for (int index = 0; index < 70; index++) {
        double right = ((double *)p.c.data)[index];
        const double wrongs[] = {nextafter(right, 0), right + 1, -right, 0, NAN, INFINITY};
        char name[64];
        GS_FORMAT(name, "C[%d,%d] of batch item %d is", index / 7 % 5, index % 7, index / 35);
        for (size_t i = 0; i < GS_COUNT(wrongs); i++) {
            set_element(&p.c, index, wrongs[i]);
            assert_int_equal(gs_verify_exact(&checker, &p, &pattern, &err), GS_WRONG);
            assert_non_null(strstr(err.text, name));
        }
        set_element(&p.c, index, right);
    }
    assert_int_equal(gs_verify_exact(&checker, &p, &pattern, &err), GS_OK);
    free_product(&p);
}

typedef struct fixture {
    gs_gemm gemm;
    gs_plan_info plan;
    gs_product p;
    double error;
} fixture;

static fixture random_trial(gs_case c, uint64_t seed, fault kind) {
    fixture t = {.gemm = gs_case_gemm(&c), .plan.math = c.dtype};
    t.p = allocate_product(&t.gemm);
    fill(&t.p.a, GS_FILL_RANDOM, seed);
    fill(&t.p.b, GS_FILL_RANDOM, seed);
    multiply(&t.p, kind, 0);
    return t;
}

static gs_status verify(fixture *t) {
    gs_bound bound = gs_element_bound(&t->gemm, &t->plan);
    return gs_verify_random(&checker, &t->p, &bound, 1, &t->error, &err);
}

static const gs_dtype types[] = {GS_FLOAT64, GS_FLOAT32, GS_BFLOAT16, GS_FLOAT16, GS_INT8};

TEST(honest_products_raise_no_alarm) {
    /* The last three are longer than the checksum's window. */
    static const int64_t sizes[][3] = {{1, 1, 1},      {30, 30, 1},    {20, 21, 500}, {3, 600, 2},
                                       {2, 2, 140000}, {140000, 1, 1}, {1, 140000, 1}};
    for (uint64_t seed = 0; seed < GS_COUNT(types) * GS_COUNT(sizes) * 2; seed++) {
        const int64_t *size = sizes[seed % GS_COUNT(sizes)];
        gs_case c = gs_make_case(types[seed % GS_COUNT(types)], size[0], size[1], size[2]);
        c.layout = (gs_layout)(seed % 4);
        fixture t = random_trial(c, seed, HONEST);
        if (verify(&t) != GS_OK) fail_msg("%s: %s", gs_shape_text(&c).text, err.text);
        free_product(&t.p);
    }
}

TEST(a_wrong_element_on_random_operands_is_caught_outside_the_sample) {
    for (size_t i = 0; i < GS_COUNT(types); i++) {
        fixture t = random_trial(gs_make_case(types[i], 100, 100, 64), 1, HONEST);
        for (int64_t index = 17; index < 10000; index += 1999) {
            double right = gs_matrix_at(&t.p.c, 0, index / 100, index % 100);
            /* A typical element is 2.7, and 16-bit outputs hide errors smaller than that. */
            set_element(&t.p.c, index, right + (types[i] == GS_BFLOAT16 ? 4 : 1));
            assert_int_equal(verify(&t), GS_WRONG);
            set_element(&t.p.c, index, right);
        }
        assert_int_equal(verify(&t), GS_OK);
        fill(&t.p.c, GS_FILL_POISON, 0);
        assert_int_equal(verify(&t), GS_WRONG);
        assert_string_equal(err.text, "C[0,0] was never written, or was added to without being "
                                      "cleared first; 10000 of 10000 elements are wrong");
        free_product(&t.p);
    }
}

TEST(hidden_tf32_fails_both_the_bound_and_the_probe_unless_declared) {
    fixture t = random_trial(gs_make_case(GS_FLOAT32, 16, 16, 4096), 1, ROUNDS_TO_TF32);
    assert_int_equal(verify(&t), GS_WRONG);
    t.plan.math = GS_TFLOAT32;
    assert_int_equal(verify(&t), GS_OK);
    assert_near(t.error, 2.7e-4, 0.5e-4);

    double bits = 0;
    fill(&t.p.a, GS_FILL_PROBE, 1);
    multiply(&t.p, ROUNDS_TO_TF32, 0);
    assert_int_equal(gs_verify_precision(&checker, &t.p, &t.gemm, &t.plan, 1, &bits, &err), GS_OK);
    assert_near(bits, 10.5, 0.2);
    t.plan.math = GS_FLOAT32;
    assert_int_equal(gs_verify_precision(&checker, &t.p, &t.gemm, &t.plan, 1, &bits, &err),
                     GS_WRONG);
    multiply(&t.p, HONEST, 0);
    assert_int_equal(gs_verify_precision(&checker, &t.p, &t.gemm, &t.plan, 1, &bits, &err), GS_OK);
    assert_near(bits, 24, 0);
    free_product(&t.p);
}

TEST(a_tpu_must_make_as_many_passes_as_it_declares) {
    static const int passes[] = {1, 3, 6};
    for (int made = 0; made < 3; made++) {
        for (int declared = 0; declared < 3; declared++) {
            fixture t =
                random_trial(gs_make_case(GS_FLOAT32, 16, 16, 64), 1, (fault)(ONE_PASS + made));
            t.plan = (gs_plan_info){
                .math = GS_BFLOAT16, .accumulator = GS_SUM_TRUNCATED, .passes = passes[declared]};
            if (made >= declared) assert_int_equal(verify(&t), GS_OK);
            double bits = 0;
            fill(&t.p.a, GS_FILL_PROBE, 1);
            multiply(&t.p, (fault)(ONE_PASS + made), 0);
            assert_int_equal(gs_verify_precision(&checker, &t.p, &t.gemm, &t.plan, 1, &bits, &err),
                             made >= declared ? GS_OK : GS_WRONG);
            free_product(&t.p);
        }
    }
}

TEST(sums_kept_in_bfloat16_must_be_declared) {
    fixture t = random_trial(gs_make_case(GS_BFLOAT16, 16, 16, 64), 1, SUMS_IN_BFLOAT16);
    assert_int_equal(verify(&t), GS_WRONG);
    t.plan.narrow_partial_sums = 64;
    assert_int_equal(verify(&t), GS_OK);
    free_product(&t.p);
}

enum { EXACT_CHECK = 1, PROBE = 2, CHECK_AFTER_TIMING = 4, ALL_CHECKS = 7 };

typedef struct provider {
    gs_accumulator declared;
    fault kind;
    gs_operand misreads;
} provider;

static void launch(const provider *model, const gs_product *p) {
    gs_product seen = *p;
    gs_matrix *operand = gs_matrix_of(&seen, model->misreads);
    *operand = misread(operand, model->kind);
    multiply(&seen, model->kind, p->a.cols / 2);
    free(operand->data);
}

/* A mask of the checks that fail, made in the worker's order. */
static int failed_checks(const gs_case *c, provider model) {
    fixture t = {.gemm = gs_case_gemm(c),
                 .plan = {.math = c->dtype, .accumulator = model.declared}};
    t.p = allocate_product(&t.gemm);
    int failed = 0;
    gs_exact_pattern pattern = gs_make_exact_pattern(&t.gemm, gs_exact_range(&t.gemm, &t.plan), 7);
    for (int64_t pass = 0; pass < pattern.passes; pass++) {
        fill_exact(&t.p, &pattern, pass);
        launch(&model, &t.p);
        if (gs_verify_exact(&checker, &t.p, &pattern, &err) != GS_OK) failed |= EXACT_CHECK;
    }
    double bits = 0;
    fill(&t.p.b, GS_FILL_RANDOM, 1);
    fill(&t.p.a, GS_FILL_PROBE, 1);
    launch(&model, &t.p);
    if (gs_verify_precision(&checker, &t.p, &t.gemm, &t.plan, 1, &bits, &err) != GS_OK)
        failed |= PROBE;
    fill(&t.p.a, GS_FILL_RANDOM, 1);
    launch(&model, &t.p);
    if (verify(&t) != GS_OK) failed |= CHECK_AFTER_TIMING;
    free_product(&t.p);
    return failed;
}

static void expect_failures(const gs_case *c, provider model, int expected) {
    int failed = failed_checks(c, model);
    if (expected ? (failed & expected) != expected : failed != 0)
        fail_msg("%s %s, fault %d in operand %d: checks %d failed, not %d (%s)",
                 gs_shape_text(c).text, gs_case_types_text(c).text, model.kind, model.misreads,
                 failed, expected, err.text);
}

TEST(honest_narrow_products_pass_every_check) {
    static const int64_t sizes[][3] = {
        {1, 1, 1}, {3, 5, 7}, {131, 3, 33}, {2, 131, 130}, {5, 3, 1100}};
    static const gs_dtype outputs[] = {GS_BFLOAT16, GS_FLOAT16, GS_FLOAT32};
    FOR_EACH_NARROW_FORMAT(format) {
        for (size_t i = 0; i < GS_COUNT(sizes) * 4; i++) {
            gs_case c = make_narrow_case(format, sizes[i / 4][0], sizes[i / 4][1], sizes[i / 4][2]);
            c.layout = (gs_layout)(i % 4);
            c.out_dtype = outputs[i % 3];
            c.batch = 2;
            expect_failures(&c, (provider){GS_SUM_ROUNDED, HONEST, GS_A}, 0);
        }
    }
}

static bool can_have(fault kind, gs_dtype type, gs_scaling scaling) {
    if (kind == SWAPS_NIBBLES || kind == CONFUSES_FLOAT8S)
        return gs_dtypes[type].bits == (kind == SWAPS_NIBBLES ? 4 : 8);
    return scaling > (kind == TAKES_NEXT_BLOCKS_SCALE ? GS_SCALING_ROW : GS_SCALING_TENSOR);
}

TEST(a_misread_narrow_operand_or_a_lost_k_is_caught_even_under_the_widest_bound) {
    FOR_EACH_NARROW_FORMAT(format) {
        gs_case c = make_narrow_case(format, 6, 130, 260);
        for (gs_operand operand = GS_A; operand <= GS_B; operand++) {
            c.layout = (gs_layout)((format - narrow_formats + operand) % 4);
            for (fault kind = IGNORES_SCALES; kind <= CONFUSES_FLOAT8S; kind++)
                if (can_have(kind, operand == GS_A ? format->a : format->b, format->scaling))
                    expect_failures(&c, (provider){GS_SUM_14_BITS, kind, operand}, ALL_CHECKS);
        }
        expect_failures(&c, (provider){GS_SUM_14_BITS, LOSES_K, GS_A},
                        EXACT_CHECK | CHECK_AFTER_TIMING);
    }
}

TEST(hoppers_fp8_sums_pass_as_what_they_are_but_not_as_float32) {
    static const int64_t depths[] = {32, 512, 4096, 16384};
    for (size_t i = 0; i < GS_COUNT(depths) * 2; i++) {
        gs_case c = gs_make_case(GS_FLOAT8_E4M3FN, 17, 16, depths[i / 2]);
        c.layout = GS_NT;
        if (i % 2) c.b_dtype = GS_FLOAT8_E5M2, c.out_dtype = GS_FLOAT32;
        expect_failures(&c, (provider){GS_SUM_14_BITS, SUMS_IN_14_BITS, GS_A}, 0);
        expect_failures(&c, (provider){GS_SUM_14_BITS_PROMOTED, PROMOTES_EVERY_128, GS_A}, 0);
        expect_failures(&c, (provider){GS_SUM_14_BITS_PROMOTED, PROMOTES_EVERY_512, GS_A}, 0);
        if (c.k == 512)
            expect_failures(&c, (provider){GS_SUM_TRUNCATED, PROMOTES_EVERY_128, GS_A},
                            CHECK_AFTER_TIMING);
    }
}

TEST(long_sums_that_are_never_promoted_fail_the_promoted_bound) {
    gs_case c = gs_make_case(GS_FLOAT8_E4M3FN, 16, 16, 65536);
    c.layout = GS_NT;
    fixture t = random_trial(c, 1, SUMS_IN_14_BITS);
    t.plan.accumulator = GS_SUM_14_BITS;
    assert_int_equal(verify(&t), GS_OK);
    t.plan.accumulator = GS_SUM_14_BITS_PROMOTED;
    assert_int_equal(verify(&t), GS_WRONG);
    multiply(&t.p, PROMOTES_EVERY_512, 0);
    assert_int_equal(verify(&t), GS_OK);
    free_product(&t.p);
}

TEST(a_mixed_pair_of_narrow_types_gets_no_allowance_for_rounding) {
    FOR_EACH_NARROW_FORMAT(format) {
        gs_case c = make_narrow_case(format, 1, 1, 4096);
        c.out_dtype = GS_FLOAT32;
        gs_gemm gemm = gs_case_gemm(&c);
        gs_plan_info plan = {.math = c.dtype};
        assert_near(gs_element_bound(&gemm, &plan).sum, 0x1p-24 * 8 * 64, 0);
        assert_near(gs_product_bound(&gemm, &plan), 0x1p-20, 0);
    }
}

TEST(the_bounds_are_those_that_the_manual_states) {
    gs_case c = gs_make_case(GS_FLOAT32, 1, 1, 4096);
    gs_gemm gemm = gs_case_gemm(&c);
    gs_plan_info plan = {.math = GS_FLOAT32};
    assert_near(gs_element_bound(&gemm, &plan).sum, 0x1p-24 * 8 * 64, 0);
    assert_near(gs_product_bound(&gemm, &plan), 0x1p-20, 0);
    plan.accumulator = GS_SUM_TRUNCATED;
    assert_near(gs_element_bound(&gemm, &plan).sum, 0x1p-24 * (16 * 64 + 4096), 0);
    assert_int_equal(gs_exact_range(&gemm, &plan), 256);
    plan.accumulator = GS_SUM_14_BITS;
    assert_near(gs_element_bound(&gemm, &plan).sum, 0x1p-14 * (16 * 64 + 512), 0);
    plan.accumulator = GS_SUM_14_BITS_PROMOTED;
    assert_near(gs_element_bound(&gemm, &plan).sum,
                0x1p-14 * (16 * sqrt(512) + 64) + 0x1p-24 * (16 * sqrt(8) + 8), 1e-15);
}

TEST(timed_operands_are_zero_mean_full_mantissa_and_normal) {
    for (size_t i = 0; i < GS_COUNT(types); i++) {
        const gs_dtype_info *type = &gs_dtypes[types[i]];
        gs_matrix m = {.type = types[i], .rows = 300, .cols = 700, .batch = 1};
        m.data = malloc((size_t)gs_matrix_bytes(&m));
        fill(&m, GS_FILL_RANDOM, 1);
        double sum = 0;
        double largest = 0;
        double odd = 0;
        for (int64_t index = 0; index < gs_matrix_elements(&m); index++) {
            double value = gs_matrix_at(&m, 0, index / 700, index % 700);
            assert_true(value != 0 && fabs(value) >= type->smallest_normal);
            sum += value;
            largest = fmax(largest, fabs(value));
            odd += ((unsigned char *)m.data)[index * type->bits / 8] & 1;
        }
        assert_near(largest, type->is_integer ? 127 : 1, 0.001);
        assert_near(sum / 210000 / largest, 0, 0.005);
        assert_near(odd / 210000, 0.5, 0.02);
        free(m.data);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_exact_pattern_is_exact_even_when_summed_in_bfloat16),
        cmocka_unit_test(any_k_that_is_lost_or_doubled_is_caught),
        cmocka_unit_test(one_element_off_by_its_last_bit_is_caught_and_named_wherever_it_is),
        cmocka_unit_test(honest_products_raise_no_alarm),
        cmocka_unit_test(a_wrong_element_on_random_operands_is_caught_outside_the_sample),
        cmocka_unit_test(hidden_tf32_fails_both_the_bound_and_the_probe_unless_declared),
        cmocka_unit_test(a_tpu_must_make_as_many_passes_as_it_declares),
        cmocka_unit_test(sums_kept_in_bfloat16_must_be_declared),
        cmocka_unit_test(honest_narrow_products_pass_every_check),
        cmocka_unit_test(
            a_misread_narrow_operand_or_a_lost_k_is_caught_even_under_the_widest_bound),
        cmocka_unit_test(hoppers_fp8_sums_pass_as_what_they_are_but_not_as_float32),
        cmocka_unit_test(long_sums_that_are_never_promoted_fail_the_promoted_bound),
        cmocka_unit_test(a_mixed_pair_of_narrow_types_gets_no_allowance_for_rounding),
        cmocka_unit_test(the_bounds_are_those_that_the_manual_states),
        cmocka_unit_test(timed_operands_are_zero_mean_full_mantissa_and_normal),
    };
    checker = gs_host_checker(NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
