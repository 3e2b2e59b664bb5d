/* Reads the quantisation configs of transformers, compressed-tensors, ModelOpt, AWQ, GPTQ and
 * bitsandbytes as schemes and the modules that have them. */
#include "formats/workload/models/quantisation.h"

#include "io/file.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

typedef struct reading {
    gs_quantisation *out;
    gs_recording *notes;
    gs_error *err;
} reading;

#define REFUSE(format, ...) return gs_fail(r->err, GS_INVALID, format GS_GIVE_DTYPE, ##__VA_ARGS__)

static bool has_text(const json_t *object, const char *key, const char *text) {
    return strcasecmp(gs_get_text(object, key), text) == 0;
}

gs_status gs_read_plain_type(json_t *config, int *dtype, gs_error *err) {
    const char *key = gs_inherited(config, "dtype") ? "dtype" : "torch_dtype";
    const json_t *value = gs_inherited(config, key);
    gs_dtype type = GS_BFLOAT16;
    *dtype = GS_UNSPECIFIED;
    if (!value) return GS_OK;
    if (!json_is_string(value) || !gs_parse_dtype(json_string_value(value), &type) ||
        gs_dtypes[type].is_integer || gs_dtypes[type].bits < 16) {
        gs_unexpected(value, "bfloat16, float16 or float32", err);
        gs_add_context(err, "\"%s\"", key);
        return GS_INVALID;
    }
    *dtype = (int)type;
    return GS_OK;
}

static gs_status add_rules(const reading *r, const json_t *list, gs_scheme scheme) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *text = json_string_value(json_array_get(list, i));
        if (text) GS_TRY(gs_add_module_rule(&r->out->rules, text, false, scheme, r->err));
    }
    return GS_OK;
}

static gs_status read_exceptions(const reading *r, const json_t *config) {
    const char *keys = "modules_to_not_convert ignored_layers ignore exclude_modules "
                       "llm_int8_skip_modules";
    for (gs_short_text key; gs_next_word(&keys, &key);) {
        const json_t *list = json_object_get(config, key.text);
        if (list && !json_is_null(list) && !json_is_array(list))
            REFUSE("its \"%s\" is not a list", key.text);
        GS_TRY(add_rules(r, list, (gs_scheme){0}));
    }
    return GS_OK;
}

static gs_status read_blocks(const reading *r, const json_t *sizes, gs_scheme *scheme) {
    if (!json_is_array(sizes)) return GS_OK;
    double rows = gs_config_number(json_array_get(sizes, 0));
    double columns = gs_config_number(json_array_get(sizes, 1));
    if (rows == 128 && columns == 128)
        scheme->scaling = GS_SCALING_BLOCK128;
    else if (rows == 1 && columns == 32)
        *scheme = gs_scheme_in(GS_MXFP8, scheme->weights_only);
    else
        REFUSE("its blocks of FP8 weights are not 128 by 128");
    return GS_OK;
}

/* Reads a whole number under either of its names, and leaves *out if there is none. */
static gs_status read_number(const json_t *scheme, const char *key, const char *older_key,
                             int64_t least, int64_t *out, gs_error *err) {
    if (older_key && !json_object_get(scheme, key)) key = older_key;
    const json_t *value = json_object_get(scheme, key);
    if (!value || json_is_null(value) ||
        gs_read_integer(value, least, INT32_MAX, out, err) == GS_OK)
        return GS_OK;
    gs_add_context(err, "\"%s\"", key);
    return GS_INVALID;
}

typedef struct integer_scheme {
    int64_t bits, group_size;
    bool is_symmetric, has_act_order;
} integer_scheme;

static gs_status take_integer_weights(const reading *r, integer_scheme found, gs_scheme *out) {
    if (found.bits == 0) REFUSE("it does not say how many bits its weights have");
    if (found.bits != 4 && found.bits != 8)
        REFUSE("its weights are %" PRId64 "-bit integers, and a case's have 4 or 8 bits",
               found.bits);
    if (found.group_size == 0)
        REFUSE("its integer weights have scales for neither groups nor channels");
    *out = gs_scheme_in(found.bits == 4 ? GS_INT4 : GS_INT8, true);
    out->group_size = found.group_size;
    if (found.is_symmetric)
        gs_record_note(r->notes, "its weights are symmetric, so a kernel need not read the zero "
                                 "points that the cases have");
    if (found.has_act_order && found.group_size != GS_WHOLE_CHANNEL)
        gs_record_note(r->notes,
                       "under its act-order a group's k are scattered; engines sort the "
                       "weights once and reorder A for each launch, which the cases leave out");
    return GS_OK;
}

/* Changes what the object states. The older names are those of AutoAWQ's quant_config.json. */
static gs_status update_integers(const reading *r, const json_t *from, integer_scheme *found) {
    found->is_symmetric |= json_is_true(json_object_get(from, "sym")) ||
                           json_is_false(json_object_get(from, "zero_point"));
    /* Static groups are chosen before the reordering, and so stay in order. */
    found->has_act_order |= json_is_true(json_object_get(from, "desc_act")) &&
                            !json_is_true(json_object_get(from, "static_groups"));
    GS_TRY(read_number(from, "bits", "w_bit", 1, &found->bits, r->err));
    return read_number(from, "group_size", "q_group_size", GS_WHOLE_CHANNEL, &found->group_size,
                       r->err);
}

/* In GPTQModel's "dynamic", a key that begins with "-:" is left unquantised. Any other key gives
 * some modules a scheme of their own. */
static gs_status read_dynamic(const reading *r, json_t *rules, integer_scheme usual) {
    const char *key = NULL;
    json_t *changes = NULL;
    json_object_foreach(rules, key, changes) {
        integer_scheme own = usual;
        gs_scheme scheme = {0};
        if (strncmp(key, "-:", 2) != 0) {
            GS_TRY(update_integers(r, changes, &own));
            GS_TRY(take_integer_weights(r, own, &scheme));
        }
        GS_TRY(gs_add_module_rule(&r->out->rules, key + (gs_fits_any("[-+]:*", key) ? 2 : 0), true,
                                  scheme, r->err));
    }
    return GS_OK;
}

/* The defaults are those of transformers. GPTQ may list the modules of a layer that it quantised,
 * flat or in lists of those done together. */
static gs_status read_awq_or_gptq(const reading *r, json_t *config) {
    integer_scheme found = {.bits = has_text(config, "quant_method", "awq") ? 4 : 0,
                            .group_size = 128};
    const json_t *listed = json_object_get(config, "modules_in_block_to_quantize");
    gs_scheme scheme;
    GS_TRY(update_integers(r, config, &found));
    GS_TRY(take_integer_weights(r, found, &scheme));
    GS_TRY(read_dynamic(r, json_object_get(config, "dynamic"), found));
    GS_TRY(add_rules(r, listed, scheme));
    for (size_t i = 0; i < json_array_size(listed); i++)
        GS_TRY(add_rules(r, json_array_get(listed, i), scheme));
    if (json_array_size(listed) == 0) r->out->usual = scheme;
    if (!json_is_true(json_object_get(config, "lm_head"))) return GS_OK;
    return gs_add_module_rule(&r->out->rules, "lm_head", false, scheme, r->err);
}

static gs_status read_compressed_integers(const reading *r, const json_t *weights, gs_scheme *out) {
    integer_scheme found = {
        .is_symmetric = !json_is_false(json_object_get(weights, "symmetric")),
        /* The other orders, "weight" and "static", only change how the model was calibrated. */
        .has_act_order = json_is_true(json_object_get(weights, "actorder")) ||
                         has_text(weights, "actorder", "group") ||
                         has_text(weights, "actorder", "dynamic")};
    GS_TRY(read_number(weights, "num_bits", NULL, 1, &found.bits, r->err));
    GS_TRY(read_number(weights, "group_size", NULL, GS_WHOLE_CHANNEL, &found.group_size, r->err));
    if (has_text(weights, "strategy", "channel")) found.group_size = GS_WHOLE_CHANNEL;
    return take_integer_weights(r, found, out);
}

static gs_status read_compressed_floats(const reading *r, const json_t *weights, bool weights_only,
                                        gs_scheme *out) {
    static const struct {
        int bits, group_size;
        gs_dtype type;
    } block_formats[] = {{4, 16, GS_NVFP4}, {4, 32, GS_MXFP4}, {8, 32, GS_MXFP8}};
    double bits = gs_config_number(json_object_get(weights, "num_bits"));
    double group_size = gs_config_number(json_object_get(weights, "group_size"));
    for (size_t i = 0; i < GS_COUNT(block_formats); i++) {
        if (bits != block_formats[i].bits || group_size != block_formats[i].group_size) continue;
        *out = gs_scheme_in(block_formats[i].type, weights_only);
        return GS_OK;
    }
    if (bits != 8 || group_size > 0 || has_text(weights, "strategy", "group"))
        REFUSE("its compressed-tensors floats are none of FP8, MXFP8, MXFP4 and NVFP4");
    *out = gs_scheme_in(GS_FLOAT8_E4M3FN, weights_only);
    if (has_text(weights, "strategy", "channel")) out->scaling = GS_SCALING_ROW;
    return read_blocks(r, json_object_get(weights, "block_structure"), out);
}

static gs_status read_group(const reading *r, const json_t *group, gs_scheme *out) {
    const json_t *weights = json_object_get(group, "weights");
    const json_t *inputs = json_object_get(group, "input_activations");
    double bits = gs_config_number(json_object_get(weights, "num_bits"));
    double input_bits = gs_config_number(json_object_get(inputs, "num_bits"));
    bool weights_only = !json_is_object(inputs), is_integer = has_text(weights, "type", "int");
    bool has_one_kind = weights_only || has_text(inputs, "type", gs_get_text(weights, "type"));
    if (has_one_kind && has_text(weights, "type", "float") && (weights_only || bits == input_bits))
        return read_compressed_floats(r, weights, weights_only, out);
    if (!has_one_kind || !is_integer || (!weights_only && input_bits != 8))
        REFUSE("a compressed-tensors scheme of it is neither of weights alone, nor of weights and "
               "activations in one float type, nor of int8 activations");
    if (!weights_only && bits == 8) {
        *out = gs_scheme_in(GS_INT8, false);
        return GS_OK;
    }
    GS_TRY(read_compressed_integers(r, weights, out));
    if (!weights_only) out->act_quant = GS_ACT_QUANT_INT8;
    return GS_OK;
}

/* Of the targets that fit a module, a name comes first, then an expression, then a class. */
static gs_status read_compressed_tensors(const reading *r, json_t *config) {
    json_t *groups = json_object_get(config, "config_groups"), *group = NULL;
    const char *name = NULL;
    for (int pass = 0; pass < 3; pass++) {
        json_object_foreach(groups, name, group) {
            const json_t *targets = json_object_get(group, "targets");
            gs_scheme scheme = {0};
            if (!json_is_object(json_object_get(group, "weights"))) continue; /* The KV cache's. */
            GS_TRY(read_group(r, group, &scheme));
            if (json_array_size(targets) == 0) r->out->usual = scheme;
            for (size_t i = 0; i < json_array_size(targets); i++) {
                const char *target = gs_text_or(json_string_value(json_array_get(targets, i)), "");
                bool is_class = gs_fits_any("[A-Z]*", target);
                if (pass != (is_class ? 2 : gs_fits_any("re:*", target))) continue;
                if (strcmp(target, "Linear") == 0)
                    r->out->usual = scheme;
                else if (is_class && gs_fits_any("*Experts *MoE", target))
                    r->out->of_experts = scheme;
                else
                    GS_TRY(gs_add_module_rule(&r->out->rules, target, false, scheme, r->err));
            }
        }
    }
    return GS_OK;
}

/* Reads the quant_algo of the whole model, or of one of its quantized_layers. */
static gs_status read_algorithm(const reading *r, const json_t *entry, gs_scheme *out) {
    static const struct {
        const char *name;
        gs_dtype type;
        bool weights_only;
        gs_scaling scaling; /* If it is not the type's default. */
    } algorithms[] = {{"FP8", GS_FLOAT8_E4M3FN, false, GS_SCALING_NONE},
                      {"FP8_PER_CHANNEL_PER_TOKEN", GS_FLOAT8_E4M3FN, false, GS_SCALING_ROW},
                      /* Despite the name, engines quantise its activations too. */
                      {"FP8_PB_WO", GS_FLOAT8_E4M3FN, false, GS_SCALING_BLOCK128},
                      {"W8A16_FP8", GS_FLOAT8_E4M3FN, true, GS_SCALING_NONE},
                      {"MXFP8", GS_MXFP8, false, GS_SCALING_NONE},
                      {"NVFP4", GS_NVFP4, false, GS_SCALING_NONE},
                      {"NVFP4_AWQ", GS_NVFP4, false, GS_SCALING_NONE},
                      {"W4A16_NVFP4", GS_NVFP4, true, GS_SCALING_NONE},
                      {"W4A16_MXFP4", GS_MXFP4, true, GS_SCALING_NONE},
                      {"W8A8_SQ_PER_CHANNEL", GS_INT8, false, GS_SCALING_NONE},
                      {"W4A16_AWQ", GS_INT4, true, GS_SCALING_NONE},
                      {"INT8_PB_WO", GS_INT8, true, GS_SCALING_NONE}};
    for (size_t i = 0; i < GS_COUNT(algorithms); i++) {
        if (!has_text(entry, "quant_algo", algorithms[i].name)) continue;
        *out = gs_scheme_in(algorithms[i].type, algorithms[i].weights_only);
        if (algorithms[i].scaling) out->scaling = algorithms[i].scaling;
        if (!out->group_size) return GS_OK;
        return read_number(entry, "group_size", NULL, 1, &out->group_size, r->err);
    }
    REFUSE("ModelOpt's quant_algo \"%.60s\" is not one that a case has",
           gs_get_text(entry, "quant_algo"));
}

static gs_status read_quantised_layers(const reading *r, json_t *config) {
    json_t *layers = json_object_get(config, "quantized_layers"), *entry = NULL;
    const char *name = NULL;
    json_object_foreach(layers, name, entry) {
        gs_scheme scheme;
        GS_TRY(read_algorithm(r, entry, &scheme));
        GS_TRY(gs_add_module_rule(&r->out->rules, name, false, scheme, r->err));
    }
    return GS_OK;
}

static gs_status read_modelopt(const reading *r, json_t *config) {
    if (json_object_size(json_object_get(config, "quantized_layers")))
        return read_quantised_layers(r, config);
    if (json_is_null(json_object_get(config, "quant_algo"))) return GS_OK; /* Only the KV cache. */
    if (has_text(config, "quant_algo", "MIXED_PRECISION") &&
        json_object_get(config, "config_groups"))
        return read_compressed_tensors(r, config);
    return read_algorithm(r, config, &r->out->usual);
}

static gs_status read_bitsandbytes(const reading *r, const json_t *config) {
    enum { BLOCK = 64 };
    if (json_is_true(json_object_get(config, "load_in_8bit"))) {
        r->out->usual = gs_scheme_in(GS_INT8, false);
        gs_record_note(r->notes, "LLM.int8() also multiplies the columns of A that have outliers "
                                 "in 16 bits, which the cases leave out");
        return GS_OK;
    }
    if (!json_is_true(json_object_get(config, "load_in_4bit")))
        REFUSE("bitsandbytes has neither \"load_in_4bit\" nor \"load_in_8bit\"");
    r->out->usual = gs_scheme_in(GS_INT4, true);
    r->out->usual.group_size = BLOCK;
    r->out->replayed_as = has_text(config, "bnb_4bit_quant_type", "nf4") ? "nf4 weights as int4"
                                                                         : "fp4 weights as int4";
    r->out->has_compute_type =
        gs_parse_dtype(gs_get_text(config, "bnb_4bit_compute_dtype"), &r->out->compute_type) &&
        gs_is_weight_only(r->out->compute_type, GS_INT4);
    gs_record_note(r->notes,
                   "no case has the 4-bit codes of bitsandbytes, which a kernel looks up "
                   "in a table; they replay as int4 in groups of %d, of about the same size",
                   BLOCK);
    return GS_OK;
}

/* DeepSeek V4 has FP4 experts beside its FP8. NVIDIA's copies convert those with ModelOpt, whose
 * list of exceptions is then only of what ModelOpt left as it was. */
static gs_status read_fp8(const reading *r, json_t *config, json_t *model) {
    r->out->usual = gs_scheme_in(
        gs_fits_any("*e5m2", gs_get_text(config, "fmt")) ? GS_FLOAT8_E5M2 : GS_FLOAT8_E4M3FN,
        false);
    GS_TRY(read_blocks(r, json_object_get(config, "weight_block_size"), &r->out->usual));
    if (json_object_get(config, "quantized_layers")) return read_quantised_layers(r, config);
    const char *experts = json_string_value(json_object_get(config, "expert_dtype"));
    if (!experts)
        experts = gs_text_or(json_string_value(gs_inherited(model, "expert_dtype")), "fp8");
    if (strcmp(experts, "fp4") == 0) {
        r->out->of_experts = gs_scheme_in(GS_MXFP4, true);
        gs_record_note(r->notes, "its FP4 experts replay as mxfp4 weights beside a 16-bit A; some "
                                 "engines give them FP8 activations, which no case can");
    } else if (strcmp(experts, "fp8") != 0) {
        REFUSE("its \"expert_dtype\", \"%.40s\", is neither fp4 nor fp8", experts);
    }
    return read_exceptions(r, config);
}

/* ModelOpt may name only itself, as the producer. AutoGPTQ's and AutoAWQ's own files, and older
 * configs of bitsandbytes, name no method. */
static const char *method_of(const json_t *config) {
    const char *method = gs_get_text(config, "quant_method");
    if (method[0]) return method;
    if (json_object_get(config, "quant_algo")) return "modelopt";
    if (json_object_get(config, "load_in_4bit") || json_object_get(config, "load_in_8bit"))
        return "bitsandbytes";
    if (json_object_get(config, "w_bit") && json_object_get(config, "q_group_size")) return "awq";
    return json_object_get(config, "bits") && json_object_get(config, "group_size") ? "gptq" : "";
}

static gs_status read_method(const reading *r, json_t *config, json_t *model) {
    const char *method = method_of(config);
    if (strcmp(method, "fp8") == 0) return read_fp8(r, config, model);
    GS_TRY(read_exceptions(r, config));
    if (gs_fits_any("compressed-tensors", method)) return read_compressed_tensors(r, config);
    if (gs_fits_any("modelopt modelopt_*", method)) return read_modelopt(r, config);
    if (gs_fits_any("awq gptq", method)) return read_awq_or_gptq(r, config);
    if (strcmp(method, "bitsandbytes") == 0) return read_bitsandbytes(r, config);
    if (strcmp(method, "mxfp4") == 0) {
        r->out->of_experts = gs_scheme_in(GS_MXFP4, true);
    } else if (strcmp(method, "fbgemm_fp8") == 0) {
        r->out->usual = gs_scheme_in(GS_FLOAT8_E4M3FN, false);
        r->out->usual.scaling = GS_SCALING_ROW;
    } else if (method[0]) {
        REFUSE("it is quantised by \"%.60s\", whose schemes are not read", method);
    } else {
        REFUSE("its quantisation has no quant_method");
    }
    return GS_OK;
}

static gs_status read_sidecar(const reading *r, const char *path, json_t *model) {
    json_t *root = NULL;
    gs_status status = gs_read_json_file(path, &root, r->err);
    json_t *inner = json_object_get(root, "quantization");
    if (status == GS_OK) status = read_method(r, json_is_object(inner) ? inner : root, model);
    json_decref(root);
    if (status != GS_OK) gs_add_context(r->err, "%s", basename(path));
    return status;
}

/* ModelOpt, AutoGPTQ and AutoAWQ may leave config.json as it was, and write a file beside it. */
static bool find_sidecar(const char *file, char path[PATH_MAX]) {
    const char *others = "hf_quant_config.json quantize_config.json quant_config.json";
    const char *name = basename(file);
    for (gs_short_text other; gs_fits_any("config.json*", name) && gs_next_word(&others, &other);) {
        gs_format(path, PATH_MAX, "%.*s%s", (int)(name - file), file, other.text);
        if (access(path, F_OK) == 0) return true;
    }
    return false;
}

static json_t *quantisation_of(json_t *config) {
    json_t *scheme = gs_inherited(config, "quantization_config");
    return scheme ? scheme : gs_inherited(config, "compression_config"); /* Its older name. */
}

const char *gs_model_sparsity(json_t *config) {
    const json_t *sparsity = json_object_get(quantisation_of(config), "sparsity_config");
    if (!sparsity) sparsity = gs_inherited(config, "sparsity_config");
    const char *structure = gs_get_text(sparsity, "sparsity_structure");
    if (!structure[0] && strstr(gs_get_text(sparsity, "format"), "24")) return "2:4";
    if (has_text(quantisation_of(config), "checkpoint_format", "marlin_24")) return "2:4";
    /* "0:0" is another name for unstructured, which engines multiply as dense. */
    return strchr(structure, ':') && structure[0] != '0' ? structure : NULL;
}

/* compressed-tensors also describes weights that are pruned and not quantised. */
static bool is_only_sparse(const json_t *scheme) {
    return json_object_get(scheme, "sparsity_config") &&
           json_object_size(json_object_get(scheme, "config_groups")) == 0;
}

gs_status gs_read_quantisation(const char *file, json_t *config, gs_quantisation *out,
                               gs_recording *notes, gs_error *err) {
    const reading *r = &(reading){out, notes, err};
    json_t *own = quantisation_of(config);
    char sidecar[PATH_MAX];
    if (is_only_sparse(own)) return GS_OK;
    if (!own && gs_inherited(config, "quantization")) /* MLX. */
        REFUSE("its \"quantization\" has no matching dtype");
    /* What ModelOpt adds to a config may be only a summary of its own file. */
    if ((!own || gs_fits_any("modelopt*", method_of(own))) && find_sidecar(file, sidecar))
        return read_sidecar(r, sidecar, config);
    return own ? read_method(r, own, config) : GS_OK;
}
