/* The fused expert ops of vLLM and SGLang. All begin with the same inputs: hidden_states[T, H],
 * w1[E, N, H], w2[E, H, I], topk_weights[T, top_k] and topk_ids[T, top_k]. The order of the rest
 * changes from one release to the next, so those are known by their shapes. */
#include "formats/workload/graphs/torch_inputs.h"
#include "formats/workload/graphs/torch_ops.h"

enum { HIDDEN, W1, W2, TOPK_WEIGHTS, TOPK_IDS, FIRST_OPTION };

typedef struct expert_options {
    int scales, biases; /* The index of the first GEMM's, or 0. The second GEMM's follow. */
    bool has_expert_map;
} expert_options;

static expert_options find_options(const json_t *args, int64_t experts, int64_t n) {
    expert_options found = {0};
    for (int i = FIRST_OPTION; i < gs_torch_input_count(args); i++) {
        gs_dimensions sizes = gs_torch_sizes(args, i);
        const char *type = gs_torch_type(args, i);
        if (sizes.count == 0) continue;
        if (sizes.count == 1 && strstr(type, "int")) {
            found.has_expert_map |= sizes.at[0] > experts;
        } else if (sizes.at[0] == experts) {
            /* SGLang has the biases first, and vLLM last. Plain weights have no scales. */
            bool is_bias = sizes.count == 2 && sizes.at[1] == n &&
                           (i == FIRST_OPTION || found.scales ||
                            strcmp(gs_torch_type(args, W1), gs_torch_type(args, HIDDEN)) == 0);
            int *first = is_bias ? &found.biases : &found.scales;
            if (!*first) *first = i;
            i++;
        }
    }
    return found;
}

static void set_fp8_scaling(gs_dimensions scales, gs_recorded *gemm) {
    enum { BLOCK = 128 };
    const gs_dimensions rows = {2, {gemm->routing.groups, gemm->n}},
                        blocks = {3,
                                  {gemm->routing.groups, gs_ceil_div(gemm->n, BLOCK),
                                   gs_ceil_div(gemm->k, BLOCK)}};
    if (gs_elements(&scales) == gemm->routing.groups)
        gemm->scaling = GS_SCALING_TENSOR;
    else if (gs_same_axes(&scales, &blocks))
        gemm->scaling = GS_SCALING_BLOCK128;
    else if (gs_elements(&scales) == gs_elements(&rows))
        gemm->scaling = GS_SCALING_ROW;
    else
        gemm->omissions |= GS_OMITS_SCALES;
}

/* Two 4-bit weights share a byte. MXFP4's scales are bytes, and int4's are floats. */
static void set_4_bit_weights(const json_t *args, int index, gs_finding *finding) {
    gs_recorded *gemm = &finding->gemm;
    gs_dimensions scales = gs_torch_sizes(args, index);
    if (scales.count != 3 || scales.at[2] < 1 || gemm->k % scales.at[2] != 0) {
        *finding = gs_unsupported_finding("fused experts whose scales do not fit their weights");
    } else if (strcmp(gs_torch_type(args, index), "unsigned char") == 0) {
        gemm->b_dtype = GS_MXFP4;
    } else {
        gemm->b_dtype = GS_INT4;
        gemm->group_size = gemm->k / scales.at[2];
        gemm->omissions |= GS_OMITS_SCALE_FORMAT;
    }
}

gs_finding gs_find_in_fused_experts(const gs_torch_op *op, const json_t *args, int which) {
    gs_dimensions x = gs_torch_sizes(args, HIDDEN), w1 = gs_torch_sizes(args, W1),
                  w2 = gs_torch_sizes(args, W2), ids = gs_torch_sizes(args, TOPK_IDS);
    if (x.count != 2 || w1.count != 3 || w2.count != 3 || ids.count != 2 || ids.at[0] != x.at[0] ||
        w1.at[0] != w2.at[0] || w2.at[1] != x.at[1] || gs_elements(&w1) < 1 ||
        gs_elements(&w2) < 1 || gs_elements(&ids) < 0)
        return gs_unsupported_finding("%s", op->name);
    const char *wide = gs_torch_type(args, HIDDEN), *stored = gs_torch_type(args, W1);
    bool is_4_bit = strcmp(stored, "unsigned char") == 0 && 2 * w1.at[2] == x.at[1];
    bool is_fp8 = strstr(stored, "Float8") != NULL;
    int64_t inner = w2.at[2] * (is_4_bit ? 2 : 1);
    expert_options options = find_options(args, w1.at[0], w1.at[1]);
    if (options.has_expert_map)
        return gs_unsupported_finding("experts on several devices, whose rows are unknown");
    /* Only flags, whose places vary, say whether int8 weights meet an A in int8. */
    if ((!is_4_bit && w1.at[2] != x.at[1]) || (w1.at[1] != 2 * inner && w1.at[1] != inner) ||
        (is_4_bit || is_fp8 ? !options.scales : strcmp(stored, wide) != 0))
        return gs_unsupported_finding("%s", op->name);

    gs_finding finding = {.gemm = gs_default_gemm(gs_elements(&ids), which ? x.at[1] : w1.at[1],
                                                  which ? inner : x.at[1])};
    gs_recorded *gemm = &finding.gemm;
    gemm->layout = GS_NT;
    gemm->bias = options.biases;
    gemm->routing.experts_per_token = gs_max(ids.at[1], 1);
    gs_set_groups(&finding, w1.at[0]);
    /* A GPU's kernels quantise A to FP8 too. SGLang's for a CPU widen the weights. */
    gs_set_types(&finding, is_fp8 && !strstr(op->name, "_cpu") ? stored : wide, stored, wide);
    GS_FORMAT(finding.label, "%s",
              which               ? "expert_down"
              : w1.at[1] == inner ? "expert_up"
                                  : "expert_gate_up");
    if (is_fp8) set_fp8_scaling(gs_torch_sizes(args, options.scales + which), gemm);
    if (is_4_bit) set_4_bit_weights(args, options.scales + which, &finding);
    return finding;
}
