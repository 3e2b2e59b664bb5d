#include "gemm/twin.h"

#include "gemm/candidates.h"

/* A row-major matrix is its own transpose in column-major order. */
static operand operand_of(const twin *t, int which, int64_t rows, int64_t cols) {
    bool transposed = which < 2 && t->transposed[which];
    return (operand){.address = t->addresses[which],
                     .rows = transposed ? rows : cols,
                     .cols = transposed ? cols : rows,
                     .ld = t->lds[which],
                     .stride = t->strides[which],
                     .type = t->type,
                     .op = transposed ? CUBLAS_OP_T : CUBLAS_OP_N,
                     .batch = (int32_t)t->batch};
}

work twin_work(const twin *t, double efficiency, const model *gpu, product_job *job) {
    operand c = operand_of(t, 2, t->m, t->n);
    problem p = {.of = {operand_of(t, 1, t->k, t->n), operand_of(t, 0, t->m, t->k), c, c},
                 .alpha = 1,
                 .compute = CUBLAS_COMPUTE_32F,
                 .scale_type = CUDA_R_32F};
    *job = (product_job){.recipe = {p, SUM_TRUNCATING, 1, CUDA_R_32F, t->type == CUDA_R_32F, t->k}};
    return (work){
        .type = CU_GRAPH_NODE_TYPE_KERNEL,
        .cost_ns = candidate_cost_ns(&(candidate){.splits = 2, .efficiency = efficiency}, &p, gpu),
        .run = execute_product,
        .payload = job,
        .payload_bytes = sizeof *job};
}
