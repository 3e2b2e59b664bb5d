/* A cubin to load and to inspect, with real parameter tables. Twins run in its kernels' place. */
#include <mma.h>

using namespace nvcuda::wmma;

extern "C" __global__ void contender(const __nv_bfloat16 *a, const __nv_bfloat16 *b, float *c,
                                     int m, int n, int k, int lda, int ldb, int ldc,
                                     long long stride_a, long long stride_b, long long stride_c,
                                     void *scratch) {
    fragment<matrix_a, 16, 16, 16, __nv_bfloat16, row_major> left;
    fragment<matrix_b, 16, 16, 16, __nv_bfloat16, row_major> right;
    fragment<accumulator, 16, 16, 16, float> sums;
    fill_fragment(sums, 0);
    load_matrix_sync(left, a, lda);
    load_matrix_sync(right, b, ldb);
    mma_sync(sums, left, right, sums);
    store_matrix_sync(c, sums, ldc, mem_row_major);
}

extern "C" __global__ void contender_helper(float *c) {
    *c = 0;
}
