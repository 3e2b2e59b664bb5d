#include "ops/topk/verify.h"

#include "ops/gemm/operands.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { MOST_TASKS = 64, LOGITS_PER_TASK = 1 << 14 };

/* Errors are counted in float32 roundings. A sum of positive terms loses one for each addition that
 * a term passes through, so a kernel must add very many experts in blocks. A fast division is good
 * to 2 ulp, which is 4 roundings, and a reciprocal takes a product as well. */
static const double rounding = 0x1p-24, sum_roundings = 256, division_roundings = 5;

/* An exponential or a weight may be flushed to zero as it nears float32's subnormals. */
static const double flushed = 0x1p-125;

/* For exp(-gap). CUDA's __expf is good to 2 + 1.173 gap ulp, and rounding the gap adds gap. */
static double exp_roundings(double gap) {
    return 2 * (2 + 1.173 * gap) + gap;
}

typedef struct token {
    int64_t experts, topk;
    double *logits;
    bool *chosen;
    const uint32_t *weight_bits;
    const int32_t *indices;
} token;

static gs_status check_written(const token *t, gs_error *err) {
    uint32_t poison = 0x01010101U * (uint32_t)gs_poison_byte(GS_INT32);
    for (int64_t i = 0; i < t->topk; i++)
        if (t->weight_bits[i] == poison || (uint32_t)t->indices[i] == poison)
            return gs_fail(err, GS_WRONG, "%s %" PRId64 " was never written",
                           t->weight_bits[i] == poison ? "weight" : "index", i);
    return GS_OK;
}

/* Logits compare exactly, so the only freedom is among equal ones. */
static gs_status check_choice(const token *t, gs_error *err) {
    memset(t->chosen, 0, (size_t)t->experts * sizeof *t->chosen);
    int32_t last = 0;
    for (int64_t i = 0; i < t->topk; i++) {
        int32_t expert = t->indices[i];
        if (expert < 0 || expert >= t->experts)
            return gs_fail(err, GS_WRONG,
                           "index %" PRId64 " is %d, which is not an expert's number", i, expert);
        if (t->chosen[expert]) return gs_fail(err, GS_WRONG, "expert %d is chosen twice", expert);
        if (i > 0 && t->logits[expert] > t->logits[last])
            return gs_fail(err, GS_WRONG, "expert %d (logit %.9g) comes after expert %d (%.9g)",
                           expert, t->logits[expert], last, t->logits[last]);
        t->chosen[expert] = true;
        last = expert;
    }
    for (int64_t expert = 0; expert < t->experts; expert++)
        if (!t->chosen[expert] && t->logits[expert] > t->logits[last])
            return gs_fail(err, GS_WRONG,
                           "expert %" PRId64 " (logit %.9g) is left out for expert %d (%.9g)",
                           expert, t->logits[expert], last, t->logits[last]);
    return GS_OK;
}

static gs_status check_weights(const token *t, bool renormalize, double *squares, gs_error *err) {
    double largest = t->logits[t->indices[0]];
    double sum = 0;
    double sum_of_errors = 0;
    for (int64_t i = 0; i < (renormalize ? t->topk : t->experts); i++) {
        double gap = largest - t->logits[renormalize ? t->indices[i] : i];
        double term = exp(-gap);
        sum += term;
        sum_of_errors += term * exp_roundings(gap);
    }
    /* A kernel may renormalise a finished softmax, and so divide twice. */
    double shared =
        sum_of_errors / sum + sum_roundings + (renormalize ? 3 : 1) * division_roundings;
    for (int64_t i = 0; i < t->topk; i++) {
        double gap = largest - t->logits[t->indices[i]];
        double reference = exp(-gap) / sum;
        double allowed = reference * (exp_roundings(gap) + shared) * rounding + flushed;
        double weight = gs_bits_float(t->weight_bits[i]);
        if (!(fabs(weight - reference) <= allowed)) /* This way round, NaN fails. */
            return gs_fail(err, GS_WRONG, "expert %d has weight %.9g, not %.9g to within %.2g",
                           t->indices[i], weight, reference, allowed);
        double error = (weight - reference) / fmax(reference, flushed);
        *squares += error * error;
    }
    return GS_OK;
}

typedef struct verdict {
    gs_status status;
    gs_error err;
    double squares;
} verdict;

typedef struct check {
    const gs_product *product;
    bool renormalize;
    int64_t tokens_per_task;
    verdict verdicts[MOST_TASKS];
} check;

static gs_status check_token(const check *job, int64_t number, token *t, verdict *out) {
    const gs_matrix *logits = &job->product->a;
    const gs_matrix *c = &job->product->c;
    gs_dtypes[logits->type].decode(logits->data, number * t->experts, 1, t->experts, t->logits);
    t->weight_bits = (const uint32_t *)c->data + number * t->topk;
    t->indices = (const int32_t *)c->data + (c->rows + number) * t->topk;
    GS_TRY(check_written(t, &out->err));
    GS_TRY(check_choice(t, &out->err));
    return check_weights(t, job->renormalize, &out->squares, &out->err);
}

static void check_part(void *context, int64_t task, int thread) {
    (void)thread;
    check *job = context;
    const gs_matrix *logits = &job->product->a;
    verdict *out = &job->verdicts[task];
    token t = {.experts = logits->cols,
               .topk = job->product->c.cols,
               .logits = malloc((size_t)logits->cols * sizeof(double)),
               .chosen = malloc((size_t)logits->cols * sizeof(bool))};
    out->status = t.logits && t.chosen ? GS_OK : gs_out_of_memory(&out->err);
    int64_t end = gs_min((task + 1) * job->tokens_per_task, logits->rows);
    for (int64_t i = task * job->tokens_per_task; i < end && out->status == GS_OK; i++)
        if ((out->status = check_token(job, i, &t, out)) != GS_OK)
            gs_add_context(&out->err, "token %" PRId64, i);
    free(t.logits);
    free(t.chosen);
}

gs_status gs_verify_topk(const gs_product *product, bool renormalize, gs_pool *pool, double *error,
                         gs_error *err) {
    int64_t tokens = product->a.rows;
    check job = {.product = product,
                 .renormalize = renormalize,
                 .tokens_per_task = gs_max(gs_ceil_div(tokens, MOST_TASKS),
                                           gs_ceil_div(LOGITS_PER_TASK, product->a.cols))};
    int64_t tasks = gs_ceil_div(tokens, job.tokens_per_task);
    gs_pool_run(pool, tasks, check_part, &job);
    double squares = 0;
    for (const verdict *part = job.verdicts; part < job.verdicts + tasks; part++) {
        if (part->status != GS_OK) {
            *err = part->err;
            return part->status;
        }
        squares += part->squares;
    }
    *error = sqrt(squares / (double)(tokens * product->c.cols));
    return GS_OK;
}
