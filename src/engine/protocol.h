/* The messages between the supervisor and a worker. Both are the same program, so the structs are
 * sent as they are: one request, then one reply. */
#pragma once

#include "backend/checksum.h"
#include "backend/cpu/event_counters.h"
#include "engine/rules/rotation.h"
#include "engine/rules/soak.h"
#include "model/case.h"

#include <limits.h>
#include <stdatomic.h>

/* The first argument that makes the program a worker, and the descriptors that a worker inherits. A
 * shared worker process receives such pairs of descriptors through its socket, and runs a worker
 * thread for each pair. */
#define GS_WORKER_ARGUMENT "--internal-worker"
#define GS_SHARED_PROCESS_ARGUMENT "--internal-shared-process"
enum { GS_WORKER_SOCKET = 3, GS_WORKER_HEARTBEAT = 4 };

enum { GS_MAX_PROVIDERS = 16 };

/* How the reason begins when a case is skipped for lack of memory. */
#define GS_MEMORY_REASON "needs "

/* Shared memory that lets the supervisor tell one hung launch from many slow ones. */
typedef struct gs_heartbeat {
    atomic_uint_fast64_t beats;
    atomic_bool launching;
} gs_heartbeat;

typedef enum gs_operation {
    GS_OPEN_DEVICE,
    GS_LOAD_PROVIDER,
    GS_PREPARE, /* Plans the case, runs the checks that precede timing, and fills the operands. */
    GS_TIME,
    GS_VERIFY,      /* The last call on the timed operands. */
    GS_LAUNCH_ONCE, /* Replaces the three above: plans, launches once, and checks that output. */
    GS_CHECK,       /* Likewise, with every check of the product that needs no timing. */
    GS_BEGIN_SOAK,  /* After GS_PREPARE: finds the output that every launch must give. */
    GS_CONTINUE_SOAK,
    GS_READ_HEALTH,
    GS_RELEASE,
    GS_PEAK_TFLOPS,
    GS_PEAK_GBPS,
    GS_REFERENCE,
    GS_TIME_EMPTY, /* Times a block of the empty op, without a prepared benchmark. */
} gs_operation;

typedef struct gs_benchmark_request {
    gs_case problem; /* Its label means nothing in a worker. */
    gs_cache cache;
    gs_timer timer; /* For tuning. */
    uint64_t seed;
    int shards;
    gs_shard_axis shard_axis;
    int candidate;             /* Or GS_AUTOMATIC for the fastest. */
    bool unverified;           /* No checks: its time only ranks shapes, and is never shown. */
    bool tries_all_candidates; /* For GS_CHECK. */
    /* The first provider divides the free memory among itself and this many later ones. */
    int later_benchmarks;
    /* The first provider's share, so that all rotate alike; 0 for the first itself. */
    double memory_share_bytes;
    bool fills_memory; /* The rotation takes most of the free memory, so that a soak tests it. */
    int64_t listed_rows[GS_MAX_GROUPS]; /* The list that the case's routing names, if it has one. */
} gs_benchmark_request;

/* Samples taken back to back. */
typedef struct gs_block {
    gs_timer timer;
    int samples;
    int launches;       /* In each sample. */
    bool reads_sensors; /* Whether to read the sensors, as near to the load as the timer allows. */
} gs_block;

/* What the checks after timing need to know about the samples. If launch_us is zero, they do not
 * look for shortcuts. */
typedef struct gs_verify_request {
    gs_timer timer;     /* For the control launches. */
    double launch_us;   /* The samples' median on that timer. */
    double checked_s;   /* The most to spend on a run of launches that are each checked. */
    double patience_s;  /* See gs_control_test. */
    bool counts_events; /* Whether to gather what may explain a loss to another provider. */
} gs_verify_request;

typedef struct gs_request {
    gs_operation operation;
    int slot;     /* The provider's place in the user's list. */
    bool checked; /* Whether to check the last output of a GS_TIME, if that is cheap. */
    union {
        struct {
            gs_device_options options;
            bool library_worker;
        } open;
        char provider[PATH_MAX];
        gs_benchmark_request bench;
        gs_block block;
        gs_verify_request verify;
        struct {
            gs_timer timer;
            double seconds;
        } soak;
        struct {
            gs_dtype math;
            double seconds;
        } peak;
    };
} gs_request;

/* What a launch on a CPU does. NaN is unknown. */
typedef struct gs_cpu_events {
    double cores_busy; /* CPU time over wall time. */
    double counts[GS_CPU_EVENTS];
} gs_cpu_events;

#define GS_NO_CPU_EVENTS                                                                           \
    {                                                                                              \
        NAN, {                                                                                     \
            NAN, NAN, NAN                                                                          \
        }                                                                                          \
    }

/* What is known of a benchmark so far. It is sent with a failure too. NaN is unknown. */
typedef struct gs_benchmark_details {
    bool planned;
    gs_plan_info plan;
    gs_captured captured;
    /* The provider's description, once plan.kernel holds the kernels' names. */
    char algorithm[256];
    int candidate; /* The chosen candidate, or GS_AUTOMATIC if the plan has only one. */
    /* Candidates that tuning rejected: those that failed to start, and those that were faster than
     * the chosen one but wrong. */
    struct gs_rejected {
        int count;
        int first; /* The number of the first one, to which reason applies. */
        char reason[224];
    } unstarted, wrong;
    int64_t rotated_bytes;
    double pack_us;       /* The quickest that B has been packed. */
    double empty_call_us; /* Of a Python function that does nothing. */
    double memory_share_bytes;
    bool threads_known, threads_pinned;
    double launch_us; /* Of the latest untimed launch: a first guess for sizing blocks. */
    double exact_coverage, math_bits, error;
    double waited_us; /* How long all threads waited for a core, during warm-up and sampling. */
    bool is_product_right; /* All outputs passed, so any later fault is a shortcut. */
    gs_cpu_events cpu;
} gs_benchmark_details;

typedef struct gs_reply {
    gs_error error;
    gs_library_checksum checksum; /* Of the provider that GS_LOAD_PROVIDER loaded. */
    bool has_own_stream;          /* Likewise. */
    union {
        gs_device_info device;
        gs_provider_info provider;
        gs_benchmark_details details;
        gs_block_times timing; /* Each time is for one launch. */
        gs_soak_totals totals;
        gs_peak peak;
        gs_health health;
        struct {
            double time_us;
            int64_t throttled_periods;
        } reference;
    };
} gs_reply;

/* A worker's main function: serves requests until the supervisor closes the socket. */
int gs_worker_main(void);

/* For a debugger: a worker that is called directly, in the supervisor's own process. */
typedef struct gs_local_worker gs_local_worker;
gs_local_worker *gs_start_local_worker(void);
void gs_call_local_worker(gs_local_worker *worker, const gs_request *request, gs_reply *reply);
void gs_end_local_worker(gs_local_worker *worker);

/* The main function of a shared worker process. Both return the exit status. */
int gs_shared_process_main(void);
