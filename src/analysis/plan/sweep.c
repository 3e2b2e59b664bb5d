/* Goes through the set-ups and batch sizes of a plan, choosing those that the user left open. */
#include "analysis/plan/plan.h"

#include "formats/workload/models/shares.h"
#include "model/devices/roofline.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Engines take up to about this many sequences at once by default, and a node has so many chips. */
enum { USUAL_MOST_SEQUENCES = 1024, USUAL_MOST_CHIPS = 8, MOST_VARIANTS = 32 };

/* The model in one type, with its parts at each tp that has been asked for so far. */
typedef struct variant {
    const char *quantize; /* NULL for the checkpoint. */
    gs_requantisation parsed;
    gs_model model;
    gs_map parts; /* A pointer to a known_part for each tp. */
} variant;

typedef struct known_part {
    gs_model_part part;
    gs_error refusal; /* Its status is GS_OK if the model can be split so. */
} known_part;

typedef struct sweep {
    const gs_plan_question *question;
    gs_serving_plan *plan;
    char file[PATH_MAX];
    variant variants[MOST_VARIANTS];
    size_t variant_count;
} sweep;

static const gs_overrides no_flags;

static gs_workload_request request_for(const sweep *s, const variant *v, int64_t tp) {
    return (gs_workload_request){.path = s->file,
                                 .tokens = 1,
                                 .tp = tp,
                                 .overrides = &no_flags,
                                 .assume_llama = s->question->assume_llama,
                                 .quantize = v->quantize ? &v->parsed : NULL};
}

static gs_status find_variant(sweep *s, const char *quantize, variant **out, gs_error *err) {
    for (*out = s->variants; *out < s->variants + s->variant_count; ++*out)
        if (gs_order_texts((*out)->quantize, quantize) == 0) return GS_OK;
    if (s->variant_count == MOST_VARIANTS)
        return gs_fail(err, GS_INVALID, "--quantize: the limit is %d types", MOST_VARIANTS);
    variant *v = *out = &s->variants[s->variant_count++];
    gs_recording unused = {0};
    v->quantize = quantize;
    if (quantize) GS_TRY(gs_parse_quantize(quantize, &v->parsed, err));
    const gs_workload_request request = request_for(s, v, 1);
    GS_TRY(gs_read_model_config(&request, s->file, &v->model, &unused, err));
    if (v->model.has_no_decoder || v->model.encoder_layers)
        return gs_fail(err, GS_INVALID,
                       "a plan is for a decoder, and this model has an encoder; "
                       "`gemmscope roofline` gives the time of its GEMMs");
    gs_retype_model(&request, &v->model, &unused);
    return GS_OK;
}

/* A block ends in a matrix that is split along K, whose parts are then summed. The experts and
 * the MLP of a layer share one sum. */
static void count_blocks(const gs_model *model, gs_model_part *part) {
    int64_t last_mixer = -1, last_mlp = -1;
    GS_EACH_LINEAR(l, model) {
        int64_t *last = l->projection < GS_PROJ_GATE ? &last_mixer : &last_mlp;
        if (l->projection == GS_PROJ_EXPERT_DOWN) part->experts += l->experts;
        if (l->split != GS_SPLIT_K || *last == l->layer) continue;
        *last = l->layer;
        part->blocks++;
    }
}

static const known_part *find_part(sweep *s, variant *v, int64_t tp) {
    known_part **slot = gs_map_value(&v->parts, &tp, sizeof tp, sizeof(known_part *));
    if (*slot) return *slot;
    known_part *known = *slot = gs_allocate(1, sizeof *known);
    gs_model_part *part = &known->part;
    const gs_workload_request request = request_for(s, v, tp);
    gs_recording found = {.is_model = true};
    *part = (gs_model_part){.model = &v->model, .tp = tp};
    if (gs_record_model(&request, "", &v->model, &found, &known->refusal) == GS_OK) {
        part->cases = gs_allocate(found.gemms.count, sizeof *part->cases);
        for (uint32_t i = 0; i < found.gemms.count; i++) {
            gs_recorded gemm = gs_recorded_at(&found, i);
            gs_case *c = &part->cases[part->count++];
            *c = gs_case_with_defaults(gemm);
            c->count = gemm.count;
            if (!gs_fits_any("lm_head hyper_head", gemm.label)) part->of_every_token = part->count;
        }
        for (int i = 0; i < found.weights.count; i++)
            if (found.weights.splits[i].tp == tp)
                part->weight_bytes = found.weights.splits[i].bytes;
        s->plan->billions = found.weights.splits[0].elements * 1e-9;
        count_blocks(&v->model, part);
        s->plan->has_experts = part->experts > 0;
    }
    gs_recording_free(&found);
    return known;
}

/* The matrix that stands for the model's type: one of the type that most weights have. */
static const gs_linear *main_linear(const gs_model *model) {
    int type = gs_main_quantised_type(model);
    GS_EACH_LINEAR(l, model) {
        if (type == GS_UNSPECIFIED ? !l->stays_wide
                                   : l->scheme.is_quantised && (int)l->scheme.type == type)
            return l;
    }
    return model->linears;
}

static gs_dtype wide_type(const gs_model *model) {
    int dtype = main_linear(model)->dtype;
    return dtype == GS_UNSPECIFIED ? GS_BFLOAT16 : (gs_dtype)dtype;
}

static void name_weights(const gs_model *model, gs_serving_setup *setup) {
    const gs_scheme *scheme = &main_linear(model)->scheme;
    GS_FORMAT(setup->weights, "%s", gs_scheme_name(scheme, wide_type(model)).text);
    setup->weight_bits = gs_dtypes[scheme->is_quantised ? scheme->type : wide_type(model)].bits;
}

bool gs_is_cheaper(const gs_serving_point *a, const gs_serving_point *b) {
    if (!a || !b) return a != NULL;
    if (isnan(a->usd_per_million) != isnan(b->usd_per_million)) return isnan(b->usd_per_million);
    return isnan(a->usd_per_million) ? a->tokens_per_s_per_chip > b->tokens_per_s_per_chip
                                     : a->usd_per_million < b->usd_per_million;
}

static gs_serving_point estimate_at(const gs_plan_question *question, const gs_server *server,
                                    const gs_serving_setup *setup, int64_t sequences) {
    gs_serving_point e = {.setup = setup,
                          .sequences = sequences,
                          .time = gs_time_decode(server, sequences),
                          .fits = sequences <= setup->most_sequences,
                          .memory_gb = setup->weights_gb + (double)sequences * setup->sequence_gb};
    double outputs = (double)question->traffic.output_tokens;
    double request_s = (setup->prefill_ms + outputs * e.time.tpot_ms) * 1e-3;
    e.meets_tpot = question->max_tpot_ms == 0 || e.time.tpot_ms <= question->max_tpot_ms;
    e.tokens_per_s = e.fits ? (double)sequences * outputs / request_s : NAN;
    e.tokens_per_s_per_chip = e.tokens_per_s / setup->chips;
    e.usd_per_million = setup->target->usd_per_hour / 3600 / e.tokens_per_s_per_chip * 1e6;
    return e;
}

static void add_estimate(sweep *s, const gs_server *server, gs_serving_setup *setup,
                         int64_t sequences) {
    GS_PUSH(setup->estimates, setup->capacity, setup->count,
            estimate_at(s->question, server, setup, sequences));
    s->plan->estimate_count++;
}

/* The largest batch size up to most that is fast enough, or 0. */
static int64_t largest_fast_batch(const gs_plan_question *question, const gs_server *server,
                                  int64_t most) {
    int64_t low = 0;
    while (low < most) {
        int64_t middle = (low + most + 1) / 2;
        if (gs_time_decode(server, middle).tpot_ms <= question->max_tpot_ms)
            low = middle;
        else
            most = middle - 1;
    }
    return low;
}

/* Powers of two, and the two largest sizes that the memory and --max-tpot allow. */
static void choose_batches(sweep *s, const gs_server *server, gs_serving_setup *setup) {
    int64_t most = gs_max(1, gs_min(setup->most_sequences, USUAL_MOST_SEQUENCES));
    int64_t fast = s->question->max_tpot_ms > 0 ? largest_fast_batch(s->question, server, most) : 0;
    for (int64_t size = 1, last = 0; last < most; last = size, size *= 2) {
        size = gs_min(size, most);
        if (last < fast && fast < size) add_estimate(s, server, setup, fast);
        add_estimate(s, server, setup, size);
    }
}

static void estimate_setup(sweep *s, const variant *v, const gs_model_part *part,
                           gs_serving_setup *setup) {
    const gs_plan_question *question = s->question;
    const gs_device_spec *spec = setup->target->spec;
    gs_server server = {
        .part = part, .spec = spec, .fit = question->fit, .traffic = question->traffic};
    gs_error err;
    /* Those who serve quantised weights usually quantise the cache too. */
    setup->kv_dtype = question->kv_dtype != GS_UNSPECIFIED ? (gs_dtype)question->kv_dtype
                      : gs_main_quantised_type(&v->model) != GS_UNSPECIFIED ? GS_FLOAT8_E4M3FN
                                                                            : wide_type(&v->model);
    if (gs_start_server(&server, setup->kv_dtype, &err) != GS_OK) {
        GS_FORMAT(setup->reason, "%s", err.text);
        return;
    }
    setup->weights_gb = part->weight_bytes * 1e-9;
    setup->sequence_gb = server.sequence_bytes * 1e-9;
    setup->most_sequences =
        (int64_t)fmin(GS_MOST_SEQUENCES,
                      fmax(0, floor((spec->memory_gb - setup->weights_gb) / setup->sequence_gb)));
    setup->prefill_ms = server.prefill_ms;
    setup->is_borrowed = server.is_borrowed;
    setup->compute_bound_from = gs_compute_bound_from(&server, GS_MOST_SEQUENCES);
    if (!question->sequences) choose_batches(s, &server, setup);
    for (size_t i = 0; i < json_array_size(question->sequences); i++)
        add_estimate(s, &server, setup, json_integer_value(json_array_get(question->sequences, i)));
    for (const gs_serving_point *e = setup->estimates; e < setup->estimates + setup->count; e++)
        if (e->fits && e->meets_tpot && gs_is_cheaper(e, setup->best)) setup->best = e;
}

static double chips_of(const gs_device_spec *spec, int64_t tp) {
    return (double)tp / (spec->whole_chip ? 1 : fmax(spec->devices_per_chip, 1));
}

static gs_serving_setup *make_setup(sweep *s, const gs_plan_target *target, variant *v,
                                    int64_t tp) {
    const known_part *known = find_part(s, v, tp);
    gs_serving_setup *setup = gs_allocate(1, sizeof *setup);
    *setup = (gs_serving_setup){
        .target = target, .quantize = v->quantize, .tp = tp, .chips = chips_of(target->spec, tp)};
    name_weights(&v->model, setup);
    if (known->refusal.status == GS_OK)
        estimate_setup(s, v, &known->part, setup);
    else
        GS_FORMAT(setup->reason, "%s", known->refusal.text);
    return setup;
}

static void free_setup(gs_serving_setup *setup) {
    if (setup) free(setup->estimates);
    free(setup);
}

static void keep(gs_serving_plan *plan, gs_serving_setup *setup) {
    gs_reserve(&plan->setups, &plan->capacity, plan->count + 1, sizeof(gs_serving_setup *));
    plan->setups[plan->count++] = setup;
}

/* Powers of two up to a node, and beyond that until two sizes hold the model. Of those that do not
 * hold it only the largest is kept, and one that cannot be made only if there is no other. */
static void choose_tps(sweep *s, const gs_plan_target *target, variant *v) {
    gs_serving_setup *failed = NULL;
    int holding = 0;
    for (int64_t tp = 1;
         tp <= v->model.heads && (holding < 2 || chips_of(target->spec, tp) <= USUAL_MOST_CHIPS);
         tp *= 2) {
        gs_serving_setup *setup = make_setup(s, target, v, tp);
        if (setup->most_sequences == 0) {
            bool tells_more = holding == 0 && (!failed || !setup->reason[0]);
            free_setup(tells_more ? failed : setup);
            if (tells_more) failed = setup;
            continue;
        }
        if (failed) keep(s->plan, failed);
        failed = NULL;
        keep(s->plan, setup);
        holding++;
    }
    if (failed) keep(s->plan, failed);
}

static gs_status add_setups(sweep *s, const gs_plan_target *target, const char *quantize,
                            gs_error *err) {
    const json_t *tps = s->question->tps;
    variant *v = NULL;
    GS_TRY(find_variant(s, quantize && strcmp(quantize, GS_AS_CHECKPOINT) != 0 ? quantize : NULL,
                        &v, err));
    if (!tps) choose_tps(s, target, v);
    for (size_t i = 0; i < json_array_size(tps); i++)
        keep(s->plan, make_setup(s, target, v, json_integer_value(json_array_get(tps, i))));
    return GS_OK;
}

static bool has_peak(const gs_device_spec *spec, gs_dtype type) {
    return gs_spec_tflops(spec, type) > 0;
}

/* The checkpoint, and each narrower type that the device multiplies in. A device that lacks the
 * checkpoint's arithmetic gets its weights beside a wide A, as engines would give it. */
static gs_status choose_types(sweep *s, const gs_plan_target *target, gs_error *err) {
    static const char *const weights_alone[GS_DTYPE_COUNT] = {
        [GS_FLOAT8_E4M3FN] = "fp8-w8a16", [GS_FLOAT8_E5M2] = "e5m2-w8a16",
        [GS_INT8] = "int8-w8a16",         [GS_MXFP8] = "mxfp8-w8a16",
        [GS_MXFP4] = "mxfp4-w4a16",       [GS_NVFP4] = "nvfp4-w4a16"};
    const gs_device_spec *spec = target->spec;
    variant *own = NULL;
    GS_TRY(find_variant(s, NULL, &own, err));
    const gs_scheme *scheme = &main_linear(&own->model)->scheme;
    int bits = scheme->is_quantised ? gs_dtypes[scheme->type].bits : 16;
    bool runs = !scheme->is_quantised || scheme->weights_only || has_peak(spec, scheme->type);
    GS_TRY(add_setups(s, target, runs ? NULL : weights_alone[scheme->type], err));
    bool prefers_fp8 =
        has_peak(spec, GS_FLOAT8_E4M3FN) &&
        !(gs_spec_tflops(spec, GS_INT8) > 1.5 * gs_spec_tflops(spec, GS_FLOAT8_E4M3FN));
    if (bits > 8 && (prefers_fp8 || has_peak(spec, GS_INT8)))
        GS_TRY(add_setups(s, target, prefers_fp8 ? "fp8" : "int8", err));
    if (bits > 4 && (has_peak(spec, GS_NVFP4) || has_peak(spec, GS_MXFP4)))
        GS_TRY(add_setups(s, target, has_peak(spec, GS_NVFP4) ? "nvfp4" : "mxfp4-w4a4", err));
    return GS_OK;
}

static gs_status sweep_targets(sweep *s, gs_error *err) {
    const gs_plan_question *q = s->question;
    double size = (double)q->target_count * fmax((double)json_array_size(q->quantize), 3) *
                  fmax((double)json_array_size(q->tps), 4) *
                  fmax((double)json_array_size(q->sequences), 12);
    if (size > GS_MOST_ESTIMATES)
        return gs_fail(err, GS_INVALID, "targets, types, --tp and --sequences come to over %d rows",
                       GS_MOST_ESTIMATES);
    for (const gs_plan_target *target = q->targets; target < q->targets + q->target_count;
         target++) {
        if (target->spec->whole_chip)
            return gs_fail(
                err, GS_INVALID,
                "%s counts a chip's devices as one, but they share a model as separate "
                "chips do. Name the device; a plan prices and compares whole chips anyway",
                target->spec->short_name);
        s->plan->has_prices |= !isnan(target->usd_per_hour);
        if (!q->quantize) GS_TRY(choose_types(s, target, err));
        for (size_t i = 0; i < json_array_size(q->quantize); i++)
            GS_TRY(add_setups(s, target, json_string_value(json_array_get(q->quantize, i)), err));
    }
    return GS_OK;
}

static void free_variant(variant *v) {
    for (uint32_t i = 0; i < v->parts.keys.count; i++) {
        known_part *known = ((known_part **)v->parts.values)[i];
        free(known->part.cases);
        free(known);
    }
    gs_map_free(&v->parts);
    gs_model_free(&v->model);
}

gs_status gs_make_plan(const gs_plan_question *question, gs_serving_plan *out, gs_error *err) {
    sweep s = {.question = question, .plan = out};
    struct stat about;
    bool is_folder = stat(question->path, &about) == 0 && S_ISDIR(about.st_mode);
    GS_FORMAT(s.file, "%s%s", question->path, is_folder ? "/config.json" : "");
    out->question = question;
    out->model = gs_model_name(s.file);
    gs_status status = gs_fits_any("*.gguf *.safetensors *.index.json", s.file)
                           ? gs_fail(err, GS_INVALID,
                                     "a plan needs the model's config.json, since its weights do "
                                     "not give the size of the KV cache")
                           : sweep_targets(&s, err);
    if (status != GS_OK) gs_add_context(err, "%.200s", s.file);
    GS_FORMAT(out->qualifiers, "%s", s.variants[0].model.qualifiers);
    double context = s.variants[0].model.context;
    /* No error, since a server can stretch the context of most models. */
    if (context > 0 &&
        (double)(question->traffic.prompt_tokens + question->traffic.output_tokens) > context)
        gs_append(out->qualifiers, sizeof out->qualifiers, ", ", "past its context of %.0f tokens",
                  context);
    for (size_t i = 0; i < s.variant_count; i++)
        free_variant(&s.variants[i]);
    for (size_t i = 0; i < out->count; i++)
        if (gs_is_cheaper(out->setups[i]->best, out->best)) out->best = out->setups[i]->best;
    return status;
}

void gs_serving_plan_free(gs_serving_plan *plan) {
    for (size_t i = 0; i < plan->count; i++)
        free_setup(plan->setups[i]);
    free(plan->setups);
}
