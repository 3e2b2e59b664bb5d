/* The product that stands for a contender's kernel, whose own code cannot run here. */
#pragma once

#include "gemm/execute.h"
#include "gpu/work.h"

/* Row-major, as gemmscope/provider.h has it. Each array is for A, B and C. */
typedef struct twin {
    cudaDataType type;
    bool transposed[2];
    int64_t m, n, k, batch;
    uint64_t addresses[3];
    int64_t lds[3], strides[3];
} twin;

/* The work's payload is *job. efficiency is the share of the GPU's peak that it reaches. */
work twin_work(const twin *product, double efficiency, const model *gpu, product_job *job);
