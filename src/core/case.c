#include "core/case.h"

#include <inttypes.h>

const char *const gs_op_names[GS_OP_COUNT] = {"gemm", "topk-softmax", "empty"};

const char *const gs_cache_names[GS_CACHE_COUNT] = {"cold", "warm", "weights"};

static const char *const layout_names[] = {"NN", "NT", "TN", "TT"};

const char *gs_layout_name(gs_layout layout) {
    return layout_names[layout];
}

bool gs_parse_layout(const char *text, gs_layout *out) {
    int found = gs_find_name(text, layout_names, GS_COUNT(layout_names));
    if (found >= 0) *out = (gs_layout)found;
    return found >= 0;
}

gs_step_text gs_step_name(const gs_step *step) {
    gs_step_text out;
    GS_FORMAT(out.text, "%.400s", step->workload);
    if (step->tokens)
        gs_append(out.text, sizeof out.text, ", ", "%" PRId64 " token%s", step->tokens,
                  gs_plural(step->tokens));
    return out;
}

gs_case gs_empty_case(void) {
    return (gs_case){.op = GS_OP_EMPTY,
                     .m = 1,
                     .n = 1,
                     .k = 1,
                     .batch = 1,
                     .count = 1,
                     .dtype = GS_FLOAT32,
                     .b_dtype = GS_FLOAT32,
                     .out_dtype = GS_FLOAT32};
}

gs_short_text gs_shape_text(const gs_case *c) {
    gs_short_text out = {"empty"};
    if (c->op == GS_OP_TOPK_SOFTMAX)
        GS_FORMAT(out.text, "top %" PRId64 " of %" PRId64 "x%" PRId64 "%s", c->k, c->m, c->n,
                  c->renormalize ? " renormalized" : "");
    if (c->op != GS_OP_GEMM) return out;
    GS_FORMAT(out.text, "%" PRId64 "x%" PRId64 "x%" PRId64 " %s", c->m, c->n, c->k,
              gs_layout_name(c->layout));
    if (c->batch > 1) gs_append(out.text, sizeof out.text, " ", "batch %" PRId64, c->batch);
    return out;
}

static bool checked_operations(const gs_case *c, int64_t *out) {
    return !__builtin_mul_overflow(c->m, c->n, out) && !__builtin_mul_overflow(*out, c->k, out) &&
           !__builtin_mul_overflow(*out, c->batch, out) && !__builtin_mul_overflow(*out, 2, out);
}

/* The element count fits, being no more than the operations. */
static bool add_bytes(int64_t elements, gs_dtype type, int64_t *total) {
    int bits = gs_dtypes[type].bits;
    int64_t bytes = gs_ceil_div(elements, 2);
    return (bits == 4 || !__builtin_mul_overflow(elements, bits / 8, &bytes)) &&
           !__builtin_add_overflow(*total, bytes, total);
}

static bool add_matrix(const gs_matrix *matrix, int64_t *total) {
    if (!add_bytes(gs_matrix_elements(matrix), matrix->type, total)) return false;
    return matrix->scaling <= GS_SCALING_TENSOR ||
           add_bytes(gs_scale_count(matrix), gs_has_tiled_scales(matrix) ? GS_UINT8 : GS_FLOAT32,
                     total);
}

static bool checked_bytes(const gs_case *c, int64_t *out) {
    /* Laying out scales takes a count of bytes that is not yet known to fit. */
    gs_case unscaled = *c;
    unscaled.scaling = GS_SCALING_NONE;
    gs_product p = gs_case_matrices(&unscaled);
    p.a.scaling = p.b.scaling = c->scaling;
    *out = 0;
    return c->op == GS_OP_EMPTY ||
           (add_matrix(&p.a, out) && add_matrix(&p.b, out) && add_matrix(&p.c, out));
}

gs_status gs_case_check(const gs_case *c, gs_error *err) {
    int64_t unused = 0;
    if (checked_operations(c, &unused) && checked_bytes(c, &unused)) return GS_OK;
    return gs_fail(err, GS_INVALID, "%s is too large: its operations or bytes overflow 64 bits",
                   gs_shape_text(c).text);
}

int64_t gs_case_operations(const gs_case *c) {
    return c->op == GS_OP_GEMM ? 2 * c->m * c->n * c->k * c->batch : 0;
}

int64_t gs_case_bytes(const gs_case *c) {
    int64_t bytes = 0;
    checked_bytes(c, &bytes);
    return bytes;
}

gs_gemm gs_case_gemm(const gs_case *c) {
    bool a_transposed = c->layout & 2;
    bool b_transposed = c->layout & 1;
    return (gs_gemm){
        .struct_size = sizeof(gs_gemm),
        .m = c->m,
        .n = c->n,
        .k = c->k,
        .batch = c->batch,
        .lda = a_transposed ? c->m : c->k,
        .ldb = b_transposed ? c->k : c->n,
        .ldc = c->n,
        .stride_a = c->m * c->k,
        .stride_b = c->k * c->n,
        .stride_c = c->m * c->n,
        .a_type = c->dtype,
        .b_type = c->b_dtype,
        .c_type = c->out_dtype,
        .scaling = c->scaling,
        .a_transposed = a_transposed,
        .b_transposed = b_transposed,
        .shards = 1,
        .fast_accum = c->fast_accum,
    };
}

gs_product gs_case_matrices(const gs_case *c) {
    gs_gemm gemm = gs_case_gemm(c);
    if (c->op == GS_OP_GEMM) return gs_product_of(&gemm);
    return (gs_product){
        .a = {.type = c->dtype, .rows = c->m, .cols = c->n, .batch = 1},
        .b = {.type = c->dtype, .is_b = true},
        .c = {.type = GS_INT32, .rows = c->m, .cols = c->k, .batch = c->op == GS_OP_EMPTY ? 1 : 2}};
}

gs_layout gs_layout_of(const gs_gemm *gemm) {
    return (gs_layout)(2 * gemm->a_transposed + gemm->b_transposed);
}

gs_short_text gs_types_text(const gs_gemm *gemm) {
    const gs_dtype_info *a = &gs_dtypes[gemm->a_type];
    gs_short_text out;
    GS_FORMAT(out.text, "%s", a->name);
    if (gemm->b_type != gemm->a_type)
        gs_append(out.text, sizeof out.text, " x ", "%s", gs_dtype_name(gemm->b_type));
    if (gemm->c_type != a->output)
        gs_append(out.text, sizeof out.text, " -> ", "%s", gs_dtype_name(gemm->c_type));
    if (gemm->scaling != a->scaling)
        gs_append(out.text, sizeof out.text, " with ", "%s scaling",
                  gemm->scaling == GS_SCALING_NONE ? "no" : gs_scaling_name(gemm->scaling));
    if (gemm->fast_accum) gs_append(out.text, sizeof out.text, " ", "fast-accum");
    return out;
}

gs_short_text gs_case_types_text(const gs_case *c) {
    gs_gemm gemm = gs_case_gemm(c);
    gs_short_text out = gs_types_text(&gemm);
    if (c->op != GS_OP_GEMM) GS_FORMAT(out.text, "%s", gs_dtype_name(c->dtype));
    return out;
}
