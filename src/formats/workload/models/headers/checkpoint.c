/* Tells the weights of GEMMs from a checkpoint's other tensors, by their names and shapes. */
#include "formats/workload/models/headers/checkpoint.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef enum kind {
    MATRIX,
    EMBEDDING,
    CONVOLUTION,
    NORM,
    SCALE,
    TOWER,
    MTP,
    PARAMETER,
    KINDS
} kind;

static const char *const kind_names[KINDS] = {[EMBEDDING] = "embeddings",
                                              [CONVOLUTION] = "convolutions",
                                              [NORM] = "norms, biases and other vectors",
                                              [SCALE] = "scales of quantised weights",
                                              [TOWER] = "tensors for images or sound",
                                              [MTP] = "tensors for multi-token prediction",
                                              [PARAMETER] =
                                                  "other tensors that are no layer's weight"};

static const char tower_names[] = "*visual.* *vision_* *audio_tower* *audio_embed* *image_embed* "
                                  "*embed_vision* *embed_audio* *multi_modal* "
                                  "*mm_projector* *patch_merge* v.* a.* mm.*";
static const char embedding_names[] = "*emb* wpe token_types *relative_attention_bias *rel_b";

/* What is the same for a tensor in every layer and expert. */
typedef struct pattern {
    gs_module_match match;
    bool is_known, is_listed;
    bool is_of_tower, is_of_mtp, is_of_encoder, is_of_expert;
    bool is_norm, is_convolution, is_embedding;
} pattern;

typedef struct sorting {
    const gs_checkpoint *checkpoint;
    gs_model *model;
    gs_map patterns;
    gs_map experts;         /* The index of the matrix that stands for a module of all experts. */
    gs_intern_table layers; /* What comes before a projection's own name. */
    bool has_language_model, has_cross_attention, has_conv1d_modules;
    int64_t down_n;  /* Of the experts that one tensor holds, as it is stored. */
    int64_t queries; /* The N of q_b. */
    struct left_out {
        int64_t count, patterns;
        double elements;
        gs_short_text examples;
    } left_out[KINDS];
    int64_t dense_convolutions;
} sorting;

gs_status gs_check_shape(const char *name, int rank, const int64_t *shape, gs_error *err) {
    double elements = 1;
    bool is_sound = true;
    for (int i = 0; i < rank; i++) {
        is_sound &= shape[i] >= 0 && shape[i] <= INT32_MAX;
        elements *= (double)gs_max(shape[i], 1);
    }
    if (is_sound && elements <= 0x1p40) return GS_OK;
    return gs_fail(err, GS_INVALID,
                   "its header is damaged: \"%.100s\" has a size that is negative, or past the "
                   "limits of 2^31 on an axis and 2^40 in all",
                   name);
}

gs_stored_tensor *gs_add_tensor(gs_checkpoint *checkpoint, const char *name, int rank,
                                const int64_t *shape) {
    gs_stored_tensor tensor = {.rank = rank, .is_weight = gs_fits_any("weight *[._]weight", name)};
    gs_short_text module;
    GS_FORMAT(module.text, "%s", name);
    if (gs_fits_any("?*.weight", name)) *strrchr(module.text, '.') = '\0';
    if (!checkpoint->names) checkpoint->names = json_object();
    tensor.name = gs_text_or(gs_intern(checkpoint->names, module.text), "");
    memcpy(tensor.shape, shape, (size_t)rank * sizeof *shape);
    GS_PUSH(checkpoint->tensors, checkpoint->capacity, checkpoint->count, tensor);
    return &checkpoint->tensors[checkpoint->count - 1];
}

void gs_checkpoint_free(gs_checkpoint *checkpoint) {
    free(checkpoint->tensors);
    json_decref(checkpoint->names);
}

static double elements_of(const gs_stored_tensor *tensor) {
    double elements = 1;
    for (int i = 0; i < tensor->rank; i++)
        elements *= (double)tensor->shape[i];
    return elements;
}

/* The name with # for each part that is a number. *first is the first of those, or -1. */
static gs_short_text without_numbers(const char *name, int64_t *first) {
    gs_short_text out = {""};
    *first = -1;
    for (char *to = out.text; *name;) {
        size_t length = strcspn(name, ".");
        bool is_number = length > 0 && length < 7 && strspn(name, "0123456789") == length;
        if (is_number && *first < 0) *first = strtoll(name, NULL, 10);
        to = is_number ? mempcpy(to, "#", 1) : mempcpy(to, name, length);
        name += length;
        if (*name) *to++ = *name++;
    }
    return out;
}

static const char *last_part(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

static pattern *pattern_of(sorting *s, const char *name) {
    pattern *p = gs_map_value(&s->patterns, name, strlen(name), sizeof *p);
    if (p->is_known) return p;
    const char *last = last_part(name);
    *p = (pattern){.match = gs_recognise_module(name, s->checkpoint->is_gguf),
                   .is_known = true,
                   .is_of_tower = gs_fits_any(tower_names, name),
                   .is_of_mtp = gs_fits_any("mtp.* *.mtp.* *.mtp_layers.* *.nextn.*", name),
                   .is_of_encoder = gs_fits_any("enc.* encoder.* *.encoder.*", name) &&
                                    !gs_fits_any("decoder.*", name),
                   .is_of_expert = gs_fits_any("*experts.#.* *experts.expert_* *ffn_*.#", name),
                   .is_norm = gs_fits_any("*[nN]orm* ln ln_* *bias", last) &&
                              !gs_fits_any(embedding_names, last),
                   .is_convolution = gs_fits_any("*conv*", last) ||
                                     gs_fits_any("*conv*.weight_v *conv*.original1", name),
                   .is_embedding = gs_fits_any(embedding_names, last) && !strstr(last, "embedder")};
    return p;
}

static bool holds_all_experts(const gs_stored_tensor *t, const pattern *p) {
    return t->rank == 3 && (gs_projections[p->match.projection].traits & GS_OF_EXPERTS ||
                            gs_fits_any("*experts* *exps *.moe.*", t->name));
}

static kind kind_of(const sorting *s, const gs_stored_tensor *t, const pattern *p, int64_t layer) {
    gs_projection projection = p->match.projection;
    int64_t first_mtp = s->checkpoint->first_mtp_layer;
    if (p->is_of_tower && s->has_language_model) return TOWER;
    if (p->is_of_mtp || (first_mtp > 0 && layer >= first_mtp)) return MTP;
    if (t->is_scale) return SCALE;
    if (elements_of(t) == 0) return PARAMETER;
    if (projection == GS_PROJ_SHARED_WEIGHT && t->rank == 1) return MATRIX;
    if (t->rank < 2 || p->is_norm) return NORM;
    if (holds_all_experts(t, p)) return MATRIX;
    /* GGUF keeps the halves of latent attention's kv_b as a matrix for each head. */
    if (t->rank == 3 && gs_fits_any("*attn_[kv]_b", t->name)) return MATRIX;
    if (t->rank > 2 ? t->is_weight || p->is_convolution : t->is_weight && p->is_convolution)
        return CONVOLUTION;
    if (projection == GS_PROJ_EMBEDDING) return t->rank == 2 ? EMBEDDING : PARAMETER;
    if (projection != GS_PROJ_OTHER && t->rank == 2) return MATRIX;
    if (p->is_embedding && !t->has_bias) return EMBEDDING;
    return t->is_weight ? MATRIX : PARAMETER;
}

/* The last two parts of the name that are no numbers: "mixer.x_proj". */
static const char *label_of(sorting *s, const char *name, bool is_gguf) {
    gs_short_text parts, label = {""}, previous = {""};
    GS_FORMAT(parts.text, "%s", name);
    for (char *rest = parts.text; rest;) {
        const char *part = strsep(&rest, ".");
        bool is_place = strcmp(part, "#") == 0 ||
                        (rest && gs_fits_any("#.*", rest) && !strstr(part, "experts"));
        if (is_place && is_gguf) previous.text[0] = '\0';
        if (is_place) continue;
        GS_FORMAT(label.text, "%s%s%s", previous.text, previous.text[0] ? "." : "", part);
        GS_FORMAT(previous.text, "%s", part);
    }
    return gs_intern(s->model->labels, label.text[0] ? label.text : name);
}

/* The part of the tensor's name before the projection's own, as a number. */
static int64_t layer_of(sorting *s, const char *name, const char *numberless, const pattern *p) {
    const char *own = numberless + strlen(numberless) - p->match.length, *end = name;
    for (const char *c = numberless; c < own; c++)
        if (*c == '.') end = strchr(end, '.') + 1;
    return gs_add_key(&s->layers, name, (size_t)(end - name));
}

/* A header does not show heads. The metadata's are used where they explain the matrix's size. */
static void set_split(const gs_checkpoint *c, bool is_fused, gs_linear *l) {
    gs_projection p = l->projection;
    bool is_kv = p == GS_PROJ_K || p == GS_PROJ_V || p == GS_PROJ_CROSS_K || p == GS_PROJ_CROSS_V;
    if (is_kv || (p == GS_PROJ_Q && is_fused)) {
        l->heads = c->kv_heads;
        if (l->n != (is_kv ? c->kv_heads : c->heads + 2 * c->kv_heads) * c->head_size)
            l->split = GS_SPLIT_UNKNOWN;
    }
    if (p == GS_PROJ_MAMBA_IN) l->split = GS_SPLIT_UNKNOWN;
}

static gs_linear *add_linear(sorting *s, const gs_stored_tensor *t, gs_projection projection,
                             int64_t layer) {
    gs_linear *l = gs_add_linear(s->model, projection, layer,
                                 t->rank > 1 ? t->shape[t->rank - 2] : 1, t->shape[t->rank - 1]);
    l->dtype = t->dtype;
    l->scheme = t->scheme;
    l->foreign_type = t->foreign_type, l->foreign_bytes = t->foreign_bytes;
    return l;
}

/* Returns the matrix that already stands for the same module of another expert, or NULL. */
static gs_linear *same_of_other_expert(sorting *s, const char *name) {
    const char *number = gs_text_or(strstr(name, "experts."), "");
    number = number[0] ? number + strlen("experts.") : last_part(name);
    GS_STRING(key);
    gs_add(&key, "%.*s%s", (int)(number - name), name, number + strcspn(number, "."));
    size_t *index = gs_map_value(&s->experts, key.bytes, key.length, sizeof *index);
    if (*index) return &s->model->linears[*index - 1];
    *index = s->model->count + 1;
    return NULL;
}

static gs_status add_expert(const gs_stored_tensor *t, gs_linear *all, gs_error *err) {
    all->experts++;
    if (t->rank == 2 && all->n == t->shape[0] && all->k == t->shape[1] && all->dtype == t->dtype &&
        gs_is_same_scheme(&all->scheme, &t->scheme) && all->foreign_type == t->foreign_type)
        return GS_OK;
    return gs_fail(err, GS_INVALID,
                   "\"%s\" differs in size or type from the other experts of its "
                   "layer, so they cannot run as one grouped GEMM",
                   t->name);
}

static gs_status add_matrix(sorting *s, const gs_stored_tensor *t, const char *numberless,
                            const pattern *p, gs_error *err) {
    gs_projection projection = p->match.projection;
    if (t->unreadable) return gs_fail(err, GS_INVALID, "\"%s\": %s", t->name, t->unreadable);
    gs_linear *l = p->is_of_expert ? same_of_other_expert(s, t->name) : NULL;
    if (l) return add_expert(t, l, err);
    /* An image classifier has a head too. */
    if (projection == GS_PROJ_HEAD && !s->has_language_model) projection = GS_PROJ_OTHER;
    l = add_linear(s, t, projection, layer_of(s, t->name, numberless, p));
    if (projection == GS_PROJ_OTHER) l->label = label_of(s, numberless, s->checkpoint->is_gguf);
    if (p->match.is_fused) l->label = gs_projections[projection].fused;
    l->in_encoder = p->is_of_encoder && s->has_cross_attention;
    l->experts = holds_all_experts(t, p) ? t->shape[0] : p->is_of_expert;
    if (t->rank == 3 && !l->experts) l->batch = t->shape[0];
    /* DeepSeek V4 stacks a matrix for each group of heads in one tensor. */
    int64_t groups = projection == GS_PROJ_O_A && t->rank == 2 ? s->queries / l->k : 0;
    if (groups > 0 && l->n % groups == 0) l->batch = groups, l->n /= groups;
    l->is_stored_k_by_n = s->has_conv1d_modules &&
                          gs_fits_any("*.c_attn *.q_attn *.c_proj *.c_fc", t->name) &&
                          !t->scheme.is_quantised;
    /* Engines transpose such experts as they load them. */
    bool is_transposed = t->rank == 3 && s->down_n && l->experts &&
                         t->shape[projection == GS_PROJ_EXPERT_DOWN ? 2 : 1] == s->down_n;
    if (l->is_stored_k_by_n || is_transposed) {
        int64_t k = l->n;
        l->n = l->k, l->k = k;
    }
    set_split(s->checkpoint, p->match.is_fused, l);
    return GS_OK;
}

static void leave_out(sorting *s, const gs_stored_tensor *t, kind what, const char *numberless,
                      pattern *p) {
    enum { MOST_EXAMPLES = 2 };
    struct left_out *all = &s->left_out[what];
    double elements = elements_of(t);
    all->count++, all->elements += elements;
    if (!p->is_listed && all->patterns++ < MOST_EXAMPLES)
        gs_append(all->examples.text, sizeof all->examples.text, ", ", "%.80s", numberless);
    p->is_listed = true;
    s->dense_convolutions += what == CONVOLUTION && t->rank > 2 && t->shape[1] > 1;
    if (what == EMBEDDING && t->rank == 2 && !t->unreadable &&
        (p->match.projection == GS_PROJ_EMBEDDING || t->scheme.is_quantised || t->foreign_type)) {
        add_linear(s, t, GS_PROJ_EMBEDDING, -1);
    } else if (what == EMBEDDING || what == CONVOLUTION) {
        s->model->table_elements += elements;
        s->model->table_bytes +=
            elements * (t->dtype == GS_UNSPECIFIED ? 2 : gs_dtypes[t->dtype].bits / 8.0);
    }
}

/* Finds what only the tensors together show. */
static void survey(sorting *s) {
    const gs_stored_tensor *gate_up = NULL, *down = NULL;
    for (size_t i = 0; i < s->checkpoint->count; i++) {
        const gs_stored_tensor *t = &s->checkpoint->tensors[i];
        int64_t layer = 0;
        const pattern *p = pattern_of(s, without_numbers(t->name, &layer).text);
        gs_projection projection = p->match.projection;
        if (p->is_of_tower || p->is_of_mtp || t->is_scale) continue;
        s->has_language_model |= projection == GS_PROJ_EMBEDDING ||
                                 (projection == GS_PROJ_HEAD && strstr(t->name, "lm_head")) ||
                                 (projection == GS_PROJ_Q && s->checkpoint->missing_files);
        s->has_cross_attention |= projection == GS_PROJ_CROSS_K;
        s->has_conv1d_modules |= projection == GS_PROJ_Q && t->rank == 2 &&
                                 strstr(t->name, "c_attn") && t->shape[1] == 3 * t->shape[0];
        if (t->rank == 3 && projection == GS_PROJ_EXPERT_GATE && p->match.is_fused) gate_up = t;
        if (t->rank == 2 && projection == GS_PROJ_Q_B) s->queries = t->shape[0];
        if (t->rank == 3 && projection == GS_PROJ_EXPERT_DOWN) down = t;
    }
    /* Llama 4 and gpt-oss store their experts K by N. gate_up's N is twice down's K. */
    if (gate_up && down && gate_up->shape[2] == 2 * down->shape[1] &&
        gate_up->shape[1] == down->shape[2])
        s->down_n = down->shape[2];
}

static gs_status sort_tensors(sorting *s, gs_error *err) {
    gs_model *model = s->model;
    bool has_encoder = false;
    for (size_t i = 0; i < s->checkpoint->count; i++) {
        const gs_stored_tensor *t = &s->checkpoint->tensors[i];
        int64_t layer = 0;
        gs_short_text numberless = without_numbers(t->name, &layer);
        pattern *p = pattern_of(s, numberless.text);
        kind what = kind_of(s, t, p, layer);
        if (what != MATRIX) {
            leave_out(s, t, what, numberless.text, p);
            continue;
        }
        GS_TRY(add_matrix(s, t, numberless.text, p, err));
        int64_t *layers =
            p->is_of_encoder && s->has_cross_attention ? &model->encoder_layers : &model->layers;
        if (p->match.projection != GS_PROJ_OTHER) *layers = gs_max(*layers, layer + 1);
        has_encoder |= p->is_of_encoder || p->match.projection == GS_PROJ_HEAD_TRANSFORM;
    }
    GS_EACH_LINEAR(l, model) {
        l->in_encoder &= model->encoder_layers > 0;
    }
    model->has_no_decoder =
        (has_encoder || s->checkpoint->is_bidirectional) && !s->has_cross_attention;
    return GS_OK;
}

/* A checkpoint leaves out an lm_head that is the embedding. Gemma's embedding for each layer is
 * wider than the one of its tokens. */
static void tie_head(const gs_checkpoint *checkpoint, gs_model *model, gs_recording *notes) {
    gs_linear *embedding = NULL;
    bool has_head = false, has_transform = false, has_attention = false;
    GS_EACH_LINEAR(l, model) {
        has_head |= l->projection == GS_PROJ_HEAD;
        has_attention |= l->projection == GS_PROJ_O;
        has_transform |= l->projection == GS_PROJ_HEAD_TRANSFORM;
        if (l->projection != GS_PROJ_EMBEDDING) continue;
        if (!embedding || l->n > embedding->n || (l->n == embedding->n && l->k < embedding->k))
            embedding = l;
    }
    if (has_head) return;
    if (embedding && checkpoint->tying != GS_IS_NOT_TIED &&
        (has_transform || !model->has_no_decoder) &&
        (checkpoint->tying == GS_IS_TIED || !checkpoint->missing_files)) {
        embedding->projection = GS_PROJ_HEAD;
        gs_record_note(notes, "it has no lm_head of its own, so the embedding is taken for it");
    } else if (!checkpoint->missing_files && !has_attention) {
        model->has_no_decoder = true;
    } else if (!checkpoint->missing_files && !model->has_no_decoder) {
        gs_record_note(notes,
                       "it has no lm_head; if it is a draft model, it also runs its target's");
    }
}

/* A shard that is missing may have held some of a layer's experts. */
static gs_status count_experts(const gs_checkpoint *checkpoint, gs_model *model, gs_error *err) {
    int64_t most = 0;
    GS_EACH_LINEAR(l, model) {
        most = gs_max(most, l->experts);
    }
    GS_EACH_LINEAR(l, model) {
        if (l->experts && checkpoint->missing_files) l->experts = most;
    }
    return most <= GS_MAX_GROUPS
               ? GS_OK
               : gs_fail(err, GS_INVALID, "the limit is %d experts", GS_MAX_GROUPS);
}

static void note_left_out(const sorting *s, gs_recording *out) {
    double weights = out->weights.splits[0].elements;
    for (kind what = EMBEDDING; what < KINDS; what++) {
        const struct left_out *all = &s->left_out[what];
        if (all->count)
            gs_record_note(out, "left out, as %s: %s%s (%" PRId64 " tensor%s)", kind_names[what],
                           all->examples.text, all->patterns > 2 ? " and more" : "", all->count,
                           gs_plural(all->count));
    }
    /* The one or two that take in an image or a sound are a small part of a transformer's work. */
    if (s->left_out[CONVOLUTION].elements > 0.05 * weights && s->dense_convolutions)
        gs_record_unsupported(out, s->dense_convolutions,
                              "a convolution, whose size depends on its input");
}

gs_status gs_record_checkpoint(const gs_workload_request *request, const char *file,
                               const gs_checkpoint *checkpoint, gs_recording *out, gs_error *err) {
    /* llama.cpp multiplies each tensor as it is stored. */
    gs_model model = {.heads = checkpoint->heads,
                      .experts_per_token = checkpoint->experts_per_token,
                      .input_tokens = checkpoint->input_tokens,
                      .fuses = !checkpoint->is_gguf,
                      .labels = json_object()};
    sorting s = {.checkpoint = checkpoint, .model = &model};
    survey(&s);
    gs_status status = sort_tensors(&s, err);
    if (status == GS_OK) status = count_experts(checkpoint, &model, err);
    if (status == GS_OK) {
        tie_head(checkpoint, &model, out);
        status = gs_record_model(request, gs_model_name(file).text, &model, out, err);
    }
    if (status == GS_OK) note_left_out(&s, out);
    gs_map_free(&s.patterns);
    gs_map_free(&s.experts);
    gs_intern_table_free(&s.layers);
    gs_model_free(&model);
    return status;
}
