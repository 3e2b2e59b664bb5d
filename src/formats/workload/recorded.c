#include "formats/workload/recorded.h"

#include <math.h>
#include <string.h>

const char *const gs_omission_texts[GS_OMISSIONS] = {
    "GELU in its erf form is left out of",
    "an activation other than ReLU, tanh GELU and SiLU is left out of",
    "an auxiliary output, such as the activation's input or C's maximum, is left out of",
    "the gradient of an activation or a bias is left out of",
    "a fused op beyond one bias, one sum and then one activation is left out of",
    "a bias along M is left out of",
    "an added tensor that is neither one row nor of C's shape is left out of",
    "a bias or an added matrix of another type is replayed in C's type in",
    "an alpha of 0, or an alpha or beta that is not a number, is replayed as 1 in",
    "C is an integer, so a fractional alpha or beta becomes 1 and GELU or SiLU is left out, in",
    "rows that overlap are replayed as dense in",
    "batch items that overlap, may interleave or lie apart are replayed one after another in",
    "an operand that the batch shared is replayed as one for each item in",
    "an order of axes that is neither N nor T is replayed as one of them in",
    "an A or C that the library had packed is replayed as N in",
    "scales or zero points of a kind that no case has are left out of",
    "the weights' scales are replayed in float16, each with a zero point in B's type, in",
    "the transposed A of a grouped GEMM is replayed as N in"};

/* The members of gs_recorded that hold an axis. Each is as wide as that axis in a case. */
#define MEMBER(axis, name)                                                                         \
    { GS_AXIS_##axis, offsetof(gs_recorded, name), sizeof(blank.name) }

static const gs_recorded blank = {.batch = 1,
                                  .count = 1,
                                  .layout = GS_UNSPECIFIED,
                                  .dtype = GS_UNSPECIFIED,
                                  .b_dtype = GS_UNSPECIFIED,
                                  .out_dtype = GS_UNSPECIFIED,
                                  .scaling = GS_UNSPECIFIED,
                                  .group_size = GS_UNSPECIFIED,
                                  .alpha = 1,
                                  .time_us = NAN,
                                  .routing = {.experts_per_token = 1, .seed = 1}};

static const struct member {
    gs_axis axis;
    size_t offset, size;
} members[] = {
    MEMBER(M, m),
    MEMBER(N, n),
    MEMBER(K, k),
    MEMBER(BATCH, batch),
    MEMBER(LAYOUT, layout),
    MEMBER(DTYPE, dtype),
    MEMBER(B_DTYPE, b_dtype),
    MEMBER(OUT_DTYPE, out_dtype),
    MEMBER(SCALING, scaling),
    MEMBER(FAST_ACCUM, fast_accum),
    MEMBER(GROUP_SIZE, group_size),
    MEMBER(ACT_QUANT, act_quant),
    MEMBER(PACKED, packed),
    MEMBER(ALPHA, alpha),
    MEMBER(BETA, beta),
    MEMBER(BIAS, bias),
    MEMBER(ACTIVATION, activation),
    MEMBER(LDA, padding[GS_A]),
    MEMBER(LDB, padding[GS_B]),
    MEMBER(LDC, padding[GS_C]),
    MEMBER(GROUPS, routing.groups),
    MEMBER(GROUP_ROWS, routing.listed_rows),
    MEMBER(ROUTING, routing.kind),
    MEMBER(EXPERTS_PER_TOKEN, routing.experts_per_token),
    MEMBER(ROUTING_SEED, routing.seed),
};

#define EACH_MEMBER(m) for (const struct member *m = members; m < members + GS_COUNT(members); m++)

gs_recorded gs_default_gemm(int64_t m, int64_t n, int64_t k) {
    gs_recorded g = blank;
    g.m = m, g.n = n, g.k = k;
    return g;
}

gs_case gs_recorded_case(const gs_recorded *g) {
    gs_case c = gs_make_case(GS_FLOAT32, g->m, g->n, g->k);
    const gs_routing of_plain_gemm = c.routing;
    EACH_MEMBER(member) {
        memcpy((char *)&c + gs_case_axes[member->axis].offset, (const char *)g + member->offset,
               member->size);
    }
    if (g->b_dtype == GS_UNSPECIFIED) c.b_dtype = c.dtype;
    if (g->routing.groups)
        c.op = GS_OP_GROUPED_GEMM;
    else
        c.routing = of_plain_gemm;
    return c;
}

void gs_take_axis(gs_recorded *g, const gs_case *from, gs_axis axis) {
    EACH_MEMBER(member) {
        if (member->axis == axis)
            memcpy((char *)g + member->offset, (const char *)from + gs_case_axes[axis].offset,
                   member->size);
    }
}

gs_recorded_key gs_key_of_recorded(const gs_recorded *g) {
    gs_recorded_key key = {0};
    int64_t *next = key.values;
    /* This runs for every line of a log. Unrolled, each comparison is one instruction. */
#pragma GCC unroll 64
    for (size_t i = 0; i < GS_COUNT(members); i++) {
        const struct member *member = &members[i];
        const char *value = (const char *)g + member->offset;
        if (memcmp(value, (const char *)&blank + member->offset, member->size) == 0) continue;
        key.listed |= UINT64_C(1) << member->axis;
        memcpy(next++, value, member->size);
    }
    return key;
}

size_t gs_recorded_key_size(const gs_recorded_key *key) {
    return offsetof(gs_recorded_key, values) +
           (size_t)__builtin_popcountll(key->listed) * sizeof *key->values;
}

gs_recorded gs_recorded_of_key(const gs_recorded_key *key) {
    gs_recorded g = blank;
    const int64_t *next = key->values;
    EACH_MEMBER(member) {
        if (key->listed >> member->axis & 1)
            memcpy((char *)&g + member->offset, next++, member->size);
    }
    return g;
}

bool gs_have_same_axes(const gs_recorded *a, const gs_recorded *b) {
    gs_recorded_key left = gs_key_of_recorded(a), right = gs_key_of_recorded(b);
    return memcmp(&left, &right, sizeof left) == 0;
}

gs_recorded gs_from_column_major(gs_recorded call) {
    gs_recorded out = call;
    out.m = call.n;
    out.n = call.m;
    out.padding[GS_A] = call.padding[GS_B];
    out.padding[GS_B] = call.padding[GS_A];
    if (call.b_dtype != GS_UNSPECIFIED) out.dtype = call.b_dtype, out.b_dtype = call.dtype;
    if (call.layout == GS_NT || call.layout == GS_TN) out.layout = GS_NT + GS_TN - call.layout;
    return out;
}

/* A case's items follow each other, so items that interleave, as attention's heads do, would need
 * `batch` times their memory if they kept their leading dimension. Those replay as dense. */
static int64_t ld_in_batch(gs_recorded *g, gs_operand operand, int64_t rows, int64_t length,
                           int64_t ld, int64_t stride) {
    if (stride == 0 && operand != GS_C) {
        g->omissions |= GS_OMITS_SHARING;
        return ld;
    }
    if (stride == GS_UNSPECIFIED && ld - length < length) return ld;
    if (rows == 1 && stride >= length && stride - length < length) return stride;
    int64_t item = 0;
    if (__builtin_mul_overflow(rows, ld, &item)) item = INT64_MAX;
    if (stride != item) g->omissions |= GS_OMITS_BATCH_STRIDE;
    return stride < item ? length : ld;
}

void gs_set_strides(gs_recorded *g, gs_operand operand, int64_t ld, int64_t batch_stride) {
    bool transposed = operand != GS_C && g->layout != GS_UNSPECIFIED &&
                      g->layout & (operand == GS_A ? GS_TN : GS_NT);
    int64_t height = operand == GS_B ? g->k : g->m, width = operand == GS_A ? g->k : g->n;
    if (operand == GS_C && g->activation == GS_SWIGLU) width /= 2;
    int64_t rows = transposed ? width : height, length = transposed ? height : width;
    if (rows < 1 || length < 1) return;
    if (rows > 1 && ld >= 0 && ld < length) g->omissions |= GS_OMITS_ROW_OVERLAP;
    /* The leading dimension of a single row is never used, and callers pass anything. */
    if (rows == 1 || ld < length) ld = length;
    if (g->batch > 1) ld = ld_in_batch(g, operand, rows, length, ld, batch_stride);
    g->padding[operand] = ld - length;
}
