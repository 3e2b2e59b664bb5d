#include "measure/summit.h"

#include "hardware/published.h"
#include "hardware/roofline.h"

#include <math.h>
#include <stdlib.h>

/* Of the duration. The load is held for what is left, and at least its share. */
static const double search_share = 0.65, rest_share = 0.02, burst_share = 0.05,
                    least_held_share = 0.1;

static const double longest_burst_s = 1, longest_rest_s = 5;

typedef struct climb {
    gs_crew *crew;
    gs_summit *summit;
} climb;

static void set_shape(gs_case *problem, gs_shape shape) {
    problem->m = shape.m;
    problem->n = shape.n;
    problem->k = shape.k;
}

static gs_try try_shape(void *context, gs_shape shape, double seconds) {
    const climb *c = context;
    gs_summit *summit = c->summit;
    gs_method method = *summit->method;
    method.unproved = method.sampling.strict_time = true;
    method.sampling.max_time_s = seconds;
    set_shape(&summit->problem, shape);
    gs_measurement result = {.wanted = true};
    gs_error err;
    int64_t start = gs_now_ns();
    gs_status status = gs_measure_case(c->crew, &method, &summit->problem, &result, &err);
    gs_status outcome = result.outcome.status;
    gs_try found = {outcome == GS_OK ? gs_rates_of(&summit->problem, result.time_us.median).tflops
                                     : NAN,
                    status == GS_OK ? gs_seconds_since(start) : -1};
    bool failed = outcome != GS_OK && outcome != GS_UNSUPPORTED && outcome != GS_NO_MEMORY;
    if (failed && status == GS_OK && summit->failures++ == 0) {
        summit->first_failure = result.outcome;
        gs_add_context(&summit->first_failure, "%s", gs_shape_text(&summit->problem).text);
    }
    gs_measurements_free(&result, 1);
    return found;
}

static gs_shape published_shape(const gs_crew *crew, gs_dtype type) {
    const gs_published *best = gs_published_best(gs_find_part(crew->device.name), type);
    if (!best || !best->shape) return (gs_shape){0};
    char *rest = NULL;
    gs_shape shape = {.m = strtoll(best->shape, &rest, 10)};
    shape.n = strtoll(rest + 1, &rest, 10);
    shape.k = strtoll(rest + 1, NULL, 10);
    return shape;
}

void gs_search_summit(gs_crew *crew, gs_summit *summit) {
    /* A try that waited for a hung neighbour would spend the search's time. */
    gs_muster_leave(crew->seat.muster, crew->seat.number);
    summit->duration_s = fmax(0, 1e-9 * (double)(summit->deadline_ns - gs_now_ns()));
    gs_search search = {.device = &crew->device,
                        .hint = published_shape(crew, summit->problem.dtype),
                        .budget_s = search_share * summit->duration_s,
                        .try_shape = try_shape,
                        .context = &(climb){crew, summit}};
    summit->winner = gs_find_fastest_shape(&search);
    set_shape(&summit->problem, summit->winner.shape);
}

/* A burst is what a device gives before its power limit has caught up with it. */
static void rest(const gs_crew *crew, double seconds) {
    const gs_watch *watch = &crew->watch;
    for (int64_t start = gs_now_ns();
         gs_seconds_since(start) < seconds && watch->keep_going(watch->context);)
        nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
}

void gs_measure_summit(gs_crew *crew, gs_summit *summit) {
    gs_measurement *burst = &summit->burst;
    gs_error err;
    gs_method method = *summit->method;
    method.sampling.max_time_s = fmin(longest_burst_s, burst_share * summit->duration_s);
    rest(crew, fmin(longest_rest_s, rest_share * summit->duration_s));
    burst->wanted = true;
    if (gs_measure_case(crew, &method, &summit->problem, burst, &err) != GS_OK)
        burst->outcome = err;
    /* A device that crashes on some shapes has not passed. */
    if (summit->failures > 0 && burst->outcome.status != GS_WRONG) {
        burst->outcome = summit->first_failure;
        gs_add_context(&burst->outcome, "%lld of the search's tries failed, first",
                       (long long)summit->failures);
    }
}

void gs_hold_summit(gs_crew *crew, gs_summit *summit) {
    if (summit->burst.outcome.status != GS_OK) return;
    /* The kernel that was measured, and not another round of tuning. */
    gs_method method = *summit->method;
    method.candidate = summit->burst.findings.candidate;
    method.pins_candidate = method.candidate != GS_AUTOMATIC;
    /* The last checks take about as long as setting up does. */
    int64_t deadline_ns = summit->deadline_ns - (int64_t)(1e9 * summit->winner.set_up_s);
    gs_soak_plan plan = {.method = &method,
                         .problem = &summit->problem,
                         .duration_s = least_held_share * summit->duration_s,
                         .interval_s = INFINITY,
                         .deadline_ns = deadline_ns};
    gs_soak(crew, &plan, &summit->held);
    summit->was_held = true;
}

void gs_summit_free(gs_summit *summit) {
    gs_measurements_free(&summit->burst, 1);
    gs_measurements_free(&summit->held.measured, 1);
}
