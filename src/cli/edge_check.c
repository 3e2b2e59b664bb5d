#include "cli/edge_check.h"

#include "cli/cli.h"
#include "cli/debugging.h"

#include <string.h>

typedef struct edge_state {
    gs_edge_check *check;
    unsigned ended; /* A bit for each provider that needs no more cases. */
    gs_method timed[GS_MAX_DEVICES];
} edge_state;

bool gs_has_users_provider(const gs_worker_group *workers) {
    for (int slot = 0; slot < workers->listed_count; slot++)
        if (workers->providers[slot].is_users) return true;
    return false;
}

static bool is_done(void *context, int device, size_t index, int slot) {
    const edge_state *state = context;
    const gs_sweep_job *job = &state->check->job;
    return !state->check->runs[device].workers->providers[slot].is_users ||
           state->ended >> slot & 1 || job->is_done(job->context, device, index, slot);
}

static gs_status on_result(void *context, const gs_case *problem, const gs_device_context *dev,
                           int slot, const gs_measurement *result, gs_error *err) {
    (void)err;
    edge_state *state = context;
    gs_status status = result ? result->outcome.status : GS_OK;
    if (status == GS_OK || status == GS_UNSUPPORTED || status == GS_NO_MEMORY ||
        state->ended >> slot & 1)
        return GS_OK;
    state->ended |= 1U << slot;
    const char *reason = result->outcome.text;
    gs_run run = state->check->runs[dev->number];
    run.method = &state->timed[dev->number];
    gs_warn("%s %s %s %s, an awkward size that is checked before the sweep: %s",
            dev->workers.providers[slot].name, status == GS_WRONG ? "is wrong on" : "fails on",
            gs_case_types_text(problem).text, gs_shape_text(problem).text, reason);
    gs_advise_on_crash(state->check->io, &run, slot, problem, result, state->check->advised);
    /* An error that the provider reports itself misleads nobody, and may be a refusal. */
    if (status != GS_WRONG && !gs_is_crash_or_hang(&result->outcome)) return GS_OK;
    gs_tell("A kernel that is not meant for such sizes should decline them, so that they are "
            "skipped: %s.",
            dev->workers.providers[slot].is_python ? "raise NotImplementedError"
                                                   : "its plan returns GS_UNSUPPORTED");
    state->check->faults[slot] =
        (struct gs_edge_fault){problem, gs_finished_row(&run, problem, slot, result)};
    return GS_OK;
}

gs_status gs_check_edges(gs_session *session, gs_edge_check *check, gs_error *err) {
    edge_state state = {.check = check};
    memcpy(state.timed, session->methods, sizeof state.timed);
    for (gs_method *m = session->methods; m < session->methods + session->devices.count; m++) {
        m->single_launch = m->checks_fully = true;
        m->cache = GS_CACHE_WARM;
    }
    const gs_sweep_job job = {.cases = check->job.cases,
                              .count = check->job.count,
                              .context = &state,
                              .is_done = is_done,
                              .on_result = on_result};
    gs_status status = gs_session_run(session, &job, err);
    memcpy(session->methods, state.timed, sizeof state.timed);
    return status;
}
