#include "unit.h"

#include "backend/cpu/native/prepack.h"

static gs_blocking choose(const gs_kernel *kernel, const gs_case *c, int threads) {
    gs_gemm gemm = gs_case_gemm(c);
    gs_topology topology = {.threads = threads, .l1_bytes = 48 << 10, .l2_bytes = 2 << 20};
    return gs_choose_blocking(&(gs_native_problem){kernel, .gemm = &gemm, .topology = &topology});
}

/* The mean work of a thread over that of the busiest, if each takes a task when it is free. */
static double balance(const gs_blocking *plan, int threads) {
    double work[GS_MAX_THREADS] = {0};
    double most = 0;
    for (int64_t task = 0; task < plan->tasks; task++) {
        const gs_partition *splits[] = {&plan->k, &plan->cols, &plan->rows};
        double volume = 1;
        for (int64_t i = 0, digits = task; i < 3; digits /= splits[i++]->count)
            volume *= (double)gs_min(splits[i]->size, splits[i]->total - digits % splits[i]->count *
                                                                             splits[i]->size);
        int idlest = 0;
        for (int thread = 1; thread < threads; thread++)
            if (work[thread] < work[idlest]) idlest = thread;
        most = fmax(most, work[idlest] += volume);
    }
    return (double)(plan->rows.total * plan->cols.total * plan->k.total) / threads / most;
}

TEST(the_tasks_cover_c_and_the_workspace_keeps_to_its_budget) {
    static const int thread_counts[] = {1, 2, 7, 64, 192, GS_MAX_THREADS};
    int64_t draws = 0;
    for (const gs_kernel *kernel = gs_kernels; kernel->name; kernel++) {
        for (int i = 0; i < 60; i++) {
            int64_t sizes[3];
            for (size_t d = 0; d < GS_COUNT(sizes); d++, draws += 2)
                sizes[d] =
                    1 + gs_random_below(1, draws, (int64_t)4 << gs_random_below(1, draws + 1, 18));
            gs_case c = gs_make_case(kernel->input, sizes[0], sizes[1], sizes[2]);
            c.layout = (gs_layout)(i / 6 % 4);
            gs_blocking plan = choose(kernel, &c, thread_counts[i % 6]);
            assert_int_equal(plan.rows.count,
                             gs_ceil_div(plan.swapped ? c.n : c.m, plan.rows.size));
            assert_int_equal(plan.cols.count,
                             gs_ceil_div(plan.swapped ? c.m : c.n, plan.cols.size));
            assert_int_equal(plan.k.count, gs_ceil_div(c.k, plan.k.size));
            if (plan.k.count > 1) assert_int_equal(plan.tasks, plan.threads);
            assert_in_range(plan.threads * plan.thread_bytes, 1, GS_WORKSPACE_BUDGET);
        }
    }
}

static void expect_balance(int64_t m, int64_t n, int64_t k, double least) {
    static const int thread_counts[] = {2, 3, 8, 48, 64, 96};
    for (const gs_kernel *kernel = gs_kernels; kernel->name; kernel++) {
        for (size_t i = 0; i < 2 * GS_COUNT(thread_counts); i++) {
            gs_case c = gs_make_case(kernel->input, m, n, k);
            c.layout = i % 2 ? GS_NT : GS_NN;
            gs_blocking plan = choose(kernel, &c, thread_counts[i / 2]);
            if (!(balance(&plan, thread_counts[i / 2]) > least))
                fail_msg("%s, %s, %d threads: %g", kernel->name, gs_shape_text(&c).text,
                         thread_counts[i / 2], balance(&plan, thread_counts[i / 2]));
        }
    }
}

TEST(a_large_product_keeps_every_thread_busy) {
    expect_balance(4096, 4096, 4096, 0.92);
}

TEST(a_skinny_product_keeps_every_thread_busy) {
    for (int64_t few = 1; few <= 256; few *= 4) {
        expect_balance(few, 8192, 16384, 0.85);
        expect_balance(few, 2112, 28672, 0.85);
        expect_balance(7168, few, 16384, 0.85);
    }
}

TEST(a_product_with_only_a_large_k_keeps_every_thread_busy) {
    expect_balance(8, 8, 1 << 22, 0.95);
    expect_balance(64, 64, 1 << 18, 0.9);
}

TEST(a_skinny_product_leaves_its_large_operand_unpacked) {
    for (const gs_kernel *kernel = gs_kernels; kernel->name; kernel++) {
        for (int i = 0; i < 8; i++) {
            bool one_row = i < 4;
            gs_case c = gs_make_case(kernel->input, one_row ? 1 : 5000, one_row ? 5000 : 1, 3000);
            c.layout = (gs_layout)(i % 4);
            gs_blocking plan = choose(kernel, &c, 4);
            assert_int_equal(plan.swapped, !one_row);
            assert_int_equal(plan.kind, plan.b_k_major ? GS_DOT : GS_AXPY);
        }
    }
}

/* Two cores would each prefetch the other's half of every stored row. */
TEST(dot_does_not_split_k_if_there_are_enough_columns) {
    for (const gs_kernel *kernel = gs_kernels; kernel->name; kernel++) {
        gs_case c = gs_make_case(kernel->input, 1, 2112, 7168);
        c.layout = GS_NT;
        assert_int_equal(choose(kernel, &c, 2).k.count, 1);
    }
}

/* The kind of microkernel is part of the row's `kernel`, so it must be the one that runs. */
TEST(axpy_and_dot_are_not_chosen_if_k_is_too_short_for_them) {
    for (const gs_kernel *kernel = gs_kernels; kernel->name; kernel++) {
        for (gs_layout layout = GS_NN; layout <= GS_NT; layout++) {
            gs_case c = gs_make_case(kernel->input, 1, 5000, 1);
            c.layout = layout;
            gs_ukernel_kind kind = choose(kernel, &c, 1).kind;
            assert_int_not_equal(kind, GS_AXPY);
            if (!gs_stores_lanes(kernel->format)) assert_int_not_equal(kind, GS_DOT);
        }
    }
}

TEST(a_tiny_product_stays_on_one_thread) {
    gs_case c = gs_make_case(GS_FLOAT32, 12, 16, 16);
    assert_int_equal(choose(gs_choose_kernel(GS_FLOAT32, 0), &c, 64).threads, 1);
}

static gs_native_plan *plan_for(const gs_gemm *gemm, unsigned features, int threads) {
    gs_topology topology = {.threads = threads, .l1_bytes = 48 << 10, .l2_bytes = 2 << 20};
    const gs_kernel *kernel = gs_kernel_for(gemm, features);
    gs_native_problem problem = {kernel, gs_weight_kernel_for(gemm, kernel, features), gemm,
                                 .topology = &topology};
    gs_native_plan *plan = gs_plan_native(&problem, gs_choose_blocking, NULL);
    assert_non_null(plan);
    assert_in_range(plan->threads * plan->thread_bytes, 0, GS_WORKSPACE_BUDGET);
    return plan;
}

static gs_ukernel_kind kind_for(gs_case c, unsigned features) {
    gs_gemm gemm = gs_case_gemm(&c);
    gs_native_plan *plan = plan_for(&gemm, features, 2);
    gs_ukernel_kind kind = gs_main_kind(plan);
    free(plan);
    return kind;
}

TEST(a_product_with_two_tiny_sizes_is_skinny_and_a_cube_is_not) {
    for (unsigned features = 0, i = 0; i < 2; i++, features = ~0U) {
        assert_int_equal(kind_for(gs_make_case(GS_FLOAT32, 2073600, 3, 3), features), GS_SKINNY);
        assert_int_equal(kind_for(gs_make_case(GS_FLOAT32, 32, 1, 1), features), GS_SKINNY);
        for (int64_t size = 256; size <= 4096; size *= 4)
            assert_int_equal(kind_for(gs_make_case(GS_FLOAT32, size, size, size), features),
                             GS_PACKED_GEMM);
    }
}

TEST(a_dense_vector_is_read_along_k_in_every_layout) {
    for (gs_layout layout = GS_NN; layout <= GS_TT; layout++) {
        gs_case c = gs_make_case(GS_FLOAT32, 1, 1, 100000);
        c.layout = layout;
        assert_int_equal(kind_for(c, ~0U), GS_DOT);
    }
}

TEST(few_rows_stream_a_packed_b_in_one_call_for_each_block_of_k) {
    static const gs_dtype b_types[] = {GS_FLOAT32, GS_Q4_0};
    for (size_t i = 0; i < GS_COUNT(b_types); i++) {
        gs_case c = gs_make_case(GS_FLOAT32, 4, 4099, 4096);
        c.b_dtype = b_types[i];
        c.layout = GS_NT;
        c.packed = true;
        gs_gemm gemm = gs_case_gemm(&c);
        gs_native_plan *plan = plan_for(&gemm, ~0U, 2);
        assert_int_equal(gs_main_kind(plan), i ? GS_DEQUANT : GS_STREAMING);
        assert_true(plan->parts[0].blocking.nc >= plan->parts[0].blocking.cols.size);
        free(plan);
    }
}

/* An inference engine packs its weights before it knows how many tokens will come. */
TEST(the_layout_of_a_packed_b_does_not_depend_on_m) {
    static const gs_dtype b_types[] = {GS_BFLOAT16, GS_Q4_K};
    for (size_t i = 0; i < 2 * GS_COUNT(b_types); i++) {
        int64_t first[2] = {0};
        for (int64_t m = 1; m <= 4096; m *= 8) {
            gs_case c = gs_make_case(GS_BFLOAT16, m, 1000, 7168);
            c.b_dtype = b_types[i / 2];
            c.layout = GS_NT;
            c.packed = true;
            gs_gemm gemm = gs_case_gemm(&c);
            gs_native_plan *plan = plan_for(&gemm, i % 2 ? ~0U : 0, 16);
            int64_t layout[] = {plan->parts[0].blocking.kc * plan->kernel->format->kr,
                                gs_prepacked_bytes(plan)};
            if (m == 1) memcpy(first, layout, sizeof first);
            assert_int_equal(layout[0], first[0]);
            assert_int_equal(layout[1], first[1]);
            free(plan);
        }
    }
}

TEST(a_few_groups_have_a_task_for_every_thread) {
    static const int64_t rows[] = {0, 1, 0, 0, 40, 2, 0};
    gs_case c = gs_make_case(GS_FLOAT32, 43, 4096, 4096);
    c.packed = true;
    gs_gemm gemm = gs_case_gemm(&c);
    gemm.groups = GS_COUNT(rows);
    gemm.group_rows = rows;
    for (int threads = 1; threads <= 64; threads *= 4) {
        gs_native_plan *plan = plan_for(&gemm, ~0U, threads);
        assert_int_equal(plan->part_count, 3);
        assert_int_equal(plan->threads, threads);
        for (int i = 0; i < 3; i++)
            assert_int_equal(plan->parts[i].blocking.k.count, 1);
        free(plan);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tasks_cover_c_and_the_workspace_keeps_to_its_budget),
        cmocka_unit_test(a_large_product_keeps_every_thread_busy),
        cmocka_unit_test(a_skinny_product_keeps_every_thread_busy),
        cmocka_unit_test(a_product_with_only_a_large_k_keeps_every_thread_busy),
        cmocka_unit_test(a_skinny_product_leaves_its_large_operand_unpacked),
        cmocka_unit_test(dot_does_not_split_k_if_there_are_enough_columns),
        cmocka_unit_test(axpy_and_dot_are_not_chosen_if_k_is_too_short_for_them),
        cmocka_unit_test(a_tiny_product_stays_on_one_thread),
        cmocka_unit_test(a_product_with_two_tiny_sizes_is_skinny_and_a_cube_is_not),
        cmocka_unit_test(a_dense_vector_is_read_along_k_in_every_layout),
        cmocka_unit_test(few_rows_stream_a_packed_b_in_one_call_for_each_block_of_k),
        cmocka_unit_test(the_layout_of_a_packed_b_does_not_depend_on_m),
        cmocka_unit_test(a_few_groups_have_a_task_for_every_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
