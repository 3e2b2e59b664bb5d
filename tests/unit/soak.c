#include "measure/ledger.h"
#include "measure/worker/spot_checks.h"
#include "unit.h"

#include <math.h>

enum { LAUNCHES = 300000, PERIOD = 300 };

typedef struct outcome {
    int64_t checked, by_phase[PERIOD];
    double highest_share;
} outcome;

static outcome simulate(double launch_s, double check_s, double guessed_check_s) {
    gs_spot_checks checks = {.seed = 7, .launch_s = launch_s, .check_s = guessed_check_s};
    outcome out = {0};
    for (int64_t done = 0; done < LAUNCHES;) {
        int64_t unchecked = gs_min(gs_unchecked_ahead(&checks), 128);
        int64_t count = gs_max(1, unchecked);
        gs_note_launches(&checks, count, (double)count * launch_s);
        done += count;
        if (unchecked > 0) continue;
        gs_note_check(&checks, check_s);
        out.checked++;
        out.by_phase[done % PERIOD]++;
        out.highest_share =
            fmax(out.highest_share,
                 checks.checks_total_s / (checks.checks_total_s + checks.launches_total_s));
    }
    return out;
}

static void checks_never_take_a_twentieth_of_the_time(void **state) {
    (void)state;
    const double costs[] = {0.001, 0.04, 0.05, 0.3, 5, 400};
    for (size_t i = 0; i < GS_COUNT(costs); i++) {
        outcome out = simulate(1e-3, costs[i] * 1e-3, costs[i] * 1e-3);
        assert_true(out.highest_share < 0.05);
        /* Nor are they much rarer than that allows. */
        assert_true((double)out.checked > 0.7 * LAUNCHES * fmin(1, 0.042 / costs[i]));
    }
    assert_int_equal(simulate(1e-3, 1e-5, 1e-5).checked, LAUNCHES);
}

static void no_periodic_fault_falls_between_checks(void **state) {
    (void)state;
    outcome out = simulate(1e-3, 4.2e-4, 4.2e-4);
    for (int phase = 0; phase < PERIOD; phase++)
        assert_in_range(out.by_phase[phase], 55, 150);
}

static void a_poor_first_guess_is_soon_forgotten(void **state) {
    (void)state;
    assert_true(simulate(1e-3, 1e-5, 1e-2).checked > 0.95 * LAUNCHES);
}

static void the_second_half_is_found_however_long_the_soak(void **state) {
    (void)state;
    const int lengths[] = {2, 10, 128, 130, 1000, 432000};
    for (size_t i = 0; i < GS_COUNT(lengths); i++) {
        gs_ledger ledger = {0};
        int slices = lengths[i];
        for (int slice = 0; slice < slices; slice++)
            gs_ledger_add(&ledger, &(gs_tally){.launches = slice < slices / 2 ? 200 : 100,
                                               .busy_s = 0.2,
                                               .wall_s = 0.2});
        gs_tally later = gs_ledger_second_half(&ledger);
        assert_int_equal(ledger.whole.launches, 150 * (int64_t)slices);
        assert_true(fabs(later.wall_s / ledger.whole.wall_s - 0.5) < 0.01);
        assert_true(fabs(gs_tally_us(&later) / 2000 - 1) < 0.02);
        assert_true(fabs(gs_tally_us(&ledger.first) - 1000) < 1e-6);
    }
}

static void a_sum_keeps_the_first_mismatch_and_the_worst_readings(void **state) {
    (void)state;
    gs_tally sum = {0};
    gs_tally_add(&sum,
                 &(gs_tally){.readings = 1,
                             .reading = {.clock_mhz = 1400, .temperature_c = 88, .throttling = 4}});
    gs_tally_add(&sum, &(gs_tally){.wrong = 1, .first_wrong.launch = 5});
    gs_tally_add(&sum, &(gs_tally){.wrong = 2,
                                   .first_wrong.launch = 9,
                                   .readings = 1,
                                   .reading = {.clock_mhz = 1900, .temperature_c = 70}});
    assert_int_equal(sum.wrong, 3);
    assert_int_equal(sum.first_wrong.launch, 5);
    assert_int_equal(sum.reading.throttling, 4);
    assert_true(sum.reading.temperature_c == 88 && sum.reading.clock_mhz == 1900);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(checks_never_take_a_twentieth_of_the_time),
        cmocka_unit_test(no_periodic_fault_falls_between_checks),
        cmocka_unit_test(a_poor_first_guess_is_soon_forgotten),
        cmocka_unit_test(the_second_half_is_found_however_long_the_soak),
        cmocka_unit_test(a_sum_keeps_the_first_mismatch_and_the_worst_readings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
