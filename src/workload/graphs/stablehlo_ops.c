#include "workload/graphs/stablehlo_ops.h"

gs_word gs_next_mlir_value(const char *text) {
    text += strcspn(text, "%");
    return gs_word_until(text + (*text == '%'), " \t,:=()");
}

/* "contracting_dims = [1] x [0]", or else "lhs_contracting_dimensions = [1]" and its twin. */
static bool read_axes(const char *text, const char *role, gs_axes *a, gs_axes *b) {
    char key[48];
    GS_FORMAT(key, "%s_dims =", role);
    const char *pair = gs_beyond(text, key);
    if (pair) return gs_parse_axes(pair, a) && gs_parse_axes(gs_beyond(pair, "x"), b);
    GS_FORMAT(key, "lhs_%s_dimensions =", role);
    if (!gs_parse_axes(gs_beyond(text, key), a)) return false;
    key[0] = 'r';
    return gs_parse_axes(gs_beyond(text, key), b);
}

static const char *next_type(const char *text) {
    return text && *text ? strstr(text + 1, "tensor<") : NULL;
}

/* An algorithm names the types that are multiplied, whatever the operands are stored as. */
static void apply_algorithm(const char *text, gs_finding *finding) {
    const char *a = gs_beyond(text, "lhs_precision_type =");
    const char *b = gs_beyond(text, "rhs_precision_type =");
    if (!a || !b || finding->unsupported[0]) return;
    char names[2][24];
    GS_FORMAT(names[0], "%.*s", (int)strcspn(a, " ,>"), a);
    GS_FORMAT(names[1], "%.*s", (int)strcspn(b, " ,>"), b);
    gs_set_types(finding, names[0], names[1], NULL);
    finding->gemm.fast_accum = strstr(text, "allow_imprecise_accumulation = true");
    if (gs_number_at(gs_beyond(text, "num_primitive_operations =")) > 1)
        *finding = gs_unsupported_finding("an algorithm of several passes");
}

static gs_finding find_dot(bool is_general, const char *text, const gs_values *values) {
    gs_dot_operand a = {0}, b = {0};
    const char *type = next_type(strstr(text, ": ("));
    a.tensor = gs_parse_mlir_type(type);
    b.tensor = gs_parse_mlir_type(type = next_type(type));
    gs_tensor result = gs_parse_mlir_type(next_type(type));
    gs_word first = gs_next_mlir_value(text), second = gs_next_mlir_value(gs_word_end(first));
    a.tensor.minor_to_major = gs_value_named(values, first).tensor.minor_to_major;
    b.tensor.minor_to_major = gs_value_named(values, second).tensor.minor_to_major;
    if (!is_general) {
        gs_push_axis(&a.contracting, a.tensor.sizes.count - 1);
        gs_push_axis(&b.contracting, 0);
    } else if (!read_axes(text, "contracting", &a.contracting, &b.contracting) ||
               !read_axes(text, "batching", &a.batch, &b.batch)) {
        return gs_unsupported_finding("dimension numbers that cannot be read");
    }
    gs_finding finding = gs_find_dot(&a, &b, &result);
    apply_algorithm(text, &finding);
    return finding;
}

bool gs_find_in_mlir_op(gs_word op, const char *rest, const gs_values *values, gs_finding *out) {
    static const char *const others[] = {"convolution", "dynamic_conv", "ragged_dot",
                                         "scaled_dot",  "sparse_dot",   "einsum"};
    if (gs_word_is(op, "dot") || gs_word_is(op, "dot_general")) {
        *out = find_dot(gs_word_is(op, "dot_general"), rest, values);
        return true;
    }
    for (size_t i = 0; i < GS_COUNT(others); i++) {
        if (!gs_word_is(op, others[i])) continue;
        *out = gs_unsupported_finding("%s", others[i]);
        return true;
    }
    if (!gs_word_is(op, "custom_call")) return false;
    const char *target = gs_beyond(rest, "call_target_name =");
    if (!target && !(target = gs_after(rest, "@"))) return false;
    return gs_find_custom_kernel(gs_symbol_at(target), out);
}
