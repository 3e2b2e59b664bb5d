#include "measure/measure.h"

#include "measure/grade.h"
#include "measure/pairing.h"
#include "measure/peaks.h"

#include <math.h>

/* Lanes take turns. Each is a provider's slot or, if they share one trial, a method. */
typedef struct contest {
    gs_crew *crew;
    const gs_method *methods;
    const gs_case *problem;
    gs_measurement *results;
    int lanes, shared_slot;
    bool shares_trial;
    bool prepared[GS_MAX_PROVIDERS]; /* By slot. */
    gs_series references_us;
    int64_t first_throttling, last_throttling;
    bool interrupted;
    bool finished; /* The results stand, whatever happens while their trials are released. */
    bool spoiled;  /* A shared worker was lost, and with it the trials of providers not to blame. */
} contest;

static int slot_of(const contest *c, int lane) {
    return c->shares_trial && lane != GS_DEVICE_SLOT ? c->shared_slot : lane;
}

static const gs_method *method_of(const contest *c, int lane) {
    return &c->methods[c->shares_trial ? lane : 0];
}

static bool is_running(const contest *c, int lane) {
    return c->results[lane].wanted && c->results[lane].outcome.status == GS_OK;
}

static bool may_go_on(const contest *c, int lane) {
    return is_running(c, lane) && !c->interrupted && !c->spoiled;
}

/* A failure becomes that lane's outcome. */
static bool call(contest *c, int lane, gs_request *request, gs_reply *reply) {
    gs_error err;
    gs_status status = gs_crew_call(c->crew, slot_of(c, lane), request, reply, &err);
    if (status == GS_OK) return true;
    c->interrupted |= status == GS_INTERRUPTED;
    if (lane != GS_DEVICE_SLOT && request->operation != GS_RELEASE) c->results[lane].outcome = err;
    for (int other = 0; other < c->lanes; other++) {
        if (c->finished || !c->prepared[slot_of(c, other)] || !is_running(c, other) ||
            gs_crew_is_loaded(c->crew, slot_of(c, other)))
            continue;
        /* With no provider to blame, another try could fail for ever. */
        if (lane == GS_DEVICE_SLOT)
            c->results[other].outcome = err;
        else
            c->spoiled = true;
    }
    return false;
}

static void release(contest *c, int lane) {
    gs_reply reply;
    int slot = slot_of(c, lane);
    if (c->prepared[slot] && gs_crew_is_loaded(c->crew, slot) && !c->interrupted)
        call(c, lane, &(gs_request){.operation = GS_RELEASE}, &reply);
    c->prepared[slot] = false;
}

/* What becomes of a trial holds for every lane that times it. */
static void call_for_findings(contest *c, int lane, gs_request *request) {
    gs_reply reply;
    call(c, lane, request, &reply);
    if (c->shares_trial) reply.findings.waited_us /= c->lanes;
    for (int other = lane; other < (c->shares_trial ? c->lanes : lane + 1); other++) {
        if (other != lane && !is_running(c, other)) continue;
        c->results[other].outcome = c->results[lane].outcome;
        if (reply.findings.planned) c->results[other].findings = reply.findings;
    }
}

gs_request gs_prepare_request(const gs_crew *crew, int slot, const gs_method *method,
                              const gs_case *problem) {
    return (gs_request){.operation = method->single_launch ? GS_LAUNCH_ONCE : GS_PREPARE,
                        .trial = {*problem, method->cache, method->seed, crew->members[slot].shards,
                                  crew->options.shard_axis,
                                  method->pins_candidate ? method->candidate : GS_AUTOMATIC,
                                  method->unproved}};
}

static void prepare(contest *c, int lane) {
    gs_measurement *result = &c->results[lane];
    int slot = slot_of(c, lane);
    gs_request request = gs_prepare_request(c->crew, slot, c->methods, c->problem);
    if (!c->prepared[slot]) {
        c->prepared[slot] = true;
        call_for_findings(c, lane, &request);
    }
    gs_sampler_free(&result->sampler);
    gs_telemetry_free(&result->telemetry);
    result->sampler = (gs_sampler){.launch_us = result->findings.launch_us};
}

static void warm_up(contest *c, int lane) {
    gs_sampler *sampler = &c->results[lane].sampler;
    gs_request request = {.operation = GS_TIME};
    gs_reply reply;
    c->results[lane].telemetry.loaded_ns = gs_now_ns();
    while ((request.block = gs_next_warmup(&method_of(c, lane)->sampling, sampler)).samples > 0 &&
           call(c, lane, &request, &reply))
        gs_record_warmup(sampler, &request.block, reply.timing.samples_us);
}

static void time_reference(contest *c) {
    gs_reply reply;
    if (!c->crew->backend->reference || c->interrupted || c->spoiled ||
        !call(c, GS_DEVICE_SLOT, &(gs_request){.operation = GS_REFERENCE}, &reply))
        return;
    if (c->references_us.count == 0) c->first_throttling = reply.reference.throttled_periods;
    c->last_throttling = reply.reference.throttled_periods;
    gs_series_add(&c->references_us, reply.reference.time_us);
}

static int list_contenders(const contest *c, int *lanes, const gs_sampler **samplers) {
    int count = 0;
    for (int lane = 0; lane < c->lanes; lane++) {
        if (!may_go_on(c, lane)) continue;
        lanes[count] = lane;
        samplers[count++] = &c->results[lane].sampler;
    }
    return count;
}

static void take_turns(contest *c, const int *lanes, int count, int round) {
    double fastest_us = INFINITY;
    for (int i = 0; i < count; i++)
        fastest_us = fmin(fastest_us, c->results[lanes[i]].sampler.launch_us);
    /* The order shifts each round, so that no provider always goes first. */
    for (int i = 0; i < count; i++) {
        int lane = lanes[(i + round) % count];
        gs_measurement *result = &c->results[lane];
        gs_turn turn =
            gs_next_turn(&method_of(c, lane)->sampling, &result->sampler, count, fastest_us);
        turn.block.senses = gs_reading_is_due(&result->telemetry, gs_now_ns());
        gs_reply reply;
        if (!may_go_on(c, lane) ||
            !call(c, lane, &(gs_request){.operation = GS_TIME, .block = turn.block}, &reply))
            continue;
        if (!gs_record_turn(&result->sampler, &turn, &reply.timing))
            gs_set_error(&result->outcome, GS_NO_MEMORY, "out of memory for the samples");
        if (reply.timing.sensed)
            result->sampler.must_go_on = gs_record_reading(
                &result->telemetry, &reply.timing.reading, gs_now_ns(),
                result->sampler.warmup_us + result->sampler.sampled_us, count == 1);
    }
}

static const char *sample(contest *c) {
    int lanes[GS_MAX_PROVIDERS];
    const gs_sampler *samplers[GS_MAX_PROVIDERS];
    if (list_contenders(c, lanes, samplers) > 0) time_reference(c);
    int64_t start = gs_now_ns();
    for (int round = 0;; round++) {
        int count = list_contenders(c, lanes, samplers);
        if (count == 0) return NULL;
        const char *reason =
            round ? gs_stop_reason(&c->methods->sampling, samplers, count, gs_seconds_since(start))
                  : NULL;
        if (reason) return reason;
        take_turns(c, lanes, count, round);
        time_reference(c);
        /* In turn with the case, so that the peak has the same good spells as its samples. */
        if (!c->interrupted && !c->spoiled && c->problem->op == GS_OP_GEMM)
            gs_peak_tflops(c->crew, c->results[lanes[0]].findings.plan.math, 0);
    }
}

static int first_contender(const contest *c) {
    for (int lane = 0; lane < c->lanes; lane++)
        if (may_go_on(c, lane)) return lane;
    return -1;
}

static void start_together(contest *c) {
    const gs_seat *seat = &c->crew->seat;
    if (first_contender(c) < 0) return;
    int devices = gs_muster_start(seat->muster, seat->number);
    for (int lane = 0; lane < c->lanes; lane++)
        c->results[lane].concurrent_devices = devices;
}

/* The last device to finish would otherwise have the host's power and cooling to itself. */
static void keep_others_company(contest *c) {
    const gs_seat *seat = &c->crew->seat;
    if (c->spoiled) return;
    gs_muster_leave(seat->muster, seat->number);
    gs_reply reply;
    for (int lane; gs_muster_is_busy(seat->muster) && (lane = first_contender(c)) >= 0;) {
        gs_sampler *sampler = &c->results[lane].sampler;
        gs_request request = {.operation = GS_TIME, .block = gs_filler_block(sampler)};
        if (call(c, lane, &request, &reply))
            sampler->filler_us += reply.timing.samples_us[0] * request.block.launches;
    }
}

static void attempt(contest *c) {
    int count = c->lanes;
    c->spoiled = c->finished = false;
    c->references_us.count = 0;
    for (int lane = 0; lane < count; lane++) {
        int shadowed = c->crew->members[slot_of(c, lane)].shadows;
        if (shadowed >= 0) c->results[lane].wanted = is_running(c, shadowed);
        if (!may_go_on(c, lane)) continue;
        prepare(c, lane);
        if (!is_running(c, lane)) release(c, lane); /* The others may need its memory. */
    }
    start_together(c);
    for (int lane = 0; lane < count; lane++)
        if (may_go_on(c, lane)) warm_up(c, lane);
    const char *stop_reason = sample(c);
    keep_others_company(c);
    for (int lane = 0, verified = -1; lane < count; lane++) {
        c->results[lane].stop_reason = stop_reason;
        if (!may_go_on(c, lane) || verified == slot_of(c, lane) || c->methods->unproved) continue;
        call_for_findings(c, lane, &(gs_request){.operation = GS_VERIFY});
        verified = slot_of(c, lane);
    }
    c->finished = true;
    for (int lane = 0; lane < count; lane++)
        release(c, lane);
}

static void launch_each_once(contest *c) {
    c->finished = true;
    for (int lane = 0; lane < c->lanes; lane++) {
        if (!may_go_on(c, lane)) continue;
        prepare(c, lane);
        release(c, lane);
    }
}

static void conclude(contest *c) {
    double reference_us =
        gs_estimate_median(c->references_us.values, c->references_us.count).median;
    for (int lane = 0; lane < c->lanes; lane++) {
        gs_measurement *result = &c->results[lane];
        const gs_series *samples = &result->sampler.samples_us;
        result->time_us = gs_estimate_median(samples->values, samples->count);
        result->reference_us = reference_us;
        if (is_running(c, lane) && !c->methods->unproved)
            gs_grade(c->crew, method_of(c, lane), c->problem,
                     c->crew->members[slot_of(c, lane)].shards,
                     c->last_throttling - c->first_throttling, result);
    }
    if (!c->shares_trial) gs_pair_providers(c->crew, c->problem, c->results);
}

/* A minute, and time for a library 200 times slower than the device. */
static double launch_limit_s(gs_crew *crew, const gs_method *method, const gs_case *problem) {
    if (method->timeout_s > 0) return method->timeout_s;
    if (method->single_launch) return INFINITY; /* A profiler may replay the kernel for hours. */
    return ceil(GS_DEFAULT_TIMEOUT_S +
                200 * (double)gs_case_operations(problem) / (gs_nominal_tflops(crew) * 1e12));
}

void gs_set_time_limits(gs_crew *crew, const gs_method *method, const gs_case *problem) {
    crew->watch.launch_limit_s = launch_limit_s(crew, method, problem);
    crew->watch = gs_seated_watch(crew->watch, crew->seat);
}

gs_measurement gs_blank_measurement(void) {
    return (gs_measurement){.one_device_us = NAN,
                            .reference_us = NAN,
                            .launch_floor_us = NAN,
                            .shard_speedup = {NAN, NAN, NAN},
                            .peak_tflops.rate = NAN,
                            .peak_gbps.rate = NAN,
                            .baseline = -1};
}

static gs_status hold(contest *c, gs_error *err) {
    gs_watch *watch = &c->crew->watch;
    for (int lane = 0; lane < c->lanes; lane++) {
        bool wanted = c->shares_trial || (lane < c->crew->listed_count && c->results[lane].wanted);
        c->results[lane] = gs_blank_measurement();
        c->results[lane].wanted = wanted;
    }
    gs_set_time_limits(c->crew, c->methods, c->problem);
    if (c->methods->single_launch) {
        launch_each_once(c);
    } else {
        do
            attempt(c);
        while (c->spoiled && !c->interrupted);
        if (!c->interrupted) conclude(c);
    }
    gs_series_free(&c->references_us);
    /* An interruption during grading has cut a peak's measurement short. */
    if (c->interrupted || (watch->keep_going && !watch->keep_going(watch->context)))
        return gs_fail(err, GS_INTERRUPTED, "interrupted");
    return GS_OK;
}

gs_status gs_measure_case(gs_crew *crew, const gs_method *method, const gs_case *problem,
                          gs_measurement *results, gs_error *err) {
    return hold(&(contest){crew, method, problem, results, .lanes = crew->member_count}, err);
}

gs_status gs_measure_methods(gs_crew *crew, int slot, const gs_method *methods, int count,
                             const gs_case *problem, gs_measurement *results, gs_error *err) {
    return hold(&(contest){crew, methods, problem, results, count, .shares_trial = true,
                           .shared_slot = slot},
                err);
}

void gs_measurements_free(gs_measurement *results, int count) {
    for (int slot = 0; slot < count; slot++) {
        gs_sampler_free(&results[slot].sampler);
        gs_telemetry_free(&results[slot].telemetry);
    }
}
