#include "fleet/attempts.h"

#include "fleet/stages.h"
#include "results/likeness.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double least_figure = 1e-12, most_figure = 1e15;

static bool says(const json_t *row, const char *key, const char *text) {
    return strcmp(gs_get_text(row, key), text) == 0;
}

static const char *text_of(gs_fleet *fleet, const json_t *row, const char *key) {
    return gs_intern(fleet->texts, gs_get_text(row, key));
}

/* NaN for what no measurement could be. */
static double figure_of(const json_t *row, const char *key) {
    double number = gs_get_number(row, key);
    return number == 0 || (number >= least_figure && number <= most_figure) ? number : NAN;
}

gs_test gs_test_of(const json_t *row) {
    const json_t *settings = json_object_get(row, "settings");
    if (says(row, "kind", "interval") || says(row, "kind", "summary") ||
        json_is_true(json_object_get(settings, "soak")))
        return GS_TEST_SOAK;
    return says(row, "kind", "peak") || json_is_true(json_object_get(settings, "peak"))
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

static gs_circumstances circumstances_of(gs_fleet *fleet, const json_t *row) {
    static const char *const gauges[GS_GAUGES] = {"power_limit_w",     "sm_clock_mhz",
                                                  "power_w",           "temperature_c",
                                                  "throttled_percent", "concurrent_devices"};
    const json_t *versions = json_object_get(row, "versions");
    gs_circumstances seen = {.labels = {[GS_THROTTLING] = text_of(fleet, row, "throttle_reasons"),
                                        [GS_DRIVER] = text_of(fleet, versions, "driver"),
                                        [GS_LIBRARY] = text_of(fleet, versions, "library"),
                                        [GS_KERNEL_NAME] = text_of(fleet, row, "kernel"),
                                        [GS_PROGRAM] = text_of(fleet, versions, "gemmscope")}};
    for (int i = 0; i < GS_GAUGES; i++)
        seen.gauges[i] = figure_of(row, gauges[i]);
    return seen;
}

static const char *wrong_reason(gs_fleet *fleet, const json_t *row) {
    const char *reason = text_of(fleet, row, "reason");
    if (reason && says(row, "kind", "interval"))
        return gs_fleet_text(fleet, "in one interval, %s", reason);
    if (reason) return reason;
    char text[256] = "a checked launch differed";
    if (figure_of(row, "wrong_at_s") >= 0)
        gs_append(text, sizeof text, " ", "after %.1f s", figure_of(row, "wrong_at_s"));
    return gs_fleet_text(fleet, "%s", text);
}

/* A summary can speak of trouble in three fields, and any one is enough. */
static void take_outcome(gs_fleet *fleet, const json_t *row, gs_attempt *t) {
    const json_t *complete = json_object_get(row, "complete");
    bool unfinished = json_is_false(complete) || says(row, "verdict", "incomplete") ||
                      (says(row, "kind", "summary") && !json_is_true(complete));
    t->status = (gs_outcome)gs_find_name(gs_get_text(row, "status"), gs_outcome_names, GS_OUTCOMES);
    t->reason = text_of(fleet, row, "reason");
    t->called_slow = says(row, "verdict", "slow");
    if (t->status == GS_OUTCOME_WRONG || says(row, "verdict", "wrong") ||
        gs_get_number(row, "wrong_launches") > 0) {
        t->status = GS_OUTCOME_WRONG;
        t->reason = gs_test_of(row) == GS_TEST_RUN ? t->reason : wrong_reason(fleet, row);
    } else if (t->status != GS_OUTCOME_SKIPPED && (unfinished || says(row, "verdict", "failed"))) {
        t->status = GS_OUTCOME_FAILED;
        if (unfinished && gs_test_of(row) == GS_TEST_SOAK && t->elapsed_s >= 0 && t->duration_s > 0)
            t->reason =
                gs_fleet_text(fleet, "it stopped after %.0f s of %.0f s%s%s", t->elapsed_s,
                              t->duration_s, t->reason ? ": " : "", gs_text_or(t->reason, ""));
        else if (unfinished && !t->reason)
            t->reason = "it did not finish";
    }
}

static gs_status take_rate(const json_t *row, gs_attempt *t, gs_error *err) {
    if (json_object_get(json_object_get(row, "settings"), "single_launch") ||
        t->task->op == GS_OP_EMPTY) {
        t->status = GS_OUTCOME_SKIPPED;
        t->reason = "it times no work";
    } else if (t->task->test == GS_TEST_RUN) {
        double time_us = figure_of(row, "time_us"), low_us = figure_of(row, "ci_low_us");
        if (!(time_us > 0)) return gs_fail(err, GS_INVALID, "expected a `time_us` above zero");
        t->rate = t->task->operations > 0 ? t->task->operations / time_us / 1e6 : 1e6 / time_us;
        t->best_rate = low_us > 0 && low_us < time_us ? t->rate * time_us / low_us : t->rate;
    } else if (figure_of(row, "sustained_tflops") > 0) {
        t->rate = t->best_rate = figure_of(row, "sustained_tflops");
    } else {
        t->status = GS_OUTCOME_FAILED;
        t->reason = "it has no sustained rate";
    }
    return GS_OK;
}

gs_status gs_attempt_of(gs_fleet *fleet, const json_t *row, const gs_task *task, gs_attempt *out,
                        gs_error *err) {
    *out = (gs_attempt){.host = text_of(fleet, row, "host"),
                        .device_id = text_of(fleet, row, "device_id"),
                        .uuid = text_of(fleet, row, "device_uuid"),
                        .run = text_of(fleet, row, "run_id"),
                        .model = text_of(fleet, row, "device"),
                        .math = text_of(fleet, row, "math"),
                        .task = task,
                        .concluded = !says(row, "kind", "interval"),
                        .rank = figure_of(row, "rank"),
                        .ended = seconds_of(gs_get_text(row, "timestamp")),
                        .rate = NAN,
                        .best_rate = NAN,
                        .duration_s = figure_of(row, "duration_s"),
                        .elapsed_s = figure_of(row, "elapsed_s"),
                        .min_tflops = figure_of(row, "min_tflops"),
                        .checked_percent = figure_of(row, "checked_percent"),
                        .seen = circumstances_of(fleet, row)};
    if (gs_test_of(row) != GS_TEST_RUN) out->warnings = text_of(fleet, row, "warnings");
    out->began = out->ended - (out->elapsed_s < 1e9 ? out->elapsed_s : 0);
    if (!out->run && gs_test_of(row) != GS_TEST_SOAK) out->run = text_of(fleet, row, "timestamp");
    take_outcome(fleet, row, out);
    return out->status == GS_OUTCOME_OK && out->concluded ? take_rate(row, out, err) : GS_OK;
}

static void fill_gaps(gs_circumstances *seen, const gs_circumstances *other) {
    for (int i = 0; i < GS_GAUGES; i++)
        if (isnan(seen->gauges[i])) seen->gauges[i] = other->gauges[i];
    for (int i = 0; i < GS_LABELS; i++)
        if (!seen->labels[i]) seen->labels[i] = other->labels[i];
}

void gs_merge_attempt(gs_attempt *kept, const gs_attempt *more) {
    static const int gravity[GS_OUTCOMES] = {
        [GS_OUTCOME_OK] = 1, [GS_OUTCOME_FAILED] = 2, [GS_OUTCOME_WRONG] = 3};
    /* The summary speaks for a soak, or else its latest interval. */
    bool leads = more->concluded != kept->concluded ? more->concluded
                 : more->concluded                  ? more->rate < kept->rate || isnan(kept->rate)
                                                    : more->elapsed_s > kept->elapsed_s;
    gs_attempt old = *kept;
    const gs_attempt *other = leads ? &old : more;
    if (leads) *kept = *more;
    int graver = gravity[more->status] - gravity[old.status];
    const gs_attempt *worse =
        (graver ? graver > 0 : more->concluded && !old.concluded) ? more : &old;
    kept->status = worse->status;
    kept->reason = worse->reason;
    kept->called_slow |= other->called_slow;
    kept->began = fmin(old.began, more->began);
    kept->ended = fmax(old.ended, more->ended);
    kept->elapsed_s = fmax(old.elapsed_s, more->elapsed_s);
    if (isnan(kept->duration_s)) kept->duration_s = other->duration_s;
    if (!kept->math) kept->math = other->math;
    fill_gaps(&kept->seen, &other->seen);
    kept->file = old.file;
    kept->order = old.order;
    kept->moments = old.moments;
    kept->moment_count = old.moment_count;
    kept->moment_capacity = old.moment_capacity;
}

gs_status gs_add_moment(gs_attempt *t, const json_t *interval, gs_error *err) {
    gs_moment moment = {
        (float)figure_of(interval, "elapsed_s"), (float)figure_of(interval, "tflops"),
        json_is_true(json_object_get(interval, "throttled")), says(interval, "status", "wrong")};
    if (!(moment.elapsed_s > 0)) return GS_OK;
    GS_TRY(GS_RESERVE(t->moments, t->moment_capacity, t->moment_count + 1, err));
    t->moments[t->moment_count++] = moment;
    return GS_OK;
}

static int by_time(const void *left, const void *right) {
    return GS_ORDER(((const gs_moment *)left)->elapsed_s, ((const gs_moment *)right)->elapsed_s);
}

static void order_moments(gs_attempt *t) {
    qsort(t->moments, t->moment_count, sizeof *t->moments, by_time);
    size_t count = 0, throttled = 0;
    for (size_t i = 0; i < t->moment_count; i++) {
        if (count && by_time(&t->moments[count - 1], &t->moments[i]) == 0) continue;
        throttled += t->moments[i].throttled;
        t->moments[count++] = t->moments[i];
    }
    t->moment_count = count;
    /* An interval's own share is not the soak's. */
    if (!t->concluded && t->seen.labels[GS_THROTTLING])
        t->seen.gauges[GS_THROTTLED] = 100.0 * (double)throttled / (double)count;
}

void gs_conclude_attempt(gs_fleet *fleet, gs_attempt *t) {
    if (t->moment_count) order_moments(t);
    if (!t->concluded && t->status == GS_OUTCOME_OK) {
        t->status = GS_OUTCOME_FAILED;
        t->reason =
            gs_fleet_text(fleet, "it has no summary, so it was killed after %s s or still runs",
                          gs_figure(t->elapsed_s).text);
    }
    if (t->status != GS_OUTCOME_OK) t->rate = t->best_rate = NAN;
}
