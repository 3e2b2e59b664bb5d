#include "results/soak_rows.h"

#include "hardware/published.h"
#include "hardware/roofline.h"

#include <math.h>
#include <string.h>

json_t *gs_extend_row(json_t *result, const char *command, const char *kind) {
    /* `schema` stays last. */
    json_object_del(result, "schema");
    for (const gs_column *column = gs_soak_columns; column->name; column++)
        json_object_set_new(result, column->name, json_null());
    gs_set_integer(result, "schema", GS_SCHEMA);
    gs_set_text(result, "kind", kind);
    json_object_set_new(json_object_get(result, "settings"), command, json_true());
    return result;
}

static void set_mismatch(json_t *row, const gs_period *period) {
    const gs_mismatch *first = &period->tally.first_wrong;
    gs_set_number(row, "wrong_at_s", period->wrong_at_s);
    gs_set_integer(row, "wrong_launch", first->launch);
    gs_set_integer(row, "wrong_elements", first->elements);
    if (first->elements == 0) return;
    gs_set_integer(row, "wrong_item", first->item);
    gs_set_integer(row, "wrong_row", first->row);
    gs_set_integer(row, "wrong_column", first->col);
    json_object_set_new(row, "wrong_bits", json_sprintf("0x%llx", (unsigned long long)first->bits));
}

/* The sensors are evidence on a wrong row too. */
static void set_period(json_t *row, const gs_period *period) {
    const gs_tally *tally = &period->tally;
    gs_conditions seen =
        gs_conditions_of(&period->measured.telemetry, gs_get_number(row, "tflops"));
    if (tally->readings > 0) seen.temperature_c = tally->reading.temperature_c;
    gs_set_conditions(row, &seen);
    gs_set_number(row, "elapsed_s", period->elapsed_s);
    gs_set_integer(row, "launches", tally->launches);
    gs_set_integer(row, "checked_launches", tally->checked);
    gs_set_integer(row, "wrong_launches", tally->wrong);
    gs_set_number(row, "checked_percent", 100 * (double)tally->checked / (double)tally->launches);
    gs_set_number(row, "check_time_percent", 100 * tally->check_s / tally->wall_s);
    if (tally->wrong > 0) set_mismatch(row, period);
    if (!tally->reading.throttling_known) return;
    json_object_set_new(row, "throttled", json_boolean(tally->throttled_readings > 0));
    gs_set_number(row, "throttled_percent",
                  100 * (double)tally->throttled_readings / (double)tally->readings);
}

static json_t *period_row(const gs_run *run, const gs_case *problem, const gs_period *period,
                          const char *kind) {
    static const char *const sampling[] = {"warmup_launches", "samples", "launches_per_sample",
                                           "samples_us"};
    json_t *row = gs_extend_row(gs_finished_row(run, problem, 0, &period->measured), "soak", kind);
    for (size_t i = 0; i < GS_COUNT(sampling); i++)
        json_object_set_new(row, sampling[i], json_null());
    set_period(row, period);
    return row;
}

json_t *gs_interval_row(const gs_run *run, const gs_case *problem, const gs_period *interval) {
    return period_row(run, problem, interval, "interval");
}

static const char *verdict_of(const json_t *row, const gs_error *outcome, double floor_tflops) {
    const char *status = gs_get_text(row, "status");
    /* An interrupt before the first figure is not the device's failure. */
    if (outcome->status == GS_INTERRUPTED) return "incomplete";
    if (strcmp(status, "wrong") == 0) return "wrong";
    if (strcmp(status, "ok") != 0) return "failed";
    if (!json_is_true(json_object_get(row, "complete"))) return "incomplete";
    return gs_get_number(row, "sustained_tflops") >= floor_tflops ? "ok" : "slow";
}

static json_t *with_verdict(json_t *row, const gs_error *outcome, double floor_tflops) {
    if (json_is_null(json_object_get(row, "complete")))
        json_object_set_new(row, "complete", json_false());
    if (floor_tflops > 0) gs_set_number(row, "min_tflops", floor_tflops);
    gs_set_text(row, "verdict", verdict_of(row, outcome, floor_tflops));
    return row;
}

json_t *gs_lost_verdict_row(const gs_run *run, const gs_case *problem, const gs_error *why,
                            const char *command, const char *kind, double floor_tflops) {
    return with_verdict(gs_extend_row(gs_lost_row(run, problem, why), command, kind), why,
                        floor_tflops);
}

static void set_rates(json_t *row, const gs_case *problem, double burst_us, const gs_period *held) {
    json_object_set_new(row, "complete", json_boolean(held && held->complete));
    if (strcmp(gs_get_text(row, "status"), "ok") != 0) return;
    gs_set_number(row, "burst_tflops", gs_rates_of(problem, burst_us).tflops);
    if (held)
        gs_set_number(row, "sustained_tflops",
                      gs_rates_of(problem, held->measured.time_us.median).tflops);
}

static void set_published(json_t *row, const gs_run *run, const gs_case *problem,
                          const gs_findings *findings) {
    const gs_published *best =
        findings->planned
            ? gs_published_for(gs_find_part(run->crew->device.name), problem, findings->plan.math)
            : NULL;
    if (best) gs_set_number(row, "published_tflops", best->tflops);
}

json_t *gs_soak_summary_row(const gs_run *run, const gs_soak_plan *plan, const gs_period *whole,
                            double floor_tflops) {
    json_t *row = period_row(run, plan->problem, whole, "summary");
    gs_set_number(row, "duration_s", plan->duration_s);
    set_rates(row, plan->problem, whole->burst_us, whole);
    set_published(row, run, plan->problem, &whole->measured.findings);
    return with_verdict(row, &whole->measured.outcome, floor_tflops);
}

json_t *gs_peak_row(const gs_run *run, const gs_case *problem, const gs_measurement *burst,
                    const gs_period *held, double floor_tflops) {
    gs_measurement shown = *burst;
    /* What goes wrong under load takes the burst's figure with it. */
    if (held && held->measured.outcome.status == GS_INTERRUPTED) held = NULL;
    if (held && held->measured.outcome.status != GS_OK) shown.outcome = held->measured.outcome;
    if (held && held->measured.warnings[0] && !strstr(shown.warnings, held->measured.warnings))
        gs_append(shown.warnings, sizeof shown.warnings, "; ", "under load, %s",
                  held->measured.warnings);
    json_t *row = gs_extend_row(gs_finished_row(run, problem, 0, &shown), "peak", "peak");
    set_rates(row, problem, burst->time_us.median, held);
    set_published(row, run, problem, &burst->findings);
    if (held) set_period(row, held);
    /* The power is of the load that was held, and so must the rate be. */
    if (held)
        gs_set_number(
            row, "joules_per_tflop",
            gs_conditions_of(&held->measured.telemetry, gs_get_number(row, "sustained_tflops"))
                .joules_per_tflop);
    return with_verdict(row, &shown.outcome, floor_tflops);
}
