#include "engine/measure.h"

#include "engine/grade.h"
#include "engine/loss_reasons.h"
#include "engine/smallest_failure.h"
#include "engine/supervisor/device_limits.h"
#include "model/devices/roofline.h"

#include <math.h>

/* One case, on which several variants take turns. A variant is a provider's slot or, if all share
 * one benchmark, a method. */
typedef struct interleaved_run {
    gs_worker_group *workers;
    const gs_method *methods;
    const gs_case *problem;
    gs_measurement *results;
    int variants, shared_slot;
    bool shares_benchmark;
    bool prepared[GS_MAX_PROVIDERS]; /* By slot. */
    gs_series references_us;
    gs_peak memory;       /* The latest reading of the memory roof. */
    gs_series roofs_gbps; /* Every reading of that roof between this case's turns. */
    int64_t first_throttling, last_throttling;
    bool interrupted;
    bool finished;     /* The results stand, even if releasing the benchmarks fails. */
    bool must_restart; /* A shared worker was lost, and with it other providers' benchmarks. */
} interleaved_run;

static int slot_of(const interleaved_run *run, int variant) {
    return run->shares_benchmark && variant != GS_DEVICE_SLOT ? run->shared_slot : variant;
}

static const gs_method *method_of(const interleaved_run *run, int variant) {
    return &run->methods[run->shares_benchmark ? variant : 0];
}

static bool is_running(const interleaved_run *run, int variant) {
    return run->results[variant].wanted && run->results[variant].outcome.status == GS_OK;
}

static bool is_active(const interleaved_run *run, int variant) {
    return is_running(run, variant) && !run->interrupted && !run->must_restart;
}

/* A failure becomes the variant's outcome. */
static bool call(interleaved_run *run, int variant, gs_request *request, gs_reply *reply) {
    gs_error err;
    gs_status status =
        gs_worker_group_call(run->workers, slot_of(run, variant), request, reply, &err);
    if (status == GS_OK) return true;
    run->interrupted |= status == GS_INTERRUPTED;
    if (variant != GS_DEVICE_SLOT && request->operation != GS_RELEASE)
        run->results[variant].outcome = err;
    for (int other = 0; other < run->variants; other++) {
        if (run->finished || !run->prepared[slot_of(run, other)] || !is_running(run, other) ||
            gs_provider_is_loaded(run->workers, slot_of(run, other)))
            continue;
        /* No provider is to blame, so a restart could fail for ever. */
        if (variant == GS_DEVICE_SLOT)
            run->results[other].outcome = err;
        else
            run->must_restart = true;
    }
    return false;
}

static void release(interleaved_run *run, int variant) {
    gs_reply reply;
    int slot = slot_of(run, variant);
    if (run->prepared[slot] && gs_provider_is_loaded(run->workers, slot) && !run->interrupted)
        call(run, variant, &(gs_request){.operation = GS_RELEASE}, &reply);
    run->prepared[slot] = false;
}

/* A benchmark's outcome applies to every variant that times it. */
static void call_for_details(interleaved_run *run, int variant, gs_request *request) {
    gs_reply reply;
    call(run, variant, request, &reply);
    if (run->shares_benchmark) reply.details.waited_us /= run->variants;
    for (int other = variant; other < (run->shares_benchmark ? run->variants : variant + 1);
         other++) {
        if (other != variant && !is_running(run, other)) continue;
        run->results[other].outcome = run->results[variant].outcome;
        if (reply.details.planned) run->results[other].details = reply.details;
    }
}

/* Timers that are compared must all time the same kernel, so one fixed timer tunes for all. */
static gs_timer tuning_timer(const gs_worker_group *workers, const gs_method *method) {
    if (!method->compares_timers) return method->sampling.timer;
    return workers->device.timers[GS_TIMER_EVENT] ? GS_TIMER_EVENT : GS_TIMER_HOST;
}

gs_request gs_prepare_request(const gs_worker_group *workers, int slot, const gs_method *method,
                              const gs_case *problem) {
    gs_request request = {
        .operation = !method->single_launch ? GS_PREPARE
                     : method->checks_fully ? GS_CHECK
                                            : GS_LAUNCH_ONCE,
        .bench = {.problem = *problem,
                  .cache = method->cache,
                  .timer = tuning_timer(workers, method),
                  .seed = method->seed,
                  .shards = workers->providers[slot].shards,
                  .shard_axis = workers->options.shard_axis,
                  .candidate = method->pins_candidate ? method->candidate : GS_AUTOMATIC,
                  .unverified = method->unverified,
                  .tries_all_candidates = method->tries_all_candidates}};
    if (problem->routing.listed_rows)
        gs_route(&problem->routing, problem->m, request.bench.listed_rows);
    return request;
}

static void prepare(interleaved_run *run, int variant) {
    gs_measurement *result = &run->results[variant];
    int slot = slot_of(run, variant);
    gs_request request = gs_prepare_request(run->workers, slot, run->methods, run->problem);
    for (int other = 0; other < run->variants && !run->shares_benchmark; other++) {
        if (!is_running(run, other)) continue;
        request.bench.later_benchmarks += other > variant;
        if (other < variant)
            request.bench.memory_share_bytes = run->results[other].details.memory_share_bytes;
    }
    if (!run->prepared[slot]) {
        run->prepared[slot] = true;
        call_for_details(run, variant, &request);
    }
    gs_sampler_free(&result->sampler);
    gs_telemetry_free(&result->telemetry);
    result->sampler = (gs_sampler){.launch_us = result->details.launch_us};
}

/* In a profiler's export of `timers`, no check may come between a case's launches. */
static bool checks_during_timing(const interleaved_run *run) {
    return !run->methods->unverified && !run->methods->compares_timers;
}

static void warm_up(interleaved_run *run, int variant) {
    const gs_sampling *rules = &method_of(run, variant)->sampling;
    gs_sampler *sampler = &run->results[variant].sampler;
    gs_request request = {.operation = GS_TIME, .checked = checks_during_timing(run)};
    gs_reply reply;
    int64_t start = run->results[variant].telemetry.loaded_ns = gs_now_ns();
    while ((request.block = gs_next_warmup(rules, sampler)).samples > 0 &&
           call(run, variant, &request, &reply)) {
        gs_record_warmup(sampler, &request.block, &reply.timing);
        if (rules->load == GS_LOAD_SUSTAINED) gs_record_settling(sampler, gs_seconds_since(start));
    }
    run->workers->busy_s += gs_seconds_since(start);
}

bool gs_idle(const gs_watchdog *watchdog, double seconds) {
    const double longest_nap_s = 0.05;
    int64_t start = gs_now_ns();
    double left_s = seconds;
    while (left_s > 0) {
        if (!gs_keeps_going(watchdog)) return false;
        nanosleep(&(struct timespec){.tv_nsec = (long)(1e9 * fmin(left_s, longest_nap_s))}, NULL);
        left_s = seconds - gs_seconds_since(start);
    }
    return true;
}

static void rest(interleaved_run *run) {
    run->interrupted |=
        !gs_idle(&run->workers->watchdog, gs_rest_s(&run->methods->sampling, run->workers->busy_s));
    run->workers->busy_s = 0;
}

static void time_reference(interleaved_run *run) {
    gs_reply reply;
    if (!run->workers->backend->reference || run->interrupted || run->must_restart ||
        !call(run, GS_DEVICE_SLOT, &(gs_request){.operation = GS_REFERENCE}, &reply))
        return;
    if (run->references_us.count == 0) run->first_throttling = reply.reference.throttled_periods;
    run->last_throttling = reply.reference.throttled_periods;
    gs_series_add(&run->references_us, reply.reference.time_us);
}

/* A shared machine's memory bandwidth varies by a factor of two over time, so the roof is measured
 * between the case's turns. One reading is enough for a case far below that roof. */
static void time_memory_roof(interleaved_run *run, double launch_us) {
    const double far_below = 0.2;
    if (run->interrupted || run->must_restart || run->methods->unverified ||
        gs_runs_from_cache(run->problem, run->methods->cache, &run->workers->device))
        return;
    if (run->roofs_gbps.count > 0 &&
        gs_rates_of(run->problem, launch_us).gbps < far_below * run->memory.rate)
        return;
    run->memory = gs_peak_gbps(run->workers, 1);
    if (!isnan(run->memory.rate)) gs_series_add(&run->roofs_gbps, run->memory.rate);
}

/* The variants that take turns with each other. */
typedef struct variant_range {
    int first, end;
} variant_range;

static int list_active_variants(const interleaved_run *run, variant_range range, int *variants,
                                const gs_sampler **samplers) {
    int count = 0;
    for (int variant = range.first; variant < range.end; variant++) {
        if (!is_active(run, variant)) continue;
        variants[count] = variant;
        samplers[count++] = &run->results[variant].sampler;
    }
    return count;
}

static double fastest_launch_us(const interleaved_run *run, const int *variants, int count) {
    double fastest_us = INFINITY;
    for (int i = 0; i < count; i++)
        fastest_us = fmin(fastest_us, run->results[variants[i]].sampler.launch_us);
    return fastest_us;
}

static void take_turns(interleaved_run *run, const int *variants, int count, int round) {
    double fastest_us = fastest_launch_us(run, variants, count);
    /* The order shifts each round, so that no provider always goes first. */
    for (int i = 0; i < count; i++) {
        int variant = variants[(i + round) % count];
        gs_measurement *result = &run->results[variant];
        const gs_sampling *rules = &method_of(run, variant)->sampling;
        gs_turn turn = gs_next_turn(rules, &result->sampler, count, fastest_us);
        rest(run);
        turn.block.reads_sensors = gs_reading_is_due(&result->telemetry, gs_now_ns());
        gs_request request = {
            .operation = GS_TIME, .checked = checks_during_timing(run), .block = turn.block};
        gs_reply reply;
        if (!is_active(run, variant) || !call(run, variant, &request, &reply)) continue;
        double earlier_us = result->sampler.sampled_us;
        gs_record_turn(&result->sampler, &turn, &reply.timing);
        run->workers->busy_s = 1e-6 * (result->sampler.sampled_us - earlier_us);
        if (reply.timing.sensed)
            result->sampler.must_go_on =
                gs_record_reading(&result->telemetry, &reply.timing.reading, gs_now_ns(),
                                  result->sampler.warmup_us + result->sampler.sampled_us,
                                  count == 1 && rules->load != GS_LOAD_BURST);
    }
}

static const char *sample(interleaved_run *run, variant_range range) {
    int variants[GS_MAX_PROVIDERS];
    const gs_sampler *samplers[GS_MAX_PROVIDERS];
    if (list_active_variants(run, range, variants, samplers) == 0) return NULL;
    time_reference(run);
    rest(run); /* The rest after set-up must not count as sampling time. */
    int64_t start = gs_now_ns();
    for (int round = 0;; round++) {
        int count = list_active_variants(run, range, variants, samplers);
        if (count == 0) return NULL;
        const char *reason = round ? gs_stop_reason(&run->methods->sampling, samplers, count,
                                                    gs_seconds_since(start))
                                   : NULL;
        if (reason) return reason;
        take_turns(run, variants, count, round);
        time_memory_roof(run, fastest_launch_us(run, variants, count));
        time_reference(run);
        /* Refreshing the peak between turns lets it see the same quiet periods as the samples. */
        if (!run->interrupted && !run->must_restart && gs_is_gemm(run->problem))
            gs_peak_for_case(run->workers, run->problem,
                             run->results[variants[0]].details.plan.math, 0);
    }
}

/* A device's clock settles according to the power that a kernel draws. Providers that took turns
 * would share one clock, so under a sustained load each has the device to itself. */
static bool takes_turns(const interleaved_run *run) {
    return run->methods->sampling.load != GS_LOAD_SUSTAINED;
}

static void time_variants(interleaved_run *run) {
    int together = takes_turns(run) ? run->variants : 1;
    for (int first = 0; first < run->variants; first += together) {
        variant_range range = {first, first + together};
        for (int variant = range.first; variant < range.end; variant++)
            if (is_active(run, variant)) warm_up(run, variant);
        const char *stop_reason = sample(run, range);
        for (int variant = range.first; variant < range.end; variant++)
            run->results[variant].stop_reason = stop_reason;
    }
}

static int first_active_variant(const interleaved_run *run) {
    for (int variant = 0; variant < run->variants; variant++)
        if (is_active(run, variant)) return variant;
    return -1;
}

static void start_together(interleaved_run *run) {
    const gs_barrier_slot *barrier_slot = &run->workers->barrier_slot;
    if (first_active_variant(run) < 0) return;
    int devices = gs_load_barrier_wait(barrier_slot->barrier, barrier_slot->number);
    for (int variant = 0; variant < run->variants; variant++)
        run->results[variant].concurrent_devices = devices;
}

/* The last device to finish would otherwise have the host's power and cooling to itself. */
static void load_until_others_finish(interleaved_run *run) {
    const gs_barrier_slot *barrier_slot = &run->workers->barrier_slot;
    if (run->must_restart) return;
    gs_load_barrier_leave(barrier_slot->barrier, barrier_slot->number);
    gs_reply reply;
    for (int variant; gs_load_barrier_is_busy(barrier_slot->barrier) &&
                      (variant = first_active_variant(run)) >= 0;) {
        gs_sampler *sampler = &run->results[variant].sampler;
        gs_request request = {.operation = GS_TIME, .block = gs_filler_block(sampler)};
        if (!call(run, variant, &request, &reply)) continue;
        double busy_us = reply.timing.samples_us[0] * request.block.launches;
        sampler->filler_us += busy_us;
        run->workers->busy_s += 1e-6 * busy_us;
        rest(run);
    }
}

static void attempt(interleaved_run *run) {
    int count = run->variants;
    int64_t start = gs_now_ns();
    run->must_restart = run->finished = false;
    run->references_us.count = run->roofs_gbps.count = 0;
    for (int variant = 0; variant < count; variant++) {
        int sharded_slot = run->workers->providers[slot_of(run, variant)].baseline_for;
        if (sharded_slot >= 0) run->results[variant].wanted = is_running(run, sharded_slot);
        if (!is_active(run, variant)) continue;
        prepare(run, variant);
        if (!is_running(run, variant)) release(run, variant); /* The others may need its memory. */
    }
    /* An upper bound: tuning and checks are a load too. */
    run->workers->busy_s += gs_seconds_since(start);
    start_together(run);
    time_variants(run);
    load_until_others_finish(run);
    start = gs_now_ns();
    for (int variant = 0, verified = -1; variant < count; variant++) {
        if (!is_active(run, variant) || verified == slot_of(run, variant) ||
            run->methods->unverified)
            continue;
        gs_request request = {.operation = GS_VERIFY};
        if (checks_during_timing(run))
            request.verify =
                gs_verify_request_for(&run->methods->sampling, &run->results[variant].sampler);
        request.verify.counts_events =
            !run->shares_benchmark && gs_may_explain_loss(run->workers, &run->results[variant]);
        call_for_details(run, variant, &request);
        verified = slot_of(run, variant);
    }
    run->workers->busy_s += gs_seconds_since(start); /* The next case rests for this. */
    run->finished = true;
    for (int variant = 0; variant < count; variant++)
        release(run, variant);
}

static void launch_each_once(interleaved_run *run) {
    run->finished = true;
    for (int variant = 0; variant < run->variants; variant++) {
        if (!is_active(run, variant)) continue;
        prepare(run, variant);
        release(run, variant);
    }
}

static void conclude(interleaved_run *run) {
    double reference_us =
        gs_estimate_median(run->references_us.values, run->references_us.count).median;
    run->memory.rate = gs_estimate_median(run->roofs_gbps.values, run->roofs_gbps.count).median;
    double fastest_us = INFINITY;
    for (int variant = 0; variant < run->variants; variant++) {
        gs_measurement *result = &run->results[variant];
        const gs_series *samples = &result->sampler.samples_us;
        result->time_us = gs_estimate_median(samples->values, samples->count);
        if (is_running(run, variant)) fastest_us = fmin(fastest_us, result->time_us.median);
    }
    gs_confirm_memory_roof(run->workers, run->problem, fastest_us, &run->memory);
    for (int variant = 0; variant < run->variants; variant++) {
        gs_measurement *result = &run->results[variant];
        result->reference_us = reference_us;
        result->peak_gbps = run->memory;
        if (is_running(run, variant) && !run->methods->unverified)
            gs_grade(run->workers, method_of(run, variant), run->problem,
                     run->workers->providers[slot_of(run, variant)].shards,
                     run->last_throttling - run->first_throttling, result);
    }
    if (run->shares_benchmark) return;
    gs_pair_providers(run->workers, run->problem, takes_turns(run), run->results);
    gs_explain_losses(run->workers, run->methods, run->problem, run->results);
}

/* A minute, and time for a library 200 times slower than the device. */
static double launch_limit_s(gs_worker_group *workers, const gs_method *method,
                             const gs_case *problem) {
    if (method->timeout_s > 0) return method->timeout_s;
    /* A profiler may replay the kernel for hours. */
    if (method->single_launch) return method->checks_fully ? GS_DEFAULT_TIMEOUT_S : INFINITY;
    return ceil(GS_DEFAULT_TIMEOUT_S +
                200 * (double)gs_case_operations(problem) / (gs_nominal_tflops(workers) * 1e12));
}

void gs_set_time_limits(gs_worker_group *workers, const gs_method *method, const gs_case *problem) {
    workers->watchdog.launch_limit_s = launch_limit_s(workers, method, problem);
    workers->watchdog = gs_watchdog_among_devices(workers->watchdog, workers->barrier_slot);
}

gs_measurement gs_blank_measurement(void) {
    return (gs_measurement){.one_device_us = NAN,
                            .reference_us = NAN,
                            .launch_floor_us = NAN,
                            .shard_speedup = {NAN, NAN, NAN},
                            .peak_tflops.rate = NAN,
                            .peak_gbps.rate = NAN,
                            .details.cpu = GS_NO_CPU_EVENTS,
                            .baseline = -1};
}

static gs_status measure(interleaved_run *run, gs_error *err) {
    for (int variant = 0; variant < run->variants; variant++) {
        bool wanted = run->shares_benchmark ||
                      (variant < run->workers->listed_count && run->results[variant].wanted);
        run->results[variant] = gs_blank_measurement();
        run->results[variant].wanted = wanted;
    }
    gs_set_time_limits(run->workers, run->methods, run->problem);
    if (run->methods->single_launch) {
        launch_each_once(run);
    } else {
        do
            attempt(run);
        while (run->must_restart && !run->interrupted);
        if (!run->interrupted) conclude(run);
    }
    for (int slot = 0; slot < run->variants && !run->shares_benchmark && !run->interrupted; slot++)
        gs_add_smallest_failure(run->workers, slot, run->methods, run->problem,
                                &run->results[slot]);
    gs_series_free(&run->references_us);
    gs_series_free(&run->roofs_gbps);
    /* An interruption during grading has cut a peak's measurement short. */
    if (run->interrupted || !gs_keeps_going(&run->workers->watchdog))
        return gs_fail(err, GS_INTERRUPTED, "interrupted");
    return GS_OK;
}

gs_status gs_measure_case(gs_worker_group *workers, const gs_method *method, const gs_case *problem,
                          gs_measurement *results, gs_error *err) {
    return measure(
        &(interleaved_run){workers, method, problem, results, .variants = workers->provider_count},
        err);
}

gs_status gs_measure_methods(gs_worker_group *workers, int slot, const gs_method *methods,
                             int count, const gs_case *problem, gs_measurement *results,
                             gs_error *err) {
    return measure(&(interleaved_run){workers, methods, problem, results, count,
                                      .shares_benchmark = true, .shared_slot = slot},
                   err);
}

void gs_measurements_free(gs_measurement *results, int count) {
    for (int slot = 0; slot < count; slot++) {
        gs_sampler_free(&results[slot].sampler);
        gs_telemetry_free(&results[slot].telemetry);
    }
}
