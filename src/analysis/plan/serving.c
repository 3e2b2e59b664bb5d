#include "analysis/plan/serving.h"

#include "model/devices/expected.h"

#include <inttypes.h>
#include <math.h>

/* Activations pass between blocks in 16 bits, and engines keep a recurrent state in float32. */
enum { ACTIVATION_BYTES = 2, STATE_BYTES = 4 };

/* Norms, residuals, rotary embeddings and the MLP's activation read or write a token's hidden
 * state about so many times in a layer. */
enum { PASSES_IN_A_LAYER = 16 };

/* FlashAttention reaches about this share of a large GEMM's rate. */
static const double attention_efficiency = 0.8;

static double bytes_per_us(const gs_device_spec *spec) {
    return spec->gbps * 1e3 * gs_expected_bandwidth_share(spec);
}

static double attention_multiply_adds_per_us(const gs_device_spec *spec) {
    gs_dtype math = gs_spec_tflops(spec, GS_BFLOAT16) > 0 ? GS_BFLOAT16 : GS_FLOAT16;
    return gs_spec_tflops(spec, math) * 1e6 / 2 * gs_expected_compute_share(spec, math) *
           attention_efficiency;
}

static double windowed(const gs_layer_cache *cache, double tokens) {
    return cache->window ? fmin(tokens, (double)cache->window) : tokens;
}

static double compressed(const gs_layer_cache *cache, double tokens) {
    return cache->ratio ? tokens / (double)cache->ratio : 0;
}

/* The entries that a token attends to, when so many tokens come before it. */
static double attended(const gs_layer_cache *cache, double tokens) {
    double most = cache->chosen ? (double)cache->chosen : INFINITY;
    return cache->ratio ? windowed(cache, tokens) + fmin(compressed(cache, tokens), most)
                        : fmin(windowed(cache, tokens), most);
}

/* Each device has its own heads' part of the cache, or a copy of one head's; and all of an
 * indexer's keys. */
static void add_layer(gs_server *server, const gs_layer_cache *cache, double element_bytes) {
    enum { POSITIONS = 16 };
    const gs_device_spec *spec = server->spec;
    double tp = (double)server->part->tp, sharers = fmin(tp, fmax((double)cache->heads, 1));
    double prompt = (double)server->traffic.prompt_tokens,
           output = (double)server->traffic.output_tokens;
    double longest = prompt + output, mean = prompt + output / 2;
    double entry = cache->entry / sharers * element_bytes, index = cache->index * element_bytes;
    double state = cache->state / sharers * STATE_BYTES, state_work = 2 * cache->state / tp;
    server->sequence_bytes += state + longest * index;
    if (!cache->is_borrowed)
        server->sequence_bytes += (windowed(cache, longest) + compressed(cache, longest)) * entry;
    double bytes = attended(cache, mean) * entry + mean * index + 2 * state;
    double work =
        attended(cache, mean) * cache->decode_work / tp + mean * cache->index_work + state_work;
    server->attention_us +=
        fmax(bytes / bytes_per_us(spec), work / attention_multiply_adds_per_us(spec));
    double prompt_work = prompt / 2 * cache->index_work + state_work;
    for (int i = 0; i < POSITIONS; i++)
        prompt_work +=
            attended(cache, prompt * (i + 0.5) / POSITIONS) * cache->prefill_work / tp / POSITIONS;
    server->prefill_attention_us += prompt * prompt_work / attention_multiply_adds_per_us(spec);
}

/* A call's times for its weights, its activations and its arithmetic, at the device's peaks. */
typedef struct floors {
    double weights_us, activations_us, arithmetic_us;
} floors;

static floors floors_of(const gs_device_spec *spec, const gs_case *c) {
    double m = (double)c->m * (double)c->batch, n = (double)c->n, k = (double)c->k;
    double matrices =
        c->op == GS_OP_GROUPED_GEMM ? gs_mean_groups_hit(&c->routing, c->m) : (double)c->batch;
    gs_spec_math math = gs_arithmetic_of(spec, c, 0);
    return (floors){matrices * n * k * gs_bytes_per_weight(c) / spec->gbps * 1e-3,
                    m * (k + n) * ACTIVATION_BYTES / spec->gbps * 1e-3,
                    2 * m * n * k * fmax(math.passes, 1) / gs_spec_tflops(spec, math.math) * 1e-6};
}

/* Engines fuse the quantising of A into the kernel before. Their kernels for experts are newer
 * than those behind gs_expect, and stream the weights as well as a dense GEMM does. */
static double call_us(const gs_device_spec *spec, const gs_case *c) {
    if (c->op != GS_OP_GROUPED_GEMM) {
        gs_expected expected = gs_expect(spec, c, 0);
        return expected.us - expected.quantise_us;
    }
    floors least = floors_of(spec, c);
    double memory_share = gs_expected_bandwidth_share(spec);
    double weights_us = least.weights_us / memory_share;
    double arithmetic_us =
        least.arithmetic_us / gs_expected_compute_share(spec, gs_arithmetic_of(spec, c, 0).math);
    return sqrt(weights_us * weights_us + arithmetic_us * arithmetic_us) +
           least.activations_us / memory_share;
}

/* All of a step but attention. Only the sequences' last tokens reach lm_head. */
static gs_decode_time time_tokens(const gs_server *server, int64_t tokens, int64_t sequences) {
    const gs_model_part *part = server->part;
    const gs_serving_fit *fit = server->fit;
    gs_decode_time time = {.parts_ms[GS_TIME_EXPERTS] =
                               (double)part->experts * fit->expert_us * 1e-3};
    for (size_t i = 0; i < part->count; i++) {
        gs_case c = part->cases[i];
        c.m *= i < part->of_every_token ? tokens : sequences;
        time.parts_ms[c.op == GS_OP_GROUPED_GEMM ? GS_TIME_EXPERTS : GS_TIME_GEMMS] +=
            (double)c.count * call_us(server->spec, &c) * 1e-3;
    }
    double state_bytes = (double)tokens * (double)part->model->hidden * ACTIVATION_BYTES;
    double layer_us = fit->layer_us + PASSES_IN_A_LAYER * state_bytes / bytes_per_us(server->spec);
    time.parts_ms[GS_TIME_LAYERS] = (double)part->blocks / 2 * layer_us * 1e-3;
    if (part->tp == 1) return time;
    gs_expected sum =
        gs_expect_all_reduce(server->spec, state_bytes, part->tp, server->traffic.network_gbps);
    double saved_us =
        part->tp <= gs_domain_devices(server->spec) ? sum.latency_us * (1 - fit->latency_share) : 0;
    time.parts_ms[GS_TIME_ALL_REDUCES] = (double)part->blocks * (sum.us - saved_us) * 1e-3;
    return time;
}

static double sum_of(const gs_decode_time *time) {
    double total = 0;
    for (gs_time_part i = 0; i < GS_TIME_PARTS; i++)
        total += time->parts_ms[i];
    return total;
}

gs_decode_time gs_time_decode(const gs_server *server, int64_t sequences) {
    gs_decode_time time = time_tokens(server, sequences, sequences);
    time.parts_ms[GS_TIME_ATTENTION] = (double)sequences * server->attention_us * 1e-3;
    time.step_ms = sum_of(&time);
    /* While a request writes its output, each other sequence is replaced once. */
    time.parts_ms[GS_TIME_PREFILLS] = server->fit->prefill_share * (double)(sequences - 1) *
                                      server->prefill_ms / (double)server->traffic.output_tokens;
    time.tpot_ms = sum_of(&time);
    return time;
}

static gs_status check_figures(const gs_server *server, gs_error *err) {
    const gs_device_spec *spec = server->spec;
    const gs_model_part *part = server->part;
    const char *unknown = !(spec->memory_gb > 0)                        ? "memory_gb"
                          : !(spec->gbps > 0)                           ? "peak_gbps"
                          : !(attention_multiply_adds_per_us(spec) > 0) ? "bfloat16"
                                                                        : NULL;
    if (unknown)
        return gs_fail(err, GS_UNSUPPORTED, "its %s is not known; give it in a --device-table",
                       unknown);
    for (const gs_case *c = part->cases; c < part->cases + part->count; c++) {
        if (!isnan(call_us(spec, c))) continue;
        if (spec->calibrated_peak_source)
            return gs_fail(err, GS_UNSUPPORTED, "the calibration has no rows in %s",
                           gs_case_types_text(c).text);
        int bits = gs_dtypes[c->dtype].bits;
        gs_set_error(err, GS_UNSUPPORTED, "it has no peak for %s", gs_dtype_name(c->dtype));
        if (bits <= 8)
            gs_append(
                err->text, sizeof err->text, "; ", "for such weights alone, give --quantize %s",
                gs_scheme_name(
                    &(gs_scheme){.is_quantised = true, .type = c->dtype, .weights_only = true},
                    c->dtype)
                    .text);
        return GS_UNSUPPORTED;
    }
    if (part->tp > 1 &&
        isnan(gs_expect_all_reduce(spec, 1, part->tp, server->traffic.network_gbps).us))
        return gs_fail(err, GS_UNSUPPORTED,
                       "the table lacks the rate of its links (see --device-table)");
    return GS_OK;
}

static bool borrows_most_gemms(const gs_server *server) {
    double excess_us = 0;
    for (const gs_case *c = server->part->cases; c < server->part->cases + server->part->count;
         c++) {
        if (c->op == GS_OP_GROUPED_GEMM) continue;
        gs_expected e = gs_expect(server->spec, c, 0);
        excess_us += (gs_is_own_source(&e.source) ? -e.us : e.us) * (double)c->count;
    }
    return excess_us > 0;
}

gs_status gs_start_server(gs_server *server, gs_dtype kv_dtype, gs_error *err) {
    const gs_model *model = server->part->model;
    /* A cache in NVFP4 has a byte of scale for 16 elements. */
    double element_bytes = gs_dtypes[kv_dtype].bits / 8.0 + (kv_dtype == GS_NVFP4) / 16.0;
    GS_TRY(check_figures(server, err));
    server->is_borrowed = borrows_most_gemms(server);
    for (int64_t i = 0; i < model->layers; i++)
        add_layer(server, &model->caches[i], element_bytes);
    gs_decode_time prefill = time_tokens(server, server->traffic.prompt_tokens, 1);
    server->prefill_ms = sum_of(&prefill) + server->prefill_attention_us * 1e-3;
    return GS_OK;
}

static bool is_compute_bound(const gs_server *server, int64_t sequences) {
    double excess_us = 0;
    for (size_t i = 0; i < server->part->count; i++) {
        gs_case c = server->part->cases[i];
        c.m *= sequences;
        floors least = floors_of(server->spec, &c);
        excess_us +=
            (double)c.count * (least.arithmetic_us - least.weights_us - least.activations_us);
    }
    return excess_us >= 0;
}

int64_t gs_compute_bound_from(const gs_server *server, int64_t most) {
    if (!is_compute_bound(server, most)) return 0;
    for (int64_t low = 1; low < most;) {
        int64_t middle = (low + most) / 2;
        if (is_compute_bound(server, middle))
            most = middle;
        else
            low = middle + 1;
    }
    return most;
}
