#include "formats/workload/models/shares.h"

#include <inttypes.h>
#include <stdlib.h>

const char *gs_label_of(const gs_linear *l) {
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
                       gs_label_of(l));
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
                   ", which is not a multiple of its %s size, %" PRId64 "%s",
                   tp, gs_label_of(l), k, block ? "block" : "group", unit,
                   block ? "" : " (see --group-size)");
}

gs_status gs_check_tp(const gs_workload_request *request, const gs_model *model, int64_t tp,
                      gs_error *err) {
    if (tp > 1 && !model->heads)
        return gs_fail(err, GS_INVALID,
                       "--tp needs the number of attention heads, which the header does not give; "
                       "put the model's config.json beside it");
    if (model->heads % tp != 0)
        return gs_fail(err, GS_INVALID,
                       "--tp %" PRId64 " does not divide its %" PRId64 " attention heads", tp,
                       model->heads);
    GS_EACH_LINEAR(l, model) {
        GS_TRY(check_split(l, tp, err));
    }
    GS_EACH_LINEAR(l, model) {
        GS_TRY(check_groups(request, l, tp, err));
    }
    return GS_OK;
}

gs_recorded gs_gemm_of(const gs_linear *l, int64_t m) {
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

gs_linear *gs_share_model(const gs_model *model, int64_t tp, size_t *count) {
    gs_linear *shares = gs_allocate(model->count, sizeof *shares);
    for (size_t i = 0; i < model->count; i++)
        shares[i] = share_of(&model->linears[i], tp);
    *count = model->fuses ? fuse(shares, model->count) : model->count;
    qsort(shares, *count, sizeof *shares, by_projection);
    return shares;
}

static double elements_of(const gs_linear *l) {
    return (double)l->n * (double)l->k * (double)l->batch * (double)gs_max(l->experts, 1);
}

static double bytes_per_weight(const gs_linear *l) {
    if (l->foreign_type) return l->foreign_bytes;
    gs_recorded gemm = gs_gemm_of(l, 1);
    gs_case c = gs_make_case(gemm.dtype == GS_UNSPECIFIED ? GS_BFLOAT16 : (gs_dtype)gemm.dtype, 1,
                             l->n, l->k);
    if (gemm.b_dtype != GS_UNSPECIFIED) c.b_dtype = (gs_dtype)gemm.b_dtype;
    if (gemm.scaling != GS_UNSPECIFIED) c.scaling = (gs_scaling)gemm.scaling;
    if (gemm.group_size != GS_UNSPECIFIED) c.group_size = gemm.group_size;
    return gs_bytes_per_weight(&c);
}

int gs_main_quantised_type(const gs_model *model) {
    double elements[GS_DTYPE_COUNT] = {0};
    int most = GS_UNSPECIFIED;
    GS_EACH_LINEAR(l, model) {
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
    GS_EACH_LINEAR(whole, model) {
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

void gs_list_splits(const gs_workload_request *request, const gs_model *model, gs_weights *out) {
    gs_error ignored;
    out->tp = request->tp;
    out->quantised_type = gs_main_quantised_type(model);
    for (int64_t tp = 1; tp <= gs_max(model->heads, 1) && out->count < GS_MOST_SPLITS; tp++) {
        /* If the list fills up, its last entry is reserved for the split that was asked for. */
        bool has_room = tp >= request->tp || out->count < GS_MOST_SPLITS - 1;
        if (has_room && model->heads % tp == 0 &&
            gs_check_tp(request, model, tp, &ignored) == GS_OK)
            out->splits[out->count++] = weights_per_device(model, out->quantised_type, tp);
    }
}
