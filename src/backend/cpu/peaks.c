#include "backend/cpu/peaks.h"

#include "backend/cpu/allowance.h"
#include "core/text.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

/* A try is short enough that some escape the machine's other work. Threads do not get equal shares
 * of it but work to one deadline, or the slowest core would set the peak for all. */
enum { TRY_NS = 700000, CYCLES_PER_STEP = 100000 };

/* Flushed before each read, so it need not outgrow the cache. */
enum { STREAM_BYTES = 96 << 20, STREAM_TRIES = 3, STREAMS = 4, STREAM_STEP = 8192 };
enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20, STREAM_SKEW = 17 * CACHE_LINE };

/* All threads at once, each noting how much it gets done in a second. */
typedef struct race {
    const gs_peak_loop *loop;
    const gs_buffer *buffer;
    int64_t start_ns, length_ns;
    atomic_bool over;
    double rates[GS_MAX_THREADS];
} race;

static void do_nothing(void *context, int64_t task, int thread) {
    (void)context, (void)task, (void)thread;
}

static double run_race(gs_cpu *cpu, gs_task_fn *task, race *r) {
    gs_pool_run(cpu->pool, cpu->topology.threads, do_nothing, NULL); /* Wakes the sleepers. */
    r->start_ns = gs_now_ns();
    gs_pool_run(cpu->pool, cpu->topology.threads, task, r);
    double total = 0;
    for (int i = 0; i < cpu->topology.threads; i++)
        total += r->rates[i];
    return total;
}

static void multiply_until_deadline(void *context, int64_t task, int thread) {
    (void)thread;
    race *r = context;
    int64_t iterations = CYCLES_PER_STEP / r->loop->cycles;
    double operations = 0;
    while (gs_now_ns() - r->start_ns < r->length_ns) {
        r->loop->run(iterations);
        operations += (double)iterations * r->loop->operations;
    }
    r->rates[task] = operations / gs_seconds_since(r->start_ns);
}

double gs_cpu_loop_tflops(gs_cpu *cpu, const gs_peak_loop *loop, int64_t ns) {
    return run_race(cpu, multiply_until_deadline, &(race){.loop = loop, .length_ns = ns}) * 1e-12;
}

static void try_loop(gs_cpu *cpu, const gs_peak_loop *loop, const gs_peak_loop **best,
                     gs_peak *peak) {
    double tflops = gs_cpu_loop_tflops(cpu, loop, TRY_NS);
    if (tflops == 0 || tflops <= peak->rate) return;
    peak->rate = tflops;
    *best = loop;
}

void gs_cpu_peak_tflops(gs_cpu *cpu, gs_dtype math, double seconds, gs_peak *out) {
    *out = (gs_peak){.rate = NAN};
    /* No loop here reaches those units, and too low a peak would accuse an honest library. */
    if (cpu->features & GS_ARM_BEYOND_NEON) return;
    const gs_peak_loop *first = gs_next_peak_loop(cpu->features, math, gs_peak_loops);
    if (!first) return;
    const gs_peak_loop *best = first;
    int64_t start = gs_now_ns();
    do {
        for (const gs_peak_loop *loop = first; loop;
             loop = gs_next_peak_loop(cpu->features, math, loop + 1))
            try_loop(cpu, loop, &best, out);
        /* Wide units power up slowly, so the leader also gets tries in a row. */
        for (int i = 0; i < 4; i++)
            try_loop(cpu, best, &best, out);
    } while (gs_seconds_since(start) < seconds);
    out->measured = true;
    out->headroom = 1.03; /* A clock can run a little faster under a GEMM, which is cooler. */
    GS_FORMAT(out->source, "measured");
    GS_FORMAT(out->basis, "%s", best->name);
}

/* Each thread has one copy of the buffer, and is the first to touch it. */
static void touch_share(void *context, int64_t task, int thread) {
    (void)thread;
    const gs_buffer *buffer = context;
    memset(buffer->data + task * buffer->stride, 1, (size_t)buffer->stride);
}

/* It reads whole lines, and its streams start in different cache sets: each is worth 5 to 10%. The
 * first thread to finish stops the others, which would have the memory to themselves. */
static void read_share(void *context, int64_t task, int thread) {
    (void)thread;
    race *r = context;
    typedef char piece __attribute__((vector_size(16)));
    const char *share = r->buffer->data + task * r->buffer->stride;
    int64_t length = r->buffer->stride / STREAMS - STREAM_SKEW;
    int64_t at = 0;
    while (at + STREAM_STEP <= length && !atomic_load_explicit(&r->over, memory_order_relaxed))
        for (int64_t end = at + STREAM_STEP; at < end; at += CACHE_LINE)
            for (int stream = 0; stream < STREAMS; stream++)
                for (size_t i = 0; i < CACHE_LINE / sizeof(piece); i++)
                    (void)((const volatile piece *)(share + stream * length + at))[i];
    r->rates[task] = (double)(at * STREAMS) / gs_seconds_since(r->start_ns);
    r->over = true;
}

gs_buffer *gs_cpu_make_stream(gs_cpu *cpu) {
    int threads = cpu->topology.threads;
    /* Whole huge pages, so that each share lies on its own thread's NUMA node. */
    int64_t share = gs_max(1, STREAM_BYTES / HUGE_PAGE / threads) * HUGE_PAGE;
    gs_buffer *buffer = NULL;
    gs_error ignored;
    if (gs_available_bytes("") < 2 * share * threads ||
        gs_cpu_allocate(cpu, share, threads, &buffer, &ignored) != GS_OK)
        return NULL;
    gs_pool_run(cpu->pool, threads, touch_share, buffer);
    return buffer;
}

double gs_cpu_stream_gbps(gs_cpu *cpu, gs_buffer *stream) {
    gs_cpu_evict(stream);
    return run_race(cpu, read_share, &(race){.buffer = stream}) * 1e-9;
}

void gs_cpu_peak_gbps(gs_cpu *cpu, gs_peak *out) {
    *out = (gs_peak){.rate = NAN};
    gs_buffer *stream = gs_cpu_make_stream(cpu);
    if (!stream) return;
    for (int i = 0; i < STREAM_TRIES; i++)
        out->rate = fmax(out->rate, gs_cpu_stream_gbps(cpu, stream));
    gs_cpu_release(stream);
    out->measured = true;
    GS_FORMAT(out->source, "measured");
    GS_FORMAT(out->basis, "streaming read");
}
