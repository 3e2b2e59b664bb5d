/* The weight GEMMs of one step of a model, on one of its tensor-parallel devices. */
#include "formats/workload/models/shares.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool has_foreign_type(const gs_model *model) {
    GS_EACH_LINEAR(l, model) {
        if (l->foreign_type) return true;
    }
    return false;
}

void gs_retype_model(const gs_workload_request *request, gs_model *model, gs_recording *out) {
    const gs_requantisation *asked = request->quantize;
    /* A checkpoint that is in that type already shows best which matrices have it, and how. */
    if (asked && asked->is_type_alone && !has_foreign_type(model) &&
        gs_main_quantised_type(model) == (int)asked->type) {
        asked = NULL;
        gs_record_note(out, "it is in %s already, so --quantize leaves its own scheme",
                       gs_dtype_name(request->quantize->type));
    }
    GS_EACH_LINEAR(l, model) {
        bool is_asked = asked && !(asked->scheme.is_quantised && l->stays_wide);
        if (request->retyped || is_asked || request->overrides->values[GS_AXIS_B_DTYPE])
            l->foreign_type = NULL;
        if (request->retyped) l->dtype = GS_UNSPECIFIED, l->scheme = (gs_scheme){0};
        if (!is_asked) continue;
        l->scheme = asked->scheme;
        if (!asked->scheme.is_quantised) l->dtype = (int)asked->type;
        /* ggml's activations are float32, and checkpoints in the other formats have 16-bit ones. */
        if (gs_is_gguf(asked->type)) l->dtype = GS_FLOAT32;
    }
}

/* A flag acts on every case, and the B of a weight gradient is no weight. */
static gs_status check_training_flags(const gs_overrides *overrides, gs_error *err) {
    const json_t *b_types = overrides->values[GS_AXIS_B_DTYPE];
    const char *flag = overrides->values[GS_AXIS_PACKED] ? "--packed" : NULL;
    for (size_t i = 0; i < json_array_size(b_types); i++) {
        gs_case_draft draft = {0};
        GS_TRY(gs_set_axis(&draft, GS_AXIS_B_DTYPE, json_array_get(b_types, i), err));
        if (gs_is_weight_type(draft.values.b_dtype)) flag = gs_dtype_name(draft.values.b_dtype);
    }
    if (!flag) return GS_OK;
    return gs_fail(err, GS_INVALID,
                   "%s is for fixed weights, and under --phase train the B of a weight gradient "
                   "holds activations",
                   flag);
}

static gs_status record_as(gs_recorded gemm, const char *suffix, gs_recording *out, gs_error *err) {
    GS_STRING(label);
    gs_add(&label, "%s_%s", gemm.label, suffix);
    gemm.label = gs_text(&label);
    return gs_record(out, &gemm, err);
}

/* With Y = X W, dW is made in the order in which W is stored. Each expert's rows are its K, which
 * a grouped case cannot vary. So experts get plain GEMMs and even shares: some have one row more
 * than the rest, which may have none. */
static gs_status record_weight_gradients(gs_recorded forward, gs_recording *out, gs_error *err) {
    int64_t copies = gs_max(forward.routing.groups, 1), longer = forward.m % copies;
    bool linear = forward.layout == GS_NT;
    gs_recorded gemm = forward;
    gemm.m = linear ? forward.n : forward.k, gemm.n = linear ? forward.k : forward.n;
    gemm.layout = GS_TN;
    gemm.routing = gs_default_gemm(1, 1, 1).routing;
    for (int extra = 0; extra < 2; extra++) {
        gemm.k = forward.m / copies + extra;
        gemm.count = forward.count * (extra ? longer : copies - longer);
        GS_TRY(record_as(gemm, "wgrad", out, err));
    }
    return GS_OK;
}

/* With Y = X W, dX = dY W'. Weights that alone are quantised have their groups along the forward K,
 * so they are widened first. */
static gs_status record_gradients(gs_recorded forward, bool weights_only, gs_recording *out,
                                  gs_error *err) {
    if (weights_only) forward.b_dtype = forward.scaling = GS_UNSPECIFIED;
    forward.group_size = GS_UNSPECIFIED;
    forward.act_quant = GS_ACT_QUANT_NONE;
    gs_recorded input = forward;
    input.n = forward.k, input.k = forward.n;
    input.layout = forward.layout == GS_NT ? GS_NN : GS_NT;
    GS_TRY(record_as(input, "dgrad", out, err));
    return record_weight_gradients(forward, out, err);
}

/* The encoder, and the K and V of its output, run once for a prompt. The decoder then begins with
 * one token. 0 for a matrix that the phase does not use. */
static int64_t rows_of(const gs_workload_request *request, const gs_model *model,
                       const gs_linear *l) {
    gs_projection p = l->projection;
    bool reads_prompt =
        model->encoder_layers && (l->in_encoder || p == GS_PROJ_CROSS_K || p == GS_PROJ_CROSS_V);
    if (p == GS_PROJ_EMBEDDING || (reads_prompt && request->phase == GS_DECODE)) return 0;
    if (p == GS_PROJ_POOLER) return 1;
    if (request->phase != GS_PREFILL || reads_prompt || model->has_no_decoder)
        return request->tokens;
    return model->encoder_layers || p == GS_PROJ_HEAD || p == GS_PROJ_HYPER_HEAD ? 1
                                                                                 : request->tokens;
}

static gs_status record_linear(const gs_workload_request *request, const gs_model *model,
                               const gs_linear *l, gs_recording *out, gs_error *err) {
    gs_recorded gemm = gs_gemm_of(l, rows_of(request, model, l));
    if (gemm.m == 0) return GS_OK;
    if (l->foreign_type) {
        gs_record_unsupported(out, 1, "weights in %s, which no case has (see --quantize)",
                              l->foreign_type);
        return GS_OK;
    }
    if (l->experts) {
        gemm.m *= model->experts_per_token;
        gemm.routing.groups = l->experts;
        gemm.routing.experts_per_token = model->experts_per_token;
    }
    int64_t block = l->scheme.scaling == GS_SCALING_BLOCK128  ? 128
                    : l->scheme.scaling == GS_SCALING_BLOCK32 ? 32
                                                              : 16;
    if (l->split == GS_SPLIT_K && request->tp > 1 && l->scheme.scaling >= GS_SCALING_BLOCK128 &&
        l->k % block != 0)
        gs_record_note(out,
                       "--tp cuts blocks of scales in %.100s, whose K is %" PRId64
                       "; an engine pads that to a multiple of %" PRId64 ", or refuses it",
                       gs_label_of(l), l->k, block);
    GS_STRING(label);
    gs_add(&label, "%s%s", l->in_encoder ? "encoder_" : "", gs_label_of(l));
    gemm.label = gs_text(&label);
    GS_TRY(gs_record(out, &gemm, err));
    if (request->phase != GS_TRAIN) return GS_OK;
    return record_gradients(gemm, l->scheme.weights_only, out, err);
}

static gs_status record_linears(const gs_workload_request *request, const gs_model *model,
                                gs_recording *out, gs_error *err) {
    size_t count = 0;
    gs_linear *shares = gs_share_model(model, request->tp, &count);
    gs_status status = GS_OK;
    for (size_t i = 0; i < count && status == GS_OK; i++)
        status = record_linear(request, model, &shares[i], out, err);
    free(shares);
    return status;
}

static void note_phase(const gs_workload_request *request, const gs_model *model,
                       gs_recording *out) {
    bool has[GS_PROJECTIONS] = {0}, has_narrow_weights = false;
    int64_t experts = 0;
    GS_EACH_LINEAR(l, model) {
        has[l->projection] = true;
        has_narrow_weights |= l->scheme.weights_only;
        experts = gs_max(experts, l->experts);
    }
    if (experts)
        gs_record_note(out,
                       "each projection of the %" PRId64 " experts is one grouped GEMM, in "
                       "which a token has %" PRId64 " row%s (see --routing)",
                       experts, model->experts_per_token, gs_plural(model->experts_per_token));
    if (experts && request->phase == GS_TRAIN)
        gs_record_note(out, "the experts' weight gradients differ in K, which a grouped case "
                            "cannot, so each is a plain GEMM with an even share of the rows");
    if (has_narrow_weights && request->phase == GS_TRAIN)
        gs_record_note(out, "the gradients are in the activations' type; widening the quantised "
                            "weights for them is left out");
    if (has[GS_PROJ_KV_B] && request->phase == GS_DECODE)
        gs_record_note(
            out, "in decode, engines often fold kv_b into attention, as two batched products");
    if (model->input_tokens)
        gs_record_note(out, "one input of its encoder is %" PRId64 " tokens", model->input_tokens);
    if (model->has_no_decoder)
        gs_record_note(
            out, "it has no decoder, and takes whole inputs: --tokens counts all those of a batch");
    else if (model->encoder_layers && request->phase == GS_DECODE)
        gs_record_note(
            out, "the encoder and cross_kv run once for an input, and are in --phase prefill");
    else if (model->encoder_layers && request->phase == GS_PREFILL)
        gs_record_note(out, "the tokens are one input of the encoder, and the decoder has one row");
    else if (has[GS_PROJ_HEAD] && request->phase == GS_PREFILL)
        gs_record_note(out, "the tokens are one prompt, so lm_head has one row");
}

static void add_notes(const gs_workload_request *request, const gs_model *model,
                      gs_recording *out) {
    const struct gs_weights_split *whole = &out->weights.splits[0];
    GS_STRING(text);
    if (model->encoder_layers)
        gs_add(&text, "%" PRId64 " layers in its encoder and ", model->encoder_layers);
    if (model->layers)
        gs_add(&text, "%" PRId64 " %s%s, with ", model->layers,
               model->encoder_layers ? "in its decoder" : "layer",
               model->encoder_layers ? "" : gs_plural(model->layers));
    gs_record_note(out, "%s%.3f billion weights in its matrices and embedding", gs_text(&text),
                   whole->elements * 1e-9);
    gs_note_caches(model, out);
    gs_record_note(out, "the cases are its weight GEMMs, with no bias or activation; attention's "
                        "own products are left out");
    if (request->tp > 1)
        gs_record_note(
            out, "the cases are the work of one of %" PRId64 " devices, with no communication",
            request->tp);
    note_phase(request, model, out);
}

static void name_step(const gs_workload_request *request, const char *name, const gs_model *model,
                      gs_recording *out) {
    bool is_forward = model->has_no_decoder && request->phase != GS_TRAIN;
    GS_FORMAT(out->name, "%s %s", name, is_forward ? "forward" : gs_phase_names[request->phase]);
    if (request->tp > 1) gs_append(out->name, sizeof out->name, ", ", "tp %" PRId64, request->tp);
    if (model->qualifiers[0]) gs_append(out->name, sizeof out->name, ", ", "%s", model->qualifiers);
    if (request->quantize)
        gs_append(out->name, sizeof out->name, ", ", "%s", request->quantize->name);
}

static gs_status choose_experts(const gs_workload_request *request, gs_model *model,
                                gs_error *err) {
    int64_t least = 0, asked = request->experts_per_token;
    GS_EACH_LINEAR(l, model) {
        if (l->experts && (!least || l->experts < least)) least = l->experts;
    }
    if (!least && asked) return gs_fail(err, GS_INVALID, "--experts-per-token: it has no experts");
    if (asked && asked != model->experts_per_token) {
        model->experts_per_token = asked;
        gs_append(model->qualifiers, sizeof model->qualifiers, ", ", "%" PRId64 " expert%s a token",
                  asked, gs_plural(asked));
    }
    if (least && !model->experts_per_token)
        return gs_fail(err, GS_INVALID,
                       "the header does not say to how many experts a token goes; put the model's "
                       "config.json beside it, or give --experts-per-token");
    if (!least || model->experts_per_token <= least) return GS_OK;
    return gs_fail(err, GS_INVALID, "a token cannot go to %" PRId64 " of its %" PRId64 " experts",
                   model->experts_per_token, least);
}

gs_status gs_record_model(const gs_workload_request *asked, const char *name, gs_model *model,
                          gs_recording *out, gs_error *err) {
    enum { PROMPT_TOKENS = 4096 };
    gs_workload_request whole = *asked, *request = &whole;
    if (!request->tokens && (model->has_no_decoder || request->phase != GS_DECODE))
        request->tokens = model->input_tokens;
    if (!request->tokens) request->tokens = request->phase == GS_DECODE ? 1 : PROMPT_TOKENS;
    out->tokens = request->tokens;
    if (request->phase == GS_TRAIN) GS_TRY(check_training_flags(request->overrides, err));
    gs_retype_model(request, model, out);
    GS_TRY(choose_experts(request, model, err));
    GS_TRY(gs_check_tp(request, model, request->tp, err));
    GS_TRY(record_linears(request, model, out, err));
    gs_list_splits(request, model, &out->weights);
    if (request->quantize) GS_FORMAT(out->weights.of_steps, "%s", request->quantize->name);
    add_notes(request, model, out);
    name_step(request, name, model, out);
    return GS_OK;
}
