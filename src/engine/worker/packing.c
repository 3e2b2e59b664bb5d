#include "engine/worker/packing.h"

#include <math.h>

static gs_status pack(gs_benchmark *bench, int64_t copy, gs_error *err) {
    const gs_worker_device *worker = bench->worker;
    const gs_backend *backend = worker->backend;
    gs_operands operands = gs_benchmark_operands(bench);
    gs_point_at_b(&bench->shapes.b, backend->address(bench->buffers[GS_B], 0), &operands);
    if (backend->wait) GS_TRY(backend->wait(worker->device, err));
    int64_t start = gs_now_ns();
    GS_TRY(
        bench->provider->pack(bench->plan, &operands, backend->address(bench->packed, copy), err));
    if (backend->wait) GS_TRY(backend->wait(worker->device, err));
    /* The first call into new memory also pays for its pages. */
    bench->details.pack_us = fmin(bench->details.pack_us, 1e6 * gs_seconds_since(start));
    atomic_fetch_add(&worker->heartbeat->beats, 1);
    return GS_OK;
}

static gs_status digest(const gs_benchmark *bench, int64_t copy, uint64_t *out, gs_error *err) {
    const gs_checker *checker = &bench->worker->checker;
    const gs_backend *backend = bench->worker->backend;
    gs_matrix bytes = gs_bytes_as_matrix(bench->details.plan.packed_bytes);
    bytes.data = backend->address(bench->packed, copy);
    gs_status status = checker->device ? checker->runner->check_guards(bench->packed, err)
                                       : backend->map(bench->packed, copy, true, &bytes.data, err);
    GS_TRY(gs_name_stray_write(status, "its packed B", err));
    return checker->digest(checker, &bytes, out, err);
}

gs_status gs_pack_copy(gs_benchmark *bench, int64_t copy, gs_error *err) {
    gs_pool_rest(gs_worker_pool(bench->worker)); /* A library packs on threads of its own. */
    GS_TRY(pack(bench, copy, err));
    return digest(bench, copy, &bench->packed_digests[copy], err);
}

gs_status gs_pack_other_copies(gs_benchmark *bench, gs_error *err) {
    const gs_backend *backend = bench->worker->backend;
    int64_t copies = bench->rotation.copies[GS_B];
    gs_pool_rest(gs_worker_pool(bench->worker));
    for (int64_t copy = 1; copy < copies; copy++)
        GS_TRY(pack(bench, copy, err));
    for (int64_t copy = 1; copy < copies; copy++)
        GS_TRY(digest(bench, copy, &bench->packed_digests[copy], err));
    return backend->evict ? backend->evict(bench->packed, GS_ALL_COPIES, err) : GS_OK;
}

gs_status gs_check_packed_copy(const gs_benchmark *bench, int64_t copy, gs_error *err) {
    uint64_t now = 0;
    GS_TRY(digest(bench, copy, &now, err));
    if (now == bench->packed_digests[copy]) return GS_OK;
    return gs_fail(err, GS_WRONG, "the provider changed its packed B");
}
