#include "measure/worker/proof.h"

#include "measure/worker/op_proofs.h"
#include "measure/worker/timing.h"

enum { MOST_TIMED_OUTPUTS = 128, TIMED_OUTPUT_BYTES = 128 << 20 };

/* The empty op has nothing to prove, but its first launch may load code. */
static gs_status launch_once(gs_view *view, gs_error *err) {
    GS_TRY(gs_view_fill(view, GS_A, &(gs_filling){.kind = GS_FILL_RANDOM}, err));
    return gs_view_launch(view, err);
}

static const gs_op_proof empty_proof = {.before = launch_once};

static const gs_op_proof *const proofs[GS_OP_COUNT] = {[GS_OP_GEMM] = &gs_gemm_proof,
                                                       [GS_OP_TOPK_SOFTMAX] = &gs_topk_proof,
                                                       [GS_OP_EMPTY] = &empty_proof};

static double waited_us(const gs_station *station) {
    return station->backend->waited_us ? station->backend->waited_us(station->device) : 0;
}

static gs_status only_fill(gs_view *view, gs_error *err) {
    GS_TRY(proofs[view->trial->problem.op]->fill(view, err));
    GS_TRY(gs_view_fill(view, GS_C, &(gs_filling){.kind = GS_FILL_POISON}, err));
    gs_pool_rest(gs_station_pool(view->trial->station));
    return gs_trial_launch(view->trial, err);
}

gs_status gs_prove_before_timing(gs_trial *trial, bool unproved, gs_error *err) {
    const gs_station *station = trial->station;
    const gs_backend *backend = station->backend;
    gs_view view = gs_view_of(trial, 0);
    if (backend->loosen_threads) backend->loosen_threads(station->device);
    gs_status status = (unproved ? only_fill : proofs[trial->problem.op]->before)(&view, err);
    if (status != GS_OK && status != GS_WRONG) return status;
    /* Work on another stream explains a wrong output better than the element that it missed. */
    GS_TRY(gs_trial_name_kernels(trial, err));
    GS_TRY(status);
    GS_TRY(gs_view_fill(&view, GS_C, &(gs_filling){.kind = GS_FILL_POISON}, err));
    GS_TRY(gs_trial_replicate(trial, err));
    gs_pool_rest(gs_station_pool(station));
    trial->findings.threads_known = backend->pin_threads != NULL;
    trial->findings.threads_pinned = backend->pin_threads && backend->pin_threads(station->device);
    trial->launches = 0;
    trial->waited_before_us = waited_us(station);
    return GS_OK;
}

/* Most providers give the same bits every time, so one full check serves all outputs like it. */
typedef struct verified_output {
    bool known;
    uint64_t digest;
} verified_output;

static gs_status verify_output(gs_view *view, verified_output *verified, gs_error *err) {
    uint64_t digest = 0;
    GS_TRY(view->checker.digest(&view->checker, &view->product.c, &digest, err));
    if (verified->known && verified->digest == digest) return GS_OK;
    *verified = (verified_output){true, digest};
    return proofs[view->trial->problem.op]->verify(view, err);
}

/* What the latest timed launches wrote is still there: one output, or with a rotating C many. */
static gs_status verify_timed_outputs(gs_trial *trial, verified_output *verified, gs_error *err) {
    const gs_rotation *rotation = &trial->rotation;
    gs_view view = gs_view_of(trial, trial->set);
    int64_t count = gs_clamp(TIMED_OUTPUT_BYTES / gs_matrix_bytes(&view.product.c), 1,
                             gs_min(rotation->copies[GS_C], MOST_TIMED_OUTPUTS));
    for (int64_t i = 0; i < gs_min(count, trial->launches); i++) {
        view.set = (view.set + rotation->sets - rotation->step) % rotation->sets;
        /* Every set has the same A and B. */
        GS_TRY(i == 0 ? gs_view_fetch_all(&view, err) : gs_view_fetch(&view, GS_C, err));
        GS_TRY(verify_output(&view, verified, err));
    }
    return GS_OK;
}

gs_status gs_prove_after_timing(gs_trial *trial, gs_error *err) {
    trial->findings.waited_us = waited_us(trial->station) - trial->waited_before_us;
    if (!proofs[trial->problem.op]->verify) return GS_OK;
    verified_output verified = {0};
    gs_view view = gs_view_of(trial, trial->set);
    gs_status status = verify_timed_outputs(trial, &verified, err);
    /* A C that is right may have been left by an earlier launch, so one more starts from poison. */
    if (status == GS_OK) status = gs_view_launch(&view, err);
    if (status == GS_OK) status = verify_output(&view, &verified, err);
    if (status == GS_OK) status = gs_trial_check_workspace(trial, err);
    return gs_name_check(status, "check after timing", err);
}

gs_status gs_prove_one_launch(gs_trial *trial, gs_error *err) {
    const gs_op_proof *proof = proofs[trial->problem.op];
    gs_view view = gs_view_of(trial, 0);
    GS_TRY(proof->fill(&view, err));
    GS_TRY(gs_view_launch(&view, err));
    GS_TRY(gs_trial_name_kernels(trial, err));
    GS_TRY(gs_trial_check_workspace(trial, err));
    return gs_name_check(proof->verify(&view, err), "check after the launch", err);
}
