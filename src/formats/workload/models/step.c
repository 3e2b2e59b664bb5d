/* The weight GEMMs of one step of a model, on one of its tensor-parallel devices. */
#include "formats/workload/models/model.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define EACH_LINEAR(l, model)                                                                      \
    for (gs_linear *l = (model)->linears; l < (model)->linears + (model)->count; l++)

static const char *label_of(const gs_linear *l) {
    return gs_text_or(l->label, gs_projections[l->projection].label);
}

static int64_t split_size(const gs_linear *l) {
    return l->split == GS_SPLIT_K ? l->k : l->split == GS_SPLIT_BATCH ? l->batch : l->n;
}

static int64_t pieces_of(const gs_linear *l) {
    return l->heads ? l->heads : split_size(l);
}

/* One device's part of the matrix. */
static gs_linear share_of(const gs_linear *whole, int64_t tp) {
    gs_linear l = *whole;
    if (l.split == GS_SPLIT_N) l.n /= tp;
    if (l.split == GS_SPLIT_N_OR_COPY) l.n /= gs_min(tp, pieces_of(whole));
    if (l.split == GS_SPLIT_N_PADDED) l.n = gs_ceil_div(l.n, tp);
    if (l.split == GS_SPLIT_K) l.k /= tp;
    if (l.split == GS_SPLIT_BATCH) l.batch /= tp;
    return l;
}

static gs_status check_split(const gs_linear *l, int64_t tp, gs_error *err) {
    int64_t pieces = pieces_of(l);
    if (tp == 1 || l->split == GS_SPLIT_NONE || l->split == GS_SPLIT_N_PADDED) return GS_OK;
    if (l->split == GS_SPLIT_UNKNOWN)
        return gs_fail(err, GS_INVALID,
                       "--tp: a header does not show how an engine splits its \"%.100s\"; give the "
                       "model's config.json",
                       label_of(l));
    if (pieces % tp == 0 || (l->split == GS_SPLIT_N_OR_COPY && tp % pieces == 0)) return GS_OK;
    return gs_fail(err, GS_INVALID, "--tp %" PRId64 " does not divide its %" PRId64 " %s", tp,
                   pieces, gs_projections[l->projection].pieces);
}

/* Engines do not let a device have part of a group or of a block. */
static gs_status check_groups(const gs_workload_request *request, const gs_linear *l, int64_t tp,
                              gs_error *err) {
    json_t *const *flags = request->overrides->values;
    int64_t k = share_of(l, tp).k, block = gs_dtypes[l->scheme.type].block_size;
    int64_t unit = block ? block : flags[GS_AXIS_GROUP_SIZE] ? 0 : l->scheme.group_size;
    if (flags[GS_AXIS_B_DTYPE] || l->projection == GS_PROJ_EMBEDDING || unit <= 0 || k % unit == 0)
        return GS_OK;
    return gs_fail(err, GS_INVALID,
                   "at --tp %" PRId64 " its %.100s has a K of %" PRId64
                   ", which is no multiple of its %s size, %" PRId64 "%s",
                   tp, label_of(l), k, block ? "block" : "group", unit,
                   block ? "" : " (see --group-size)");
}

static gs_status check_tp(const gs_workload_request *request, const gs_model *model, int64_t tp,
                          gs_error *err) {
    if (tp > 1 && !model->heads)
        return gs_fail(err, GS_INVALID,
                       "--tp needs the number of attention heads, which the header does not give; "
                       "put the model's config.json beside it");
    if (model->heads % tp != 0)
        return gs_fail(err, GS_INVALID,
                       "--tp %" PRId64 " does not divide its %" PRId64 " attention heads", tp,
                       model->heads);
    EACH_LINEAR(l, model) GS_TRY(check_split(l, tp, err));
    EACH_LINEAR(l, model) GS_TRY(check_groups(request, l, tp, err));
    return GS_OK;
}

/* The flags that replace a checkpoint's types. */
static void retype(const gs_workload_request *request, gs_model *model) {
    const gs_requantisation *asked = request->quantize;
    EACH_LINEAR(l, model) {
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

/* The matrix as the B of one call with m rows. */
static gs_recorded gemm_of(const gs_linear *l, int64_t m) {
    const gs_scheme *scheme = &l->scheme;
    gs_recorded gemm = gs_default_gemm(m, l->n, l->k);
    gemm.batch = l->batch;
    gemm.layout = l->is_stored_k_by_n && !gs_is_gguf(scheme->type) ? GS_NN : GS_NT;
    gemm.dtype = l->dtype;
    if (!scheme->is_quantised) return gemm;
    if (scheme->weights_only) {
        gemm.b_dtype = (int)scheme->type;
        gemm.act_quant = scheme->act_quant;
        /* The other types of weights imply their scaling. */
        if (gs_is_float8(scheme->type)) gemm.scaling = (int)scheme->scaling;
        if (scheme->group_size)
            gemm.group_size = scheme->group_size == GS_WHOLE_CHANNEL ? l->k : scheme->group_size;
        return gemm;
    }
    gemm.dtype = (int)scheme->type;
    gemm.scaling = (int)scheme->scaling;
    if (scheme->type != GS_INT8 && l->dtype == GS_FLOAT16) gemm.out_dtype = GS_FLOAT16;
    return gemm;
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
    gs_recorded gemm = gemm_of(l, rows_of(request, model, l));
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
    GS_STRING(label);
    gs_add(&label, "%s%s", l->in_encoder ? "encoder_" : "", label_of(l));
    gemm.label = gs_text(&label);
    GS_TRY(gs_record(out, &gemm, err));
    if (request->phase != GS_TRAIN) return GS_OK;
    return record_gradients(gemm, l->scheme.weights_only, out, err);
}

static int by_projection(const void *left, const void *right) {
    const gs_linear *a = left, *b = right;
    if (a->in_encoder != b->in_encoder) return a->in_encoder ? -1 : 1;
    return a->projection != b->projection ? GS_ORDER(a->projection, b->projection)
                                          : GS_ORDER(a->order, b->order);
}

static int by_layer(const void *left, const void *right) {
    const gs_linear *a = left, *b = right;
    return a->layer != b->layer ? GS_ORDER(a->layer, b->layer) : by_projection(a, b);
}

static bool shares_a_gemm(const gs_linear *a, const gs_linear *b) {
    const char *fused = gs_projections[a->projection].fused;
    return fused && a->layer == b->layer && a->in_encoder == b->in_encoder &&
           gs_order_texts(fused, gs_projections[b->projection].fused) == 0;
}

static bool are_alike(const gs_linear *a, const gs_linear *b) {
    return a->k == b->k && a->batch == b->batch && a->experts == b->experts &&
           a->dtype == b->dtype && a->is_stored_k_by_n == b->is_stored_k_by_n &&
           gs_is_same_scheme(&a->scheme, &b->scheme) && !a->foreign_type && !b->foreign_type;
}

/* Engines fuse a layer's neighbouring matrices only if all of them are of one type. Returns how
 * many matrices are left. */
static size_t fuse(gs_linear *list, size_t count) {
    size_t kept = 0;
    qsort(list, count, sizeof *list, by_layer);
    for (size_t first = 0, end = 0; first < count; first = end) {
        gs_linear whole = list[first];
        bool is_uniform = true;
        for (end = first + 1; end < count && shares_a_gemm(&whole, &list[end]); end++) {
            is_uniform &= are_alike(&whole, &list[end]);
            whole.n += list[end].n;
            whole.label = gs_projections[whole.projection].fused;
        }
        if (is_uniform) list[kept++] = whole;
        for (size_t i = first; i < end && !is_uniform; i++)
            list[kept++] = list[i];
    }
    return kept;
}

static gs_status record_linears(const gs_workload_request *request, const gs_model *model,
                                gs_recording *out, gs_error *err) {
    gs_linear *shares = gs_allocate(model->count, sizeof *shares);
    for (size_t i = 0; i < model->count; i++)
        shares[i] = share_of(&model->linears[i], request->tp);
    size_t count = model->fuses ? fuse(shares, model->count) : model->count;
    qsort(shares, count, sizeof *shares, by_projection);
    gs_status status = GS_OK;
    for (size_t i = 0; i < count && status == GS_OK; i++)
        status = record_linear(request, model, &shares[i], out, err);
    free(shares);
    return status;
}

static double elements_of(const gs_linear *l) {
    return (double)l->n * (double)l->k * (double)l->batch * (double)gs_max(l->experts, 1);
}

static double bytes_per_weight(const gs_linear *l) {
    if (l->foreign_type) return l->foreign_bytes;
    gs_recorded gemm = gemm_of(l, 1);
    gs_case c = gs_make_case(gemm.dtype == GS_UNSPECIFIED ? GS_BFLOAT16 : (gs_dtype)gemm.dtype, 1,
                             l->n, l->k);
    if (gemm.b_dtype != GS_UNSPECIFIED) c.b_dtype = (gs_dtype)gemm.b_dtype;
    if (gemm.scaling != GS_UNSPECIFIED) c.scaling = (gs_scaling)gemm.scaling;
    if (gemm.group_size != GS_UNSPECIFIED) c.group_size = gemm.group_size;
    return gs_bytes_per_weight(&c);
}

/* The quantised type that most weights have, or GS_UNSPECIFIED. */
static int main_quantised_type(const gs_model *model) {
    double elements[GS_DTYPE_COUNT] = {0};
    int most = GS_UNSPECIFIED;
    EACH_LINEAR(l, model) {
        if (!l->scheme.is_quantised) continue;
        elements[l->scheme.type] += elements_of(l);
        if (most == GS_UNSPECIFIED || elements[l->scheme.type] > elements[most])
            most = (int)l->scheme.type;
    }
    return most;
}

/* Every matrix that one device holds, with the embedding, which is split as lm_head is. */
static struct gs_weights_split weights_per_device(const gs_model *model, int main_type,
                                                  int64_t tp) {
    struct gs_weights_split split = {
        .tp = tp, .elements = model->table_elements, .bytes = model->table_bytes};
    EACH_LINEAR(whole, model) {
        gs_linear l = share_of(whole, tp);
        double elements = elements_of(&l), bytes = elements * bytes_per_weight(&l);
        split.elements += elements;
        split.bytes += bytes;
        if (!l.scheme.is_quantised || (int)l.scheme.type != main_type) continue;
        split.quantised_elements += elements;
        split.quantised_bytes += bytes;
    }
    return split;
}

static void list_splits(const gs_workload_request *request, const gs_model *model,
                        gs_weights *out) {
    gs_error ignored;
    out->tp = request->tp;
    out->quantised_type = main_quantised_type(model);
    for (int64_t tp = 1; tp <= gs_max(model->heads, 1) && out->count < GS_MOST_SPLITS; tp++) {
        /* If the list fills up, its last entry is reserved for the split that was asked for. */
        bool has_room = tp >= request->tp || out->count < GS_MOST_SPLITS - 1;
        if (has_room && model->heads % tp == 0 && check_tp(request, model, tp, &ignored) == GS_OK)
            out->splits[out->count++] = weights_per_device(model, out->quantised_type, tp);
    }
}

static void note_phase(const gs_workload_request *request, const gs_model *model,
                       gs_recording *out) {
    bool has[GS_PROJECTIONS] = {0}, has_narrow_weights = false;
    int64_t experts = 0;
    EACH_LINEAR(l, model) {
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
    EACH_LINEAR(l, model) {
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

gs_status gs_record_model(const gs_workload_request *request, const char *name, gs_model *model,
                          gs_recording *out, gs_error *err) {
    if (request->phase == GS_TRAIN) GS_TRY(check_training_flags(request->overrides, err));
    retype(request, model);
    GS_TRY(choose_experts(request, model, err));
    GS_TRY(check_tp(request, model, request->tp, err));
    GS_TRY(record_linears(request, model, out, err));
    list_splits(request, model, &out->weights);
    add_notes(request, model, out);
    name_step(request, name, model, out);
    return GS_OK;
}
