#include "analysis/plan/serving.h"

#include "model/devices/expected.h"

#include <inttypes.h>
#include <math.h>

/* Fitted by scripts/prediction/serving.py to the servers that NVIDIA measured for
 * ai-dynamo/aiconfigurator (Apache-2.0). */
const gs_serving_fit gs_fitted_serving = {.expert_factor = 1,
                                          .attention_factor = 1,
                                          .all_reduce_latency_factor = 1,
                                          .layer_us = 10,
                                          .sequence_us = 10,
                                          .prefill_share = 1,
                                          .median_error = 0.1,
                                          .high_error = 0.3};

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

/* The parts that grow with the tokens of a step. Only the sequences' last tokens reach lm_head. */
static gs_decode_time time_tokens(const gs_server *server, int64_t tokens, int64_t sequences) {
    const gs_model_part *part = server->part;
    const gs_serving_fit *fit = &gs_fitted_serving;
    gs_decode_time time = {0};
    for (size_t i = 0; i < part->count; i++) {
        gs_case c = part->cases[i];
        bool is_grouped = c.op == GS_OP_GROUPED_GEMM;
        c.m *= i < part->of_every_token ? tokens : sequences;
        time.parts_ms[is_grouped ? GS_TIME_EXPERTS : GS_TIME_GEMMS] +=
            (double)c.count * gs_expect(server->spec, &c, 0).us * 1e-3;
    }
    double state_bytes = (double)tokens * (double)part->model->hidden * ACTIVATION_BYTES;
    time.parts_ms[GS_TIME_LAYERS] = (double)part->model->layers * PASSES_IN_A_LAYER * state_bytes /
                                    bytes_per_us(server->spec) * 1e-3;
    if (part->tp == 1) return time;
    gs_expected sum =
        gs_expect_all_reduce(server->spec, state_bytes, part->tp, server->traffic.network_gbps);
    /* Within the fast domain, engines have kernels of their own that start sooner than NCCL's. */
    double saved_us = part->tp <= gs_domain_devices(server->spec)
                          ? sum.latency_us * (1 - fit->all_reduce_latency_factor)
                          : 0;
    time.parts_ms[GS_TIME_ALL_REDUCES] = (double)part->all_reduces * (sum.us - saved_us) * 1e-3;
    return time;
}

static double sum_of(const gs_decode_time *time) {
    double total = 0;
    for (gs_time_part i = 0; i < GS_TIME_PARTS; i++)
        total += time->parts_ms[i];
    return total;
}

static double fixed_ms(const gs_server *server) {
    return (double)server->part->model->layers * gs_fitted_serving.layer_us * 1e-3;
}

gs_decode_time gs_time_decode(const gs_server *server, int64_t sequences) {
    const gs_serving_fit *fit = &gs_fitted_serving;
    gs_decode_time time = time_tokens(server, sequences, sequences);
    double others = (double)(sequences - 1);
    time.parts_ms[GS_TIME_EXPERTS] *= fit->expert_factor;
    time.parts_ms[GS_TIME_ATTENTION] =
        (double)sequences * server->attention_us * fit->attention_factor * 1e-3;
    time.parts_ms[GS_TIME_LAYERS] += fixed_ms(server);
    time.parts_ms[GS_TIME_SEQUENCES] = (double)sequences * fit->sequence_us * 1e-3;
    time.step_ms = sum_of(&time);
    /* While a request writes its output, each other sequence is replaced once. */
    time.parts_ms[GS_TIME_PREFILLS] =
        fit->prefill_share * others * server->prefill_ms / (double)server->traffic.output_tokens;
    time.tpot_ms = sum_of(&time);
    return time;
}

static gs_status check_figures(const gs_server *server, gs_error *err) {
    const gs_device_spec *spec = server->spec;
    const gs_model_part *part = server->part;
    if (!(spec->gbps > 0 && spec->memory_gb > 0 && attention_multiply_adds_per_us(spec) > 0))
        return gs_fail(err, GS_UNSUPPORTED,
                       "the table lacks its memory, bandwidth or 16-bit peak (see --device-table)");
    for (const gs_case *c = part->cases; c < part->cases + part->count; c++) {
        if (!isnan(gs_expect(spec, c, 0).us)) continue;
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

gs_status gs_make_server(const gs_model_part *part, const gs_device_spec *spec, gs_traffic traffic,
                         gs_dtype kv_dtype, gs_server *out, gs_error *err) {
    *out = (gs_server){.part = part, .spec = spec, .traffic = traffic};
    GS_TRY(check_figures(out, err));
    /* A cache in NVFP4 has a byte of scale for 16 elements. */
    double element_bytes = gs_dtypes[kv_dtype].bits / 8.0 + (kv_dtype == GS_NVFP4) / 16.0;
    for (int64_t i = 0; i < part->model->layers; i++)
        add_layer(out, &part->model->caches[i], element_bytes);
    gs_decode_time prefill = time_tokens(out, traffic.prompt_tokens, 1);
    out->prefill_ms = sum_of(&prefill) + fixed_ms(out) + out->prefill_attention_us * 1e-3;
    return GS_OK;
}

static bool is_compute_bound(const gs_server *server, int64_t sequences) {
    const gs_model_part *part = server->part;
    double arithmetic_us = 0, traffic_us = 0;
    for (const gs_case *one = part->cases; one < part->cases + part->count; one++) {
        double m = (double)one->m * (double)sequences, n = (double)one->n, k = (double)one->k;
        double calls = (double)one->count * (double)one->batch,
               groups = (double)one->routing.groups;
        double hit = groups * (1 - pow(1 - (double)one->routing.experts_per_token / groups,
                                       (double)sequences));
        double bytes =
            hit * n * k * gs_bytes_per_weight(one) +
            m * (k * gs_dtypes[one->dtype].bits + n * gs_dtypes[one->out_dtype].bits) / 8;
        gs_spec_math math = gs_arithmetic_of(server->spec, one, 0);
        arithmetic_us += calls * 2 * m * n * k * fmax(math.passes, 1) /
                         gs_spec_tflops(server->spec, math.math) * 1e-6;
        traffic_us += calls * bytes / server->spec->gbps * 1e-3;
    }
    return arithmetic_us >= traffic_us;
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
