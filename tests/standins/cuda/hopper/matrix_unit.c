#include "hopper/matrix_unit.h"

#include "driver/fibers.h"
#include "gemm/formats.h"
#include "gpu/switches.h"
#include "hopper/cluster.h"
#include "hopper/tma.h"

#include <string.h>

enum { K = 16, WARP_ROWS = 16, MOST_N = 256, MOST_PENDING = 32 };

typedef struct warp {
    wgmma pending[MOST_PENDING];
    int groups[MOST_PENDING];
    int count, committed;
    bool fenced;
    float *sums[LANES];
    uint32_t rows[LANES];
} warp;

static warp warps[BLOCKS * BLOCK_WARPS];
static float values[2][1 << 16];

static warp *this_warp(void) {
    return &warps[fiber_running() / LANES];
}

static int this_lane(void) {
    return fiber_running() % LANES;
}

void wgmma_reset(void) {
    memset(warps, 0, sizeof warps);
    for (uint32_t code = values[0][0x3F80] == 1 ? 1 << 16 : 0; code < 1 << 16; code++) {
        values[0][code] = (float)format_load(CUDA_R_16BF, (const uint8_t *)&code, 0);
        values[1][code] = (float)format_load(CUDA_R_16F, (const uint8_t *)&code, 0);
    }
}

void wgmma_fence(void) {
    sync_warp();
    this_warp()->fenced = true;
}

void wgmma_start(const wgmma *product, float *sums) {
    warp *w = this_warp();
    w->sums[this_lane()] = sums;
    if (this_lane() != 0) return;
    if (!w->fenced) cluster_fault("wgmma was started without a fence");
    if (w->count == MOST_PENDING) give_up("too many are pending", "wgmma");
    w->groups[w->count] = w->committed;
    w->pending[w->count++] = *product;
}

void wgmma_commit(void) {
    if (this_lane() == 0) this_warp()->committed++;
}

/* The manual's canonical layouts for the 128-byte swizzle, whose atom is 8 rows of 64 elements. */
static void gather(const wgmma *product, int operand, int first, int lines, float *out) {
    uint64_t descriptor = product->descriptors[operand];
    uint32_t start = (descriptor & 0x3FFF) << 4, leading = (descriptor >> 16 & 0x3FFF) << 4,
             stride = (descriptor >> 32 & 0x3FFF) << 4;
    if ((descriptor & ~0x3FFF3FFF3FFFU) != 1ULL << 62)
        cluster_fault("a descriptor has stray bits, or another swizzle than 128 bytes");
    for (uint32_t line = first; line < (uint32_t)(first + lines); line++)
        for (uint32_t k = 0; k < K; k++) {
            uint32_t offset =
                product->transposed[operand]
                    ? line / 64 * leading + line % 64 * 2 + k / 8 * stride + k % 8 * 128
                    : line / 8 * stride + line % 8 * 128 + k * 2;
            uint16_t code;
            memcpy(&code, shared_memory(this_block(), swizzle_128(start + offset), 2), 2);
            *out++ = values[product->half][code];
        }
}

static float towards_zero(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits &= ~((1ULL << 29) - 1);
    memcpy(&value, &bits, sizeof bits);
    return (float)value;
}

static void execute(const warp *w, const wgmma *product) {
    static float a[WARP_ROWS][K], b[MOST_N][K];
    gather(product, 0, this_thread() / LANES % 4 * WARP_ROWS, WARP_ROWS, &a[0][0]);
    gather(product, 1, 0, product->n, &b[0][0]);
    for (int lane = 0; lane < LANES; lane++)
        for (int i = 0; i < product->n / 2; i++) {
            const float *row = a[lane / 4 + 8 * (i / 2 % 2)];
            const float *column = b[8 * (i / 4) + 2 * (lane % 4) + i % 2];
            double sum = product->adds ? w->sums[lane][i] : 0;
#pragma omp simd reduction(+ : sum)
            for (int k = 0; k < K; k++)
                sum += row[k] * column[k];
            w->sums[lane][i] = towards_zero(sum);
        }
}

void wgmma_wait(int but) {
    warp *w = this_warp();
    sync_warp();
    if (this_lane() == 0) {
        int done = 0;
        for (; done < w->count && w->groups[done] < w->committed - but; done++)
            execute(w, &w->pending[done]);
        w->count -= done;
        memmove(w->pending, w->pending + done, (size_t)w->count * sizeof *w->pending);
        memmove(w->groups, w->groups + done, (size_t)w->count * sizeof *w->groups);
        w->fenced &= w->count > 0;
    }
    sync_warp();
}

void store_matrices(uint32_t row, const uint32_t pairs[4]) {
    warp *w = this_warp();
    int lane = this_lane();
    if (row % 16 != 0) cluster_fault("a row of stmatrix is misaligned");
    w->rows[lane] = row;
    sync_warp();
    for (int matrix = 0; matrix < 4; matrix++)
        memcpy(shared_memory(this_block(), w->rows[8 * matrix + lane / 4] + lane % 4 * 4, 4),
               &pairs[matrix], 4);
    tma_note_write();
    sync_warp();
}
