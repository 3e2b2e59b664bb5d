#include "engine/session.h"
#include "engine/supervisor/device_limits.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct sweep_state {
    gs_session *session;
    const gs_sweep_job *job;
    size_t index; /* The case being measured. */
    struct outcome {
        gs_measurement results[GS_MAX_PROVIDERS];
        gs_error error;
    } * outcomes; /* One for each device. */
} sweep_state;

static bool is_wanted(const gs_sweep_job *job, const gs_device_context *dev, size_t index,
                      int slot) {
    const gs_worker_group *workers = &dev->workers;
    if (job->is_done(job->context, dev->number, index, slot)) return false;
    return !job->default_providers ||
           strcmp(workers->providers[slot].name,
                  gs_default_provider(workers->backend, job->cases[index].op)->name) == 0;
}

/* Roughly how long the missing results of a case will take; 0 if none is missing. */
static double expected_s(const gs_session *session, const gs_sweep_job *job, size_t index,
                         double peak_tflops) {
    const double set_up_s = 0.2, untimed_launches = 3;
    const gs_device_set *devices = &session->devices;
    const gs_sampling *sampling =
        &session->methods[gs_first_working_device(devices)->number].sampling;
    double launch_s = (double)gs_case_operations(&job->cases[index]) * 1e-12 / peak_tflops;
    double sampling_s = sampling->samples == GS_AUTOMATIC
                            ? fmax(fmax(sampling->max_time_s / 2, sampling->min_time_s),
                                   GS_FEWEST_FOR_INTERVAL * launch_s)
                            : (double)sampling->samples * launch_s;
    if (sampling->load == GS_LOAD_SUSTAINED) sampling_s += GS_LEAST_SETTLING_S;
    int64_t providers = 0;
    for (int i = 0; i < devices->count; i++) {
        int wanted = 0;
        for (int slot = 0; slot < devices->contexts[i].workers.listed_count; slot++)
            wanted += is_wanted(job, &devices->contexts[i], index, slot);
        providers = gs_max(providers, wanted);
    }
    double warmup = sampling->warmup == GS_AUTOMATIC ? 1 : (double)sampling->warmup;
    return (double)providers * (set_up_s + (untimed_launches + warmup) * launch_s + sampling_s);
}

static void measure_on(gs_device_context *dev, void *context) {
    const sweep_state *state = context;
    struct outcome *out = &state->outcomes[dev->number];
    const gs_method *method = &state->session->methods[dev->number];
    const gs_case *problem = &state->job->cases[state->index];
    gs_gate_record *gates = state->job->gates;
    size_t first_row = state->index * (size_t)dev->workers.listed_count;
    out->error.status =
        gates ? gs_measure_gated_case(&dev->workers, method, problem, out->results,
                                      &gates[first_row], &out->error)
              : gs_measure_case(&dev->workers, method, problem, out->results, &out->error);
}

static gs_status report_results(const sweep_state *state, const gs_device_context *dev,
                                gs_error *err) {
    const gs_sweep_job *job = state->job;
    const gs_case *problem = &job->cases[state->index];
    const struct outcome *out = &state->outcomes[dev->number];
    if (dev->lost.status != GS_OK) return job->on_result(job->context, problem, dev, 0, NULL, err);
    if (out->error.status != GS_OK) {
        *err = out->error;
        return err->status;
    }
    for (int slot = 0; slot < dev->workers.listed_count; slot++)
        if (out->results[slot].wanted)
            GS_TRY(job->on_result(job->context, problem, dev, slot, &out->results[slot], err));
    return GS_OK;
}

static gs_status run_case(sweep_state *state, gs_error *err) {
    gs_device_set *devices = &state->session->devices;
    for (int i = 0; i < devices->count; i++)
        for (int slot = 0; slot < devices->contexts[i].workers.listed_count; slot++)
            state->outcomes[i].results[slot].wanted =
                is_wanted(state->job, &devices->contexts[i], state->index, slot);
    gs_run_on_each_device(devices, measure_on, state);
    gs_status status = GS_OK;
    for (int i = 0; i < devices->count; i++) {
        if (status == GS_OK) status = report_results(state, &devices->contexts[i], err);
        gs_measurements_free(state->outcomes[i].results,
                             devices->contexts[i].workers.provider_count);
    }
    return status == GS_OK && state->job->on_case_end
               ? state->job->on_case_end(state->job->context, err)
               : status;
}

gs_status gs_session_run(gs_session *session, const gs_sweep_job *job, gs_error *err) {
    sweep_state state = {session, job,
                         .outcomes =
                             gs_allocate((size_t)session->devices.count, sizeof *state.outcomes)};
    gs_device_context *first = gs_first_working_device(&session->devices);
    /* The loop that measures a CPU's peak would fill an outside profiler's samples. */
    double peak_tflops =
        session->methods[first->number].single_launch ? 1 : gs_nominal_tflops(&first->workers);
    size_t cases_left = 0;
    double total_s = 0;
    for (size_t i = 0; i < job->count; i++) {
        double case_s = expected_s(session, job, i, peak_tflops);
        cases_left += case_s > 0;
        total_s += case_s;
    }
    if (job->on_start) job->on_start(job->context, cases_left, total_s);
    gs_status status = GS_OK;
    for (; state.index < job->count && status == GS_OK; state.index++) {
        double case_s = expected_s(session, job, state.index, peak_tflops);
        if (case_s == 0) continue;
        if (job->on_case_start) job->on_case_start(job->context, &job->cases[state.index], case_s);
        status = run_case(&state, err);
    }
    free(state.outcomes);
    return status;
}
