#include "engine/worker/benchmark.h"

#include "backend/python/python.h"
#include "engine/worker/group_loop.h"
#include "engine/worker/packing.h"
#include "ops/gemm/epilogue.h"
#include "ops/gemm/verify.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

gs_pool *gs_worker_pool(const gs_worker_device *worker) {
    return worker->backend->host_pool ? worker->backend->host_pool(worker->device) : NULL;
}

int64_t gs_benchmark_copy(const gs_benchmark *bench, int operand, int64_t set) {
    return bench->rotation.copies[operand] > 1 && !(operand == GS_B && bench->packed) ? set : 0;
}

/* The share of free memory to use. The rest is for libraries and, on a CPU, other programs. */
static const double spare_share = 0.75;

static void choose_rotation(gs_benchmark *bench, const gs_benchmark_request *request,
                            double available) {
    /* Every copy is packed by a call of its own. */
    enum { MOST_PACKED_COPIES = 1 << 16 };
    const gs_plan_info *plan = &bench->details.plan;
    gs_footprint bytes = gs_footprint_of(&bench->problem, (int64_t)plan->packed_bytes);
    gs_device_info device = bench->worker->info;
    double unpacked_b = plan->packed_bytes ? (double)gs_matrix_bytes(&bench->shapes.b) : 0;
    if (plan->packed_bytes) device.max_copies = gs_min(device.max_copies, MOST_PACKED_COPIES);
    if (bench->is_python) device.max_copies = gs_min(device.max_copies, GS_MOST_PYTHON_SETS);
    bytes.has_one_c = bench->is_python && gs_python_returns_c(bench->plan);
    bench->details.memory_share_bytes =
        request->memory_share_bytes > 0 ? request->memory_share_bytes
                                        : spare_share * available / (1 + request->later_benchmarks);
    bench->rotation =
        request->fills_memory
            ? gs_plan_filling_rotation(&bytes, request->cache, &device,
                                       available - (double)plan->workspace_bytes - unpacked_b)
            : gs_plan_rotation(&bytes, request->cache, &device,
                               bench->details.memory_share_bytes - unpacked_b);
    bench->rotation.total_bytes += unpacked_b;
}

/* For a workspace, which has GS_OPERAND_COUNT as its operand, or a packed B. */
static gs_status allocate_bytes(const gs_benchmark *bench, gs_operand operand, uint64_t bytes,
                                int64_t copies, gs_buffer **out, gs_error *err) {
    const gs_worker_device *worker = bench->worker;
    if (bytes == 0) return GS_OK;
    gs_matrix shape = gs_bytes_as_matrix(bytes);
    GS_TRY(
        worker->backend->allocate(worker->device, &bench->gemm, operand, &shape, copies, out, err));
    /* Mapping the first copy writes the guard bytes after it. */
    return worker->checker.device ? GS_OK
                                  : worker->backend->map(*out, 0, false, &(void *){NULL}, err);
}

static gs_status allocate_buffers(gs_benchmark *bench, gs_error *err) {
    const gs_worker_device *worker = bench->worker;
    const gs_plan_info *plan = &bench->details.plan;
    const int64_t *copies = bench->rotation.copies;
    GS_TRY(allocate_bytes(bench, GS_B, plan->packed_bytes, copies[GS_B], &bench->packed, err));
    if (bench->packed) bench->packed_digests = gs_allocate((size_t)copies[GS_B], sizeof(uint64_t));
    for (gs_operand i = 0; i < GS_OPERAND_COUNT; i++) {
        const gs_matrix *shape = gs_matrix_of(&bench->shapes, i);
        if (gs_matrix_elements(shape) > 0)
            GS_TRY(worker->backend->allocate(worker->device, &bench->gemm, i, shape,
                                             i == GS_B && bench->packed ? 1 : copies[i],
                                             &bench->buffers[i], err));
    }
    if (bench->gemm.beta != 0 &&
        !(bench->old_c = malloc((size_t)gs_matrix_bytes(&bench->shapes.c))))
        return gs_out_of_memory(err);
    return allocate_bytes(bench, GS_OPERAND_COUNT, plan->workspace_bytes, 1, &bench->workspace,
                          err);
}

static double free_bytes(const gs_benchmark *bench) {
    return (double)bench->worker->backend->free_bytes(bench->worker->device, &bench->gemm);
}

static gs_status allocate(gs_benchmark *bench, const gs_benchmark_request *request, gs_error *err) {
    double available = free_bytes(bench);
    choose_rotation(bench, request, available);
    double needed = bench->rotation.total_bytes + (double)bench->details.plan.workspace_bytes;
    /* On a CPU, the host's memory is the device's. */
    if (bench->gemm.beta != 0 && bench->worker->info.threads > 0)
        needed += (double)gs_matrix_bytes(&bench->shapes.c);
    gs_status status = needed > available
                           ? gs_fail(err, GS_NO_MEMORY, "%s is free", gs_bytes_text(available).text)
                           : allocate_buffers(bench, err);
    if (status == GS_NO_MEMORY)
        gs_add_context(err, GS_MEMORY_REASON "%s of memory%s", gs_bytes_text(needed).text,
                       bench->rotation.sets > 1 ? " (less with --cache warm)" : "");
    if (status == GS_OK) bench->details.rotated_bytes = bench->rotation.rotated_bytes;
    return status;
}

static gs_status refuse_size(double bytes, gs_error *err) {
    return gs_fail(err, GS_NO_MEMORY, GS_MEMORY_REASON "%s of memory", gs_bytes_text(bytes).text);
}

static gs_status route(gs_benchmark *bench, const gs_benchmark_request *request, gs_error *err) {
    const gs_routing *routing = &bench->problem.routing;
    if (routing->listed_rows)
        gs_keep_group_rows((gs_group_rows){request->listed_rows, routing->groups});
    /* Drawing more rows than the memory holds could take hours. */
    double bytes = (double)gs_case_bytes(&bench->problem);
    if (bytes > free_bytes(bench)) return refuse_size(bytes, err);
    bench->gemm.group_rows = bench->group_rows =
        gs_allocate((size_t)routing->groups, sizeof(int64_t));
    gs_route(routing, bench->problem.m, bench->group_rows);
    return GS_OK;
}

static gs_status plan_gemm(gs_benchmark *bench, const gs_provider *provider, void *state,
                           gs_error *err) {
    gs_plan_info *info = &bench->details.plan;
    const gs_plan_info preset = *info;
    gs_status status = gs_check_features(provider, &bench->gemm, err);
    if (status == GS_OK) status = provider->plan(state, &bench->gemm, info, &bench->plan, err);
    /* The interpreter has a loop of its own. */
    if (status == GS_UNSUPPORTED && bench->gemm.groups && !bench->is_python &&
        !bench->worker->backend->has_opaque_addresses) {
        *info = preset;
        gs_looped_provider looped = {provider, state, bench->worker->info.threads > 0};
        provider = &gs_group_loop;
        status = provider->plan(&looped, &bench->gemm, info, &bench->plan, err);
    }
    bench->provider = provider;
    bench->kernel = (gs_operator){NULL, provider->launch, provider->plan_free};
    return status;
}

static gs_status plan(gs_benchmark *bench, const gs_provider_entry *entry, void *state,
                      gs_error *err) {
    const gs_worker_device *worker = bench->worker;
    gs_op op = bench->problem.op;
    bench->is_python = gs_runs_in_python(entry);
    bench->has_own_stream = bench->is_python && gs_python_has_own_stream(state);
    if (gs_ops[op].is_gemm) return plan_gemm(bench, entry->provider, state, err);
    const gs_operator *kernel = op == GS_OP_EMPTY ? worker->backend->empty : entry->operators[op];
    if (!kernel) return gs_fail(err, GS_UNSUPPORTED, "no kernel for op %s", gs_ops[op].name);
    if (bench->gemm.shards > 1) return gs_fail(err, GS_UNSUPPORTED, "only a GEMM can be sharded");
    bench->kernel = *kernel;
    return kernel->plan(op == GS_OP_EMPTY ? worker->device : state, &bench->problem,
                        &bench->details.plan, &bench->plan, err);
}

static gs_status check_verifiable(const gs_benchmark *bench, gs_error *err) {
    /* In a shorter row, a few small values could be rounded as coarsely as one large one. */
    enum { LEAST_QUANTISED_K = 32 };
    const gs_gemm *gemm = &bench->gemm;
    if (!gs_dtypes[gemm->a_type].encode || !gs_dtypes[gemm->b_type].encode ||
        gs_dtypes[gemm->c_type].bits < 16 || !gs_can_have_its_scales(gemm) ||
        (gs_dtypes[gemm->c_type].is_integer && gs_has_scaled_weights(gemm)))
        return gs_fail(err, GS_UNSUPPORTED, "this version cannot verify %s",
                       gs_types_text(gemm).text);
    if (gs_quantises_a(gemm, &bench->details.plan) && gemm->k < LEAST_QUANTISED_K)
        return gs_fail(err, GS_UNSUPPORTED, "a quantised A can be verified only if K is %d or more",
                       LEAST_QUANTISED_K);
    GS_TRY(gs_check_output_range(gemm, err));
    /* Padded, the scales of such a case could overflow a count of bytes. */
    double bytes = (double)gs_case_bytes(&bench->problem);
    return gemm->scaling > GS_SCALING_TENSOR && bytes > 0x1p50 ? refuse_size(bytes, err) : GS_OK;
}

gs_status gs_benchmark_start(gs_benchmark *bench, const gs_worker_device *worker,
                             const gs_provider_entry *entry, void *state,
                             const gs_benchmark_request *request, gs_error *err) {
    *bench = (gs_benchmark){
        .worker = worker,
        .problem = request->problem,
        .gemm = gs_case_gemm(&request->problem),
        .seed = request->seed,
        .details = {.plan = {.struct_size = sizeof(gs_plan_info), .math = request->problem.dtype},
                    .rotated_bytes = -1,
                    .pack_us = NAN,
                    .empty_call_us = NAN,
                    .candidate = GS_AUTOMATIC,
                    .exact_coverage = NAN,
                    .math_bits = NAN,
                    .error = NAN,
                    .cpu = GS_NO_CPU_EVENTS},
    };
    bench->gemm.shards = request->shards;
    bench->gemm.shard_axis = request->shard_axis;
    if (bench->gemm.groups) GS_TRY(route(bench, request, err));
    GS_TRY(plan(bench, entry, state, err));
    bench->details.planned = true;
    GS_TRY(check_verifiable(bench, err));
    bench->shapes = gs_case_matrices(&bench->problem);
    return allocate(bench, request, err);
}

gs_status gs_benchmark_replicate(gs_benchmark *bench, gs_error *err) {
    for (gs_operand operand = 0; operand < GS_OPERAND_COUNT; operand++)
        if (bench->buffers[operand] && bench->rotation.rotates[operand])
            GS_TRY(operand == GS_B && bench->packed
                       ? gs_pack_other_copies(bench, err)
                       : bench->worker->backend->replicate(bench->buffers[operand], err));
    return GS_OK;
}

gs_status gs_benchmark_check_workspace(const gs_benchmark *bench, gs_error *err) {
    const gs_worker_device *worker = bench->worker;
    if (!bench->workspace) return GS_OK;
    gs_status status = worker->checker.device
                           ? worker->checker.runner->check_guards(bench->workspace, err)
                           : worker->backend->map(bench->workspace, 0, true, &(void *){NULL}, err);
    return gs_name_stray_write(status, "its workspace", err);
}

void gs_benchmark_release(gs_benchmark *bench) {
    if (!bench->worker) return;
    if (bench->details.planned) bench->kernel.plan_free(bench->plan);
    for (int i = 0; i < GS_OPERAND_COUNT; i++)
        bench->worker->backend->release(bench->buffers[i]);
    bench->worker->backend->release(bench->workspace);
    bench->worker->backend->release(bench->packed);
    free(bench->packed_digests);
    free(bench->group_rows);
    free(bench->old_c);
    free(bench->first_output);
    *bench = (gs_benchmark){0};
}

static void *address_of(const gs_benchmark *bench, gs_operand operand, int64_t set) {
    gs_buffer *buffer = bench->buffers[operand];
    return buffer ? bench->worker->backend->address(buffer, gs_benchmark_copy(bench, operand, set))
                  : NULL;
}

static const void *part_at(const void *address, int64_t offset) {
    return offset > 0 ? (const char *)address + offset : NULL;
}

void gs_point_at_b(const gs_matrix *shape, const void *address, gs_operands *operands) {
    operands->b = address;
    operands->b_scales = part_at(address, shape->scales_offset);
    operands->b_zero_points = part_at(address, shape->zero_points_offset);
}

gs_operands gs_benchmark_operands(const gs_benchmark *bench) {
    const gs_backend *backend = bench->worker->backend;
    return (gs_operands){
        .struct_size = sizeof(gs_operands),
        .workspace = bench->workspace ? backend->address(bench->workspace, 0) : NULL,
        .stream = backend->stream ? backend->stream(bench->worker->device) : NULL,
    };
}

static void sense(const gs_benchmark *bench, const gs_block *block, gs_block_times *timing) {
    const gs_worker_device *worker = bench->worker;
    timing->sensed = block->reads_sensors && worker->backend->read_sensors &&
                     worker->backend->read_sensors(worker->device, &timing->reading);
}

static inline void point_at_set(const gs_benchmark *bench, int64_t set, gs_operands *operands) {
    operands->a = address_of(bench, GS_A, set);
    operands->a_scales = part_at(operands->a, bench->shapes.a.scales_offset);
    if (bench->packed)
        operands->b = bench->worker->backend->address(bench->packed, gs_packed_copy(bench, set));
    else
        gs_point_at_b(&bench->shapes.b, address_of(bench, GS_B, set), operands);
    operands->c = address_of(bench, GS_C, set);
    operands->bias = address_of(bench, GS_BIAS, set);
}

gs_status gs_benchmark_bind(gs_benchmark *bench, gs_error *err) {
    const gs_worker_device *worker = bench->worker;
    gs_operands *sets = gs_allocate((size_t)bench->rotation.sets, sizeof *sets);
    for (int64_t set = 0; set < bench->rotation.sets; set++)
        point_at_set(bench, set, &sets[set]);
    gs_pool_rest(gs_worker_pool(worker));
    gs_status status = worker->backend->wait ? worker->backend->wait(worker->device, err) : GS_OK;
    if (status == GS_OK)
        status = gs_python_bind(bench->plan, sets, bench->rotation.sets,
                                &bench->details.empty_call_us, err);
    free(sets);
    return status;
}

static gs_status queue_launches(gs_benchmark *bench, gs_operands *operands, int count,
                                gs_error *err) {
    gs_heartbeat *heartbeat = bench->worker->heartbeat;
    for (int i = 0; i < count; i++) {
        point_at_set(bench, bench->set, operands);
        int64_t set = bench->set + bench->rotation.step;
        bench->set = set < bench->rotation.sets ? set : set - bench->rotation.sets;
        GS_TRY(bench->kernel.launch(bench->plan, operands, err));
        /* The only writer can do without a locked instruction, which would wait for C's stores. */
        atomic_store_explicit(&heartbeat->beats,
                              atomic_load_explicit(&heartbeat->beats, memory_order_relaxed) + 1,
                              memory_order_relaxed);
    }
    return GS_OK;
}

static gs_status time_sample_on_host(gs_benchmark *bench, gs_operands *operands, int launches,
                                     double *total_us, gs_error *err) {
    const gs_worker_device *worker = bench->worker;
    int64_t start = gs_now_ns();
    GS_TRY(queue_launches(bench, operands, launches, err));
    if (worker->backend->wait) GS_TRY(worker->backend->wait(worker->device, err));
    *total_us = (double)(gs_now_ns() - start) / 1000;
    return GS_OK;
}

static gs_status time_on_host(gs_benchmark *bench, gs_operands *operands, const gs_block *block,
                              gs_block_times *timing, gs_error *err) {
    for (int i = 0; i < block->samples; i++)
        GS_TRY(time_sample_on_host(bench, operands, block->launches, &timing->samples_us[i], err));
    sense(bench, block, timing);
    return GS_OK;
}

static gs_status time_on_device(gs_benchmark *bench, gs_operands *operands, const gs_block *block,
                                gs_block_times *timing, gs_error *err) {
    const gs_backend *backend = bench->worker->backend;
    gs_device *device = bench->worker->device;
    int64_t launched = (int64_t)block->samples * block->launches;
    gs_status status =
        backend->timer_begin(device, block->timer, block->samples, block->launches, err);
    for (int i = 0; i <= block->samples && status == GS_OK; i++) {
        if (backend->timer_mark) status = backend->timer_mark(device, err);
        if (status == GS_UNSUPPORTED && block->launches > 1) {
            bench->most_queued = block->launches / 2;
            return backend->wait(device, err);
        }
        if (status == GS_UNSUPPORTED) status = err->status = GS_DEVICE;
        if (i == block->samples || status != GS_OK) break;
        /* A trace is blind to the gaps between launches, so the host can time the same ones. */
        GS_TRY(block->timer == GS_TIMER_TRACE
                   ? time_sample_on_host(bench, operands, block->launches, &timing->host_us[i], err)
                   : queue_launches(bench, operands, block->launches, err));
    }
    if (status == GS_OK) sense(bench, block, timing);
    if (status == GS_OK) status = backend->timer_end(device, timing, err);
    if (status == GS_OK && timing->seen != launched)
        status = gs_fail(err, GS_DEVICE, "it saw %" PRId64 " of %" PRId64 " launches", timing->seen,
                         launched);
    if (status == GS_OK) return GS_OK;
    /* A kernel's fault surfaces here too, so the timer need not be to blame. */
    gs_add_context(err, "under the %s timer", gs_timer_names[block->timer]);
    gs_append(err->text, sizeof err->text, "; ", "if the device is sound, try --timer host");
    return status;
}

/* Lowers the block's launches until the device's queue holds a sample. */
static gs_status time_block(gs_benchmark *bench, gs_block *block, gs_block_times *timing,
                            gs_error *err) {
    gs_operands operands = gs_benchmark_operands(bench);
    /* Another stream would not wait for the fills that are queued on ours. */
    if (bench->has_own_stream) GS_TRY(bench->worker->backend->wait(bench->worker->device, err));
    if (block->timer == GS_TIMER_HOST) return time_on_host(bench, &operands, block, timing, err);
    if (bench->has_own_stream && block->timer != GS_TIMER_TRACE)
        return gs_fail(err, GS_UNSUPPORTED,
                       "JAX runs on a stream of its own, which the %s timer cannot see; give "
                       "--timer trace or host",
                       gs_timer_names[block->timer]);
    do {
        if (bench->most_queued) block->launches = (int)gs_min(block->launches, bench->most_queued);
        GS_TRY(time_on_device(bench, &operands, block, timing, err));
    } while (bench->most_queued && block->launches > bench->most_queued);
    return GS_OK;
}

static double process_cpu_ns(const gs_worker_device *worker) {
    struct timespec used = {0};
    if (worker->info.threads > 0) clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return 1e9 * (double)used.tv_sec + (double)used.tv_nsec;
}

gs_status gs_benchmark_time(gs_benchmark *bench, const gs_block *wanted, gs_block_times *timing,
                            gs_error *err) {
    *timing = (gs_block_times){0};
    double *samples_us = timing->samples_us;
    const gs_worker_device *worker = bench->worker;
    gs_block block = *wanted;
    atomic_fetch_add(&worker->heartbeat->beats, 1);
    atomic_store(&worker->heartbeat->launching, true);
    int64_t start = gs_now_ns();
    double earlier_cpu_ns = process_cpu_ns(worker);
    gs_status status = time_block(bench, &block, timing, err);
    bench->cpu_ns += process_cpu_ns(worker) - earlier_cpu_ns;
    bench->wall_ns += (double)(gs_now_ns() - start);
    atomic_store(&worker->heartbeat->launching, false);
    if (status == GS_OK && bench->is_python) status = gs_python_collect(bench->plan, err);
    timing->launches = block.launches;
    bench->launches += (int64_t)block.samples * block.launches;
    for (int i = 0; i < block.samples && status == GS_OK; i++) {
        if (!(samples_us[i] >= 0 && isfinite(samples_us[i])))
            return gs_fail(err, GS_DEVICE, "the %s timer read %g us (try --timer host)",
                           gs_timer_names[block.timer], samples_us[i]);
        samples_us[i] /= block.launches;
        timing->module_us[i] /= block.launches;
        timing->host_us[i] /= block.launches;
    }
    return status;
}

gs_status gs_benchmark_launch(gs_benchmark *bench, gs_error *err) {
    gs_block_times timing;
    GS_TRY(gs_benchmark_time(bench, &(gs_block){GS_TIMER_HOST, 1, 1, false}, &timing, err));
    bench->details.launch_us = timing.samples_us[0];
    return GS_OK;
}

gs_status gs_benchmark_name_kernels(gs_benchmark *bench, gs_error *err) {
    const gs_worker_device *worker = bench->worker;
    gs_plan_info *plan = &bench->details.plan;
    gs_captured *captured = &bench->details.captured;
    gs_error ignored;
    if (!worker->backend->capture_begin || bench->has_own_stream ||
        worker->backend->capture_begin(worker->device, &ignored) != GS_OK)
        return GS_OK;
    gs_operands operands = gs_benchmark_operands(bench);
    int64_t set = bench->set;
    bool queued = queue_launches(bench, &operands, 1, &ignored) == GS_OK;
    bench->set = set;
    worker->backend->capture_end(worker->device, captured);
    if (!queued) *captured = (gs_captured){0};
    /* A small product on another stream could be right in time for the checks, yet go untimed. */
    if (captured->nothing)
        return gs_fail(err, GS_DEVICE, "its launch queues nothing on the stream that it is given");
    /* Keep the provider's own name where it also gives its code: the configs of one kernel share a
     * symbol, and a template's symbol is unreadable. */
    if (captured->count == 0 || (plan->code[0] && plan->kernel[0])) return GS_OK;
    GS_FORMAT(bench->details.algorithm, "%s", plan->kernel);
    plan->kernel[0] = '\0';
    for (int i = 0; i < captured->count; i++)
        gs_append(plan->kernel, sizeof plan->kernel, " + ", "%s", captured->kernels[i].name);
    return GS_OK;
}
