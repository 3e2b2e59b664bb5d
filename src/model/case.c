#include "model/case.h"

#include <inttypes.h>

const char *gs_add_step_name(gs_string *text, const gs_step *step) {
    gs_add(text, "%s", step->workload);
    if (step->tokens) gs_add(text, ", %" PRId64 " token%s", step->tokens, gs_plural(step->tokens));
    return gs_text(text);
}

gs_case gs_make_case(gs_dtype type, int64_t m, int64_t n, int64_t k) {
    gs_case c = {.m = m, .n = n, .k = k, .count = 1, .dtype = type};
    for (gs_axis axis = 0; axis < GS_AXES; axis++)
        if (gs_case_axes[axis].role && !gs_case_axes[axis].required && axis != GS_AXIS_DTYPE)
            gs_set_axis_value(&c, axis, gs_axis_default(&c, axis));
    return c;
}

gs_case gs_empty_case(void) {
    gs_case c = gs_make_case(GS_FLOAT32, 1, 1, 1);
    c.op = GS_OP_EMPTY;
    return c;
}

gs_short_text gs_shape_text(const gs_case *c) {
    return gs_ops[c->op].shape_text(c);
}

void gs_append_shape_details(const gs_case *c, gs_short_text *name) {
    for (gs_axis axis = GS_AXIS_BATCH; axis < GS_AXES; axis++) {
        const gs_axis_info *about = &gs_case_axes[axis];
        bool is_named =
            gs_axis_is_set(c, axis) || (axis == GS_AXIS_GROUPS && c->op == GS_OP_GROUPED_GEMM);
        if (about->role == GS_ROLE_SHAPE && about->phrase && axis != GS_AXIS_LAYOUT && is_named)
            gs_append(name->text, sizeof name->text, " ", "%s", gs_axis_phrase(c, axis).text);
    }
}

static bool checked_product(const int64_t *factors, size_t count) {
    int64_t product = 1;
    for (size_t i = 0; i < count; i++)
        if (__builtin_mul_overflow(product, factors[i], &product)) return false;
    return true;
}

/* Whether the operations, and the elements of every operand with its padding, can be counted. */
static bool can_be_counted(const gs_case *c) {
    const int64_t operations[] = {2, c->m, c->n, c->k, c->batch};
    const int64_t stored_rows[] = {c->layout & 2 ? c->k : c->m, c->layout & 1 ? c->n : c->k, c->m};
    bool fits = checked_product(operations, GS_COUNT(operations));
    for (gs_operand i = GS_A; i <= GS_C && fits; i++) {
        /* 16 bytes for each element leave room for any scales. */
        bool is_larger = c->padding[i] > 0 || c->op == GS_OP_GROUPED_GEMM;
        int64_t factors[] = {0, stored_rows[i], c->batch, i == GS_B ? c->routing.groups : 1, 16};
        fits =
            !is_larger || (!__builtin_add_overflow(gs_row_length(c, i), c->padding[i], factors) &&
                           checked_product(factors, GS_COUNT(factors)));
    }
    return fits;
}

static bool add_bytes(int64_t elements, gs_dtype type, int64_t *total) {
    int64_t bytes = gs_bytes_of(type, elements);
    return bytes < INT64_MAX && !__builtin_add_overflow(*total, bytes, total);
}

static bool add_matrix(const gs_matrix *matrix, int64_t *total) {
    if (!add_bytes(gs_matrix_elements(matrix), matrix->type, total)) return false;
    return matrix->scaling <= GS_SCALING_TENSOR ||
           (add_bytes(gs_scale_count(matrix), gs_scale_type(matrix), total) &&
            (!matrix->group_size || add_bytes(gs_scale_count(matrix), matrix->type, total)));
}

bool gs_takes_its_scaling(const gs_case *c) {
    return gs_takes_scaling(c->dtype, c->scaling) ||
           (c->scaling != GS_SCALING_NONE && gs_takes_scaling(c->b_dtype, c->scaling));
}

/* An input whose type cannot take the case's scaling gets the usual scaling of its type, as MXFP4
 * weights beside bfloat16 activations do. */
static gs_scaling scaling_of(const gs_case *c, gs_operand input) {
    gs_dtype type = input == GS_A ? c->dtype : c->b_dtype;
    if (input == GS_B && gs_row_shows_axis(c, GS_AXIS_GROUP_SIZE) && c->group_size)
        return GS_SCALING_GROUP;
    return gs_takes_scaling(type, c->scaling) ? c->scaling : gs_dtypes[type].scaling;
}

int64_t gs_case_groups_hit(const gs_case *c) {
    return c->op == GS_OP_GROUPED_GEMM ? gs_count_groups_hit(&c->routing, c->m) : 1;
}

/* The matrices as far as a launch reads or writes them. */
static gs_product sized_matrices(const gs_case *c) {
    if (!gs_is_gemm(c)) return gs_case_matrices(c);
    /* Laying out the scales would need a count of bytes, which may yet overflow. */
    gs_gemm unscaled = gs_case_gemm(c);
    unscaled.scaling = GS_SCALING_NONE;
    if (unscaled.groups) unscaled.groups = gs_case_groups_hit(c);
    gs_product p = gs_product_of(&unscaled);
    p.a.scaling = scaling_of(c, GS_A);
    p.b.scaling = scaling_of(c, GS_B);
    if (p.b.scaling == GS_SCALING_GROUP) p.b.group_size = c->group_size;
    return p;
}

static bool checked_bytes(const gs_case *c, int64_t *out) {
    gs_product p = sized_matrices(c);
    *out = 0;
    return !gs_has_operands(c) ||
           (add_matrix(&p.a, out) && add_matrix(&p.b, out) && add_matrix(&p.c, out) &&
            add_matrix(&p.bias, out) && (c->beta == 0 || add_matrix(&p.c, out)));
}

gs_status gs_case_check(const gs_case *c, gs_error *err) {
    int64_t unused = 0;
    if (can_be_counted(c) && checked_bytes(c, &unused)) return GS_OK;
    return gs_fail(err, GS_INVALID, "%s is too large: its operations or bytes overflow 64 bits",
                   gs_shape_text(c).text);
}

bool gs_resize_case(const gs_case *c, int64_t m, int64_t n, int64_t k, gs_case *out) {
    gs_error ignored;
    *out = *c;
    out->m = m, out->n = n, out->k = k;
    if (c->group_size == c->k) out->group_size = k; /* One scale for a whole channel. */
    return gs_is_gemm(c) && (m == c->m || !c->routing.listed_rows) &&
           gs_ops[c->op].complete(out, &ignored) == GS_OK && gs_case_check(out, &ignored) == GS_OK;
}

int64_t gs_case_operations(const gs_case *c) {
    return gs_is_gemm(c) ? 2 * c->m * c->n * c->k * c->batch : 0;
}

int64_t gs_case_bytes(const gs_case *c) {
    int64_t bytes = 0;
    checked_bytes(c, &bytes);
    return bytes;
}

int64_t gs_operand_bytes(const gs_case *c, gs_operand operand) {
    gs_product p = sized_matrices(c);
    int64_t bytes = 0;
    add_matrix(gs_matrix_of(&p, operand), &bytes);
    return bytes;
}

gs_gemm gs_case_gemm(const gs_case *c) {
    gs_gemm gemm = {
        .struct_size = sizeof(gs_gemm),
        .m = c->m,
        .n = c->n,
        .k = c->k,
        .batch = c->batch,
        .lda = gs_axis_stride(c, GS_AXIS_LDA),
        .ldb = gs_axis_stride(c, GS_AXIS_LDB),
        .ldc = gs_axis_stride(c, GS_AXIS_LDC),
        .a_type = c->dtype,
        .b_type = c->b_dtype,
        .c_type = c->out_dtype,
        .scaling =
            gs_is_gemm(c) && gs_is_weight_only(c->dtype, c->b_dtype) && gs_takes_its_scaling(c)
                ? scaling_of(c, GS_B)
                : c->scaling,
        .a_transposed = c->layout & 2,
        .b_transposed = c->layout & 1,
        .shards = 1,
        .fast_accum = c->fast_accum,
        .alpha = c->alpha,
        .beta = c->beta,
        .activation = c->activation,
        .bias = c->bias,
        .packed = c->packed,
        .act_quant = c->act_quant,
        .groups = c->op == GS_OP_GROUPED_GEMM ? c->routing.groups : 0,
    };
    gemm.stride_a = (gemm.a_transposed ? c->k : c->m) * gemm.lda;
    gemm.stride_b = (gemm.b_transposed ? c->n : c->k) * gemm.ldb;
    gemm.stride_c = c->m * gemm.ldc;
    if (gemm.scaling == GS_SCALING_GROUP) gemm.group_size = c->group_size;
    return gemm;
}

bool gs_is_padded(const gs_gemm *g) {
    int64_t cols = g->activation == GS_SWIGLU ? g->n / 2 : g->n;
    return g->lda != (g->a_transposed ? g->m : g->k) || g->ldb != (g->b_transposed ? g->k : g->n) ||
           g->ldc != cols ||
           (g->batch > 1 && (g->stride_a != g->m * g->k || g->stride_b != g->k * g->n ||
                             g->stride_c != g->m * cols));
}

bool gs_has_scaled_weights(const gs_gemm *gemm) {
    return gs_is_weight_type(gemm->b_type) ||
           (gs_is_weight_only(gemm->a_type, gemm->b_type) && gemm->scaling > GS_SCALING_TENSOR);
}

gs_status gs_check_features(const gs_provider *provider, const gs_gemm *gemm, gs_error *err) {
    /* Each new field of gs_gemm, and each new value of its enums, needs a bit and a row here. */
#define FEATURE(name) GS_FEATURE_##name, "GS_FEATURE_" #name
    const struct {
        uint64_t bit;
        const char *name, *description;
        bool is_needed;
    } features[] = {
        {FEATURE(TRANSPOSED), "a transposed operand", gemm->a_transposed || gemm->b_transposed},
        {FEATURE(BATCH), "a batch", gemm->batch > 1},
        {FEATURE(MIXED_TYPES), "A and B of different types", gemm->a_type != gemm->b_type},
        {FEATURE(SCALES), "row or block scales",
         gemm->scaling > GS_SCALING_TENSOR && !gs_has_scaled_weights(gemm)},
        {FEATURE(FAST_ACCUM), "fast accumulation", gemm->fast_accum},
        {FEATURE(SHARDS), "shards on several devices", gemm->shards > 1},
        {FEATURE(PADDING), "padded operands", gs_is_padded(gemm)},
        {FEATURE(WEIGHT_ONLY), "quantised weights", gs_has_scaled_weights(gemm)},
        {FEATURE(ALPHA_BETA), "alpha or beta", gemm->alpha != 1 || gemm->beta != 0},
        {FEATURE(BIAS), "a bias", gemm->bias},
        {FEATURE(ACTIVATION), "an activation", gemm->activation != GS_ACTIVATION_NONE},
        {FEATURE(GROUPS), "groups", gemm->groups > 0},
    };
#undef FEATURE
    bool has_field =
        provider->struct_size >= offsetof(gs_provider, features) + sizeof provider->features;
    uint64_t known =
        has_field && provider->features ? provider->features : GS_FEATURES_FIRST_RELEASE;
    for (size_t i = 0; i < GS_COUNT(features); i++)
        if (features[i].is_needed && !(known & features[i].bit))
            return gs_fail(err, GS_UNSUPPORTED,
                           "the case has %s, and the provider does not declare %s",
                           features[i].description, features[i].name);
    return GS_OK;
}

gs_product gs_case_matrices(const gs_case *c) {
    return gs_ops[c->op].matrices(c);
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
    bool is_usual_for_b =
        gs_has_scaled_weights(gemm) &&
        (gemm->scaling == GS_SCALING_GROUP || gemm->scaling == gs_dtypes[gemm->b_type].scaling);
    if (gemm->scaling != a->scaling && !is_usual_for_b)
        gs_append(out.text, sizeof out.text, " with ", "%s scaling",
                  gemm->scaling == GS_SCALING_NONE ? "no" : gs_scaling_name(gemm->scaling));
    if (gemm->fast_accum) gs_append(out.text, sizeof out.text, " ", "fast-accum");
    return out;
}

gs_short_text gs_case_types_text(const gs_case *c) {
    gs_gemm types = {
        .a_type = c->dtype, .b_type = c->b_dtype, .c_type = c->out_dtype, .scaling = c->scaling};
    gs_short_text out = gs_types_text(&types);
    if (!gs_is_gemm(c)) GS_FORMAT(out.text, "%s", gs_dtype_name(c->dtype));
    /* The earlier axes are named above. */
    for (gs_axis axis = GS_AXIS_SCALING + 1; axis < GS_AXES; axis++)
        if (gs_case_axes[axis].role == GS_ROLE_TYPES && gs_axis_is_set(c, axis))
            gs_append(out.text, sizeof out.text, " ", "%s", gs_axis_phrase(c, axis).text);
    return out;
}
