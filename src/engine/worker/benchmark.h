/* A benchmark is one provider on one case, inside a worker: its plan, operands and launches. */
#pragma once

#include "engine/protocol.h"
#include "ops/checker.h"

/* The worker's open device. */
typedef struct gs_worker_device {
    const gs_backend *backend;
    gs_device *device;
    gs_device_info info;
    gs_heartbeat *heartbeat;
    gs_checker checker;
    bool is_library_worker;
} gs_worker_device;

/* Starts zeroed. */
typedef struct gs_benchmark {
    const gs_worker_device *worker;
    const gs_provider *provider; /* NULL unless it is a GEMM. */
    gs_operator kernel;
    bool is_python, has_own_stream; /* See backend/python/python.h. */
    bool launches_once;             /* An outside profiler expects no other launch. */
    gs_case problem;
    gs_gemm gemm;
    gs_product shapes;
    void *plan;
    uint64_t seed;
    gs_benchmark_details details;
    gs_rotation rotation;
    int64_t set;      /* The set of operands that the next launch uses. */
    int64_t launches; /* On the timed operands. */
    /* Launches that the device's queue holds in one sample; 0 until a sample has overflowed it. */
    int most_queued;
    double waited_before_us;
    /* The time of the timed launches. cpu_ns is the whole process's, and is 0 unless on a CPU. */
    double wall_ns, cpu_ns;
    double checking_ns; /* Spent so far on checking their outputs. */
    struct gs_known_output {
        bool known, verified;
        uint64_t digest;
    } output;
    gs_buffer *buffers[GS_OPERAND_COUNT], *workspace; /* NULL where the op has none. */
    uint64_t digests[GS_OPERAND_COUNT];               /* Of each input as filled. */
    /* If the plan packs B, these copies rotate in place of B's, of which there is then one. */
    gs_buffer *packed;
    uint64_t *packed_digests; /* Of each copy. */
    int64_t *group_rows;      /* What gemm points to. */
    bool has_all_groups;      /* Even the groups without rows have a B by now. */
    void *first_output; /* On the host: under an activation, the first of the timed operands. */
    void *old_c;        /* On the host: what C starts from, if beta is not 0. */
} gs_benchmark;

/* Plans and allocates. The empty op needs no entry. Call gs_benchmark_release afterwards, whatever
 * the status. */
gs_status gs_benchmark_start(gs_benchmark *bench, const gs_worker_device *worker,
                             const gs_provider_entry *entry, void *state,
                             const gs_benchmark_request *request, gs_error *err);
void gs_benchmark_release(gs_benchmark *bench);

/* For a Python function, once the first set has values: see gs_python_bind. */
gs_status gs_benchmark_bind(gs_benchmark *bench, gs_error *err);

/* Copies the first set's operands to every set, and leaves them out of the cache. */
gs_status gs_benchmark_replicate(gs_benchmark *bench, gs_error *err);

/* GS_WRONG if a launch has used more than its plan asked for. */
gs_status gs_benchmark_check_workspace(const gs_benchmark *bench, gs_error *err);

/* The copy in an operand's buffer that belongs to a set. */
int64_t gs_benchmark_copy(const gs_benchmark *bench, int operand, int64_t set);

/* NULL if the back end offers none. */
gs_pool *gs_worker_pool(const gs_worker_device *worker);

/* Launches on the next sets in turn. timing gets the mean time of a launch in each sample. */
gs_status gs_benchmark_time(gs_benchmark *bench, const gs_block *wanted, gs_block_times *timing,
                            gs_error *err);

/* Launches once and waits. The time on the host's clock goes to the benchmark's details. */
gs_status gs_benchmark_launch(gs_benchmark *bench, gs_error *err);

/* Records the names of the kernels that a launch runs, if the back end can tell. */
gs_status gs_benchmark_name_kernels(gs_benchmark *bench, gs_error *err);

/* The workspace and the stream. */
gs_operands gs_benchmark_operands(const gs_benchmark *bench);

/* Points operands at B as it is stored, with its scales and zero points. */
void gs_point_at_b(const gs_matrix *shape, const void *address, gs_operands *operands);

/* Chooses among a plan's candidates by timing them with the run's own operands, cache mode and
 * timer, and takes the fastest whose product is right. These times are thrown away: the winner is
 * measured afresh, so luck is not reported. */
gs_status gs_tune(gs_benchmark *bench, const gs_benchmark_request *request, gs_error *err);

/* Chooses candidate `number` without timing any. GS_AUTOMATIC keeps the first. */
gs_status gs_pin_candidate(gs_benchmark *bench, int number, gs_error *err);
