/* OpenBLAS, made slower by SLOWED_PERCENT of its own time: the regression that `make bench-gate`
 * plants. */
#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>

typedef void sgemm_fn(int, int, int, int, int, int, float, const float *, int, const float *, int,
                      float, float *, int);

static sgemm_fn *real_sgemm;
static double extra_share;

__attribute__((constructor)) static void start(void) {
    const char *percent = getenv("SLOWED_PERCENT");
    void *openblas = dlopen("libopenblas.so.0", RTLD_NOW);
    extra_share = percent ? strtod(percent, NULL) / 100 : 0;
    if (!openblas) abort();
    real_sgemm = (sgemm_fn *)dlsym(openblas, "cblas_sgemm");
}

static double now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void cblas_sgemm(int order, int trans_a, int trans_b, int m, int n, int k, float alpha,
                 const float *a, int lda, const float *b, int ldb, float beta, float *c, int ldc) {
    double start_s = now_s();
    real_sgemm(order, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
    double end_s = start_s + (now_s() - start_s) * (1 + extra_share);
    while (now_s() < end_s) {
    }
}
