/* Top-k softmax as JAX would hand it to XLA. */
#include "backend/pjrt/executable.h"
#include "backend/pjrt/stablehlo.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

gs_short_text gs_topk_program_name(const gs_case *problem) {
    gs_short_text out;
    GS_FORMAT(out.text, "top%" PRId64 "_%s_%" PRId64 "x%" PRId64 "%s", problem->k,
              gs_dtype_name(problem->dtype), problem->m, problem->n,
              problem->renormalize ? "_renormalized" : "");
    return out;
}

/* exp(x - largest), where largest has a value for each row of x. */
static gs_value write_terms(gs_hlo *hlo, gs_value x, gs_value largest) {
    gs_value gaps = gs_hlo_binary(hlo, "subtract", x, gs_hlo_broadcast(hlo, largest, x.tensor, 2));
    return gs_hlo_unary(hlo, "exponential", gaps);
}

static gs_value write_body(gs_hlo *hlo, const gs_case *c, gs_value logits) {
    gs_value all = gs_hlo_convert(hlo, logits, GS_FLOAT32);
    gs_value top = gs_named_value("top", GS_TENSOR(GS_FLOAT32, c->m, c->k));
    gs_value indices = gs_named_value("indices", GS_TENSOR(GS_INT32, c->m, c->k));
    gs_add(&hlo->text, "    %s, %s = chlo.top_k(%s, k = %" PRId64 ") : %s -> (%s, %s)\n", top.name,
           indices.name, all.name, c->k, GS_TYPE_OF(all), GS_TYPE_OF(top), GS_TYPE_OF(indices));
    /* A slice would be merged with top_k's own, and leave XLA to sort the whole row. */
    gs_value largest = gs_hlo_reduce_rows(hlo, "maximum", top, -INFINITY);
    gs_value terms = write_terms(hlo, top, largest);
    /* Renormalising cancels the sum over all experts. */
    gs_value sum =
        gs_hlo_reduce_rows(hlo, "add", c->renormalize ? terms : write_terms(hlo, all, largest), 0);
    gs_value weights =
        gs_hlo_binary(hlo, "divide", terms, gs_hlo_broadcast(hlo, sum, terms.tensor, 2));
    gs_value halves[] = {gs_hlo_bitcast(hlo, weights, GS_INT32), indices};
    for (size_t i = 0; i < GS_COUNT(halves); i++)
        halves[i] = gs_hlo_reshape(hlo, halves[i], GS_TENSOR(GS_INT32, 1, c->m, c->k));
    return gs_hlo_concatenate(hlo, halves, GS_COUNT(halves), 0);
}

char *gs_write_topk(const gs_case *problem) {
    gs_product matrices = gs_case_matrices(problem);
    gs_value logits = gs_named_value("logits", gs_whole_tensor(&matrices.a, GS_ELEMENTS));
    gs_hlo hlo = {0};
    gs_add(&hlo.text, "module @%s {\n  func.func public @main(%s: %s) -> %s {\n",
           gs_topk_program_name(problem).text, logits.name, GS_TYPE_OF(logits),
           gs_tensor_text(gs_whole_tensor(&matrices.c, GS_ELEMENTS)).text);
    return gs_hlo_return(&hlo, write_body(&hlo, problem, logits));
}

static gs_status topk_plan(void *state, const gs_case *problem, gs_plan_info *info, void **plan,
                           gs_error *err) {
    gs_dtype type = problem->dtype;
    if (type != GS_FLOAT32 && type != GS_BFLOAT16 && type != GS_FLOAT16)
        return gs_fail(err, GS_UNSUPPORTED, "no top-k program for %s logits", gs_dtype_name(type));
    if (problem->n > INT32_MAX)
        return gs_fail(err, GS_UNSUPPORTED, "the experts are too many for an int32 index");
    GS_FORMAT(info->kernel, "top_k");
    info->math = GS_FLOAT32;
    char *text = gs_write_topk(problem);
    gs_status status = gs_compile_op(state, gs_topk_program_name(problem), text, plan, err);
    free(text);
    return status;
}

const gs_operator gs_xla_topk = {topk_plan, gs_execute, gs_executable_free};
