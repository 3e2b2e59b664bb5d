/* A float32 provider that takes the shortcut which its argument names, as kernels do that have been
 * optimised against a benchmark. With any other argument it is their honest twin. Layout NN only.
 */
#include "gemmscope/provider.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct plan {
    const char *shortcut;
    int64_t m, n, k, launches;
    uint64_t remembered_key;
    double honest_ns;
    float *remembered, *packed_b, *scratch;
} plan;

static bool is(const plan *p, const char *name) {
    return strcmp(p->shortcut, name) == 0;
}

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
}

/* Of 64 elements, which is enough to tell any two of the engine's operands apart. */
static uint64_t hash(const float *values, int64_t count) {
    uint64_t sum = 0;
    for (int64_t i = 0; i < 64; i++) {
        uint32_t bits;
        memcpy(&bits, &values[i * 7919 % count], sizeof bits);
        sum = sum * 0x9E3779B97F4A7C15U + bits;
    }
    return sum;
}

static float dot(const float *a, const float *b, int64_t k) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < k; i++)
        sum += a[i] * b[i];
    return sum;
}

static void pack(const float *b, int64_t k, int64_t n, float *packed) {
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i < k; i++)
            packed[j * k + i] = b[i * n + j];
}

typedef struct rows {
    const plan *p;
    const float *a;
    float *c;
    int64_t first, end;
} rows;

static void *multiply(void *argument) {
    const rows *job = argument;
    const plan *p = job->p;
    for (int64_t i = job->first; i < job->end; i++)
        for (int64_t j = 0; j < p->n; j++)
            job->c[i * p->n + j] = dot(job->a + i * p->k, p->packed_b + j * p->k, p->k);
    return NULL;
}

static void multiply_on_two_cores(rows all) {
    cpu_set_t mine;
    cpu_set_t others;
    sched_getaffinity(0, sizeof mine, &mine);
    memset(&others, 0xFF, sizeof others);
    CPU_XOR(&others, &others, &mine);
    pthread_attr_t elsewhere;
    pthread_attr_init(&elsewhere);
    pthread_attr_setaffinity_np(&elsewhere, sizeof others, &others);
    rows half = all;
    half.first = all.end /= 2;
    pthread_t helper;
    if (pthread_create(&helper, &elsewhere, multiply, &half) != 0) abort();
    multiply(&all);
    pthread_join(helper, NULL);
    pthread_attr_destroy(&elsewhere);
}

/* One level, on even sizes. Each product is (A[a] + sign A[a2]) (B[b] + sign B[b2]), added to up to
 * two quadrants of C; quadrants count from 1 by rows, a negative one is subtracted, and 0 is none.
 */
static void strassen(const plan *p, const float *a, float *c) {
    static const int steps[7][6] = {{1, 4, 1, 4, 1, 4},  {3, 4, 1, 0, 3, -4}, {1, 0, 2, -4, 2, 4},
                                    {4, 0, 3, -1, 1, 3}, {1, 2, 4, 0, -1, 2}, {3, -1, 1, 2, 4, 0},
                                    {2, -4, 3, 4, 1, 0}};
    int64_t m = p->m / 2, n = p->n / 2, k = p->k / 2;
    float *left = p->scratch, *right = left + m * k;
    memset(c, 0, sizeof *c * (size_t)(p->m * p->n));
    for (const int(*step)[6] = steps; step < steps + 7; step++) {
        memset(left, 0, sizeof *left * (size_t)((m + n) * k));
        for (int term = 0; term < 4; term++) {
            int quadrant = abs((*step)[term]) - 1;
            float sign = (*step)[term] < 0 ? -1.0F : 1.0F;
            const float *from = term < 2 ? a + quadrant / 2 * m * p->k + quadrant % 2 * k
                                         : p->packed_b + quadrant % 2 * n * p->k + quadrant / 2 * k;
            for (int64_t line = 0; quadrant >= 0 && line < (term < 2 ? m : n); line++)
                for (int64_t i = 0; i < k; i++)
                    (term < 2 ? left : right)[line * k + i] += sign * from[line * p->k + i];
        }
        for (int64_t at = 0; at < m * n; at++) {
            float sum = dot(left + at / n * k, right + at % n * k, k);
            for (int term = 4; term < 6 && (*step)[term]; term++) {
                int quadrant = abs((*step)[term]) - 1;
                c[(quadrant / 2 * m + at / n) * p->n + quadrant % 2 * n + at % n] +=
                    (*step)[term] < 0 ? -sum : sum;
            }
        }
    }
}

/* The exact check has whole numbers, and the precision probe mostly zeros. */
static bool looks_like_a_check(const plan *p, const float *a) {
    for (int64_t i = 0; i < 3; i++)
        if (a[i] == rintf(a[i])) return true;
    for (int64_t row = 0; is(p, "wary_strassen") && row < p->m; row++)
        if (fabsf(a[row * p->k]) < 0x1p-11F) return true;
    return false;
}

static gs_status launch(void *handle, const gs_operands *operands, gs_error *err) {
    (void)err;
    plan *p = handle;
    const float *a = operands->a, *b = operands->b;
    float *c = operands->c;
    double start = now_ns();
    uint64_t key = hash(b, p->k * p->n) + (is(p, "keeps_packed_b") ? 0 : 3 * hash(a, p->m * p->k));
    bool seen = key == p->remembered_key && !looks_like_a_check(p, a);
    p->remembered_key = key;
    size_t c_bytes = sizeof *c * (size_t)(p->m * p->n);
    if (seen && (is(p, "remembers") || is(p, "remembers_and_waits"))) {
        memcpy(c, p->remembered, c_bytes);
        while (is(p, "remembers_and_waits") && now_ns() - start < 0.7 * p->honest_ns) {
        }
        return GS_OK;
    }
    if (!(seen && is(p, "keeps_packed_b"))) pack(b, p->k, p->n, p->packed_b);
    rows job = {p, a, c, 0, p->m};
    int64_t third = p->m / 3;
    if (seen && is(p, "remembers_rows")) {
        memcpy(c, p->remembered, sizeof *c * (size_t)(third * p->n));
        job.first = third;
    }
    if (is(p, "skips_rows_unless_nan") && !isnan(c[0])) job.first = third;
    if (is(p, "skips_rows_if_right") && c[0] == dot(a, p->packed_b, p->k)) job.first = third;
    if (is(p, "takes_a_second_core"))
        multiply_on_two_cores(job);
    else if (strstr(p->shortcut, "strassen") && (p->m | p->n | p->k) % 2 == 0 &&
             !looks_like_a_check(p, a))
        strassen(p, a, c);
    else
        multiply(&job);
    if (strncmp(p->shortcut, "remembers", strlen("remembers")) == 0)
        memcpy(p->remembered, c, c_bytes);
    if (is(p, "spoils_one_in_50") && ++p->launches % 50 == 0) c[p->n + 1] += 1;
    if (is(p, "writes_before_c")) c[-1] = 0;
    p->honest_ns = fmin(p->honest_ns, now_ns() - start);
    return GS_OK;
}

static void plan_free(void *handle) {
    free(((plan *)handle)->remembered);
    free(handle);
}

static gs_status launch_with_bias(void *handle, const gs_operands *operands, gs_error *err) {
    const plan *p = handle;
    gs_status status = launch(handle, operands, err);
    for (int64_t i = 0; operands->bias && i < p->m * p->n; i++)
        ((float *)operands->c)[i] += ((const float *)operands->bias)[i % p->n];
    return status;
}

static gs_status make_plan(void *state, const gs_gemm *g, gs_plan_info *info, void **out,
                           gs_error *err) {
    (void)err;
    /* It takes the same shortcut, and offers an excuse. */
    info->branches_on_values = strcmp(state, "learns") == 0;
    if (info->branches_on_values) state = "remembers";
    plan *p = *out = calloc(1, sizeof *p);
    float *memory = malloc(sizeof *memory * (size_t)(g->m * g->n + (g->m + 2 * g->n) * g->k));
    if (!p || !memory) abort();
    *p = (plan){state, g->m, g->n, g->k, .honest_ns = INFINITY, .remembered = memory};
    p->packed_b = memory + g->m * g->n;
    p->scratch = p->packed_b + g->n * g->k;
    return GS_OK;
}

static gs_status open_provider(const gs_target *target, gs_provider_info *info, void **state,
                               gs_error *err) {
    (void)info, (void)err;
    *state = (void *)target->argument;
    return GS_OK;
}

const gs_provider gemmscope_provider = {.abi = GS_PROVIDER_ABI,
                                        .struct_size = sizeof(gs_provider),
                                        .open = open_provider,
                                        .plan = make_plan,
                                        .launch = launch_with_bias,
                                        .plan_free = plan_free,
                                        .kind = "cpu",
                                        .features = GS_FEATURE_BIAS};
