#include "measure/worker/trial.h"

#include <math.h>

gs_pool *gs_station_pool(const gs_station *station) {
    return station->backend->host_pool ? station->backend->host_pool(station->device) : NULL;
}

int64_t gs_trial_copy(const gs_trial *trial, int operand, int64_t set) {
    return trial->rotation.copies[operand] > 1 ? set : 0;
}

static gs_status allocate(gs_trial *trial, gs_cache cache, gs_error *err) {
    const gs_station *station = trial->station;
    const gs_backend *backend = station->backend;
    gs_product *shapes = &trial->shapes;
    gs_matrix workspace = {.type = GS_UINT8,
                           .rows = 1,
                           .cols = (int64_t)trial->findings.plan.workspace_bytes,
                           .batch = 1};
    trial->rotation = gs_plan_rotation(shapes, cache, &station->info);

    double needed = trial->rotation.total_bytes + (double)workspace.cols;
    double available = (double)backend->free_bytes(station->device, &trial->gemm);
    gs_status status = GS_OK;
    if (needed > available)
        status = gs_fail(err, GS_NO_MEMORY, "%s is free", gs_bytes_text(available).text);
    for (gs_operand i = 0; i < GS_OPERAND_COUNT && status == GS_OK; i++)
        if (gs_matrix_elements(gs_matrix_of(shapes, i)) > 0)
            status = backend->allocate(station->device, &trial->gemm, i, gs_matrix_of(shapes, i),
                                       trial->rotation.copies[i], &trial->buffers[i], err);
    if (workspace.cols > 0 && status == GS_OK)
        status = backend->allocate(station->device, &trial->gemm, GS_OPERAND_COUNT, &workspace, 1,
                                   &trial->workspace, err);
    /* Mapping sets the guard after it. */
    if (trial->workspace && status == GS_OK && !station->checker.device)
        status = backend->map(trial->workspace, 0, false, &(void *){NULL}, err);
    if (status == GS_NO_MEMORY)
        gs_add_context(err, GS_MEMORY_REASON "%s of memory%s", gs_bytes_text(needed).text,
                       trial->rotation.sets > 1 ? " (less with --cache warm)" : "");
    if (status == GS_OK) trial->findings.rotated_bytes = trial->rotation.rotated_bytes;
    return status;
}

static gs_status plan(gs_trial *trial, const gs_provider_entry *entry, void *state, gs_error *err) {
    const gs_station *station = trial->station;
    gs_op op = trial->problem.op;
    if (op == GS_OP_GEMM) {
        trial->provider = entry->provider;
        trial->kernel = (gs_operator){NULL, entry->provider->launch, entry->provider->plan_free};
        return entry->provider->plan(state, &trial->gemm, &trial->findings.plan, &trial->plan, err);
    }
    const gs_operator *kernel = op == GS_OP_EMPTY ? station->backend->empty : entry->topk;
    if (!kernel) return gs_fail(err, GS_UNSUPPORTED, "no kernel for op %s", gs_op_names[op]);
    if (trial->gemm.shards > 1) return gs_fail(err, GS_UNSUPPORTED, "only a GEMM can be sharded");
    trial->kernel = *kernel;
    return kernel->plan(op == GS_OP_EMPTY ? station->backend->context(station->device) : state,
                        &trial->problem, &trial->findings.plan, &trial->plan, err);
}

static gs_status check_verifiable(const gs_trial *trial, gs_error *err) {
    const gs_gemm *gemm = &trial->gemm;
    if (!gs_dtypes[gemm->a_type].encode || !gs_dtypes[gemm->b_type].encode ||
        gs_dtypes[gemm->c_type].bits < 16 || !gs_takes_scaling(gemm->a_type, gemm->scaling) ||
        !gs_takes_scaling(gemm->b_type, gemm->scaling))
        return gs_fail(err, GS_UNSUPPORTED, "this version cannot verify %s",
                       gs_types_text(gemm).text);
    /* Padded, the scales of such a case could overflow a count of bytes. */
    double bytes = (double)gs_case_bytes(&trial->problem);
    if (gemm->scaling > GS_SCALING_TENSOR && bytes > 0x1p50)
        return gs_fail(err, GS_NO_MEMORY, GS_MEMORY_REASON "%s of memory",
                       gs_bytes_text(bytes).text);
    return GS_OK;
}

gs_status gs_trial_start(gs_trial *trial, const gs_station *station, const gs_provider_entry *entry,
                         void *state, const gs_trial_request *request, gs_error *err) {
    *trial = (gs_trial){
        .station = station,
        .problem = request->problem,
        .gemm = gs_case_gemm(&request->problem),
        .seed = request->seed,
        .findings = {.plan = {.struct_size = sizeof(gs_plan_info), .math = request->problem.dtype},
                     .rotated_bytes = -1,
                     .candidate = GS_AUTOMATIC,
                     .exact_coverage = NAN,
                     .math_bits = NAN,
                     .error = NAN},
    };
    trial->gemm.shards = request->shards;
    trial->gemm.shard_axis = request->shard_axis;
    GS_TRY(plan(trial, entry, state, err));
    trial->findings.planned = true;
    GS_TRY(check_verifiable(trial, err));
    trial->shapes = gs_case_matrices(&trial->problem);
    return allocate(trial, request->cache, err);
}

gs_status gs_trial_replicate(gs_trial *trial, gs_error *err) {
    for (gs_operand operand = 0; operand < GS_OPERAND_COUNT; operand++)
        if (trial->buffers[operand] && trial->rotation.rotates[operand])
            GS_TRY(trial->station->backend->replicate(trial->buffers[operand], err));
    return GS_OK;
}

gs_status gs_trial_check_workspace(const gs_trial *trial, gs_error *err) {
    const gs_station *station = trial->station;
    if (!trial->workspace) return GS_OK;
    gs_status status = station->checker.device
                           ? station->checker.runner->check_end(trial->workspace, err)
                           : station->backend->map(trial->workspace, 0, true, &(void *){NULL}, err);
    return status == GS_WRONG
               ? gs_fail(err, GS_WRONG, "the provider wrote past the end of its workspace")
               : status;
}

void gs_trial_release(gs_trial *trial) {
    if (!trial->station) return;
    if (trial->findings.planned) trial->kernel.plan_free(trial->plan);
    for (int i = 0; i < GS_OPERAND_COUNT; i++)
        trial->station->backend->release(trial->buffers[i]);
    trial->station->backend->release(trial->workspace);
    *trial = (gs_trial){0};
}
