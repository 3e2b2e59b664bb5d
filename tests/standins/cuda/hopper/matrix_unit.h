/* wgmma and stmatrix. A product reads its operands and writes its sums at the last moment allowed.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct wgmma {
    int n;
    bool half, adds;
    uint64_t descriptors[2];
    bool transposed[2]; /* The instruction's flags: M or N, and not K, runs along a row. */
} wgmma;

void wgmma_reset(void);
void wgmma_fence(void);
void wgmma_start(const wgmma *product, float *sums);
void wgmma_commit(void);
void wgmma_wait(int but);

void store_matrices(uint32_t row, const uint32_t pairs[4]);
