#include "results/soak_rows.h"

#include "model/devices/device_spec.h"
#include "model/devices/roofline.h"

#include <string.h>

json_t *gs_extend_row(json_t *result, const char *command, const char *kind) {
    /* `schema` stays last. */
    json_object_del(result, "schema");
    gs_add_fields(result, GS_TOPIC_LOAD_TEST);
    GS_SET(result, schema, GS_SCHEMA);
    GS_SET(result, kind, kind);
    json_object_set_new(GS_GET(result, settings), command, json_true());
    return result;
}

static void set_mismatch(json_t *row, const gs_soak_result *period) {
    const gs_mismatch *first = &period->totals.first_wrong;
    GS_SET(row, wrong_at_s, period->wrong_at_s);
    GS_SET(row, wrong_launch, first->launch);
    GS_SET(row, wrong_elements, first->elements);
    GS_SET(row, wrong_copy, first->copy);
    GS_SET(row, wrong_operand, (const char[]){"ABC"[first->operand], '\0'});
    if (first->elements == 0) return;
    GS_SET(row, wrong_item, first->item);
    GS_SET(row, wrong_row, first->row);
    GS_SET(row, wrong_column, first->col);
    json_object_set_new(row, "wrong_bits", json_sprintf("0x%llx", (unsigned long long)first->bits));
}

/* A wrong row keeps its sensor readings too, since they may explain the fault. */
static void set_period(json_t *row, const gs_soak_result *period) {
    const gs_soak_totals *totals = &period->totals;
    gs_conditions seen = gs_conditions_of(&period->measured.telemetry, GS_GET(row, tflops));
    if (totals->readings > 0) seen.temperature_c = totals->reading.temperature_c;
    gs_set_conditions(row, &seen);
    GS_SET(row, elapsed_s, period->elapsed_s);
    GS_SET(row, load_s, period->load_s);
    GS_SET(row, launches, totals->launches);
    GS_SET(row, checked_launches, totals->checked);
    GS_SET(row, wrong_launches, totals->wrong);
    GS_SET(row, checked_percent, 100 * (double)totals->checked / (double)totals->launches);
    GS_SET(row, check_time_percent, 100 * totals->check_s / totals->wall_s);
    if (totals->wrong > 0) set_mismatch(row, period);
    if (!totals->reading.throttling_known) return;
    GS_SET(row, throttled, json_boolean(totals->throttled_readings > 0));
    GS_SET(row, throttled_percent,
           100 * (double)totals->throttled_readings / (double)totals->readings);
}

static json_t *period_row(const gs_run *run, const gs_case *problem, const gs_soak_result *period,
                          const char *kind) {
    static const char *const sampling[] = {"warmup_launches",     "samples",
                                           "launches_per_sample", "samples_us",
                                           "fastest_share",       "sampling"};
    json_t *row = gs_extend_row(gs_finished_row(run, problem, 0, &period->measured), "soak", kind);
    for (size_t i = 0; i < GS_COUNT(sampling); i++)
        json_object_set_new(row, sampling[i], json_null());
    set_period(row, period);
    return row;
}

json_t *gs_interval_row(const gs_run *run, const gs_case *problem, const gs_soak_result *interval) {
    return period_row(run, problem, interval, "interval");
}

gs_dip gs_dip_of_row(const json_t *row) {
    return (gs_dip){.share = GS_GET(row, lowest_percent) / 100,
                    .at_s = GS_GET(row, lowest_at_s),
                    .tflops = GS_GET(row, lowest_tflops)};
}

bool gs_has_dipped(const json_t *row) {
    return gs_is_too_deep(gs_dip_of_row(row), GS_GET(row, load_s));
}

static const char *verdict_of(const json_t *row, const gs_error *outcome, double floor_tflops) {
    const char *status = GS_GET(row, status);
    /* An interrupt before the first figure is not the device's failure. */
    if (outcome->status == GS_INTERRUPTED) return "incomplete";
    if (strcmp(status, "wrong") == 0) return "wrong";
    if (strcmp(status, "ok") != 0) return "failed";
    if (!json_is_true(GS_GET(row, complete))) return "incomplete";
    if (gs_has_dipped(row)) return "slow";
    return GS_GET(row, sustained_tflops) >= floor_tflops ? "ok" : "slow";
}

static json_t *with_verdict(json_t *row, const gs_error *outcome, double floor_tflops) {
    if (json_is_null(GS_GET(row, complete))) GS_SET(row, complete, json_false());
    if (floor_tflops > 0) GS_SET(row, min_tflops, floor_tflops);
    GS_SET(row, verdict, verdict_of(row, outcome, floor_tflops));
    return row;
}

json_t *gs_lost_verdict_row(const gs_run *run, const gs_case *problem, const gs_error *why,
                            const char *command, const char *kind, double floor_tflops) {
    return with_verdict(gs_extend_row(gs_lost_row(run, problem, why), command, kind), why,
                        floor_tflops);
}

static void set_rates(json_t *row, const gs_case *problem, double burst_us,
                      const gs_soak_result *held) {
    GS_SET(row, complete, json_boolean(held && held->complete));
    if (held) {
        GS_SET(row, health_before, gs_health_json(&held->health_before));
        GS_SET(row, health_after, gs_health_json(&held->health_after));
    }
    if (strcmp(GS_GET(row, status), "ok") != 0) return;
    GS_SET(row, burst_tflops, gs_rates_of(problem, burst_us).tflops);
    if (!held) return;
    GS_SET(row, sustained_tflops, gs_rates_of(problem, held->measured.time_us.median).tflops);
    GS_SET(row, lowest_tflops, held->dip.tflops);
    GS_SET(row, lowest_percent, 100 * held->dip.share);
    GS_SET(row, lowest_at_s, held->dip.at_s);
}

static void set_published(json_t *row, const gs_run *run, const gs_case *problem,
                          const gs_benchmark_details *details) {
    const gs_published *best =
        details->planned ? gs_published_for(gs_find_device_spec(run->workers->device.name), problem,
                                            details->plan.math)
                         : NULL;
    if (best) GS_SET(row, published_tflops, best->tflops);
}

json_t *gs_soak_summary_row(const gs_run *run, const gs_soak_plan *plan,
                            const gs_soak_result *whole, double floor_tflops) {
    json_t *row = period_row(run, plan->problem, whole, "summary");
    GS_SET(row, duration_s, plan->duration_s);
    set_rates(row, plan->problem, whole->burst_us, whole);
    set_published(row, run, plan->problem, &whole->measured.details);
    return with_verdict(row, &whole->measured.outcome, floor_tflops);
}

json_t *gs_peak_row(const gs_run *run, const gs_case *problem, const gs_measurement *burst,
                    const gs_soak_result *held, double floor_tflops) {
    gs_measurement shown = *burst;
    /* A failure under load invalidates the burst's figure too, but an interrupt does not. */
    if (held && held->measured.outcome.status == GS_INTERRUPTED) held = NULL;
    if (held && held->measured.outcome.status != GS_OK) shown.outcome = held->measured.outcome;
    if (held && held->measured.warnings[0] && !strstr(shown.warnings, held->measured.warnings))
        gs_append(shown.warnings, sizeof shown.warnings, "; ", "under load, %s",
                  held->measured.warnings);
    json_t *row = gs_extend_row(gs_finished_row(run, problem, 0, &shown), "peak", "peak");
    set_rates(row, problem, burst->time_us.median, held);
    set_published(row, run, problem, &burst->details);
    if (held) set_period(row, held);
    /* The power was measured under the sustained load, so it is paired with the sustained rate. */
    if (held)
        GS_SET(row, joules_per_tflop,
               gs_conditions_of(&held->measured.telemetry, GS_GET(row, sustained_tflops))
                   .joules_per_tflop);
    return with_verdict(row, &shown.outcome, floor_tflops);
}
