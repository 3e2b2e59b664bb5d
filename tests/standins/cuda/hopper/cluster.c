#include "hopper/cluster.h"

#include "driver/fibers.h"
#include "gpu/switches.h"
#include "hopper/tma.h"

#include <string.h>

enum { FIRST_SHARED = 1024 + 16, MOST_SHARED = 227 << 10, WARPS = BLOCKS * BLOCK_WARPS };
enum { REGISTERS_AT_START = 168, MOST_IDLE_SECONDS = 600 };

typedef struct meeting {
    int arrived, round;
} meeting;

typedef struct barrier {
    int expected, pending, parity;
    int64_t bytes;
} barrier;

typedef struct block {
    uint8_t shared[FIRST_SHARED + MOST_SHARED];
    barrier barriers[(FIRST_SHARED + MOST_SHARED) / 8];
    int living, spare_registers;
} block;

static block blocks[BLOCKS];

static struct {
    void (*kernel)(const void *job);
    uint32_t shared_end;
    uint64_t random, idle_seconds;
    meeting warps[WARPS], everyone;
    bool progressed;
    CUresult status;
} cluster;

int this_block(void) {
    return fiber_running() / BLOCK_THREADS;
}

int this_thread(void) {
    return fiber_running() % BLOCK_THREADS;
}

void cluster_fault(const char *reason) {
    if (!cluster.status) cluster.status = explain(CUDA_ERROR_LAUNCH_FAILED, reason);
    while (fiber_running() >= 0)
        fiber_yield();
}

uint32_t cluster_random(uint32_t bound) {
    cluster.random = cluster.random * 0xD1342543DE82EF95U + 1;
    return (uint32_t)(cluster.random >> 33) % bound;
}

uint32_t shared_base(void) {
    return (uint32_t)this_block() << 24 | FIRST_SHARED;
}

uint8_t *shared_memory(int number, uint32_t address, uint32_t bytes) {
    uint32_t offset = address & 0xFFFFFF;
    if (offset >= FIRST_SHARED && offset + bytes <= cluster.shared_end && blocks[number].living > 0)
        return &blocks[number].shared[offset];
    cluster_fault("shared memory was used out of bounds, or after its block had ended");
    return NULL;
}

static void meet(meeting *place, int count) {
    int round = place->round;
    cluster.progressed = true;
    if (++place->arrived == count) *place = (meeting){0, round + 1};
    while (place->round == round)
        fiber_yield();
}

void sync_warp(void) {
    meet(&cluster.warps[fiber_running() / LANES], LANES);
}

void sync_cluster(void) {
    meet(&cluster.everyone, BLOCKS * BLOCK_THREADS);
}

/* It stands still while anything is getting done. */
uint64_t clock_ns(void) {
    return cluster.idle_seconds * 1000000000;
}

void set_registers(int count) {
    while (blocks[this_block()].spare_registers < count - REGISTERS_AT_START)
        fiber_yield();
    blocks[this_block()].spare_registers -= count - REGISTERS_AT_START;
    sync_warp();
}

static barrier *barrier_at(int number, uint32_t address) {
    static barrier nowhere;
    if (address % 8 != 0) cluster_fault("a barrier is misaligned");
    return shared_memory(number, address, 8) ? &blocks[number].barriers[(address & 0xFFFFFF) / 8]
                                             : &nowhere;
}

void barrier_init(uint32_t address, uint32_t arrivals) {
    *barrier_at(this_block(), address) = (barrier){(int)arrivals, (int)arrivals, 0, 0};
}

void barrier_update(int number, uint32_t address, int arrivals, int64_t bytes) {
    barrier *b = barrier_at(number, address);
    cluster.progressed = true;
    b->bytes += bytes;
    b->pending -= arrivals;
    if (!b->expected || b->pending < 0)
        cluster_fault("a barrier is not set up, or has too many arrivals");
    if (b->pending == 0 && b->bytes == 0) *b = (barrier){b->expected, b->expected, !b->parity, 0};
}

bool barrier_test(uint32_t address, uint32_t parity) {
    const barrier *b = barrier_at(this_block(), address);
    if (!b->expected) cluster_fault("a barrier is not set up");
    if ((uint32_t)b->parity == parity) fiber_yield();
    return (uint32_t)b->parity != parity;
}

static void run_thread(const void *job, int fiber) {
    cluster.kernel(job);
    cluster.progressed = true;
    blocks[fiber / BLOCK_THREADS].living--;
}

/* A warp that lags keeps lagging for a while, so that others get whole laps of a ring ahead. */
static void run_round(int round) {
    static int laggard;
    static int lagging_block;
    if (round % 64 == 0)
        laggard = (int)cluster_random(WARPS + 4), lagging_block = (int)cluster_random(6);
    bool everyone = !cluster.progressed;
    cluster.progressed = false;
    for (int i = 0, first = (int)cluster_random(WARPS); i < WARPS && !cluster.status; i++) {
        int warp = (first + i) % WARPS;
        if (!everyone && (warp == laggard || warp / BLOCK_WARPS == lagging_block)) continue;
        for (int j = 0, lane = (int)cluster_random(LANES); j < LANES && !cluster.status; j++)
            fiber_resume(warp * LANES + (lane + j) % LANES);
    }
    if (tma_advance(everyone && !cluster.progressed)) cluster.progressed = true;
    if (everyone && !cluster.progressed && ++cluster.idle_seconds > MOST_IDLE_SECONDS)
        give_up("it hangs", "the Hopper kernel");
}

CUresult cluster_run(void (*kernel)(const void *job), const void *job, unsigned shared_bytes,
                     uint64_t seed) {
    memset(&cluster, 0, sizeof cluster);
    cluster.kernel = kernel;
    cluster.shared_end = FIRST_SHARED + shared_bytes;
    cluster.random = seed;
    cluster.progressed = true;
    for (block *b = blocks; b < blocks + BLOCKS; b++) {
        memset(b, 0, sizeof *b);
        memset(b->shared, 0xFF, sizeof b->shared);
        b->living = BLOCK_THREADS;
    }
    tma_reset();
    fibers_prepare(run_thread, job, BLOCKS * BLOCK_THREADS);
    for (int round = 0; !cluster.status && blocks[0].living + blocks[1].living > 0; round++)
        run_round(round);
    while (!cluster.status && tma_advance(true)) {
    }
    if (!cluster.status) tma_finish();
    return cluster.status;
}
