#include "formats/workload/graphs/torch_ops.h"

#include "formats/workload/graphs/torch_inputs.h"

static const gs_torch_op ops[] = {
    {"aten::mm", GS_TORCH_MM, 0},
    {"aten::_int_mm", GS_TORCH_MM, 0},
    {"aten::mv", GS_TORCH_MM, 0},
    {"aten::addmm", GS_TORCH_MM, 1},
    {"aten::addmm_", GS_TORCH_MM, 1},
    {"aten::_addmm_activation", GS_TORCH_MM, 1},
    {"aten::addmv", GS_TORCH_MM, 1},
    {"aten::addmv_", GS_TORCH_MM, 1},
    {"aten::bmm", GS_TORCH_BMM, 0},
    {"aten::baddbmm", GS_TORCH_BMM, 1},
    {"aten::baddbmm_", GS_TORCH_BMM, 1},
    {"aten::_scaled_mm", GS_TORCH_SCALED, 0},
    {"aten::linear", GS_TORCH_LINEAR, 0},
    {"aten::dot", GS_TORCH_VECTORS, 0},
    {"aten::mkldnn_linear", GS_TORCH_MKLDNN_LINEAR, 0},
    {"mkldnn::_linear_pointwise", GS_TORCH_MKLDNN_LINEAR, 0},
    {"mkl::_mkl_linear", GS_TORCH_MKL_LINEAR, 0},
    {"aten::_weight_int8pack_mm", GS_TORCH_INT8_WEIGHTS, 0},
    {"aten::_weight_int4pack_mm", GS_TORCH_INT4_WEIGHTS, 0},
    {"aten::_weight_int4pack_mm_for_cpu", GS_TORCH_INT4_WEIGHTS, 0},
    {"aten::_grouped_mm", GS_TORCH_GROUPED, 0},
    {"aten::_scaled_grouped_mm", GS_TORCH_SCALED_GROUPED, 0},
    {"aten::_dyn_quant_matmul_4bit", GS_TORCH_DYNAMIC_INT4, 0},
    {"quantized::linear", GS_TORCH_QUANTIZED_LINEAR, 0},
    {"quantized::linear_relu", GS_TORCH_QUANTIZED_LINEAR, 0},
    {"quantized::linear_dynamic", GS_TORCH_QUANTIZED_LINEAR, 0},
    {"quantized::linear_relu_dynamic", GS_TORCH_QUANTIZED_LINEAR, 0},
    {"quantized::linear_dynamic_fp16", GS_TORCH_QUANTIZED_LINEAR, 0},
    {"quantized::linear_relu_dynamic_fp16", GS_TORCH_QUANTIZED_LINEAR, 0},
    {"onednn::qlinear_pointwise", GS_TORCH_ONEDNN_QLINEAR, 0},
    {"vllm::inplace_fused_experts", GS_TORCH_FUSED_EXPERTS, 0},
    {"vllm::outplace_fused_experts", GS_TORCH_FUSED_EXPERTS, 0},
    {"sglang::inplace_fused_experts", GS_TORCH_FUSED_EXPERTS, 0},
    {"sglang::outplace_fused_experts", GS_TORCH_FUSED_EXPERTS, 0},
    {"sgl_kernel::fused_experts_cpu", GS_TORCH_FUSED_EXPERTS, 0},
};

/* Whether one of words lies between underscores in name, or at either end of it. */
static bool has_word(const char *name, const char *const *words) {
    for (; *words; words++) {
        size_t length = strlen(*words);
        for (const char *at = name; (at = strstr(at, *words)); at++)
            if ((at == name || at[-1] == '_') && (!at[length] || at[length] == '_')) return true;
    }
    return false;
}

/* Engines register kernels of their own, such as _C::cutlass_scaled_mm, so no list of ops is
 * complete. */
static bool is_named_like_a_product(const char *name) {
    static const char *const products[] = {
        "mm",     "bmm",     "addmm", "addbmm",    "int4mm",        "convolution", "gemm", "matmul",
        "linear", "qlinear", "rnn",   "fused_moe", "fused_experts", "moe_forward", NULL};
    static const char *const preparations[] = {"pack",    "prepack",  "repack",  "unpack",
                                               "reorder", "quantize", "flatten", NULL};
    const char *op = gs_after_marker(name, "::");
    return op && has_word(op, products) && !has_word(op, preparations);
}

bool gs_find_torch_op(const char *name, gs_torch_op *out) {
    for (size_t i = 0; i < GS_COUNT(ops); i++) {
        if (strcmp(name, ops[i].name) != 0) continue;
        *out = ops[i];
        return true;
    }
    *out = (gs_torch_op){name, GS_TORCH_OPAQUE, 0};
    return is_named_like_a_product(name);
}

static bool has_strides(const json_t *args, int index) {
    return gs_torch_axes(args, "Input Strides", index).count == gs_torch_sizes(args, index).count;
}

/* Sets the operand's part of the layout, and its padding. The input must have strides, and is a
 * vector, a matrix or a batch of matrices. */
static void read_storage(const json_t *args, int index, gs_operand operand, gs_recorded *gemm) {
    gs_dimensions sizes = gs_torch_sizes(args, index),
                  strides = gs_torch_axes(args, "Input Strides", index);
    if (gemm->layout == GS_UNSPECIFIED && operand != GS_C) gemm->layout = GS_NN;
    if (sizes.count == 1 && gs_push_axis(&sizes, 1)) gs_push_axis(&strides, 1);
    int last = sizes.count - 1;
    int64_t rows = sizes.at[last - 1], columns = sizes.at[last];
    int64_t down = strides.at[last - 1], across = strides.at[last];
    bool is_vector = rows == 1 || columns == 1;
    int64_t ld = across == 1 || columns == 1 ? down : GS_UNSPECIFIED;
    if (!is_vector && across != 1 && down == 1 && operand != GS_C) {
        gemm->layout |= operand == GS_A ? GS_TN : GS_NT;
        ld = across;
    } else if (!is_vector && across != 1) {
        gemm->omissions |= GS_OMITS_ORDER;
    }
    gs_set_strides(gemm, operand, ld, last == 2 ? strides.at[0] : GS_UNSPECIFIED);
}

/* The name of the c10::ScalarType whose number is an input. NULL if it is unknown or absent. */
static const char *result_type(const json_t *args, int index) {
    const char *code = gs_torch_value(args, index);
    static const char *const names[] = {[5] = "half",      [6] = "float", [7] = "double",
                                        [15] = "bfloat16", [23] = "e5m2", [24] = "e4m3"};
    int64_t number = gs_number_at(code);
    return number >= 0 && number < (int64_t)GS_COUNT(names) ? names[number] : NULL;
}

static const char shape_mismatch[] = "operands whose shapes do not fit together";

/* Inputs 2 and 3 are the scales of A and of `groups` Bs. */
static void read_scales(const json_t *args, int64_t groups, int fast_accum, gs_recorded *gemm) {
    gs_dimensions a = gs_torch_sizes(args, 2), b = gs_torch_sizes(args, 3);
    bool is_float = strcmp(gs_torch_type(args, 2), "float") == 0 &&
                    strcmp(gs_torch_type(args, 3), "float") == 0;
    if (is_float && gs_elements(&a) == 1 && gs_elements(&b) == 1)
        gemm->scaling = GS_SCALING_TENSOR;
    else if (is_float &&
             gs_elements(&a) == gs_elements(&(gs_dimensions){2, {gemm->batch, gemm->m}}) &&
             gs_elements(&b) == gs_elements(&(gs_dimensions){2, {groups, gemm->n}}))
        gemm->scaling = GS_SCALING_ROW;
    else
        gemm->omissions |= GS_OMITS_SCALES;
    gemm->fast_accum = strcmp(gs_torch_value(args, fast_accum), "True") == 0;
}

/* Call these two once the types are set. */
static void check_addend_type(const json_t *args, int index, gs_recorded *gemm) {
    gs_finding typed = {0};
    gs_set_types(&typed, gs_torch_type(args, index), gs_torch_type(args, index), NULL);
    if ((gemm->bias || gemm->beta != 0) && gemm->out_dtype != GS_UNSPECIFIED &&
        typed.gemm.dtype != gemm->out_dtype)
        gemm->omissions |= GS_OMITS_BIAS_TYPE;
}

static void read_bias(const json_t *args, int index, gs_recorded *gemm) {
    gemm->bias = gs_torch_sizes(args, index).count > 0;
    check_addend_type(args, index, gemm);
}

/* x[..., K], which is input 0, times the transpose of weight[N, K]. */
static gs_finding find_linear(const json_t *args, gs_dimensions weight, const char *weight_type) {
    gs_dimensions x = gs_torch_sizes(args, 0);
    if (!x.count || weight.count != 2 || x.at[--x.count] != weight.at[1])
        return gs_unsupported_finding(shape_mismatch);
    gs_finding finding = {.gemm = gs_default_gemm(gs_elements(&x), weight.at[0], weight.at[1])};
    finding.gemm.layout = GS_NT;
    if (x.count == 1 && has_strides(args, 0)) read_storage(args, 0, GS_A, &finding.gemm);
    gs_set_types(&finding, gs_torch_type(args, 0), weight_type, gs_torch_type(args, 0));
    return finding;
}

/* The weight and the bias are neighbours. A tensor in oneDNN's own layout has no strides. */
static gs_finding find_float_linear(const json_t *args, int weight) {
    gs_finding finding =
        find_linear(args, gs_torch_sizes(args, weight), gs_torch_type(args, weight));
    finding.gemm.packed = json_object_get(args, "Input Strides") && !has_strides(args, weight);
    read_bias(args, weight + 1, &finding.gemm);
    return finding;
}

/* mkldnn_linear(x, weight, bias), _linear_pointwise(x, weight, bias, op, scalars, algorithm), or
 * _linear_pointwise(x, other, weight, bias, op). A profile leaves out strings, such as op. */
static gs_finding find_mkldnn_linear(const json_t *args) {
    enum { BINARY_INPUTS = 5, UNARY_INPUTS = 6 };
    gs_finding finding =
        find_float_linear(args, gs_torch_input_count(args) == BINARY_INPUTS ? 2 : 1);
    if (gs_torch_input_count(args) == BINARY_INPUTS) finding.gemm.omissions |= GS_OMITS_POST_OP;
    if (gs_torch_input_count(args) == UNARY_INPUTS)
        finding.note = "it does not record the activation of mkldnn::_linear_pointwise, which "
                       "replays with none; a log from ONEDNN_VERBOSE=1 has it";
    return finding;
}

/* _weight_int8pack_mm(x, weight[N, K], scales[N]) */
static gs_finding find_int8_weights(const json_t *args) {
    gs_finding finding = find_linear(args, gs_torch_sizes(args, 1), gs_torch_type(args, 1));
    finding.gemm.group_size = finding.gemm.k;
    finding.gemm.omissions |= GS_OMITS_SCALE_FORMAT;
    return finding;
}

/* _weight_int4pack_mm(x, packed, group_size, scales_and_zeros[K / group_size, N, 2]). The shape of
 * the packed weights depends on the device. */
static gs_finding find_int4_weights(const json_t *args) {
    gs_dimensions x = gs_torch_sizes(args, 0), scales = gs_torch_sizes(args, 3);
    int64_t k = x.count ? x.at[x.count - 1] : 0;
    if (scales.count != 3 || scales.at[0] < 1 || k % scales.at[0] != 0)
        return gs_unsupported_finding(shape_mismatch);
    gs_finding finding = find_linear(args, (gs_dimensions){2, {scales.at[1], k}}, "int8");
    finding.gemm.b_dtype = GS_INT4;
    finding.gemm.group_size = k / scales.at[0];
    finding.gemm.packed = true;
    finding.gemm.omissions |= GS_OMITS_SCALE_FORMAT;
    return finding;
}

/* _dyn_quant_matmul_4bit(x, packed, block_size, in_features, out_features) */
static gs_finding find_dynamic_int4(const json_t *args) {
    int64_t block = gs_number_at(gs_torch_value(args, 2));
    const gs_dimensions weight = {
        2, {gs_number_at(gs_torch_value(args, 4)), gs_number_at(gs_torch_value(args, 3))}};
    if (block < 1 || weight.at[0] < 0) return gs_unsupported_finding(shape_mismatch);
    gs_finding finding = find_linear(args, weight, "int8");
    finding.gemm.b_dtype = GS_INT4;
    finding.gemm.group_size = block;
    finding.gemm.act_quant = GS_ACT_QUANT_INT8;
    finding.gemm.packed = true;
    finding.gemm.omissions |= GS_OMITS_SCALE_FORMAT;
    return finding;
}

/* Integer operands are summed in int32, and the op then scales the sums to its result's type. An
 * unsigned A is a signed one with another zero point, and no provider takes it unsigned. */
static void set_integer_types(gs_finding *finding) {
    gs_set_types(finding, "int8", "int8", "int");
    finding->gemm.omissions |= GS_OMITS_SCALES;
}

/* quantized::linear(x, packed, ...) and its kin. The weights and the bias are in an object that a
 * profile does not describe, so N is left unknown. */
static gs_finding find_quantized_linear(const gs_torch_op *op, const json_t *args) {
    gs_dimensions x = gs_torch_sizes(args, 0);
    if (!x.count) return gs_unsupported_finding(shape_mismatch);
    int64_t k = x.at[--x.count];
    gs_finding finding = {
        .gemm = gs_default_gemm(gs_elements(&x), GS_UNKNOWN_SIZE, k),
        .note = "it does not record the bias of a quantized::linear, which replays with none"};
    gs_recorded *gemm = &finding.gemm;
    gemm->layout = GS_NT;
    gemm->packed = true;
    if (strstr(op->name, "_relu")) gemm->activation = GS_RELU;
    if (!strstr(op->name, "_dynamic")) {
        set_integer_types(&finding);
    } else if (strstr(op->name, "_fp16")) {
        gs_set_types(&finding, "float", "half", "float");
    } else {
        gs_set_types(&finding, "float", "int8", "float");
        gemm->group_size = k;
        gemm->act_quant = GS_ACT_QUANT_INT8;
        gemm->omissions |= GS_OMITS_SCALE_FORMAT;
    }
    return finding;
}

/* qlinear_pointwise(x, x_scale, x_zero, weight[K, N], w_scale, w_zero, bias, ...). The binary form
 * has its other operand before the bias. */
static gs_finding find_onednn_qlinear(const json_t *args) {
    enum { WEIGHT = 3, BIAS = 6, UNARY_INPUTS = 13 };
    gs_dimensions weight = gs_torch_sizes(args, WEIGHT);
    if (weight.count != 2) return gs_unsupported_finding(shape_mismatch);
    gs_finding finding = find_linear(args, (gs_dimensions){2, {weight.at[1], weight.at[0]}},
                                     gs_torch_type(args, WEIGHT));
    if (finding.unsupported[0]) return finding;
    if (finding.gemm.b_dtype != GS_INT8 || !gs_dtypes[finding.gemm.dtype].is_integer)
        return gs_unsupported_finding(
            "onednn::qlinear_pointwise on operands that are not 8-bit integers");
    bool is_binary = gs_torch_input_count(args) > UNARY_INPUTS;
    set_integer_types(&finding);
    read_bias(args, BIAS + is_binary, &finding.gemm);
    finding.gemm.packed = true;
    if (is_binary) finding.gemm.omissions |= GS_OMITS_POST_OP;
    finding.note = "it does not record the activation of onednn::qlinear_pointwise, which replays "
                   "with none; a log from ONEDNN_VERBOSE=1 has it";
    return finding;
}

bool gs_find_torch_allocation(const char *name, const json_t *args, int64_t *rows,
                              int64_t *columns) {
    bool is_resize = strcmp(name, "aten::resize_") == 0;
    if (!is_resize && strcmp(name, "aten::empty") != 0 &&
        strcmp(name, "aten::_empty_affine_quantized") != 0)
        return false;
    gs_dimensions sizes;
    const char *list = gs_torch_value(args, is_resize);
    if (*list != '[' || !gs_parse_axes(list, &sizes) || sizes.count == 0) return false;
    *columns = sizes.at[--sizes.count];
    *rows = gs_elements(&sizes);
    return *columns > 0;
}

/* The sizes, layout and padding of the inputs `first` and `first + 1`, with or without a batch. */
static gs_finding find_product(const json_t *args, int first, bool is_batch) {
    gs_dimensions a = gs_torch_sizes(args, first), b = gs_torch_sizes(args, first + 1);
    int row = is_batch;
    if (a.count != row + 2 || b.count <= 2 * row || b.count > a.count ||
        a.at[row + 1] != b.at[row] || (is_batch && a.at[0] != b.at[0]))
        return gs_unsupported_finding(shape_mismatch);
    gs_finding finding = {
        .gemm = gs_default_gemm(a.at[row], b.count == a.count ? b.at[row + 1] : 1, a.at[row + 1])};
    if (is_batch) finding.gemm.batch = a.at[0];
    if (!has_strides(args, first) || !has_strides(args, first + 1)) return finding;
    read_storage(args, first, GS_A, &finding.gemm);
    read_storage(args, first + 1, GS_B, &finding.gemm);
    return finding;
}

/* a[M, K] times b[groups, K, N]. */
static gs_finding find_ragged_product(const json_t *args) {
    gs_dimensions a = gs_torch_sizes(args, 0), b = gs_torch_sizes(args, 1);
    if (a.at[1] != b.at[1] || b.at[0] < 0) return gs_unsupported_finding(shape_mismatch);
    gs_finding finding = {.gemm = gs_default_gemm(a.at[0], b.at[2], a.at[1])};
    if (has_strides(args, 0) && has_strides(args, 1)) {
        read_storage(args, 0, GS_A, &finding.gemm);
        finding.gemm.batch = b.at[0]; /* The Bs lie as the items of a batch do. */
        read_storage(args, 1, GS_B, &finding.gemm);
        finding.gemm.batch = 1;
    }
    gs_set_groups(&finding, b.at[0]);
    return finding;
}

/* _grouped_mm(a, b, offsets, bias, out_dtype), or _scaled_grouped_mm(a, b, scale_a, scale_b,
 * offsets, bias, scale_result, out_dtype, use_fast_accum). */
static gs_finding find_grouped(const gs_torch_op *op, const json_t *args) {
    bool is_scaled = op->kind == GS_TORCH_SCALED_GROUPED;
    gs_dimensions a = gs_torch_sizes(args, 0), b = gs_torch_sizes(args, 1);
    if (a.count < 2 || b.count != 3)
        return gs_unsupported_finding("%s whose groups divide N or K", op->name);
    gs_finding finding = a.count == 2 ? find_ragged_product(args) : find_product(args, 0, true);
    gs_set_types(&finding, gs_torch_type(args, 0), gs_torch_type(args, 1),
                 result_type(args, is_scaled ? 7 : 4));
    read_bias(args, is_scaled ? 5 : 3, &finding.gemm);
    if (is_scaled) read_scales(args, b.at[0], 8, &finding.gemm);
    return finding;
}

/* _scaled_mm(a, b, scale_a, scale_b, bias, scale_result, out_dtype, use_fast_accum) */
static gs_finding find_scaled(const json_t *args) {
    gs_finding finding = find_product(args, 0, false);
    gs_set_types(&finding, gs_torch_type(args, 0), gs_torch_type(args, 1), result_type(args, 6));
    read_scales(args, 1, 7, &finding.gemm);
    read_bias(args, 4, &finding.gemm);
    return finding;
}

static gs_dimensions result_sizes(const gs_torch_op *op, const json_t *args,
                                  const gs_recorded *gemm) {
    if (op->kind == GS_TORCH_BMM) return (gs_dimensions){3, {gemm->batch, gemm->m, gemm->n}};
    return (gs_dimensions){gs_torch_sizes(args, op->first + 1).count, {gemm->m, gemm->n}};
}

static bool works_in_place(const gs_torch_op *op) {
    return op->name[strlen(op->name) - 1] == '_';
}

/* Input 0 is broadcast to the result, and so is any axis of it whose stride is 0. */
static gs_addend addend_in(const json_t *args, gs_dimensions result) {
    gs_dimensions sizes = gs_torch_sizes(args, 0),
                  strides = gs_torch_axes(args, "Input Strides", 0);
    for (int i = 0; i < sizes.count && strides.count == sizes.count; i++)
        if (strides.at[i] == 0) sizes.at[i] = 1;
    if (result.count == 1 && gs_push_axis(&result, 1)) gs_push_axis(&sizes, 1); /* A column. */
    return gs_addend_of(gs_varying_axes(sizes.at, sizes.count),
                        gs_varying_axes(result.at, result.count));
}

/* The inputs from `first` on are beta, alpha and, in _addmm_activation, use_gelu. */
static void read_epilogue(const gs_torch_op *op, const json_t *args, int first,
                          gs_finding *finding) {
    gs_recorded *gemm = &finding->gemm;
    const char *beta = gs_torch_value(args, first);
    const char *alpha = gs_torch_value(args, first + 1);
    const char *use_gelu = gs_torch_value(args, first + 2);
    bool has_activation = strcmp(op->name, "aten::_addmm_activation") == 0;
    gs_addend addend =
        works_in_place(op) ? GS_ADDS_MATRIX : addend_in(args, result_sizes(op, args, gemm));
    gemm->alpha = gs_factor_at(*alpha ? alpha : NULL, 1);
    gs_add_addend(gemm, addend, gs_factor_at(*beta ? beta : NULL, 1));
    check_addend_type(args, 0, gemm);
    if (has_activation && *use_gelu)
        gemm->activation = strcmp(use_gelu, "True") == 0 ? GS_GELU : GS_RELU;
    /* A linear layer always has the defaults. */
    if (!*beta && (addend != GS_ADDS_ROW || has_activation))
        finding->note = "it has no Concrete Inputs, so alpha and beta replay as 1, and "
                        "_addmm_activation without its activation";
}

/* mm(a, b) and addmm(c, a, b, beta, alpha), with their kin. Any out_dtype follows b, and any `out`
 * is the last input. */
static gs_finding find_matmul(const gs_torch_op *op, const json_t *args) {
    gs_finding finding = find_product(args, op->first, op->kind == GS_TORCH_BMM);
    if (finding.unsupported[0]) return finding;
    bool names_result = !op->first || (strcmp(gs_torch_type(args, 5), "Scalar") == 0 &&
                                       strcmp(op->name, "aten::_addmm_activation") != 0);
    gs_set_types(&finding, gs_torch_type(args, op->first), gs_torch_type(args, op->first + 1),
                 names_result ? result_type(args, op->first + 2) : NULL);
    if (op->first) read_epilogue(op, args, 3 + names_result, &finding);
    int out = works_in_place(op) ? 0 : (int)gs_max(gs_torch_input_count(args) - 1, op->first + 2);
    gs_dimensions given = gs_torch_sizes(args, out), result = result_sizes(op, args, &finding.gemm);
    if (gs_same_axes(&given, &result) && has_strides(args, out))
        read_storage(args, out, GS_C, &finding.gemm);
    return finding;
}

gs_finding gs_find_in_torch_op(const gs_torch_op *op, const json_t *args) {
    switch (op->kind) {
    case GS_TORCH_MM:
    case GS_TORCH_BMM:
        return find_matmul(op, args);
    case GS_TORCH_SCALED:
        return find_scaled(args);
    case GS_TORCH_LINEAR:
        return find_float_linear(args, 1);
    case GS_TORCH_MKLDNN_LINEAR:
        return find_mkldnn_linear(args);
    case GS_TORCH_MKL_LINEAR: {
        /* _mkl_linear(x, packed, weight, bias, rows) holds an addmm unless it uses `packed`. */
        gs_finding finding = find_float_linear(args, 2);
        finding.gemm.packed = true;
        return finding;
    }
    case GS_TORCH_INT8_WEIGHTS:
        return find_int8_weights(args);
    case GS_TORCH_INT4_WEIGHTS:
        return find_int4_weights(args);
    case GS_TORCH_GROUPED:
    case GS_TORCH_SCALED_GROUPED:
        return find_grouped(op, args);
    case GS_TORCH_DYNAMIC_INT4:
        return find_dynamic_int4(args);
    case GS_TORCH_QUANTIZED_LINEAR:
        return find_quantized_linear(op, args);
    case GS_TORCH_ONEDNN_QLINEAR:
        return find_onednn_qlinear(args);
    case GS_TORCH_FUSED_EXPERTS:
        return gs_find_in_fused_experts(op, args, 0);
    case GS_TORCH_VECTORS:
        return (gs_finding){0};
    default:
        return gs_unsupported_finding("%s", op->name);
    }
}
