/* A plain provider of epilogues, strides, groups, packing and quantised weights, with the fault
 * that its argument names. It uses provider.h alone, so it also checks what that header says. A and
 * C are float32 or bfloat16; B may also be int4, int8, q4_0 or q8_0. */
#include "gemmscope/provider.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* clang-format off */
#define FAULTS(X)                                                                                  \
    X(none) X(next_scale) X(next_columns_scale) X(next_zero_point) X(no_zero_point)                \
    X(swapped_nibbles) X(dropped_block) X(next_a_scale) X(secretly_quantises) X(coarse_a)          \
    X(bias_by_row) X(no_bias) X(bias_after_activation) X(first_groups_bias) X(no_beta)             \
    X(beta_of_one) X(no_alpha) X(alpha_on_bias) X(erf_gelu) X(no_activation) X(swapped_gate)       \
    X(dense_a) X(dense_b) X(dense_c) X(writes_padding) X(reads_padding) X(wrong_expert)            \
    X(counts_only_hit_experts) X(no_last_group) X(reads_unpacked_b) X(keeps_own_packed_b)          \
    X(writes_packed_b) X(packs_too_much) X(no_groups) X(spoils_one_in_20)
/* clang-format on */
#define AS_ENUM(name) name,
#define AS_TEXT(name) #name,
typedef enum fault { FAULTS(AS_ENUM) FAULT_COUNT } fault;

typedef struct plan {
    fault fault;
    const gs_gemm *g;
    bool quantises;
    int64_t launches;
    float *a, *b, *sums; /* A row of A, all of B as [item][n][k], and a row of the product. */
    gs_operands unpacked;
} plan;

static float from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float half_at(const void *data, int64_t byte) {
    uint16_t code;
    memcpy(&code, (const char *)data + byte, sizeof code);
    return (code >> 15 ? -0x1p112F : 0x1p112F) * from_bits((uint32_t)(code & 0x7FFF) << 13);
}

static float element(gs_dtype type, const void *data, int64_t i) {
    if (type == GS_BFLOAT16) return from_bits((uint32_t)((const uint16_t *)data)[i] << 16);
    if (type == GS_INT8) return ((const int8_t *)data)[i];
    if (type == GS_INT4) return (float)(((const uint8_t *)data)[i / 2] >> i % 2 * 4 & 15);
    return ((const float *)data)[i];
}

static void store(gs_dtype type, void *data, int64_t i, float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (type == GS_BFLOAT16)
        ((uint16_t *)data)[i] = (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
    else
        ((float *)data)[i] = value;
}

static int64_t items_of_b(const gs_gemm *g) {
    return g->groups ? g->groups : g->batch;
}

static size_t bytes_of_floats(const gs_gemm *g) {
    return (size_t)(items_of_b(g) * g->n * g->k) * sizeof(float);
}

static float gguf_weight(const plan *p, const char *b, int64_t index, int64_t k) {
    bool is_q8 = p->g->b_type == GS_Q8_0;
    int64_t bytes = is_q8 ? 34 : 18, block = index / 32 * bytes;
    float scale = half_at(b, block - (p->fault == next_scale && k >= 32 ? bytes : 0));
    if (is_q8) return scale * (float)(int8_t)b[block + 2 + k % 32];
    int half = (k % 32 >= 16) != (p->fault == swapped_nibbles);
    return scale * (float)((b[block + 2 + k % 16] >> 4 * half & 15) - 8);
}

static float weight(const plan *p, const gs_operands *o, int64_t item, int64_t k, int64_t col) {
    const gs_gemm *g = p->g;
    int64_t ld = p->fault != dense_b ? g->ldb : g->b_transposed ? g->k : g->n;
    int64_t index = item * g->stride_b + (g->b_transposed ? col * ld + k : k * ld + col);
    if (g->b_type == GS_Q4_0 || g->b_type == GS_Q8_0) return gguf_weight(p, o->b, index, k);
    float code = element(g->b_type, o->b, index ^ (p->fault == swapped_nibbles));
    if (g->scaling != GS_SCALING_GROUP) return code;
    int64_t count = g->k / g->group_size * g->n, first = item * (count + count % 2);
    int64_t own = k / g->group_size * g->n + col;
    int64_t scale = own + (p->fault == next_scale ? g->n : p->fault == next_columns_scale);
    int64_t zero = own + (p->fault == next_zero_point);
    if (p->fault != no_zero_point)
        code -= element(g->b_type, o->b_zero_points, first + zero % count);
    return code * half_at(o->b_scales, 2 * (first + scale % count));
}

static void dequantise(const plan *p, const gs_operands *o, float *out) {
    for (int64_t item = 0; item < items_of_b(p->g); item++)
        for (int64_t col = 0; col < p->g->n; col++)
            for (int64_t k = 0; k < p->g->k; k++)
                *out++ = weight(p, o, item, k, col);
}

static void quantise(const plan *p) {
    float levels = p->fault == coarse_a ? 7 : 127, last_step = 0;
    for (float *block = p->a; block < p->a + p->g->k; block += 32) {
        float most = 0;
        int64_t left = p->a + p->g->k - block, length = left < 32 ? left : 32;
        for (int i = 0; i < length; i++)
            most = fmaxf(most, fabsf(block[i]));
        float step = most / levels;
        float scale = p->fault == next_a_scale && last_step > 0 ? last_step : step;
        for (int i = 0; i < length && most > 0; i++)
            block[i] = rintf(block[i] / step) * scale;
        last_step = step;
    }
}

static void multiply_row(const plan *p, const void *a, int64_t first, const float *b) {
    const gs_gemm *g = p->g;
    int64_t ld = p->fault != dense_a ? g->lda : g->a_transposed ? g->m : g->k;
    int64_t item = first / g->m, row = first % g->m;
    for (int64_t k = 0; k < g->k; k++)
        p->a[k] = element(g->a_type, a,
                          item * g->stride_a + (g->a_transposed ? k * ld + row : row * ld + k));
    if (p->fault == reads_padding) p->a[0] += 0 * element(g->a_type, a, row * ld + g->k);
    if (p->quantises) quantise(p);
    if (p->fault == dropped_block)
        memset(p->a + g->k / 64 * 32, 0, (size_t)(g->k < 32 ? g->k : 32) * sizeof(float));
    for (int64_t col = 0; col < g->n; col++) {
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t k = 0; k < g->k; k++)
            sum += p->a[k] * b[col * g->k + k];
        p->sums[col] = sum;
    }
}

static float activate(const plan *p, float x) {
    gs_activation kind = p->fault == no_activation ? GS_ACTIVATION_NONE : p->g->activation;
    if (p->fault == erf_gelu) return x / 2 * (1 + erff(x / sqrtf(2)));
    if (kind == GS_GELU) return x / 2 * (1 + tanhf(0.79788456F * (x + 0.044715F * x * x * x)));
    return kind == GS_ACTIVATION_NONE ? x : kind == GS_RELU ? fmaxf(x, 0) : x / (1 + expf(-x));
}

static void write_row(const plan *p, const gs_operands *o, int64_t first, int64_t group) {
    const gs_gemm *g = p->g;
    int64_t cols = g->activation == GS_SWIGLU ? g->n / 2 : g->n, row = first % g->m;
    int64_t at = first / g->m * g->stride_c + row * (p->fault == dense_c ? cols : g->ldc);
    float alpha = p->fault == no_alpha ? 1 : (float)g->alpha;
    float beta = p->fault == no_beta ? 0 : p->fault == beta_of_one ? 1 : (float)g->beta;
    for (int64_t col = 0; col < g->n; col++) {
        int64_t index = (p->fault == first_groups_bias ? 0 : group * g->n) +
                        (p->fault == bias_by_row ? row % g->n : col);
        float bias = g->bias && p->fault != no_bias ? element(g->c_type, o->bias, index) : 0;
        float x =
            alpha * p->sums[col] + (beta != 0 ? beta * element(g->c_type, o->c, at + col) : 0);
        if (p->fault == alpha_on_bias) bias *= alpha;
        if (p->fault != bias_after_activation) x += bias;
        if (g->activation != GS_SWIGLU || (col < cols) != (p->fault == swapped_gate))
            x = activate(p, x);
        p->sums[col] = p->fault == bias_after_activation ? x + bias : x;
    }
    if (p->fault == spoils_one_in_20 && p->launches % 20 == 19 && row == g->m / 2)
        p->sums[cols / 2] += 1;
    for (int64_t col = 0; col < cols; col++)
        store(g->c_type, o->c, at + col, p->sums[col] * (cols < g->n ? p->sums[cols + col] : 1));
    if (p->fault == writes_padding) store(g->c_type, o->c, at + cols, 0);
}

static gs_status launch(void *handle, const gs_operands *o, gs_error *err) {
    (void)err;
    plan *p = handle;
    const gs_gemm *g = p->g;
    const float *b =
        g->packed && p->fault != reads_unpacked_b && p->fault != keeps_own_packed_b ? o->b : p->b;
    if (!g->packed || p->fault == reads_unpacked_b)
        dequantise(p, g->packed ? &p->unpacked : o, p->b);
    for (int64_t item = 0, first = 0, hit = 0; item < items_of_b(g); item++) {
        int64_t end = first + (g->groups ? g->group_rows[item] : g->m);
        int64_t expert = p->fault == counts_only_hit_experts       ? hit
                         : p->fault == wrong_expert && end == g->m ? (item + 1) % g->groups
                                                                   : item;
        hit += end > first;
        if (p->fault == no_last_group && end == g->m) break;
        for (; first < end; first++) {
            multiply_row(p, o->a, first, b + expert * g->n * g->k);
            write_row(p, o, first, g->groups ? item : 0);
        }
    }
    if (p->fault == writes_packed_b) ((char *)o->b)[bytes_of_floats(g)]++;
    p->launches++;
    return GS_OK;
}

static gs_status pack(void *handle, const gs_operands *o, void *packed, gs_error *err) {
    (void)err;
    plan *p = handle;
    p->unpacked = *o;
    dequantise(p, o, p->fault == keeps_own_packed_b ? p->b : packed);
    if (p->fault == packs_too_much) ((char *)packed)[bytes_of_floats(p->g) + 1] = 0;
    return GS_OK;
}

static gs_status make_plan(void *state, const gs_gemm *g, gs_plan_info *info, void **out,
                           gs_error *err) {
    fault own = *(const fault *)state;
    bool has_b = g->b_type == g->a_type || g->b_type == GS_INT8 ||
                 (g->b_type >= GS_INT4 && g->b_type <= GS_Q4_0);
    if ((g->a_type != GS_FLOAT32 && g->a_type != GS_BFLOAT16) || g->c_type != g->a_type || !has_b ||
        (g->groups && own == no_groups)) {
        snprintf(err->text, sizeof err->text, "no kernel for this case");
        return GS_UNSUPPORTED;
    }
    plan *p = malloc(sizeof *p + bytes_of_floats(g) + (size_t)(g->k + g->n) * sizeof(float));
    *p = (plan){own, g, g->act_quant || own == secretly_quantises, .a = (float *)(p + 1)};
    p->sums = p->a + g->k;
    p->b = p->sums + g->n;
    info->math = g->act_quant ? GS_INT8 : GS_FLOAT32;
    if (g->packed) info->packed_bytes = bytes_of_floats(g) + 1;
    *out = p;
    return GS_OK;
}

static gs_status open_provider(const gs_target *target, gs_provider_info *info, void **state,
                               gs_error *err) {
    static const char *const names[] = {FAULTS(AS_TEXT)};
    static fault chosen;
    (void)info;
    *state = &chosen;
    for (chosen = none; chosen < FAULT_COUNT; chosen++)
        if (strcmp(target->argument, names[chosen]) == 0) return GS_OK;
    snprintf(err->text, sizeof err->text, "no such fault");
    return GS_INVALID;
}

const gs_provider gemmscope_provider = {.abi = GS_PROVIDER_ABI,
                                        .struct_size = sizeof(gs_provider),
                                        .kind = "cpu",
                                        .open = open_provider,
                                        .plan = make_plan,
                                        .launch = launch,
                                        .plan_free = free,
                                        .pack = pack,
                                        .features = GS_FEATURES_FIRST_RELEASE | GS_FEATURE_PADDING |
                                                    GS_FEATURE_WEIGHT_ONLY | GS_FEATURE_ALPHA_BETA |
                                                    GS_FEATURE_BIAS | GS_FEATURE_ACTIVATION |
                                                    GS_FEATURE_GROUPS};
