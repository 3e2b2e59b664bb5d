#include "engine/worker/operand_view.h"

#include "engine/worker/packing.h"
#include "ops/gemm/operands.h"

#include <string.h>

/* Our kernels fill and check only the plain product of dense matrices. */
static bool needs_host(const gs_benchmark *bench) {
    const gs_gemm *gemm = &bench->gemm;
    return !gs_is_gemm(&bench->problem) || gs_has_epilogue(gemm) || gs_is_padded(gemm) ||
           gs_has_scaled_weights(gemm) || gemm->groups || gemm->act_quant;
}

gs_operand_view gs_view_of(gs_benchmark *bench, int64_t set) {
    const gs_worker_device *worker = bench->worker;
    gs_operand_view view = {bench, set, worker->checker, bench->shapes};
    if (needs_host(bench)) view.checker = gs_host_checker(gs_worker_pool(worker));
    view.product.old_c = bench->old_c;
    /* A dense vector is stored the same either way round, and is quickest to check as one row. */
    for (gs_operand operand = 0; operand < GS_OPERAND_COUNT && !bench->gemm.groups; operand++) {
        gs_matrix *matrix = gs_matrix_of(&view.product, operand);
        if ((matrix->rows == 1 || matrix->cols == 1) && !matrix->padding && !bench->old_c)
            matrix->transposed = matrix->rows > 1;
    }
    return view;
}

static gs_status access_operand(gs_operand_view *view, gs_operand operand, bool reading,
                                gs_error *err) {
    const gs_backend *backend = view->bench->worker->backend;
    gs_buffer *buffer = view->bench->buffers[operand];
    int64_t copy = gs_benchmark_copy(view->bench, operand, view->set);
    void **data = &gs_matrix_of(&view->product, operand)->data;
    if (!view->checker.device) return backend->map(buffer, copy, reading, data, err);
    *data = backend->address(buffer, copy);
    return reading ? view->checker.runner->check_guards(buffer, err) : GS_OK;
}

static gs_status digest(gs_operand_view *view, gs_operand operand, uint64_t *out, gs_error *err) {
    return view->checker.digest(&view->checker, gs_matrix_of(&view->product, operand), out, err);
}

gs_status gs_view_begin_writing(gs_operand_view *view, gs_operand operand, gs_error *err) {
    return access_operand(view, operand, false, err);
}

gs_status gs_view_end_writing(gs_operand_view *view, gs_operand operand, gs_error *err) {
    gs_benchmark *bench = view->bench;
    const gs_backend *backend = bench->worker->backend;
    if (operand != GS_C) GS_TRY(digest(view, operand, &bench->digests[operand], err));
    if (!view->checker.device && backend->upload)
        GS_TRY(backend->upload(bench->buffers[operand],
                               gs_benchmark_copy(bench, operand, view->set), err));
    return operand == GS_B && bench->packed
               ? gs_pack_copy(bench, gs_packed_copy(bench, view->set), err)
               : GS_OK;
}

/* The B of a group without rows is never multiplied, so it keeps its first values. */
static void fill_groups(gs_operand_view *view, gs_operand operand, const gs_filling *filling) {
    gs_benchmark *bench = view->bench;
    if (operand == GS_B && !bench->has_all_groups &&
        gs_case_groups_hit(&bench->problem) < bench->gemm.groups)
        gs_fill(&view->product.b, &(gs_filling){.kind = GS_FILL_RANDOM, .seed = bench->seed},
                view->checker.pool);
    bench->has_all_groups |= operand == GS_B;
    for (gs_row_group group = {0}; gs_next_row_group(&bench->gemm, &view->product, &group);) {
        gs_product part = gs_group_product(&view->product, &group);
        gs_filling own = gs_group_filling(&bench->gemm, &group, *filling);
        gs_fill_part(gs_matrix_of(&part, operand), &own, view->checker.pool);
    }
}

gs_status gs_view_fill(gs_operand_view *view, gs_operand operand, const gs_filling *filling,
                       gs_error *err) {
    GS_TRY(gs_view_begin_writing(view, operand, err));
    if (view->bench->gemm.groups && operand <= GS_B)
        fill_groups(view, operand, filling);
    else
        GS_TRY(view->checker.fill(&view->checker, gs_matrix_of(&view->product, operand), filling,
                                  err));
    return gs_view_end_writing(view, operand, err);
}

gs_status gs_view_zero(gs_operand_view *view, gs_operand operand, gs_error *err) {
    const gs_checker *checker = &view->checker;
    const gs_matrix *matrix = gs_matrix_of(&view->product, operand);
    GS_TRY(gs_view_begin_writing(view, operand, err));
    if (checker->device)
        GS_TRY(
            checker->runner->set(checker->device, matrix->data, 0, gs_matrix_bytes(matrix), err));
    else
        memset(matrix->data, 0, (size_t)gs_matrix_bytes(matrix));
    return gs_view_end_writing(view, operand, err);
}

gs_status gs_view_reset_c(gs_operand_view *view, gs_error *err) {
    const gs_worker_device *worker = view->bench->worker;
    const gs_matrix *c = &view->product.c;
    if (!view->bench->old_c) {
        GS_TRY(gs_view_fill(view, GS_C, &(gs_filling){.kind = GS_FILL_POISON}, err));
        return view->checker.device ? worker->backend->wait(worker->device, err) : GS_OK;
    }
    /* Launches that are still queued would add to the new values. */
    if (worker->backend->wait) GS_TRY(worker->backend->wait(worker->device, err));
    GS_TRY(gs_view_begin_writing(view, GS_C, err));
    memcpy(c->data, view->bench->old_c, (size_t)gs_matrix_bytes(c));
    return gs_view_end_writing(view, GS_C, err);
}

gs_status gs_view_fetch(gs_operand_view *view, gs_operand operand, gs_error *err) {
    static const char *const names[] = {
        [GS_A] = "A", [GS_B] = "B", [GS_C] = "C", [GS_BIAS] = "bias"};
    gs_benchmark *bench = view->bench;
    GS_TRY(gs_name_stray_write(access_operand(view, operand, true, err), names[operand], err));
    if (operand == GS_C) return GS_OK;
    /* The checks read the inputs, so a provider that zeroed them would otherwise pass. */
    uint64_t now = 0;
    GS_TRY(digest(view, operand, &now, err));
    if (now != bench->digests[operand])
        return gs_fail(err, GS_WRONG, "the provider changed its input %s", names[operand]);
    return operand == GS_B && bench->packed
               ? gs_check_packed_copy(bench, gs_packed_copy(bench, view->set), err)
               : GS_OK;
}

gs_status gs_view_fetch_all(gs_operand_view *view, gs_error *err) {
    for (gs_operand operand = 0; operand < GS_OPERAND_COUNT; operand++)
        if (view->bench->buffers[operand]) GS_TRY(gs_view_fetch(view, operand, err));
    return GS_OK;
}

gs_status gs_view_try_again(gs_operand_view *view, gs_status status, gs_error *err) {
    gs_benchmark *bench = view->bench;
    if (status != GS_WRONG || bench->launches_once) return status;
    uint64_t first = 0, second = 0;
    gs_error ignored;
    if (digest(view, GS_C, &first, &ignored) == GS_OK && gs_view_launch(view, &ignored) == GS_OK &&
        digest(view, GS_C, &second, &ignored) == GS_OK)
        gs_append(err->text, sizeof err->text, "; ", "a second launch %s",
                  first == second ? "gives the same output"
                                  : "gives another output, which suggests a race");
    return status;
}

gs_status gs_view_launch(gs_operand_view *view, gs_error *err) {
    gs_benchmark *bench = view->bench;
    GS_TRY(gs_view_reset_c(view, err));
    gs_pool_rest(gs_worker_pool(bench->worker));
    bench->set = view->set;
    GS_TRY(gs_benchmark_launch(bench, err));
    return gs_view_fetch_all(view, err);
}
