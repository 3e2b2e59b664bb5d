/* A CPU's limits, measured on the threads in use: datasheets do not give the clock under load. */
#include "backend/cpu/memory.h"

#include "base/cgroup.h"
#include "base/text.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

/* A trial is short enough that some trials escape the machine's other work. All threads work to one
 * deadline: with equal amounts of work, the slowest core would set the peak for all. */
enum { TRIAL_NS = 700000, CYCLES_PER_STEP = 100000, CHAIN_LENGTH = 4000 };

/* The buffer is flushed before each read, so it need not be larger than the cache. */
enum { STREAM_BYTES = 96 << 20, STREAMS = 4, STREAM_STEP = 8192 };
enum { STREAM_SKEW = 17 * GS_LINE_BYTES };

/* One trial on all threads at once. Each thread records its own rate. */
typedef struct timed_trial {
    const gs_peak_loop *loop;
    const gs_buffer *buffer;
    int64_t start_ns, length_ns;
    atomic_bool finished;
    double rates[GS_MAX_THREADS];
    double per_cycle[GS_MAX_THREADS]; /* Each rate over its core's clock, in an arbitrary unit. */
} timed_trial;

static void do_nothing(void *context, int64_t task, int thread) {
    (void)context, (void)task, (void)thread;
}

static double run_trial(gs_cpu *cpu, gs_task_fn *task, timed_trial *trial) {
    gs_pool_run(cpu->pool, cpu->topology.threads, do_nothing, NULL); /* Wakes the pool. */
    trial->start_ns = gs_now_ns();
    gs_pool_run(cpu->pool, cpu->topology.threads, task, trial);
    double total = 0;
    for (int i = 0; i < cpu->topology.threads; i++)
        total += trial->rates[i];
    return total;
}

/* A chain of dependent multiplications takes a fixed count of cycles, even on a shared core. */
static double time_chain_ns(void) {
    double least_ns = INFINITY;
    for (int repeat = 0; repeat < 3; repeat++) {
        int64_t start = gs_now_ns();
        uint64_t value = 3;
        for (int i = 0; i < CHAIN_LENGTH; i++) {
            value *= value;
            __asm__ volatile("" : "+r"(value));
        }
        least_ns = fmin(least_ns, (double)(gs_now_ns() - start));
    }
    return least_ns;
}

static void multiply_until_deadline(void *context, int64_t task, int thread) {
    (void)thread;
    timed_trial *trial = context;
    int64_t iterations = CYCLES_PER_STEP / trial->loop->cycles;
    double operations = 0;
    while (gs_now_ns() - trial->start_ns < trial->length_ns) {
        trial->loop->run(iterations);
        operations += (double)iterations * trial->loop->operations;
    }
    trial->rates[task] = operations / gs_seconds_since(trial->start_ns);
    trial->per_cycle[task] = trial->rates[task] * time_chain_ns();
}

static void note_thread_rate(const timed_trial *trial, int thread, gs_arithmetic_peak *best) {
    if (trial->rates[thread] <= best->single_rate) return;
    best->single_rate = trial->rates[thread];
    best->single_per_cycle = trial->per_cycle[thread];
}

static void try_loop(gs_cpu *cpu, const gs_peak_loop *loop, gs_arithmetic_peak *best) {
    timed_trial trial = {.loop = loop, .length_ns = TRIAL_NS};
    double tflops = run_trial(cpu, multiply_until_deadline, &trial) * 1e-12;
    double per_cycle = 0;
    for (int i = 0; i < cpu->topology.threads; i++) {
        per_cycle += trial.per_cycle[i];
        /* Other work may spoil every trial of a lone thread, and too low a rate for one thread
         * would hide that the threads share cores. */
        note_thread_rate(&trial, i, best);
    }
    if (tflops <= best->tflops) return;
    best->tflops = tflops;
    best->loop = loop;
    best->per_cycle = per_cycle;
}

/* The other threads sleep, so that none of them can be sharing this thread's core. */
static void try_loop_on_one_thread(gs_cpu *cpu, const gs_peak_loop *loop,
                                   gs_arithmetic_peak *best) {
    gs_pool_rest(cpu->pool);
    timed_trial trial = {.loop = loop, .start_ns = gs_now_ns(), .length_ns = TRIAL_NS};
    multiply_until_deadline(&trial, 0, 0);
    note_thread_rate(&trial, 0, best);
}

/* The rate of all threads together, divided by a single thread's rate times the number of cores.
 * Rates are per cycle, since the clock may fall when all cores work. */
static double parallel_efficiency(const gs_cpu *cpu, const gs_arithmetic_peak *best) {
    const gs_topology *topology = &cpu->topology;
    if (topology->has_unlike_cores) return 1;
    return best->per_cycle /
           (best->single_per_cycle * (double)gs_min(topology->threads, topology->cores));
}

bool gs_is_full_issue_rate(const gs_peak_loop *loop, double operations_per_cycle) {
    /* A loop of several kinds of instruction has no such simple limit. */
    if (gs_dtypes[loop->math].is_integer &&
        !(loop->needs & (GS_AVX_VNNI | GS_AVX512_VNNI | GS_AMX)))
        return true;
    double slowdown = loop->operations / operations_per_cycle / loop->cycles;
    double excess = slowdown / exp2(round(log2(slowdown)));
    return excess > 0.9 && excess < 1.04;
}

/* Other virtual machines on the cores' SMT siblings slow a lone thread as much as all of them, so
 * the rate is also held against what a free core can issue. A multiplication takes three cycles on
 * nearly every x86 core; where it does not, the tries only go on for longer. */
static bool is_settled(const gs_cpu *cpu, const gs_arithmetic_peak *best) {
    /* A power limit may cost a little even per cycle. */
    const double full_efficiency = 0.93;
    const gs_topology *topology = &cpu->topology;
    if (!(parallel_efficiency(cpu, best) >= full_efficiency)) return false;
    if (!(cpu->features & GS_AVX2) || topology->has_unlike_cores) return true;
    double chain_cycles = 3 * CHAIN_LENGTH,
           cores = (double)gs_min(topology->threads, topology->cores);
    return gs_is_full_issue_rate(best->loop, 1e-9 * best->per_cycle / chain_cycles / cores);
}

static void try_loops(gs_cpu *cpu, gs_dtype math, gs_arithmetic_peak *best) {
    for (const gs_peak_loop *loop = gs_peak_loops;
         (loop = gs_next_peak_loop(cpu->features, math, loop)); loop++)
        try_loop(cpu, loop, best);
    /* Wide vector units power up slowly, so the fastest loop also gets consecutive trials. */
    for (int i = 0; i < 4; i++)
        try_loop(cpu, best->loop, best);
    /* Every loop again, since a narrower one wins if other work has spoilt the widest's trial. */
    for (const gs_peak_loop *loop = gs_peak_loops;
         (loop = gs_next_peak_loop(cpu->features, math, loop)); loop++)
        try_loop_on_one_thread(cpu, loop, best);
}

void gs_cpu_peak_tflops(gs_cpu *cpu, gs_dtype math, double seconds, gs_peak *out) {
    /* Two threads on one core score 0.5. */
    const double min_efficiency = 0.85, retry_s = 1;
    gs_arithmetic_peak *best = &cpu->peaks[math];
    *out = (gs_peak){.rate = NAN};
    /* No loop here uses SME or wide SVE, and too low a peak would make an honest library's results
     * look impossible. */
    if (cpu->features & GS_ARM_BEYOND_NEON) return;
    bool is_first = !best->loop;
    if (is_first) best->loop = gs_next_peak_loop(cpu->features, math, gs_peak_loops);
    if (!best->loop) return;
    int64_t start = gs_now_ns();
    do
        try_loops(cpu, math, best);
    while (gs_seconds_since(start) < seconds);
    /* Sleep and retry: the scheduler favours threads that have slept, and a virtual machine's host
     * may move them to other cores. */
    while (is_first && !is_settled(cpu, best) && gs_seconds_since(start) < retry_s) {
        nanosleep(&(struct timespec){.tv_nsec = 3000000}, NULL);
        try_loops(cpu, math, best);
    }
    double efficiency = parallel_efficiency(cpu, best);
    out->measured = true;
    GS_FORMAT(out->source, "measured");
    if (!(efficiency >= min_efficiency)) {
        GS_FORMAT(out->basis,
                  "the threads got only %.0f%% of their cores, so they share cores with each other "
                  "or with other work",
                  100 * fmax(0, efficiency));
        return;
    }
    out->rate = best->tflops;
    out->headroom = 1.03; /* A clock can run a little faster under a GEMM, which is cooler. */
    GS_FORMAT(out->basis, "%s", best->loop->name);
}

/* Each thread has one copy of the buffer, and is the first to touch it. */
static void touch_chunk(void *context, int64_t task, int thread) {
    (void)thread;
    const gs_buffer *buffer = context;
    memset(buffer->data + task * buffer->stride, 1, (size_t)buffer->stride);
}

/* Reads whole cache lines, in streams that start in different cache sets: each of the two gains 5
 * to 10%. The first thread to finish stops the others, which would otherwise run with less
 * competition for the memory. */
static void read_chunk(void *context, int64_t task, int thread) {
    (void)thread;
    timed_trial *trial = context;
    typedef char vector128 __attribute__((vector_size(16)));
    const char *chunk = trial->buffer->data + task * trial->buffer->stride;
    int64_t length = trial->buffer->stride / STREAMS - STREAM_SKEW;
    int64_t at = 0;
    while (at + STREAM_STEP <= length &&
           !atomic_load_explicit(&trial->finished, memory_order_relaxed))
        for (int64_t end = at + STREAM_STEP; at < end; at += GS_LINE_BYTES)
            for (int stream = 0; stream < STREAMS; stream++)
                for (size_t i = 0; i < GS_LINE_BYTES / sizeof(vector128); i++)
                    (void)((const volatile vector128 *)(chunk + stream * length + at))[i];
    trial->rates[task] = (double)(at * STREAMS) / gs_seconds_since(trial->start_ns);
    trial->finished = true;
}

/* NULL if memory is short. */
static gs_buffer *make_bandwidth_buffer(gs_cpu *cpu) {
    int threads = cpu->topology.threads;
    /* Whole huge pages, so that each chunk lies on its own thread's NUMA node. */
    int64_t chunk = gs_max(1, STREAM_BYTES / GS_HUGE_PAGE / threads) * GS_HUGE_PAGE;
    gs_buffer *buffer = NULL;
    gs_error ignored;
    if (gs_available_bytes("") < 2 * chunk * threads ||
        gs_cpu_allocate(cpu, chunk, threads, &buffer, &ignored) != GS_OK)
        return NULL;
    gs_pool_run(cpu->pool, threads, touch_chunk, buffer);
    return buffer;
}

void gs_cpu_peak_gbps(gs_cpu *cpu, gs_peak *out) {
    *out = (gs_peak){.rate = NAN};
    if (!cpu->bandwidth_buffer) cpu->bandwidth_buffer = make_bandwidth_buffer(cpu);
    if (!cpu->bandwidth_buffer) return;
    gs_cpu_evict(cpu->bandwidth_buffer);
    out->rate = run_trial(cpu, read_chunk, &(timed_trial){.buffer = cpu->bandwidth_buffer}) * 1e-9;
    out->measured = true;
    GS_FORMAT(out->source, "measured");
    GS_FORMAT(out->basis, "streaming read");
}
