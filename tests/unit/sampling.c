/* The stopping rules on invented samples, and the arithmetic of rotation. */
#include "unit.h"

#include "measure/sampling.h"

static const gs_sampling automatic = {GS_TIMER_HOST, GS_AUTOMATIC, GS_AUTOMATIC, 1, false, 0, 0};

typedef struct outcome {
    gs_sampler sampler;
    const char *reason;
    int64_t launches;
    double elapsed_s;
} outcome;

/* Launches take launch_us, give or take `noise` of it. */
static outcome simulate(const gs_sampling *rules, double launch_us, double noise) {
    outcome out = {.sampler.launch_us = 50 * launch_us}; /* A first launch is often slow. */
    gs_block_times timing = {0};
    double *samples = timing.samples_us;
    for (size_t i = 0; i < GS_MAX_BLOCK_SAMPLES; i++)
        samples[i] = launch_us;
    for (gs_block block; (block = gs_next_warmup(rules, &out.sampler)).samples > 0;)
        gs_record_warmup(&out.sampler, &block, samples);
    const gs_sampler *samplers[] = {&out.sampler};
    while (!out.reason) {
        gs_turn turn = gs_next_turn(rules, &out.sampler, 1, out.sampler.launch_us);
        for (int i = 0; i < turn.block.samples; i++, out.launches += turn.block.launches) {
            samples[i] = launch_us *
                         (1 + noise * (double)(gs_random_below(1, out.launches, 201) - 100) / 100);
            out.elapsed_s += samples[i] * turn.block.launches * 1e-6;
        }
        assert_true(gs_record_turn(&out.sampler, &turn, &timing));
        out.reason = gs_stop_reason(rules, samplers, 1, out.elapsed_s);
    }
    return out;
}

TEST(steady_launches_stop_early_and_short_ones_are_batched) {
    outcome out = simulate(&automatic, 2, 0.01);
    assert_string_equal(out.reason, "converged");
    assert_int_equal(out.sampler.launches_per_sample, 125);
    assert_true(out.sampler.warmup_us >= 50000 && out.sampler.warmup_us < 70000);
    assert_true(out.elapsed_s < 0.2);
    gs_sampler_free(&out.sampler);
}

TEST(steady_launches_go_on_for_the_least_time_even_past_the_usual_most) {
    gs_sampling rules = automatic;
    rules.min_time_s = 3;
    outcome out = simulate(&rules, 5000, 0.001);
    assert_string_equal(out.reason, "converged");
    assert_near(out.elapsed_s, 3.01, 0.01);
    gs_sampler_free(&out.sampler);
}

TEST(noisy_launches_stop_when_the_time_is_spent) {
    outcome out = simulate(&automatic, 5000, 0.5);
    assert_string_equal(out.reason, "max_time");
    assert_int_equal(out.sampler.launches_per_sample, 1);
    assert_near(out.elapsed_s, 1.01, 0.01);
    gs_sampler_free(&out.sampler);
}

TEST(slow_launches_get_an_interval_unless_the_user_set_the_time) {
    gs_sampling rules = automatic;
    outcome out = simulate(&rules, 2e6, 0.1);
    assert_int_equal(out.launches, GS_FEWEST_FOR_INTERVAL);
    gs_sampler_free(&out.sampler);
    rules.strict_time = true;
    out = simulate(&rules, 2e6, 0.1);
    assert_int_equal(out.launches, 1);
    gs_sampler_free(&out.sampler);
}

TEST(counts_are_obeyed_exactly) {
    static const int64_t counts[] = {1, 2, 255, 256, 257, 100003};
    static const double times_us[] = {0.05, 30, 1e7};
    for (size_t i = 0; i < GS_COUNT(counts) * GS_COUNT(times_us); i++) {
        int64_t count = counts[i % GS_COUNT(counts)];
        gs_sampling rules = {GS_TIMER_HOST, count - 1, count, 1e-9, true, 0, 0};
        outcome out = simulate(&rules, times_us[i / GS_COUNT(counts)], 0.1);
        assert_int_equal(out.sampler.warmup_launches, count - 1);
        assert_int_equal(out.launches, count);
        assert_int_equal(out.sampler.samples_us.count, count);
        gs_sampler_free(&out.sampler);
    }
}

static gs_rotation rotation_for(int64_t size, gs_cache cache, int64_t cache_bytes) {
    gs_case c = make_case(GS_FLOAT32, size, size, size);
    gs_gemm gemm = gs_case_gemm(&c);
    gs_product shapes = gs_product_of(&gemm);
    gs_device_info device = {
        .cache_bytes = cache_bytes, .rotation_bytes = 16 * cache_bytes, .max_copies = 1000};
    return gs_plan_rotation(&shapes, cache, &device);
}

TEST(each_cache_mode_rotates_its_own_operands) {
    gs_rotation cold = rotation_for(1024, GS_CACHE_COLD, 32 * GS_MIB);
    assert_int_equal(cold.copies[GS_A], 43);
    assert_int_equal(cold.copies[GS_C], 43);
    assert_int_equal(cold.rotated_bytes, GS_MIB * 43 * 12);
    gs_rotation weights = rotation_for(1024, GS_CACHE_WEIGHTS, 32 * GS_MIB);
    assert_int_equal(weights.copies[GS_A], 1);
    assert_int_equal(weights.copies[GS_B], 128);
    assert_near(weights.total_bytes, 130.0 * 4 * GS_MIB, 0);
    assert_int_equal(rotation_for(1024, GS_CACHE_WARM, 32 * GS_MIB).rotated_bytes, 0);
    assert_int_equal(rotation_for(1024, GS_CACHE_COLD, 0).sets, 1);
    assert_int_equal(rotation_for(16384, GS_CACHE_COLD, 32 * GS_MIB).sets, 1);
    assert_int_equal(rotation_for(8, GS_CACHE_COLD, 32 * GS_MIB).sets, 1000);
}

TEST(a_rotation_visits_every_set_before_any_comes_again) {
    for (int64_t size = 200; size < 8000; size += 37) {
        gs_rotation rotation = rotation_for(size, GS_CACHE_COLD, 32 * GS_MIB);
        int64_t visited = 1;
        for (int64_t set = rotation.step % rotation.sets; set != 0;
             set = (set + rotation.step) % rotation.sets)
            visited++;
        assert_int_equal(visited, rotation.sets);
        assert_true(rotation.step <= rotation.sets);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steady_launches_stop_early_and_short_ones_are_batched),
        cmocka_unit_test(steady_launches_go_on_for_the_least_time_even_past_the_usual_most),
        cmocka_unit_test(noisy_launches_stop_when_the_time_is_spent),
        cmocka_unit_test(slow_launches_get_an_interval_unless_the_user_set_the_time),
        cmocka_unit_test(counts_are_obeyed_exactly),
        cmocka_unit_test(each_cache_mode_rotates_its_own_operands),
        cmocka_unit_test(a_rotation_visits_every_set_before_any_comes_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
