/* The checks of top-k softmax, tried on a plain kernel with one planted trait at a time. */
#include "topk.h"

#include "ops/topk/verify.h"

enum { MOST_EXPERTS = 256 };

static const char *trait;

static bool has(const char *name) {
    return strcmp(trait, name) == 0;
}

static float exponential(float x) {
    /* Off by all that CUDA allows __expf, less the rounding of this product. */
    if (has("fast exponential"))
        return x < -87 ? 0
                       : (float)(exp((double)x) *
                                 (1 + (x < -1 ? 1 : -1) * (1.5 - 1.173 * x) * 0x1p-23));
    return has("float16 terms") ? gs_from_float16(gs_to_float16(expf(x))) : expf(x);
}

static void choose(const float *logits, int experts, int k, int32_t *indices) {
    bool taken[MOST_EXPERTS] = {false};
    float keys[MOST_EXPERTS] = {0};
    for (int i = 0; i < experts; i++)
        keys[i] =
            has("compares 24 bits") ? gs_bits_float(gs_float_bits(logits[i]) & ~0xFFU) : logits[i];
    for (int rank = 0; rank < k; rank++) {
        int best = -1;
        for (int i = has("never the first"); i < experts - has("never the last"); i++)
            if (!taken[i] && (best < 0 || keys[i] > keys[best] ||
                              (keys[i] == keys[best] && has("last of equals"))))
                best = i;
        if (best < 0) abort();
        taken[best] = true;
        indices[rank] = best;
        if (has("repeats a tie") && rank > 0 && keys[best] == keys[indices[rank - 1]])
            indices[rank] = indices[rank - 1];
    }
    if (!has("unsorted")) return;
    int32_t first = indices[0];
    indices[0] = indices[k - 1];
    indices[k - 1] = first;
}

static void route(const gs_case *c, const float *logits, float *weights, int32_t *indices) {
    int experts = (int)c->n;
    int k = (int)c->k;
    choose(logits, experts, k, indices);
    float largest = has("no maximum") ? 0 : logits[indices[0]];
    if (has("maximum from zero")) largest = fmaxf(largest, 0);
    float sum = 0;
    for (int i = 0; i < experts; i++)
        if (i != experts / 2 || !has("sum misses one")) sum += exponential(logits[i] - largest);
    float chosen = 0;
    for (int i = 0; i < k; i++)
        chosen += weights[i] = exponential(logits[indices[i]] - largest) / sum;
    for (int i = 0; i < k; i++) {
        if (c->renormalize != has("other renormalizing")) weights[i] /= chosen;
        if (has("bfloat16 weights")) weights[i] = gs_from_bfloat16(gs_to_bfloat16(weights[i]));
        if (has("float16 weights")) weights[i] = gs_from_float16(gs_to_float16(weights[i]));
        if (has("4 parts in 100000")) weights[i] *= 1.00004F;
    }
    if (has("index too high")) indices[k - 1] = experts;
    if (has("index too low")) indices[k - 1] = -1;
}

static int64_t launches;

static gs_status launch(void *plan, const gs_operands *operands, gs_error *err) {
    (void)err;
    const gs_case *c = plan;
    if (launches++ >= gs_hard_logit_passes(c->m) && has("stops after the hard logits"))
        return GS_OK;
    for (int64_t token = 0; token < c->m; token++) {
        float weights[MOST_EXPERTS];
        int32_t indices[MOST_EXPERTS] = {0};
        route(c, (const float *)operands->a + token * c->n, weights, indices);
        bool last = token == c->m - 1;
        int32_t *out = (int32_t *)operands->c + token * c->k;
        memcpy(out, weights, (size_t)(c->k - (last && has("skips a weight"))) * sizeof *out);
        memcpy(out + c->m * c->k, indices,
               (size_t)(c->k - (last && has("skips an index"))) * sizeof *out);
    }
    if (has("changes its input")) *(float *)operands->a += 1;
    return GS_OK;
}

static const gs_operator kernel = {plan_as_case, launch, free};

TEST(what_a_right_kernel_may_do) {
    static const char *const traits[] = {"plain", "fast exponential", "last of equals"};
    gs_worker_device cpu = open_cpu("", 1);
    for (size_t i = 0; i < 2 * GS_COUNT(traits); i++) {
        trait = traits[i / 2];
        assert_proved(&cpu, &kernel, topk_case(GS_FLOAT32, 300, 256, 8, i % 2));
        assert_proved(&cpu, &kernel, topk_case(GS_FLOAT32, 300, 16, 16, i % 2));
    }
    gs_cpu_backend.close(cpu.device);
}

static void assert_caught(const gs_worker_device *cpu, gs_case c, const char *reason) {
    launches = 0;
    outcome out = prove(cpu, &kernel, c);
    if (out.err.status != GS_WRONG || !strstr(out.err.text, reason))
        fail_msg("%s, %s: \"%s\"", trait, gs_shape_text(&c).text, out.err.text);
}

TEST(every_fault_is_caught_even_with_one_token) {
    static const char *const faults[][2] = {
        {"float16 terms", "has weight"},
        {"float16 weights", "has weight"},
        {"bfloat16 weights", "has weight"},
        {"4 parts in 100000", "has weight"},
        {"other renormalizing", "has weight"},
        {"no maximum", "nan, not"},
        {"maximum from zero", "nan, not"},
        {"never the first", "expert 0 (logit "},
        {"never the last", "expert 127 (logit "},
        {"compares 24 bits", "(logit 1.0000"},
        {"unsorted", "comes after"},
        {"repeats a tie", "is chosen twice"},
        {"index too high", "index 7 is 128, which is not an expert's number"},
        {"index too low", "index 7 is -1, which is not an expert's number"},
        {"skips a weight", "weight 7 was never written"},
        {"skips an index", "index 7 was never written"},
        {"stops after the hard logits", "check after timing: token 0: weight 0 was never written"},
        {"changes its input", "changed its input"},
    };
    gs_worker_device cpu = open_cpu("", 2);
    for (int64_t tokens = 1; tokens <= 300; tokens *= 300) {
        for (size_t i = 0; i < 2 * GS_COUNT(faults); i++) {
            trait = faults[i / 2][0];
            assert_caught(&cpu, topk_case(GS_FLOAT32, tokens, 128, 8, i % 2), faults[i / 2][1]);
        }
        trait = "sum misses one";
        assert_caught(&cpu, topk_case(GS_FLOAT32, tokens, 256, 1, false), "has weight");
    }
    gs_cpu_backend.close(cpu.device);
}

TEST(timed_logits_follow_the_seed_and_spread_as_a_routers_do) {
    enum { COUNT = 1 << 15 };
    static float values[3][COUNT];
    for (int i = 0; i < 3; i++)
        gs_fill_logits(&(gs_matrix){GS_FLOAT32, COUNT / 128, 128, 1, .data = values[i]}, i / 2,
                       NULL);
    assert_memory_equal(values[0], values[1], sizeof *values);
    assert_memory_not_equal(values[0], values[2], sizeof *values);
    double squares = 0;
    for (int i = 0; i < COUNT; i++)
        squares += values[0][i] * values[0][i];
    assert_near(sqrt(squares / COUNT), 2, 0.05);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_a_right_kernel_may_do),
        cmocka_unit_test(every_fault_is_caught_even_with_one_token),
        cmocka_unit_test(timed_logits_follow_the_seed_and_spread_as_a_routers_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
