#include "formats/workload/models/model.h"

#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

gs_scheme gs_scheme_in(gs_dtype type, bool weights_only) {
    enum { USUAL_GROUP = 128 };
    gs_scheme scheme = {.is_quantised = true, .type = type, .weights_only = weights_only};
    if (!gs_dtypes[type].is_integer) scheme.scaling = gs_dtypes[type].scaling;
    if (weights_only && (type == GS_INT4 || type == GS_INT8)) scheme.group_size = USUAL_GROUP;
    /* llama.cpp quantises A for every product with such weights. */
    if (gs_is_gguf(type)) scheme.act_quant = GS_ACT_QUANT_INT8;
    return scheme;
}

bool gs_is_same_scheme(const gs_scheme *a, const gs_scheme *b) {
    return a->is_quantised == b->is_quantised && a->type == b->type && a->scaling == b->scaling &&
           a->weights_only == b->weights_only && a->act_quant == b->act_quant &&
           a->group_size == b->group_size;
}

static bool is_usually_alone(gs_dtype type) {
    /* The checkpoints that are called MXFP4, such as gpt-oss's, have it in their weights alone. */
    return gs_is_weight_type(type) || type == GS_MXFP4;
}

gs_short_text gs_scheme_name(const gs_scheme *scheme, gs_dtype wide) {
    gs_dtype type = scheme->is_quantised ? scheme->type : wide;
    int bits = gs_dtypes[type].bits;
    gs_short_text name;
    GS_FORMAT(name.text, "%s",
              gs_dtypes[type].is_integer
                  ? gs_dtype_name(type)
                  : gs_text_or(gs_dtypes[type].aliases[0], gs_dtype_name(type)));
    if (scheme->is_quantised && scheme->weights_only != is_usually_alone(type))
        gs_append(name.text, sizeof name.text, "-", "w%da%d", bits,
                  scheme->weights_only ? 16 : bits);
    return name;
}

gs_status gs_parse_quantize(const char *text, gs_requantisation *out, gs_error *err) {
    GS_STRING(name);
    gs_add(&name, "%s", text);
    char *dash = strrchr(name.bytes, '-');
    const char *suffix = dash ? dash + 1 : "";
    if (dash) *dash = '\0';
    gs_dtype type = GS_BFLOAT16;
    bool is_known = gs_parse_dtype(name.bytes, &type) && gs_dtypes[type].encode;
    int bits = gs_dtypes[type].bits;
    gs_short_text alone, both;
    GS_FORMAT(alone.text, "w%da16", bits);
    GS_FORMAT(both.text, "w%da%d", bits, bits);
    bool weights_only = dash ? strcasecmp(suffix, alone.text) == 0 : is_usually_alone(type);
    if (bits > 8)
        is_known &= !dash && gs_is_weight_only(type, GS_INT4);
    else if (dash && !weights_only)
        is_known &= strcasecmp(suffix, both.text) == 0 && !gs_is_weight_type(type);
    if (!is_known)
        return gs_fail(err, GS_INVALID,
                       "expected a type such as fp8, int8, int4, nvfp4, mxfp4, q4_k or bfloat16, "
                       "or one such as fp8-w8a16 for weights alone, not \"%.60s\"",
                       text);
    *out = (gs_requantisation){.type = type, .is_type_alone = !dash};
    if (bits <= 8) out->scheme = gs_scheme_in(type, weights_only);
    GS_FORMAT(out->name, "%s%s", bits <= 8 ? "quantised to " : "unquantised in ",
              gs_dtype_name(type));
    if (dash)
        gs_append(out->name, sizeof out->name, "-", "%s", weights_only ? alone.text : both.text);
    return GS_OK;
}

gs_linear *gs_add_linear(gs_model *model, gs_projection projection, int64_t layer, int64_t n,
                         int64_t k) {
    const gs_projection_info *about = &gs_projections[projection];
    GS_PUSH(model->linears, model->capacity, model->count,
            (gs_linear){.projection = projection,
                        .order = model->count,
                        .layer = layer,
                        .n = n,
                        .k = k,
                        .batch = 1,
                        .split = about->split,
                        .stays_wide = about->traits & GS_STAYS_WIDE,
                        .dtype = GS_UNSPECIFIED});
    return &model->linears[model->count - 1];
}

void gs_model_free(gs_model *model) {
    free(model->linears);
    free(model->caches);
    json_decref(model->labels);
}

/* Every model's files have the same names, so the folder names the model. The hub's cache keeps
 * them in models--OWNER--NAME/snapshots/COMMIT. */
gs_short_text gs_model_name(const char *file) {
    char copy[PATH_MAX], folder[PATH_MAX];
    GS_FORMAT(copy, "%s", file);
    if (gs_has_extension(copy, "gz")) *strrchr(copy, '.') = '\0';
    char *name = basename(copy);
    bool is_usual = gs_fits_any("config.json model.safetensors* model-[0-9]*.safetensors "
                                "consolidated*.safetensors* diffusion_pytorch_model*",
                                name);
    if (is_usual && realpath(dirname(copy), folder)) {
        char *snapshots = strstr(folder, "/snapshots/");
        if (snapshots && strstr(folder, "/models--")) *snapshots = '\0';
        for (name = basename(folder); snapshots && strstr(name, "--");)
            name = strstr(name, "--") + 2;
    } else if (gs_fits_any("*.[jJ][sS][oO][nN] *.gguf *.safetensors", name)) {
        *strrchr(name, '.') = '\0';
        bool is_shard = gs_fits_any("?*-[0-9]*-of-[0-9]*", name);
        for (int dash = 0; dash < 3 && is_shard; dash++)
            *strrchr(name, '-') = '\0';
    }
    gs_short_text out;
    GS_FORMAT(out.text, "%.150s", name);
    return out;
}

json_t *gs_text_config(json_t *config) {
    static const char *const keys[] = {"text_config", "llm_config", "transformer_layer_config"};
    for (size_t i = 0; i < GS_COUNT(keys); i++)
        if (json_is_object(json_object_get(config, keys[i])))
            return json_object_get(config, keys[i]);
    return config;
}

json_t *gs_inherited(json_t *config, const char *key) {
    json_t *value = json_object_get(gs_text_config(config), key);
    if (!value || json_is_null(value)) value = json_object_get(config, key);
    return json_is_null(value) ? NULL : value;
}

void gs_note_caches(const gs_model *model, gs_recording *notes) {
    double token = 0, windows = 0, sequence = 0;
    int64_t windowed = 0, window = 0;
    for (int64_t i = 0; i < model->layers && model->caches; i++) {
        const gs_layer_cache *cache = &model->caches[i];
        double entry = cache->is_borrowed ? 0 : cache->entry;
        token += cache->index + (cache->ratio    ? entry / (double)cache->ratio
                                 : cache->window ? 0
                                                 : entry);
        sequence += cache->state;
        if (!cache->window || entry == 0) continue;
        windows += entry * (double)cache->window;
        windowed++, window = cache->window;
    }
    GS_STRING(text);
    if (token > 0) gs_add(&text, "%s for each token", gs_bytes_text(2 * token).text);
    if (windowed)
        gs_add_item(&text, "; ",
                    "up to %s in the %" PRId64 " layer%s with a window of %" PRId64 " tokens",
                    gs_bytes_text(2 * windows).text, windowed, gs_plural(windowed), window);
    if (sequence > 0)
        gs_add_item(&text, "; ", "%s of recurrent state", gs_bytes_text(2 * sequence).text);
    if (text.length) gs_record_note(notes, "a sequence's cache, in 16 bits: %s", gs_text(&text));
}
