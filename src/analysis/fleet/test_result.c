/* Turns rows into test results, and merges the rows of one result, such as a soak's intervals. */
#include "analysis/fleet/stages.h"
#include "results/soak_rows.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double least_figure = 1e-12, most_figure = 1e15;

#define FIELD_IS(row, field, text) (strcmp(GS_GET(row, field), text) == 0)

#define TEXT_OF(fleet, row, field) gs_intern((fleet)->texts, GS_GET(row, field))

/* NaN if the number is outside the range of any real measurement. */
static double plausible(double number) {
    return number == 0 || (number >= least_figure && number <= most_figure) ? number : NAN;
}

gs_test_kind gs_test_of(const json_t *row) {
    const json_t *settings = GS_GET(row, settings);
    if (FIELD_IS(row, kind, "interval") || FIELD_IS(row, kind, "summary") ||
        json_is_true(json_object_get(settings, "soak")))
        return GS_TEST_SOAK;
    return FIELD_IS(row, kind, "peak") || json_is_true(json_object_get(settings, "peak"))
               ? GS_TEST_PEAK
               : GS_TEST_RUN;
}

static double seconds_of(const char *timestamp) {
    struct tm when = {0};
    const char *at = strptime(timestamp, "%Y-%m-%d", &when);
    if (!at || !*at || !(at = strptime(at + 1, "%H:%M:%S", &when))) return NAN;
    char *zone = (char *)at;
    double fraction = *at == '.' ? strtod(at, &zone) : 0;
    if (!(fraction < 1) || (*zone && !strptime(zone, "%z", &when))) return NAN;
    double offset = (double)when.tm_gmtoff;
    return (double)timegm(&when) + fraction - offset;
}

static gs_test_conditions conditions_of(gs_fleet *fleet, const json_t *row) {
    const double metrics[GS_METRICS] = {
        GS_GET(row, power_limit_w),     GS_GET(row, sm_clock_mhz),
        GS_GET(row, power_w),           GS_GET(row, temperature_c),
        GS_GET(row, throttled_percent), GS_GET(row, concurrent_devices)};
    const json_t *versions = GS_GET(row, versions);
    gs_test_conditions conditions = {
        .labels = {[GS_THROTTLING] = TEXT_OF(fleet, row, throttle_reasons),
                   [GS_DRIVER] = gs_intern(fleet->texts, gs_get_text(versions, "driver")),
                   [GS_LIBRARY] = gs_intern(fleet->texts, gs_get_text(versions, "library")),
                   [GS_KERNEL_NAME] = TEXT_OF(fleet, row, kernel),
                   [GS_PACKING] = TEXT_OF(fleet, row, packing),
                   [GS_GROUPING] = TEXT_OF(fleet, row, grouping),
                   [GS_PROGRAM] = gs_intern(fleet->texts, gs_get_text(versions, "gemmscope"))}};
    for (int i = 0; i < GS_METRICS; i++)
        conditions.metrics[i] = plausible(metrics[i]);
    return conditions;
}

static const char *wrong_reason(gs_fleet *fleet, const json_t *row) {
    const char *reason = TEXT_OF(fleet, row, reason);
    if (reason && FIELD_IS(row, kind, "interval"))
        return gs_fleet_text(fleet, "in one interval, %s", reason);
    if (reason) return reason;
    double at_s = plausible(GS_GET(row, wrong_at_s));
    return at_s >= 0 ? gs_fleet_text(fleet, "a checked launch differed after %.1f s", at_s)
                     : "a checked launch differed";
}

/* A summary row can report a failure in any of three fields, and one is enough. */
static void take_outcome(gs_fleet *fleet, const json_t *row, gs_test_result *result) {
    const json_t *complete = GS_GET(row, complete);
    bool unfinished = json_is_false(complete) || FIELD_IS(row, verdict, "incomplete") ||
                      (FIELD_IS(row, kind, "summary") && !json_is_true(complete));
    result->status = (gs_outcome)gs_find_name(GS_GET(row, status), gs_outcome_names, GS_OUTCOMES);
    result->reason = TEXT_OF(fleet, row, reason);
    result->reported_slow = FIELD_IS(row, verdict, "slow");
    if (result->status == GS_OUTCOME_WRONG || FIELD_IS(row, verdict, "wrong") ||
        GS_GET(row, wrong_launches) > 0) {
        result->status = GS_OUTCOME_WRONG;
        result->reason = gs_test_of(row) == GS_TEST_RUN ? result->reason : wrong_reason(fleet, row);
    } else if (result->status != GS_OUTCOME_SKIPPED &&
               (unfinished || FIELD_IS(row, verdict, "failed"))) {
        result->status = GS_OUTCOME_FAILED;
        if (unfinished && gs_test_of(row) == GS_TEST_SOAK && result->elapsed_s >= 0 &&
            result->duration_s > 0)
            result->reason = gs_fleet_text(
                fleet, "it stopped after %.0f s of %.0f s%s%s", result->elapsed_s,
                result->duration_s, result->reason ? ": " : "", gs_text_or(result->reason, ""));
        else if (unfinished && !result->reason)
            result->reason = "it did not finish";
    }
}

static gs_status take_rate(const json_t *row, gs_test_result *result, gs_error *err) {
    if (json_object_get(GS_GET(row, settings), "single_launch") ||
        !gs_ops[result->task->op].has_operands) {
        result->status = GS_OUTCOME_SKIPPED;
        result->reason = "a single launch or an empty kernel gives no rate";
    } else if (result->task->test == GS_TEST_RUN) {
        double time_us = plausible(GS_GET(row, time_us)),
               low_us = plausible(GS_GET(row, ci_low_us));
        if (!(time_us > 0)) return gs_fail(err, GS_INVALID, "expected a `time_us` above zero");
        result->rate =
            result->task->operations > 0 ? result->task->operations / time_us / 1e6 : 1e6 / time_us;
        result->best_rate =
            low_us > 0 && low_us < time_us ? result->rate * time_us / low_us : result->rate;
    } else if (plausible(GS_GET(row, sustained_tflops)) > 0) {
        result->rate = result->best_rate = plausible(GS_GET(row, sustained_tflops));
    } else {
        result->status = GS_OUTCOME_FAILED;
        result->reason = "it has no sustained rate";
    }
    return GS_OK;
}

static const char *describe_dip(gs_fleet *fleet, gs_dip dip, double load_s) {
    return gs_is_too_deep(dip, load_s) ? gs_fleet_text(fleet, "%s", gs_dip_text(dip).text) : NULL;
}

gs_status gs_parse_result(gs_fleet *fleet, const json_t *row, const gs_task *task,
                          gs_test_result *out, gs_error *err) {
    *out = (gs_test_result){.host = TEXT_OF(fleet, row, host),
                            .device_id = TEXT_OF(fleet, row, device_id),
                            .uuid = TEXT_OF(fleet, row, device_uuid),
                            .run = TEXT_OF(fleet, row, run_id),
                            .model = TEXT_OF(fleet, row, device),
                            .math = TEXT_OF(fleet, row, math),
                            .warnings = TEXT_OF(fleet, row, warnings),
                            .serial = TEXT_OF(fleet, row, device_serial),
                            .command = TEXT_OF(fleet, row, command),
                            .health_before = gs_read_health(GS_GET(row, health_before)),
                            .health_after = gs_read_health(GS_GET(row, health_after)),
                            .task = task,
                            .is_final = !FIELD_IS(row, kind, "interval"),
                            .rank = plausible(GS_GET(row, rank)),
                            .ended = seconds_of(GS_GET(row, timestamp)),
                            .rate = NAN,
                            .best_rate = NAN,
                            .duration_s = plausible(GS_GET(row, duration_s)),
                            .elapsed_s = plausible(GS_GET(row, elapsed_s)),
                            .min_tflops = plausible(GS_GET(row, min_tflops)),
                            .checked_percent = plausible(GS_GET(row, checked_percent)),
                            .conditions = conditions_of(fleet, row)};
    out->began = out->ended - (out->elapsed_s < 1e9 ? out->elapsed_s : 0);
    if (!out->run && gs_test_of(row) != GS_TEST_SOAK) out->run = TEXT_OF(fleet, row, timestamp);
    out->dip = describe_dip(fleet, gs_dip_of_row(row), plausible(GS_GET(row, load_s)));
    take_outcome(fleet, row, out);
    return out->status == GS_OUTCOME_OK && out->is_final ? take_rate(row, out, err) : GS_OK;
}

static void fill_gaps(gs_test_conditions *conditions, const gs_test_conditions *other) {
    for (int i = 0; i < GS_METRICS; i++)
        if (isnan(conditions->metrics[i])) conditions->metrics[i] = other->metrics[i];
    for (int i = 0; i < GS_LABELS; i++)
        if (!conditions->labels[i]) conditions->labels[i] = other->labels[i];
}

void gs_merge_result(gs_test_result *kept, const gs_test_result *added) {
    static const int severity[GS_OUTCOMES] = {
        [GS_OUTCOME_OK] = 1, [GS_OUTCOME_FAILED] = 2, [GS_OUTCOME_WRONG] = 3};
    /* A soak's figures come from its summary, or without one from its latest interval. */
    bool is_better_source = added->is_final != kept->is_final ? added->is_final
                            : added->is_final ? added->rate < kept->rate || isnan(kept->rate)
                                              : added->elapsed_s > kept->elapsed_s;
    gs_test_result old = *kept;
    const gs_test_result *other = is_better_source ? &old : added;
    if (is_better_source) *kept = *added;
    int more_severe = severity[added->status] - severity[old.status];
    const gs_test_result *worse =
        (more_severe ? more_severe > 0 : added->is_final && !old.is_final) ? added : &old;
    kept->status = worse->status;
    kept->reason = worse->reason;
    if (!kept->dip) kept->dip = other->dip;
    kept->reported_slow |= other->reported_slow;
    kept->began = fmin(old.began, added->began);
    kept->ended = fmax(old.ended, added->ended);
    kept->elapsed_s = fmax(old.elapsed_s, added->elapsed_s);
    if (isnan(kept->duration_s)) kept->duration_s = other->duration_s;
    if (!kept->warnings) kept->warnings = other->warnings;
    if (!kept->math) kept->math = other->math;
    fill_gaps(&kept->conditions, &other->conditions);
    kept->file = old.file;
    kept->order = old.order;
    kept->intervals = old.intervals;
    kept->interval_count = old.interval_count;
    kept->interval_capacity = old.interval_capacity;
}

void gs_add_interval(gs_test_result *result, const json_t *interval) {
    gs_soak_interval point = {
        (float)plausible(GS_GET(interval, elapsed_s)), (float)plausible(GS_GET(interval, load_s)),
        (float)plausible(GS_GET(interval, tflops)), json_is_true(GS_GET(interval, throttled)),
        FIELD_IS(interval, status, "wrong")};
    if (!(point.elapsed_s > 0)) return;
    if (isnan(point.load_s)) point.load_s = point.elapsed_s;
    GS_PUSH(result->intervals, result->interval_capacity, result->interval_count, point);
}

static int by_time(const void *left, const void *right) {
    return GS_ORDER(((const gs_soak_interval *)left)->elapsed_s,
                    ((const gs_soak_interval *)right)->elapsed_s);
}

static void sort_intervals(gs_test_result *result) {
    qsort(result->intervals, result->interval_count, sizeof *result->intervals, by_time);
    size_t count = 0, throttled = 0;
    for (size_t i = 0; i < result->interval_count; i++) {
        if (count && by_time(&result->intervals[count - 1], &result->intervals[i]) == 0) continue;
        throttled += result->intervals[i].throttled;
        result->intervals[count++] = result->intervals[i];
    }
    result->interval_count = count;
    /* An interval's throttled_percent covers that interval alone, so work out the soak's. */
    if (!result->is_final && result->conditions.labels[GS_THROTTLING])
        result->conditions.metrics[GS_THROTTLED] = 100.0 * (double)throttled / (double)count;
}

/* Looks for a dip in the intervals too, since the summaries of older files record none. */
static void find_dip(gs_fleet *fleet, gs_test_result *result) {
    double load_s = result->intervals[result->interval_count - 1].load_s, before_s = 0;
    gs_soak_curve curve = gs_start_curve(load_s);
    for (const gs_soak_interval *at = result->intervals;
         at < result->intervals + result->interval_count; at++) {
        gs_extend_curve(&curve, at->load_s - before_s, at->tflops);
        before_s = at->load_s;
    }
    result->dip = describe_dip(fleet, gs_deepest_dip(&curve), load_s);
}

void gs_finish_result(gs_fleet *fleet, gs_test_result *result) {
    if (result->interval_count) sort_intervals(result);
    if (result->interval_count && !result->dip) find_dip(fleet, result);
    if (!result->is_final && result->status == GS_OUTCOME_OK) {
        result->status = GS_OUTCOME_FAILED;
        result->reason = gs_fleet_text(
            fleet, "it has no summary row, so it was killed after %s s or is still running",
            gs_figure(result->elapsed_s).text);
    }
    if (result->status != GS_OUTCOME_OK) result->rate = result->best_rate = NAN;
}
