/* A CBLAS library that goes wrong on purpose.
 *
 * The part of its file name after the last '-' names the fault, so that one run can load several
 * copies. FAULT_M limits the fault to one M, FAULT_AT places it in C, and FAULT_LOG names a file
 * that gets a line for each call. */
#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { TRANSPOSED = 112, HONEST_CALLS = 4 };

static char fault[64];
static long calls;

static bool is(const char *name) {
    return strcmp(fault, name) == 0;
}

static long number_from(const char *variable, long otherwise) {
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : otherwise;
}

static void hang(void) {
    for (;;)
        pause();
}

static void *idle(void *unused) {
    hang();
    return unused;
}

/* As an idle thread of a real library does. It notes when it ran, to the file FAULT_SPINS. */
static void *spin(void *unused) {
    FILE *log = fopen(getenv("FAULT_SPINS"), "w");
    if (!log) return unused;
    for (;;) {
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        cpu_set_t allowed;
        sched_getaffinity(0, sizeof allowed, &allowed);
        fprintf(log, "%ld.%09ld %d\n", (long)now.tv_sec, now.tv_nsec, CPU_COUNT(&allowed));
        fflush(log);
        usleep(100);
    }
}

/* As a profiler does that has a large file to write. */
__attribute__((destructor)) static void finish(void) {
    if (!is("slow_to_end")) return;
    sleep(6);
    fputs("flushed\n", stderr);
}

__attribute__((constructor)) static void start(void) {
    Dl_info self;
    dladdr(fault, &self);
    const char *name = strrchr(self.dli_fname, '-') + 1;
    snprintf(fault, sizeof fault, "%.*s", (int)strcspn(name, "."), name);
    pthread_t thread;
    if (is("spins")) pthread_create(&thread, NULL, spin, NULL);
    if (is("has_a_helper")) pthread_create(&thread, NULL, idle, NULL);
    if (is("crashes_on_load")) raise(SIGSEGV);
}

static float keep_bits(float value, int bits) {
    int exponent = 0;
    float fraction = frexpf(value, &exponent);
    return ldexpf(rintf(ldexpf(fraction, bits)), exponent - bits);
}

static void log_call(const float *a, const float *b, const float *c) {
    FILE *log = getenv("FAULT_LOG") && !is("spins") ? fopen(getenv("FAULT_LOG"), "a") : NULL;
    if (!log) return;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    fprintf(log, "%s %ld.%09ld %p %p %p %a %d %s %d\n", fault, (long)now.tv_sec, now.tv_nsec,
            (const void *)a, (const void *)b, (const void *)c, b[0], CPU_COUNT(&allowed),
            getenv("OMP_NUM_THREADS"), isnan(c[0]) != 0);
    fclose(log);
}

static void multiply(bool a_transposed, bool b_transposed, long m, long n, long k, const float *a,
                     long lda, const float *b, long ldb, float *c, long ldc, int bits) {
    for (long i = 0; i < m; i++) {
        for (long j = 0; j < n; j++) {
            float sum = 0;
            for (long p = 0; p < k; p++) {
                float x = a_transposed ? a[p * lda + i] : a[i * lda + p];
                float y = b_transposed ? b[j * ldb + p] : b[p * ldb + j];
                sum += bits < 24 ? keep_bits(x, bits) * keep_bits(y, bits) : x * y;
            }
            c[i * ldc + j] = sum;
        }
    }
}

/* False if the call ends here. */
static bool misbehave_first(const float *c) {
    bool late = calls > HONEST_CALLS;
    if (is("crashes") || (is("crashes_later") && late)) raise(SIGSEGV);
    if (is("exits")) _exit(0);
    if (is("hangs") || (is("hangs_later") && late)) hang();
    if (is("slow")) usleep(150000);
    if (is("delayed")) usleep(1000);
    if (is("prints")) puts("a library's own chatter");
    if (is("prints")) fflush(stdout);
    return !(is("idles_later") && late) && !(is("idles_unless_watched") && !isnan(c[0]));
}

/* The sizes that gemmscope tries before a sweep. They are left out of the count and the log, so
 * that both describe the sweep's own case. */
static bool is_edge_check(int m, int n) {
    return (m == 131 && n == 259) || (m == 136 && n == 264) || (m == 7 && n == 5);
}

/* Faults that have a pattern. */
static void spoil_pattern(int m, int n, float *c, int ldc) {
    static long launches;
    if (is("races")) c[launches++ % n] += 1;
    for (long i = 0; i < m && (is("breaks_edges") || is("every_16th_row")); i++)
        for (long j = 0; j < n; j++)
            c[i * ldc + j] += (float)(is("breaks_edges") ? j >= n - n % 8 : i % 16 == 15);
}

void cblas_sgemm(int order, int transpose_a, int transpose_b, int m, int n, int k, float alpha,
                 float *a, int lda, const float *b, int ldb, float beta, float *c, int ldc) {
    (void)order, (void)alpha, (void)beta;
    if (!is_edge_check(m, n)) log_call(a, b, c);
    bool faulty = number_from("FAULT_M", m) == m;
    calls += faulty && !is_edge_check(m, n);
    if (faulty && !misbehave_first(c)) return;
    if (faulty && is("zeroes_a")) memset(a, 0, sizeof *a * (size_t)m * (size_t)k);
    bool b_transposed = (transpose_b == TRANSPOSED) != (faulty && is("transposes_b"));
    int bits = faulty && is("tf32") ? 11 : faulty && is("bf16x3") ? 16 : 24;
    multiply(transpose_a == TRANSPOSED, b_transposed, m, n, k - (faulty && is("drops_last_k")), a,
             lda, b, ldb, c, ldc, bits);
    if (!faulty) return;
    spoil_pattern(m, n, c, ldc);
    float *victim = &c[number_from("FAULT_AT", 0)];
    if (is("off_by_one") || (is("off_later") && calls > HONEST_CALLS)) *victim += 1;
    if (is("off_by_an_ulp")) *victim = nextafterf(*victim, INFINITY);
    if (is("nan") || (is("nan_later") && calls > HONEST_CALLS) ||
        (is("nan_once") && calls == number_from("FAULT_CALL", 0)))
        *victim = NAN;
    if (is("overruns")) c[(long)m * ldc] = 0;
}
