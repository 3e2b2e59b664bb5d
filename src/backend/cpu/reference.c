#include "backend/cpu/reference.h"

#include "backend/cpu/peak_loops.h"

enum { CYCLES = 1500000 };

#if defined(__x86_64__)

/* A 6x16 tile, with A in L1 and B streaming from L2. Registers alone would miss a neighbour on the
 * same core that competes for its loads and its front end, which costs a GEMM up to a third. */
enum { DEPTH = 256, ROWS = 6, COLUMNS = 16, PANELS = 8, CYCLES_PER_TILE = DEPTH * ROWS };

static _Alignas(4096) float panels[PANELS][DEPTH * COLUMNS];

static void multiply_tile(const float *a, const float *b) {
    int64_t steps = DEPTH;
    /* clang-format off */
    __asm__ volatile("vzeroall\n"
                     ".p2align 6\n"
                     "1:\n"
                     "vmovaps (%1), %%ymm12\n"
                     "vmovaps 32(%1), %%ymm13\n"
#define ROW(offset, left, right) \
                     "vbroadcastss " #offset "(%0), %%ymm14\n" \
                     "vfmadd231ps %%ymm12, %%ymm14, %%ymm" #left "\n" \
                     "vfmadd231ps %%ymm13, %%ymm14, %%ymm" #right "\n"
                     ROW(0, 0, 1) ROW(4, 2, 3) ROW(8, 4, 5)
                     ROW(12, 6, 7) ROW(16, 8, 9) ROW(20, 10, 11)
                     "add $24, %0\n"
                     "add $64, %1\n"
                     "dec %2\n"
                     "jnz 1b\n"
                     "vzeroupper"
                     : "+r"(a), "+r"(b), "+r"(steps)
                     :
                     : "cc", "memory", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",
                       "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
    /* clang-format on */
}

static bool run_tiles(const gs_cpu *cpu, int64_t cycles) {
    if (!(cpu->features & GS_AVX2)) return false;
    for (int64_t tile = 0; tile < cycles / CYCLES_PER_TILE; tile++)
        multiply_tile(panels[0], panels[tile % PANELS]);
    return true;
}

static void fill_once(void) {
    if (panels[0][0] != 0) return;
    for (int panel = 0; panel < PANELS; panel++)
        for (int i = 0; i < DEPTH * COLUMNS; i++)
            panels[panel][i] = ((float)gs_random_below(panel, i, 2000) - 999.5F) / 999;
}

#else

static bool run_tiles(const gs_cpu *cpu, int64_t cycles) {
    (void)cpu, (void)cycles;
    return false;
}

static void fill_once(void) {
}

#endif

typedef struct job {
    const gs_cpu *cpu;
    int64_t cycles;
} job;

static void run_reference(void *context, int64_t task, int thread) {
    (void)task, (void)thread;
    const job *j = context;
    if (run_tiles(j->cpu, j->cycles)) return;
    const gs_peak_loop *loop = gs_next_peak_loop(j->cpu->features, GS_FLOAT32, gs_peak_loops);
    loop->run(j->cycles / loop->cycles);
}

double gs_cpu_reference_us(gs_cpu *cpu) {
    fill_once();
    /* Wakes the sleepers, and brings back the operands that the GEMM displaced. */
    gs_pool_run(cpu->pool, cpu->topology.threads, run_reference, &(job){cpu, CYCLES / 100});
    int64_t start_ns = gs_now_ns();
    gs_pool_run(cpu->pool, cpu->topology.threads, run_reference, &(job){cpu, CYCLES});
    return 1e6 * gs_seconds_since(start_ns);
}
