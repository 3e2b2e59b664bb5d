/* roof warm|cold CONFIG: how near `native` comes to its roofline, as a JSON line for each case.
 *
 * A row's peaks are the best seen at any time. Here they are timed in turn with the product, so
 * that whatever slows a shared machine slows both. It checks no results: `gemmscope run` does. */
#include "backend/cpu/peaks.h"
#include "core/stats.h"
#include "hardware/roofline.h"
#include "input/config.h"
#include "measure/rotation.h"
#include "measure/verify/operands.h"

#include <err.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { TURN_NS = 10000000, FEWEST_TURNS = 11, SECONDS = 2 };

typedef struct bench {
    gs_cpu *cpu;
    gs_device_info device;
    gs_cache cache;
    void *provider;
    gs_buffer *stream;
} bench;

typedef struct trial {
    const gs_case *problem;
    gs_gemm gemm;
    gs_rotation rotation;
    gs_buffer *operands[GS_OPERAND_COUNT], *workspace;
    void *plan;
    const gs_peak_loop *loop;
    int64_t set;
} trial;

static gs_error failure;

static void require(gs_status status) {
    if (status != GS_OK) errx(1, "%s", failure.text);
}

static void make_operands(const bench *b, trial *t) {
    gs_product shapes = gs_product_of(&t->gemm);
    if (shapes.a.scales_offset > 0)
        require(gs_fail(&failure, GS_UNSUPPORTED, "it takes no scales"));
    t->rotation = gs_plan_rotation(&shapes, b->cache, &b->device);
    for (gs_operand i = GS_A; i < GS_OPERAND_COUNT; i++) {
        gs_matrix *matrix = gs_matrix_of(&shapes, i);
        require(gs_cpu_allocate(b->cpu, gs_matrix_bytes(matrix), t->rotation.copies[i],
                                &t->operands[i], &failure));
        matrix->data = gs_cpu_address(t->operands[i], 0);
        gs_fill(matrix, &(gs_filling){.kind = i == GS_C ? GS_FILL_POISON : GS_FILL_RANDOM},
                b->cpu->pool);
        require(gs_cpu_replicate(t->operands[i], &failure));
    }
}

/* The one that sets a row's peak. */
static const gs_peak_loop *fastest_loop(gs_cpu *cpu, gs_dtype math) {
    gs_peak peak;
    gs_cpu_peak_tflops(cpu, math, 0.05, &peak);
    for (const gs_peak_loop *loop = gs_peak_loops; loop->name; loop++)
        if (loop->math == math && strcmp(loop->name, peak.basis) == 0) return loop;
    return NULL;
}

static void *operand(const trial *t, gs_operand which) {
    return gs_cpu_address(t->operands[which], t->set % t->rotation.copies[which]);
}

static double time_product_us(trial *t) {
    int64_t start = gs_now_ns();
    int launches = 0;
    for (; launches == 0 || gs_now_ns() - start < TURN_NS; launches++) {
        t->set = (t->set + t->rotation.step) % t->rotation.sets;
        gs_operands operands = {.a = operand(t, GS_A),
                                .b = operand(t, GS_B),
                                .c = operand(t, GS_C),
                                .workspace = t->workspace->data};
        require(gs_native_provider.launch(t->plan, &operands, &failure));
    }
    return 1e6 * gs_seconds_since(start) / launches;
}

/* A warm product has no memory roof, and the stream would cool it. */
static gs_roof time_roof(const bench *b, const trial *t) {
    double gbps = b->cache == GS_CACHE_COLD ? gs_cpu_stream_gbps(b->cpu, b->stream) : INFINITY;
    return gs_roof_of(t->problem, gs_cpu_loop_tflops(b->cpu, t->loop, TURN_NS), gbps, NAN);
}

static void take_turns(const bench *b, trial *t, const char *kernel) {
    gs_series product_us = {0};
    gs_series roof_us = {0};
    time_product_us(t);
    gs_roof before = time_roof(b, t);
    int64_t start = gs_now_ns();
    while (roof_us.count < FEWEST_TURNS || gs_seconds_since(start) < SECONDS) {
        double time_us = time_product_us(t);
        gs_roof after = time_roof(b, t);
        if (!gs_series_add(&product_us, time_us) ||
            !gs_series_add(&roof_us, (before.floor_us + after.floor_us) / 2))
            require(gs_out_of_memory(&failure));
        before = after;
    }
    const gs_case *c = t->problem;
    gs_estimate share = gs_estimate_ratio(&roof_us, &product_us);
    gs_rates rates = gs_rates_of(c, gs_estimate_median(product_us.values, product_us.count).median);
    const char *against = strcmp(before.bound, "memory") == 0 ? "streaming read" : t->loop->name;
    printf("{\"dtype\":\"%s\",\"layout\":\"%s\",\"m\":%ld,\"n\":%ld,\"k\":%ld,\"cache\":\"%s\","
           "\"kernel\":\"%s\",\"tflops\":%g,\"gbps\":%g,\"against\":\"%s\",\"roof\":%g,"
           "\"roof_low\":%g,\"roof_high\":%g}\n",
           gs_dtype_name(c->dtype), gs_layout_name(c->layout), (long)c->m, (long)c->n, (long)c->k,
           gs_cache_names[b->cache], kernel, rates.tflops, rates.gbps, against, share.median,
           share.low, share.high);
    gs_series_free(&product_us);
    gs_series_free(&roof_us);
}

static void measure(const bench *b, const gs_case *problem) {
    trial t = {.problem = problem, .gemm = gs_case_gemm(problem)};
    gs_plan_info info = {0};
    require(gs_native_provider.plan(b->provider, &t.gemm, &info, &t.plan, &failure));
    require(
        gs_cpu_allocate_workspace(b->cpu, (int64_t)info.workspace_bytes, &t.workspace, &failure));
    make_operands(b, &t);
    t.loop = fastest_loop(b->cpu, info.math);
    if (t.loop)
        take_turns(b, &t, info.kernel);
    else
        warnx("%s: this CPU has no known peak", gs_shape_text(problem).text);
    for (gs_operand i = GS_A; i < GS_OPERAND_COUNT; i++)
        gs_cpu_release(t.operands[i]);
    gs_cpu_release(t.workspace);
    gs_native_provider.plan_free(t.plan);
}

int main(int argc, char **argv) {
    if (argc != 3) require(gs_fail(&failure, GS_INVALID, "expected warm or cold, and a config"));
    bench b = {.cache = strcmp(argv[1], "cold") == 0 ? GS_CACHE_COLD : GS_CACHE_WARM};
    gs_sweep sweep = gs_empty_sweep();
    require(gs_read_config(argv[2], &(gs_overrides){0}, warnx, &sweep, &failure));
    gs_device *device = NULL;
    require(gs_cpu_backend.open(&(gs_device_options){.kind = "cpu"}, false, &device, &b.device,
                                &failure));
    b.cpu = gs_cpu_backend.context(device);
    require(gs_native_provider.open(&(gs_target){.context = b.cpu}, &(gs_provider_info){0},
                                    &b.provider, &failure));
    b.stream = gs_cpu_make_stream(b.cpu);
    if (!b.stream) require(gs_out_of_memory(&failure));
    for (size_t i = 0; i < sweep.count; i++)
        measure(&b, &sweep.cases[i]);
    gs_cpu_release(b.stream);
    gs_cpu_backend.close(device);
    gs_sweep_free(&sweep);
    return 0;
}
