#include "measure/soak.h"

#include "measure/grade.h"
#include "measure/peaks.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* The worker answers, and the sensors are read, this often. The first slice gives the burst rate.
 */
static const double slice_s = 0.2;

/* After an interrupt, for the slice to end. Schedulers wait longer than this before they kill. */
static const double grace_s = 2;

static const double least_duty = 0.8, most_paused = 0.1;

typedef struct soak {
    gs_crew *crew;
    const gs_soak_plan *plan;
    gs_watch usual;
    int64_t start_ns, interrupted_ns;
    double loaded_s; /* The soak's clock. It stands still while the device waits for us. */
    gs_findings findings;
    int devices;
    gs_error failure;
    gs_ledger ledger;
    gs_tally interval;
    gs_telemetry telemetry; /* Of that. */
} soak;

static bool is_interrupted(soak *s) {
    if (!s->interrupted_ns && s->usual.keep_going && !s->usual.keep_going(s->usual.context))
        s->interrupted_ns = gs_now_ns();
    return s->interrupted_ns != 0;
}

static bool is_within_grace(void *context) {
    soak *s = context;
    return !is_interrupted(s) || gs_seconds_since(s->interrupted_ns) < grace_s;
}

static bool call(soak *s, gs_request request, gs_reply *reply) {
    gs_error err;
    if (gs_crew_call(s->crew, 0, &request, reply, &err) == GS_OK) return true;
    if (s->failure.status == GS_OK) s->failure = err;
    return false;
}

static bool call_for_findings(soak *s, gs_request request) {
    gs_reply reply;
    bool done = call(s, request, &reply);
    if (reply.findings.planned) s->findings = reply.findings;
    return done;
}

static void describe_mismatch(const soak *s, gs_period *period) {
    const gs_tally *tally = &period->tally;
    const gs_mismatch *first = &tally->first_wrong;
    char where[256] = "was right when read a second time, so the device misread it";
    if (first->elements > 0)
        GS_FORMAT(where, "had %" PRId64 " wrong element%s, from row %" PRId64 ", column %" PRId64,
                  first->elements, gs_plural(first->elements), first->row, first->col);
    if (first->elements > 0 && s->plan->problem->batch > 1)
        gs_append(where, sizeof where, " ", "of item %" PRId64, first->item);
    if (first->elements > 0)
        gs_append(where, sizeof where, ", ",
                  first->unwritten ? "which was not written" : "in bits 0x%" PRIx64, first->bits);
    period->wrong_at_s = 1e-9 * (double)(first->at_ns - s->start_ns);
    gs_set_error(&period->measured.outcome, GS_WRONG,
                 "%" PRId64 " of %" PRId64
                 " checked outputs differed; after %.2f s, that of launch %" PRId64 " %s",
                 tally->wrong, tally->checked, period->wrong_at_s, first->launch, where);
}

/* The rate is that of `rated`. */
static gs_period period_of(soak *s, const gs_tally *tally, const gs_tally *rated,
                           gs_telemetry telemetry, const gs_error *failure) {
    gs_period period = {gs_blank_measurement(),
                        *tally,
                        s->start_ns ? gs_seconds_since(s->start_ns) : 0,
                        NAN,
                        NAN,
                        false};
    gs_measurement *measured = &period.measured;
    measured->findings = s->findings;
    measured->telemetry = telemetry;
    measured->concurrent_devices = s->devices;
    measured->time_us = (gs_estimate){gs_tally_us(rated), NAN, NAN};
    measured->sampler.sampled_us = 1e6 * tally->busy_s;
    measured->sampler.launches_per_sample = (int)(rated->launches / gs_max(1, rated->blocks));
    if (tally->wrong > 0)
        describe_mismatch(s, &period);
    else if (failure && failure->status != GS_OK)
        measured->outcome = *failure;
    else
        gs_grade(s->crew, s->plan->method, s->plan->problem, 1, 0, measured);
    double duty = tally->busy_s / tally->wall_s;
    if (duty < least_duty)
        gs_append(
            measured->warnings, sizeof measured->warnings, "; ",
            "the device multiplied for only %.0f%% of the time; a larger --shape loads it more",
            100 * duty);
    return period;
}

static void record_reading(const soak *s, gs_telemetry *telemetry, const gs_tally *tally) {
    telemetry->loaded_ns = s->start_ns;
    if (tally->readings > 0)
        gs_record_reading(telemetry, &tally->reading, gs_now_ns(), 1e6 * s->ledger.whole.busy_s,
                          true);
}

static bool end_interval(soak *s) {
    bool goes_on = true;
    if (s->interval.launches > 0 && s->plan->on_interval) {
        gs_period period = period_of(s, &s->interval, &s->interval, s->telemetry, NULL);
        /* An impossible rate condemns the soak, though the mean might hide it. */
        if (s->failure.status == GS_OK && s->interval.wrong == 0)
            s->failure = period.measured.outcome;
        goes_on = s->plan->on_interval(&period, s->plan->context);
    }
    s->interval = (gs_tally){0};
    gs_telemetry_free(&s->telemetry);
    return goes_on;
}

static bool keep_load(soak *s, double duration_s) {
    double interval_s = s->plan->interval_s;
    double interval_end_s = fmin(interval_s, duration_s);
    while (!is_interrupted(s) && s->failure.status == GS_OK) {
        gs_request request = {.operation = GS_KEEP_SOAKING,
                              .soak.timer = s->plan->method->sampling.timer};
        request.soak.seconds = fmin(fmin(slice_s, duration_s / 4), interval_end_s - s->loaded_s);
        gs_reply reply;
        call(s, request, &reply);
        /* Even a slice that failed may have found a wrong output first. */
        if (reply.tally.launches > 0) gs_ledger_add(&s->ledger, &reply.tally);
        gs_tally_add(&s->interval, &reply.tally);
        record_reading(s, &s->telemetry, &reply.tally);
        /* A slice overruns only by its last launches, unless the worker was suspended. */
        s->loaded_s += fmin(reply.tally.wall_s, request.soak.seconds + reply.tally.busy_s);
        if (s->loaded_s < interval_end_s || s->failure.status != GS_OK) continue;
        if (!end_interval(s)) return false;
        if (s->loaded_s >= duration_s) return true;
        interval_end_s = fmin(duration_s, interval_s * (floor(s->loaded_s / interval_s) + 1));
    }
    return false;
}

/* Grading measures a CPU's peaks once, which must not come between two intervals. */
static void learn_peaks(soak *s) {
    const gs_tally guess = {.launches = 2, .blocks = 1, .busy_s = INFINITY, .wall_s = 1};
    period_of(s, &guess, &guess, (gs_telemetry){0}, NULL);
}

static bool run_soak(soak *s) {
    gs_crew *crew = s->crew;
    const gs_soak_plan *plan = s->plan;
    gs_set_time_limits(crew, plan->method, plan->problem);
    if (!call_for_findings(s, gs_prepare_request(crew, 0, plan->method, plan->problem)) ||
        !call_for_findings(s, (gs_request){.operation = GS_BEGIN_SOAK}))
        return false;
    learn_peaks(s);
    s->devices = gs_muster_start(crew->seat.muster, crew->seat.number);
    s->usual = crew->watch;
    crew->watch.keep_going = is_within_grace;
    crew->watch.context = s;
    /* Nothing is compiled from here on. */
    crew->watch.setup_limit_s = fmax(GS_LEAST_SETUP_S, crew->watch.launch_limit_s);
    s->start_ns = gs_now_ns();
    return keep_load(s, fmax(plan->duration_s, 1e-9 * (double)(plan->deadline_ns - s->start_ns)));
}

static void sum_up(soak *s, bool lasted, double elapsed_s, gs_period *whole) {
    const gs_ledger *ledger = &s->ledger;
    gs_telemetry telemetry = {0};
    for (int page = gs_ledger_midpoint(ledger); page < ledger->count; page++)
        record_reading(s, &telemetry, &ledger->pages[page]);
    telemetry.throttling |= ledger->whole.reading.throttling;
    /* What was measured before an interrupt stands, if any of it was checked. */
    if (s->failure.status == GS_INTERRUPTED && ledger->whole.checked > 0)
        s->failure = (gs_error){0};
    if (s->failure.status == GS_OK && !lasted && ledger->whole.checked == 0)
        gs_set_error(&s->failure, GS_INTERRUPTED, "interrupted before any output was checked");
    gs_tally second_half = gs_ledger_second_half(ledger);
    *whole = period_of(s, &ledger->whole, &second_half, telemetry, &s->failure);
    whole->elapsed_s = elapsed_s;
    whole->burst_us = gs_tally_us(&ledger->first);
    whole->complete = lasted;
    if (ledger->whole.checked == 0)
        gs_append(whole->measured.warnings, sizeof whole->measured.warnings, "; ",
                  "it was too short to check any output but the last");
    if (lasted && elapsed_s - s->loaded_s > most_paused * elapsed_s)
        gs_append(whole->measured.warnings, sizeof whole->measured.warnings, "; ",
                  "the load paused for %.1f s in all, as when output is blocked, so the device "
                  "could cool",
                  elapsed_s - s->loaded_s);
}

void gs_soak(gs_crew *crew, const gs_soak_plan *plan, gs_period *whole) {
    soak s = {.crew = crew, .plan = plan, .usual = crew->watch};
    bool lasted = run_soak(&s);
    double elapsed_s = s.start_ns ? gs_seconds_since(s.start_ns) : 0;
    gs_muster_leave(crew->seat.muster, crew->seat.number);
    end_interval(&s);
    if (lasted && s.failure.status == GS_OK && s.ledger.whole.wrong == 0)
        call_for_findings(&s, (gs_request){.operation = GS_VERIFY});
    sum_up(&s, lasted && s.failure.status != GS_INTERRUPTED, elapsed_s, whole);
    gs_reply reply;
    if (gs_crew_is_loaded(crew, 0) && !is_interrupted(&s))
        call(&s, (gs_request){.operation = GS_RELEASE}, &reply);
    crew->watch = s.usual;
}
