#include "engine/soak.h"

#include "engine/grade.h"
#include "engine/supervisor/device_limits.h"
#include "model/devices/roofline.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* The worker replies, and reads the sensors, this often. The first slice gives the burst rate. */
static const double slice_s = 0.2;

/* How long a slice may take to end after an interrupt. Schedulers wait longer before they kill. */
static const double grace_s = 2;

static const double least_duty = 0.8, most_paused = 0.1;

typedef struct soak {
    gs_worker_group *workers;
    const gs_soak_plan *plan;
    gs_watchdog usual_watchdog;
    int64_t start_ns, interrupted_ns;
    /* The soak's clock. It stops while the worker is suspended or waits for the supervisor. */
    double loaded_s;
    gs_benchmark_details details;
    int devices;
    gs_error failure;
    gs_soak_history history;
    gs_soak_curve curve;
    gs_soak_totals interval;
    gs_health health_before, health_after;
    gs_telemetry telemetry; /* Of the current interval. */
} soak;

static bool is_interrupted(soak *s) {
    if (!s->interrupted_ns && !gs_keeps_going(&s->usual_watchdog)) s->interrupted_ns = gs_now_ns();
    return s->interrupted_ns != 0;
}

static bool is_within_grace(void *context) {
    soak *s = context;
    return !is_interrupted(s) || gs_seconds_since(s->interrupted_ns) < grace_s;
}

static bool call(soak *s, gs_request request, gs_reply *reply) {
    gs_error err;
    if (gs_worker_group_call(s->workers, 0, &request, reply, &err) == GS_OK) return true;
    if (s->failure.status == GS_OK) s->failure = err;
    return false;
}

static bool call_for_details(soak *s, gs_request request) {
    gs_reply reply;
    bool done = call(s, request, &reply);
    if (reply.details.planned) s->details = reply.details;
    return done;
}

/* A worker that was lost took its count of Xid errors with it, so no new one is asked. */
static gs_health read_health(soak *s) {
    gs_reply reply;
    return s->workers->backend->read_health && gs_provider_is_loaded(s->workers, 0) &&
                   gs_worker_group_call(s->workers, 0, &(gs_request){.operation = GS_READ_HEALTH},
                                        &reply, &(gs_error){0}) == GS_OK
               ? reply.health
               : gs_unknown_health();
}

static void judge_health(const soak *s, gs_soak_result *whole) {
    gs_measurement *measured = &whole->measured;
    GS_STRING(errors);
    whole->health_before = s->health_before;
    whole->health_after = s->health_after;
    bool is_fault = gs_add_new_errors(&errors, &s->health_before, &s->health_after);
    if (is_fault && measured->outcome.status == GS_OK)
        gs_set_error(&measured->outcome, GS_DEVICE, "during the soak the device reported %s",
                     gs_text(&errors));
    else if (errors.length)
        gs_append(measured->warnings, sizeof measured->warnings, "; ",
                  "during the soak the device reported %s", gs_text(&errors));
}

static void describe_mismatch(const soak *s, gs_soak_result *result) {
    const gs_soak_totals *totals = &result->totals;
    const gs_mismatch *first = &totals->first_wrong;
    GS_STRING(where);
    if (first->elements == 0) {
        gs_add(&where, "was right when read a second time, so the device misread it");
    } else {
        gs_add(&where, "had %" PRId64 " wrong element%s, from row %" PRId64 ", column %" PRId64,
               first->elements, gs_plural(first->elements), first->row, first->col);
        if (s->plan->problem->batch > 1) gs_add(&where, " of item %" PRId64, first->item);
        gs_add(&where, first->unwritten ? ", which was not written" : ", in bits 0x%" PRIx64,
               first->bits);
    }
    if (first->copies > 1) gs_add(&where, "; %s", gs_mismatch_copy_text(first).text);
    result->wrong_at_s = 1e-9 * (double)(first->at_ns - s->start_ns);
    gs_set_error(&result->measured.outcome, GS_WRONG,
                 "%" PRId64 " of %" PRId64
                 " checked outputs differed; after %.2f s, that of launch %" PRId64 " %s",
                 totals->wrong, totals->checked, result->wrong_at_s, first->launch,
                 gs_text(&where));
}

/* The counts come from `totals`, and the rate from `rated`. */
static gs_soak_result result_of(soak *s, const gs_soak_totals *totals, const gs_soak_totals *rated,
                                gs_telemetry telemetry, const gs_error *failure) {
    gs_soak_result result = {.measured = gs_blank_measurement(),
                             .totals = *totals,
                             .elapsed_s = s->start_ns ? gs_seconds_since(s->start_ns) : 0,
                             .wrong_at_s = NAN,
                             .load_s = s->loaded_s,
                             .burst_us = NAN};
    gs_measurement *measured = &result.measured;
    measured->details = s->details;
    measured->telemetry = telemetry;
    measured->concurrent_devices = s->devices;
    measured->time_us = (gs_estimate){gs_soak_totals_us(rated), NAN, NAN};
    measured->sampler.sampled_us = 1e6 * totals->busy_s;
    measured->sampler.launches_per_sample = (int)(rated->launches / gs_max(1, rated->blocks));
    if (totals->wrong > 0)
        describe_mismatch(s, &result);
    else if (failure && failure->status != GS_OK)
        measured->outcome = *failure;
    else
        gs_grade(s->workers, s->plan->method, s->plan->problem, 1, 0, measured);
    double duty = totals->busy_s / totals->wall_s;
    if (duty < least_duty)
        gs_append(
            measured->warnings, sizeof measured->warnings, "; ",
            "the device multiplied for only %.0f%% of the time; a larger --shape loads it more",
            100 * duty);
    return result;
}

static void record_reading(const soak *s, gs_telemetry *telemetry, const gs_soak_totals *totals) {
    telemetry->loaded_ns = s->start_ns;
    if (totals->readings > 0)
        gs_record_reading(telemetry, &totals->reading, gs_now_ns(), 1e6 * s->history.whole.busy_s,
                          true);
}

static bool end_interval(soak *s) {
    bool goes_on = true;
    if (s->interval.launches > 0 && s->plan->on_interval) {
        gs_soak_result result = result_of(s, &s->interval, &s->interval, s->telemetry, NULL);
        /* An impossible rate in one interval fails the soak, though the mean might hide it. */
        if (s->failure.status == GS_OK && s->interval.wrong == 0)
            s->failure = result.measured.outcome;
        goes_on = s->plan->on_interval(&result, s->plan->context);
    }
    s->interval = (gs_soak_totals){0};
    gs_telemetry_free(&s->telemetry);
    return goes_on;
}

static void count_slice(soak *s, const gs_soak_totals *slice) {
    /* A suspended slice's times say nothing of the device, but a wrong output does. */
    if (slice->was_suspended && slice->wrong == 0) return;
    /* Even a slice that failed may have found a wrong output first. */
    if (slice->launches > 0) gs_soak_history_add(&s->history, slice);
    gs_soak_totals_add(&s->interval, slice);
    record_reading(s, &s->telemetry, slice);
    if (slice->was_suspended) return;
    s->loaded_s += slice->wall_s;
    gs_extend_curve(&s->curve, slice->wall_s,
                    gs_rates_of(s->plan->problem, gs_soak_totals_us(slice)).tflops);
}

static bool sustain_load(soak *s, double duration_s) {
    double interval_s = s->plan->interval_s;
    double interval_end_s = fmin(interval_s, duration_s);
    s->curve = gs_start_curve(duration_s);
    while (!is_interrupted(s) && s->failure.status == GS_OK) {
        gs_request request = {.operation = GS_CONTINUE_SOAK,
                              .soak.timer = s->plan->method->sampling.timer};
        request.soak.seconds = fmin(fmin(slice_s, duration_s / 4), interval_end_s - s->loaded_s);
        gs_reply reply;
        call(s, request, &reply);
        count_slice(s, &reply.totals);
        if (s->loaded_s < interval_end_s || s->failure.status != GS_OK) continue;
        if (!end_interval(s)) return false;
        if (s->loaded_s >= duration_s) return true;
        interval_end_s = fmin(duration_s, interval_s * (floor(s->loaded_s / interval_s) + 1));
    }
    return false;
}

/* The first grading measures a CPU's peaks, which must not happen between two intervals. */
static void measure_peaks(soak *s) {
    const gs_soak_totals guess = {.launches = 2, .blocks = 1, .busy_s = INFINITY, .wall_s = 1};
    result_of(s, &guess, &guess, (gs_telemetry){0}, NULL);
}

static bool run_soak(soak *s) {
    gs_worker_group *workers = s->workers;
    const gs_soak_plan *plan = s->plan;
    gs_set_time_limits(workers, plan->method, plan->problem);
    gs_request prepare = gs_prepare_request(workers, 0, plan->method, plan->problem);
    prepare.bench.fills_memory = plan->fills_memory;
    if (!call_for_details(s, prepare) ||
        !call_for_details(s, (gs_request){.operation = GS_BEGIN_SOAK}))
        return false;
    measure_peaks(s);
    s->health_before = read_health(s);
    s->devices = gs_load_barrier_wait(workers->barrier_slot.barrier, workers->barrier_slot.number);
    s->usual_watchdog = workers->watchdog;
    workers->watchdog.keep_going = is_within_grace;
    workers->watchdog.context = s;
    /* Nothing is compiled from here on. */
    workers->watchdog.setup_limit_s = fmax(GS_LEAST_SETUP_S, workers->watchdog.launch_limit_s);
    s->start_ns = gs_now_ns();
    return sustain_load(s,
                        fmax(plan->duration_s, 1e-9 * (double)(plan->deadline_ns - s->start_ns)));
}

static void summarize(soak *s, bool completed, double elapsed_s, gs_soak_result *whole) {
    const gs_soak_history *history = &s->history;
    gs_telemetry telemetry = {0};
    for (int bucket = gs_soak_history_midpoint(history); bucket < history->count; bucket++)
        record_reading(s, &telemetry, &history->buckets[bucket]);
    telemetry.throttling |= history->whole.reading.throttling;
    /* What was measured before an interrupt stands, if any of it was checked. */
    if (s->failure.status == GS_INTERRUPTED && history->whole.checked > 0)
        s->failure = (gs_error){0};
    if (s->failure.status == GS_OK && !completed && history->whole.checked == 0)
        gs_set_error(&s->failure, GS_INTERRUPTED, "interrupted before any output was checked");
    gs_soak_totals second_half = gs_soak_history_second_half(history);
    *whole = result_of(s, &history->whole, &second_half, telemetry, &s->failure);
    whole->elapsed_s = elapsed_s;
    whole->burst_us = gs_soak_totals_us(&history->first);
    whole->dip = gs_deepest_dip(&s->curve);
    whole->complete = completed;
    judge_health(s, whole);
    if (history->whole.checked == 0)
        gs_append(whole->measured.warnings, sizeof whole->measured.warnings, "; ",
                  "it was too short to check any output but the last");
    if (completed && elapsed_s - s->loaded_s > fmax(0.1, most_paused * elapsed_s))
        gs_append(whole->measured.warnings, sizeof whole->measured.warnings, "; ",
                  "the load paused for %.1f s in all, as when a job is suspended or output is "
                  "blocked, so the device could cool",
                  elapsed_s - s->loaded_s);
}

void gs_soak(gs_worker_group *workers, const gs_soak_plan *plan, gs_soak_result *whole) {
    soak s = {.workers = workers,
              .plan = plan,
              .usual_watchdog = workers->watchdog,
              .health_before = gs_unknown_health()};
    bool completed = run_soak(&s);
    double elapsed_s = s.start_ns ? gs_seconds_since(s.start_ns) : 0;
    gs_load_barrier_leave(workers->barrier_slot.barrier, workers->barrier_slot.number);
    end_interval(&s);
    gs_verify_request verify = {.timer = plan->method->sampling.timer,
                                .launch_us = gs_soak_totals_us(&s.history.whole)};
    if (completed && s.failure.status == GS_OK && s.history.whole.wrong == 0)
        call_for_details(&s, (gs_request){.operation = GS_VERIFY, .verify = verify});
    s.health_after = s.start_ns ? read_health(&s) : gs_unknown_health();
    summarize(&s, completed && s.failure.status != GS_INTERRUPTED, elapsed_s, whole);
    gs_reply reply;
    if (gs_provider_is_loaded(workers, 0) && !is_interrupted(&s))
        call(&s, (gs_request){.operation = GS_RELEASE}, &reply);
    workers->watchdog = s.usual_watchdog;
}
