/* The axes of a case: their table, and how to read, set, name and order their values. */
#include "model/case.h"

#include <inttypes.h>
#include <string.h>

const char *const gs_cache_names[GS_CACHE_COUNT] = {"cold", "warm", "weights"};

static const char *const layout_names[] = {"NN", "NT", "TN", "TT", NULL};

static int64_t float32(const gs_case *c) {
    return (void)c, GS_FLOAT32;
}

static int64_t type_of_a(const gs_case *c) {
    return c->dtype;
}

static int64_t usual_output(const gs_case *c) {
    return gs_dtypes[c->dtype].output;
}

static int64_t usual_scaling(const gs_case *c) {
    return gs_dtypes[c->dtype].scaling;
}

static bool is_fp8_gemm(const gs_case *c) {
    return gs_is_gemm(c) && gs_is_float8(c->dtype);
}

static bool has_quantised_weights(const gs_case *c) {
    return gs_is_gemm(c) && gs_is_weight_only(c->dtype, c->b_dtype);
}

static bool has_integer_weights(const gs_case *c) {
    return has_quantised_weights(c) && (c->b_dtype == GS_INT4 || c->b_dtype == GS_INT8);
}

static bool has_listed_rows(const gs_case *c) {
    return c->routing.listed_rows != 0;
}

static bool is_routed(const gs_case *c) {
    return !has_listed_rows(c);
}

static bool is_routed_at_random(const gs_case *c) {
    return is_routed(c) && c->routing.kind != GS_ROUTING_EVEN;
}

static bool has_recorded_median(const gs_case *c) {
    return c->recorded_us > 0;
}

static bool has_recorded_total(const gs_case *c) {
    return c->recorded_total_us > 0;
}

static int64_t usual_group_size(const gs_case *c) {
    return (void)c, 128;
}

static int64_t one(const gs_case *c) {
    return (void)c, 1;
}

static int64_t real_one(const gs_case *c) {
    return (void)c, gs_axis_value(&(gs_case){.alpha = 1}, GS_AXIS_ALPHA);
}

static const char *const act_quant_names[] = {"none", "int8", NULL};
const char *const gs_activation_names[] = {"none", "relu", "gelu", "silu", "swiglu", NULL};
static const char *const routing_names[] = {"random", "even", "skewed", NULL};

enum {
    PLAIN = 1 << GS_OP_GEMM,
    GROUPED = 1 << GS_OP_GROUPED_GEMM,
    GEMM = PLAIN | GROUPED,
    TOPK = 1 << GS_OP_TOPK_SOFTMAX,
    ANY_OP = (1 << GS_OP_COUNT) - 1
};

/* clang-format off */
#define AXIS(name, of_type) .key = #name, .field = #name, .offset = offsetof(gs_case, name), .type = of_type
#define SIZE(config_key, row_field, member) .key = config_key, .field = row_field, \
    .offset = offsetof(gs_case, member), .type = GS_HOLDS_SIZE, .required = true
#define STRIDE(name, operand, what) .key = name, .field = name, .type = GS_HOLDS_STRIDE, \
    .offset = offsetof(gs_case, padding[operand]), .role = GS_ROLE_SHAPE, .ops = GEMM, .phrase = name, \
    .flag = "--" name, .argument = "N,...", .help = "elements from one stored row of " what " to the next"
#define ROUTING(name, member, of_type) .key = name, .field = name, .type = of_type, \
    .offset = offsetof(gs_case, routing.member), .role = GS_ROLE_SHAPE, .ops = GROUPED

const gs_axis_info gs_case_axes[GS_AXES] = {
    [GS_AXIS_OP] = {AXIS(op, GS_HOLDS_OP), .role = GS_ROLE_TYPES, .ops = ANY_OP,
        .flag = "--op", .argument = "NAME", .help = "gemm (default), grouped-gemm or topk-softmax"},
    [GS_AXIS_M] = {SIZE("M", "m", m), .role = GS_ROLE_M, .ops = GEMM, .shown_for = TOPK},
    [GS_AXIS_N] = {SIZE("N", "n", n), .role = GS_ROLE_SHAPE, .ops = GEMM, .shown_for = TOPK},
    [GS_AXIS_K] = {SIZE("K", "k", k), .role = GS_ROLE_SHAPE, .ops = GEMM, .shown_for = TOPK},
    [GS_AXIS_BATCH] = {AXIS(batch, GS_HOLDS_SIZE), .role = GS_ROLE_SHAPE, .ops = PLAIN,
        .shown_for = ANY_OP, .phrase = "batch",
        .flag = "--batch", .argument = "N,...", .help = "products in one launch (default 1)"},
    [GS_AXIS_LAYOUT] = {AXIS(layout, GS_HOLDS_CHOICE), .role = GS_ROLE_SHAPE, .ops = GEMM,
        .choices = layout_names, .phrase = "layout",
        .flag = "--layout", .argument = "XY,...",
        .help = "NN, NT, TN or TT; T is stored transposed (default: NN, or NT where the type needs it)"},
    [GS_AXIS_DTYPE] = {AXIS(dtype, GS_HOLDS_DTYPE), .role = GS_ROLE_TYPES, .ops = GEMM | TOPK,
        .default_for = float32, .phrase = "as",
        .flag = "--dtype", .argument = "TYPE,...",
        .help = "float64, float32 (default), tfloat32, bfloat16, float16, int8, float8_e4m3fn, "
                "float8_e5m2, mxfp8, mxfp4, nvfp4"},
    [GS_AXIS_B_DTYPE] = {AXIS(b_dtype, GS_HOLDS_DTYPE), .role = GS_ROLE_TYPES, .ops = GEMM,
        .default_for = type_of_a, .phrase = "B in",
        .flag = "--b-dtype", .argument = "TYPE,...",
        .help = "B's type, if it is not A's. Beside a 16- or 32-bit A it may also be int4, q8_0, "
                "q4_0, q4_k or q6_k"},
    [GS_AXIS_OUT_DTYPE] = {AXIS(out_dtype, GS_HOLDS_DTYPE), .role = GS_ROLE_TYPES, .ops = GEMM,
        .shown_for = TOPK, .default_for = usual_output, .phrase = "C in",
        .flag = "--out-dtype", .argument = "TYPE,...",
        .help = "C's type (default: A's; int32 for int8; bfloat16 for narrower)"},
    [GS_AXIS_SCALING] = {AXIS(scaling, GS_HOLDS_SCALING), .role = GS_ROLE_TYPES, .ops = GEMM,
        .default_for = usual_scaling, .phrase = "scaling",
        .flag = "--scaling", .argument = "NAME,...",
        .help = "the scales of FP8: tensor (default), row or block128"},
    [GS_AXIS_LABEL] = {AXIS(label, GS_HOLDS_LABEL), .ops = ANY_OP},
    [GS_AXIS_COUNT] = {AXIS(count, GS_HOLDS_SIZE), .ops = ANY_OP},
    /* These three are top-k's names for M, N and K, through which they are part of the key. */
    [GS_AXIS_TOKENS] = {SIZE("tokens", "tokens", m), .ops = TOPK,
        .flag = "--tokens", .argument = "N,...",
        .help = "the tokens in a model's step (default: 1 in decode, else 4096); or top-k's rows "
                "of logits (default 1,64,4096)"},
    [GS_AXIS_EXPERTS] = {SIZE("experts", "experts", n), .ops = TOPK,
        .flag = "--experts", .argument = "N,...", .help = "top-k's logits in a row (default 128)"},
    [GS_AXIS_TOPK] = {SIZE("topk", "topk", k), .ops = TOPK,
        .flag = "--topk", .argument = "N,...", .help = "the experts that top-k chooses (default 8)"},
    [GS_AXIS_FAST_ACCUM] = {AXIS(fast_accum, GS_HOLDS_BOOL), .role = GS_ROLE_TYPES, .ops = ANY_OP,
        .in_settings = true, .applies = is_fp8_gemm, .phrase = "fast-accum",
        .flag = "--fast-accum", .argument = "[=BOOL]",
        .help = "sum FP8 products faster, in fewer bits"},
    [GS_AXIS_RENORMALIZE] = {AXIS(renormalize, GS_HOLDS_BOOL), .role = GS_ROLE_SHAPE, .ops = TOPK,
        .in_settings = true,
        .flag = "--renormalize", .argument = "[=BOOL]",
        .help = "make top-k's chosen weights add up to 1"},
    [GS_AXIS_GROUP_SIZE] = {AXIS(group_size, GS_HOLDS_COUNT), .role = GS_ROLE_TYPES, .ops = GEMM,
        .default_for = usual_group_size, .applies = has_integer_weights, .phrase = "group size",
        .flag = "--group-size", .argument = "N,...",
        .help = "the k that share a scale and zero point in int4 or int8 weights (default 128); "
                "channel for all of K; none for int8 without scales"},
    [GS_AXIS_ACT_QUANT] = {AXIS(act_quant, GS_HOLDS_CHOICE), .role = GS_ROLE_TYPES, .ops = GEMM,
        .choices = act_quant_names, .applies = has_quantised_weights, .phrase = "act-quant",
        .flag = "--act-quant", .argument = "NAME,...",
        .help = "none (default), or int8: beside quantised weights, a launch may quantise A"},
    [GS_AXIS_PACKED] = {AXIS(packed, GS_HOLDS_BOOL), .role = GS_ROLE_TYPES, .ops = GEMM,
        .phrase = "packed",
        .flag = "--packed", .argument = "[=BOOL,...]",
        .help = "prepare B once, untimed, in the provider's own layout"},
    [GS_AXIS_ALPHA] = {AXIS(alpha, GS_HOLDS_REAL), .role = GS_ROLE_TYPES, .ops = GEMM,
        .default_for = real_one, .phrase = "alpha", .flag = "--alpha", .argument = "X,...",
        .help = "C = activation(alpha A B + beta C + bias) (default 1)"},
    [GS_AXIS_BETA] = {AXIS(beta, GS_HOLDS_REAL), .role = GS_ROLE_TYPES, .ops = GEMM,
        .phrase = "beta", .flag = "--beta", .argument = "X,...",
        .help = "add this multiple of the old C (default 0)"},
    [GS_AXIS_BIAS] = {AXIS(bias, GS_HOLDS_BOOL), .role = GS_ROLE_TYPES, .ops = GEMM,
        .phrase = "bias", .flag = "--bias", .argument = "[=BOOL,...]",
        .help = "add a vector of N values to every row; --bias=false takes off a workload's"},
    [GS_AXIS_ACTIVATION] = {AXIS(activation, GS_HOLDS_CHOICE), .role = GS_ROLE_TYPES, .ops = GEMM,
        .choices = gs_activation_names, .phrase = "activation",
        .flag = "--activation", .argument = "NAME,...",
        .help = "none (default), relu, gelu, silu, or swiglu, which gives C N/2 columns"},
    [GS_AXIS_LDA] = {STRIDE("lda", GS_A, "A")},
    [GS_AXIS_LDB] = {STRIDE("ldb", GS_B, "B")},
    [GS_AXIS_LDC] = {STRIDE("ldc", GS_C, "C")},
    /* It is part of the key through the three strides. */
    [GS_AXIS_PAD] = {.key = "pad", .offset = offsetof(gs_case, pad), .type = GS_HOLDS_COUNT,
        .ops = GEMM, .phrase = "pad", .flag = "--pad", .argument = "N,...",
        .help = "unused elements after each stored row of A, B and C (default 0)"},
    [GS_AXIS_GROUPS] = {ROUTING("groups", groups, GS_HOLDS_SIZE), .shown_for = ANY_OP,
        .phrase = "groups", .flag = "--groups", .argument = "N,...",
        .help = "the Bs, or experts, that share the M rows of a grouped GEMM"},
    [GS_AXIS_GROUP_ROWS] = {ROUTING("group_rows", listed_rows, GS_HOLDS_ROWS),
        .applies = has_listed_rows, .phrase = "rows", .flag = "--group-rows", .argument = "LIST",
        .help = "each group's rows, such as 5,0,3, in place of a routing"},
    [GS_AXIS_ROUTING] = {ROUTING("routing", kind, GS_HOLDS_CHOICE), .choices = routing_names,
        .applies = is_routed, .phrase = "routing", .flag = "--routing", .argument = "NAME,...",
        .help = "how rows are shared among the groups: random (default), even or skewed"},
    [GS_AXIS_EXPERTS_PER_TOKEN] = {ROUTING("experts_per_token", experts_per_token, GS_HOLDS_SIZE),
        .applies = is_routed_at_random, .phrase = "top",
        .flag = "--experts-per-token", .argument = "N,...",
        .help = "route this many rows at a time, each to a different group (default 1)"},
    /* --seed sets it. Another draw is other work, since it may hit more groups. */
    [GS_AXIS_ROUTING_SEED] = {ROUTING("routing_seed", seed, GS_HOLDS_COUNT), .default_for = one,
        .applies = is_routed_at_random, .phrase = "seed"},
    [GS_AXIS_WORKLOAD] = {.key = "workload", .field = "workload", .type = GS_HOLDS_STEP,
        .ops = ANY_OP},
    [GS_AXIS_RECORDED_US] = {AXIS(recorded_us, GS_HOLDS_REAL), .ops = GEMM,
        .applies = has_recorded_median},
    [GS_AXIS_RECORDED_TOTAL_US] = {AXIS(recorded_total_us, GS_HOLDS_REAL), .ops = GEMM,
        .applies = has_recorded_total},
};
/* clang-format on */

static bool has_64_bits(gs_axis axis) {
    return gs_case_axes[axis].type <= GS_HOLDS_REAL;
}

int64_t gs_axis_value(const gs_case *c, gs_axis axis) {
    const void *member = (const char *)c + gs_case_axes[axis].offset;
    int64_t value = 0;
    if (has_64_bits(axis)) return memcpy(&value, member, sizeof value), value;
    return gs_case_axes[axis].type == GS_HOLDS_BOOL ? *(const bool *)member : *(const int *)member;
}

void gs_set_axis_value(gs_case *c, gs_axis axis, int64_t value) {
    void *member = (char *)c + gs_case_axes[axis].offset;
    if (has_64_bits(axis))
        memcpy(member, &value, sizeof value);
    else if (gs_case_axes[axis].type == GS_HOLDS_BOOL)
        *(bool *)member = value;
    else
        *(int *)member = (int)value;
}

double gs_axis_real(const gs_case *c, gs_axis axis) {
    return *(const double *)((const char *)c + gs_case_axes[axis].offset);
}

int64_t gs_row_length(const gs_case *c, gs_operand operand) {
    if (operand == GS_A) return c->layout & 2 ? c->m : c->k;
    if (operand == GS_B) return c->layout & 1 ? c->k : c->n;
    return c->activation == GS_SWIGLU ? c->n / 2 : c->n;
}

int64_t gs_axis_stride(const gs_case *c, gs_axis axis) {
    int64_t stride = gs_row_length(c, (gs_operand)(axis - GS_AXIS_LDA));
    /* A case that is refused as too large is still named. */
    return __builtin_add_overflow(stride, gs_axis_value(c, axis), &stride) ? INT64_MAX : stride;
}

int64_t gs_axis_default(const gs_case *c, gs_axis axis) {
    const gs_axis_info *about = &gs_case_axes[axis];
    return about->default_for ? about->default_for(c) : about->type == GS_HOLDS_SIZE;
}

const char *gs_axis_value_name(gs_axis axis, int64_t value) {
    switch (gs_case_axes[axis].type) {
    case GS_HOLDS_OP:
        return gs_ops[value].name;
    case GS_HOLDS_DTYPE:
        return gs_dtype_name((gs_dtype)value);
    case GS_HOLDS_SCALING:
        return gs_scaling_name((gs_scaling)value);
    default:
        return gs_case_axes[axis].choices[value];
    }
}

gs_short_text gs_axis_phrase(const gs_case *c, gs_axis axis) {
    const gs_axis_info *about = &gs_case_axes[axis];
    int64_t value = gs_axis_value(c, axis);
    gs_short_text out;
    if (about->type == GS_HOLDS_BOOL)
        GS_FORMAT(out.text, "%s%s",
                  value                    ? ""
                  : axis == GS_AXIS_PACKED ? "not "
                                           : "no ",
                  about->phrase);
    else if (axis == GS_AXIS_GROUP_SIZE && value <= 0)
        GS_FORMAT(out.text, "%s %s", about->phrase, value ? "channel" : "none");
    else if (axis == GS_AXIS_ACTIVATION && value)
        GS_FORMAT(out.text, "%s", gs_axis_value_name(axis, value));
    else if (about->type == GS_HOLDS_REAL)
        GS_FORMAT(out.text, "%s %.12g", about->phrase, gs_axis_real(c, axis));
    else if (about->type == GS_HOLDS_ROWS)
        GS_FORMAT(out.text, "%s %s", about->phrase, gs_group_rows_text(value).text);
    else if (has_64_bits(axis))
        GS_FORMAT(out.text, "%s %" PRId64, about->phrase,
                  about->type == GS_HOLDS_STRIDE ? gs_axis_stride(c, axis) : value);
    else if (about->type == GS_HOLDS_SCALING)
        GS_FORMAT(out.text, "%s %s", gs_text_or(gs_axis_value_name(axis, value), "no"),
                  about->phrase);
    else
        GS_FORMAT(out.text, "%s %s", about->phrase, gs_axis_value_name(axis, value));
    return out;
}

bool gs_row_shows_axis(const gs_case *c, gs_axis axis) {
    const gs_axis_info *about = &gs_case_axes[axis];
    return (about->ops | about->shown_for) >> c->op & 1 && (!about->applies || about->applies(c));
}

gs_case_key gs_key_of_case(const gs_case *c) {
    gs_case_key key = {0};
    for (gs_axis axis = 0; axis < GS_AXES; axis++)
        if (gs_case_axes[axis].role) key.values[axis] = gs_axis_value(c, axis);
    return key;
}

int gs_order_axes(const gs_case *a, const gs_case *b, unsigned roles) {
    for (unsigned role = GS_ROLE_TYPES; role <= roles; role <<= 1)
        for (gs_axis axis = 0; axis < GS_AXES && roles & role; axis++) {
            if (gs_case_axes[axis].role != role) continue;
            int order = GS_ORDER(gs_axis_value(a, axis), gs_axis_value(b, axis));
            if (order) return order;
        }
    return 0;
}

const char *gs_layout_name(gs_layout layout) {
    return layout_names[layout];
}

bool gs_parse_layout(const char *text, gs_layout *out) {
    int found = gs_find_name(text, layout_names, GS_TT + 1);
    if (found >= 0) *out = (gs_layout)found;
    return found >= 0;
}
