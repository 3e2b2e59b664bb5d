/* Which CPUs the threads run on, and the caches behind them. */
#pragma once

#include "core/pool.h"

enum { GS_MAX_THREADS = 1024 };

typedef struct gs_topology {
    int cores, hardware_threads; /* That this process's affinity allows. */
    int threads;
    int cpus[GS_MAX_THREADS];   /* Of each thread: whole cores first, then their siblings. */
    int64_t l1_bytes, l2_bytes; /* One core's data caches. */
    int64_t cache_bytes;        /* All that the threads can keep on the chip. */
} gs_topology;

/* threads of 0 means one for each core, as far as quota (in cores) allows. */
gs_status gs_read_topology(int threads, double quota, gs_topology *out, gs_error *err);

/* The same for a machine that is already described. */
struct hwloc_topology;
void gs_place_threads(struct hwloc_topology *machine, int threads, double quota, gs_topology *out);

/* What the process's cgroup allows, or only as far as it is bound. Destroy it after success. */
gs_status gs_load_machine(bool as_bound, struct hwloc_topology **machine, gs_error *err);

/* Unpinned threads, to fill and check an accelerator's matrices on the host. */
gs_status gs_create_checking_pool(gs_pool **out, gs_error *err);
