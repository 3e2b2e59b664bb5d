/* What the supervisor and a worker say to each other. Both are the same program, so the structs
 * travel as they are: one request, then one reply. */
#pragma once

#include "core/case.h"
#include "measure/ledger.h"
#include "measure/rotation.h"

#include <limits.h>
#include <stdatomic.h>

/* The first argument that makes the program a worker, and the descriptors that it inherits. A hall
 * is sent such pairs of descriptors through its socket, and runs a worker for each in a thread. */
#define GS_WORKER_ARGUMENT "--internal-worker"
#define GS_HALL_ARGUMENT "--internal-hall"
enum { GS_WORKER_SOCKET = 3, GS_WORKER_PULSE = 4 };

enum { GS_MAX_PROVIDERS = 16 };

/* How the reason begins when a case is skipped for lack of memory. */
#define GS_MEMORY_REASON "needs "

/* Shared memory, by which the supervisor tells a launch that hangs from many that take long. */
typedef struct gs_pulse {
    atomic_uint_fast64_t beats;
    atomic_bool launching;
} gs_pulse;

typedef enum gs_operation {
    GS_OPEN_DEVICE,
    GS_LOAD_PROVIDER,
    GS_PREPARE, /* Plans the case, runs the checks that precede timing, and fills the operands. */
    GS_TIME,
    GS_VERIFY,      /* The last call on the timed operands. */
    GS_LAUNCH_ONCE, /* In place of those three: plans, launches once, and checks that output. */
    GS_BEGIN_SOAK,  /* After GS_PREPARE: settles what every output must be. */
    GS_KEEP_SOAKING,
    GS_RELEASE,
    GS_PEAK_TFLOPS,
    GS_PEAK_GBPS,
    GS_REFERENCE,
    GS_TIME_EMPTY, /* A block of the empty op, apart from any trial. */
} gs_operation;

typedef struct gs_trial_request {
    gs_case problem; /* Its label means nothing in a worker. */
    gs_cache cache;
    uint64_t seed;
    int shards;
    gs_shard_axis shard_axis;
    int candidate; /* Or GS_AUTOMATIC for the fastest. */
    bool unproved; /* No checks: its time only ranks shapes, and is never shown. */
} gs_trial_request;

/* Samples taken back to back. */
typedef struct gs_block {
    gs_timer timer;
    int samples;
    int launches; /* In each sample. */
    bool senses;  /* Whether to read the sensors, as near to the load as the timer allows. */
} gs_block;

typedef struct gs_request {
    gs_operation operation;
    int slot; /* The provider's place in the user's list. */
    union {
        struct {
            gs_device_options options;
            bool library_worker;
        } open;
        char provider[PATH_MAX];
        gs_trial_request trial;
        gs_block block;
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

/* What a trial has learnt so far. It is sent with a failure too. NaN is unknown. */
typedef struct gs_findings {
    bool planned;
    gs_plan_info plan;
    gs_captured captured;
    int candidate;          /* The plan's, or GS_AUTOMATIC if it has none to choose from. */
    int dropped_candidates; /* Those that failed to start, and why the first did. */
    char drop_reason[160];
    int64_t rotated_bytes;
    bool threads_known, threads_pinned;
    double launch_us; /* Of the latest untimed launch: a first guess for sizing blocks. */
    double exact_coverage, math_bits, error;
    double waited_us; /* By all its threads, for a core, during warm-up and sampling. */
} gs_findings;

typedef struct gs_reply {
    gs_error error;
    union {
        gs_device_info device;
        gs_provider_info provider;
        gs_findings findings;
        gs_block_times timing; /* Each time is for one launch. */
        gs_tally tally;
        gs_peak peak;
        struct {
            double time_us;
            int64_t throttled_periods;
        } reference;
    };
} gs_reply;
