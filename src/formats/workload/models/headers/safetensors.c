/* Reads the headers of safetensors files. Each is a length of 8 bytes, and then that much JSON. */
#include "formats/workload/models/headers/safetensors.h"

#include "io/file.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_HEADER = 100000000 }; /* The format's own limit. */

static gs_status read_entry(const char *name, const json_t *entry, gs_map *tensors, gs_error *err) {
    const json_t *shape = json_object_get(entry, "shape");
    gs_raw_tensor tensor = {.rank = (int)gs_min((int64_t)json_array_size(shape), GS_MOST_AXES + 1)};
    bool is_sound =
        json_is_array(shape) && tensor.rank <= GS_MOST_AXES && gs_get_text(entry, "dtype")[0];
    for (int i = 0; i < tensor.rank && is_sound; i++) {
        is_sound = json_is_integer(json_array_get(shape, (size_t)i));
        tensor.shape[i] = json_integer_value(json_array_get(shape, (size_t)i));
    }
    if (!is_sound)
        return gs_fail(err, GS_INVALID,
                       "its header is damaged: \"%.100s\" needs a \"dtype\", and a \"shape\" of up "
                       "to %d whole numbers",
                       name, GS_MOST_AXES);
    if (strlen(name) > GS_MOST_NAME || tensors->keys.count == GS_MOST_TENSORS)
        return gs_fail(err, GS_INVALID, "the limit is %d tensors, with names of up to %d bytes",
                       GS_MOST_TENSORS, GS_MOST_NAME);
    GS_TRY(gs_check_shape(name, tensor.rank, tensor.shape, err));
    GS_FORMAT(tensor.type, "%s", gs_get_text(entry, "dtype"));
    *(gs_raw_tensor *)gs_map_value(tensors, name, strlen(name), sizeof tensor) = tensor;
    return GS_OK;
}

static gs_status read_entries(const char *text, size_t length, gs_map *tensors, gs_error *err) {
    json_t *header = NULL, *entry = NULL;
    const char *name = NULL;
    if (strlen(text) != length)
        return gs_fail(err, GS_INVALID, "its header is damaged: it has a zero byte");
    gs_status status = gs_parse_json(text, &header, err);
    if (status != GS_OK) gs_add_context(err, "its header is damaged");
    json_object_foreach(header, name, entry) {
        if (status == GS_OK && strcmp(name, "__metadata__") != 0)
            status = read_entry(name, entry, tensors, err);
    }
    json_decref(header);
    return status;
}

static bool begins_as_safetensors(const char *head, size_t size) {
    return size > 8 && head[8] == '{' && memcmp(head + 5, "\0\0\0", 3) == 0;
}

static gs_status read_header(gs_source *source, gs_map *tensors, gs_error *err) {
    uint64_t length = 0;
    if (!begins_as_safetensors((const char *)source->buffer, source->size))
        return gs_refuse_other_file(source, "safetensors", err);
    GS_TRY(gs_take_header_bytes(source, &length, sizeof length, err));
    if (length > MOST_HEADER)
        return gs_fail(err, GS_INVALID,
                       "its header is damaged: it claims %" PRIu64 " bytes, and the limit is %d",
                       length, MOST_HEADER);
    char *text = gs_allocate(length + 1, 1);
    gs_status status = gs_take_header_bytes(source, text, length, err);
    if (status == GS_OK) status = read_entries(text, length, tensors, err);
    free(text);
    return status;
}

/* The first of the keys that holds a sensible size, or else 0. */
static int64_t size_in(json_t *config, const char *keys) {
    enum { MOST = 1 << 20 };
    int64_t size = 0;
    for (gs_short_text key; gs_next_word(&keys, &key);)
        if (gs_inherited(config, key.text) && gs_read_integer(gs_inherited(config, key.text), 1,
                                                              MOST, &size, &(gs_error){0}) == GS_OK)
            return size;
    return 0;
}

static void take_sizes(json_t *config, gs_checkpoint *out) {
    const json_t *tied = gs_inherited(config, "tie_word_embeddings");
    out->heads =
        size_in(config, "num_attention_heads n_head n_heads num_heads decoder_attention_heads");
    out->kv_heads = size_in(config, "num_key_value_heads");
    out->head_size = size_in(config, "head_dim d_kv");
    if (!out->kv_heads) out->kv_heads = out->heads;
    if (!out->head_size)
        out->head_size = size_in(config, "hidden_size n_embd d_model dim") / gs_max(out->heads, 1);
    out->experts_per_token = size_in(
        config, "num_experts_per_tok num_experts_per_token top_k_experts moe_top_k moe_topk moe_k");
    if (size_in(config, "num_nextn_predict_layers"))
        out->first_mtp_layer = size_in(config, "num_hidden_layers");
    int64_t side = size_in(config, "image_size") / gs_max(size_in(config, "patch_size"), 1);
    out->input_tokens = size_in(config, "max_source_positions");
    if (size_in(config, "patch_size") && !size_in(config, "vocab_size"))
        out->input_tokens = side * side + 1;
    out->is_bidirectional = gs_is_bidirectional(config);
    if (json_is_boolean(tied)) out->tying = json_is_true(tied) ? GS_IS_TIED : GS_IS_NOT_TIED;
    if (!gs_predicts_tokens(config)) out->tying = GS_IS_NOT_TIED;
}

/* The headers are the truth, so a config that cannot be read only leaves less known. */
static void read_config(const char *weights, gs_safetensors *files, gs_checkpoint *out,
                        gs_recording *notes) {
    char path[PATH_MAX];
    gs_error err;
    gs_recording unused = {0};
    GS_FORMAT(path, "%.*sconfig.json", (int)(basename(weights) - weights), weights);
    if (access(path, F_OK) != 0) return;
    if (gs_read_json_file(path, &files->config, &err) != GS_OK) {
        gs_record_note(notes, "config.json is not used: %s", err.text);
        return;
    }
    take_sizes(files->config, out);
    gs_read_plain_type(files->config, &files->dtype, &err);
    if (gs_read_quantisation(path, files->config, &files->quantisation, &unused, &err) == GS_OK)
        return;
    gs_module_rules_free(&files->quantisation.rules);
    files->quantisation = (gs_quantisation){0};
}

/* Norms and embeddings stay in the activations' type. */
static int commonest_wide_type(const gs_map *tensors) {
    int64_t counts[GS_DTYPE_COUNT] = {0};
    int most = GS_UNSPECIFIED;
    for (uint32_t i = 0; i < tensors->keys.count; i++) {
        int type = gs_wide_type(((const gs_raw_tensor *)tensors->values)[i].type);
        if (type == GS_UNSPECIFIED || type == GS_FLOAT64 ||
            !gs_fits_any("*.weight", gs_key(&tensors->keys, i)))
            continue;
        if (++counts[type] > (most == GS_UNSPECIFIED ? 0 : counts[most])) most = type;
    }
    return most;
}

static gs_status read_safetensors(const gs_workload_request *request, gs_recording *out,
                                  gs_error *err) {
    gs_checkpoint checkpoint = {0};
    gs_safetensors files = {.dtype = GS_UNSPECIFIED};
    json_t *paths = NULL;
    gs_status status = gs_list_shards(request->path, "safetensors", &paths, &checkpoint, out, err);
    for (size_t i = 0; i < json_array_size(paths) && status == GS_OK; i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        gs_source *source = NULL;
        status = gs_open_source(path, &source, err);
        if (status == GS_OK) status = read_header(source, &files.tensors, err);
        if (status != GS_OK && strcmp(path, request->path) != 0)
            gs_add_context(err, "%.200s", basename(path));
        gs_close_source(source);
    }
    if (status == GS_OK) {
        const char *first = json_string_value(json_array_get(paths, 0));
        read_config(first, &files, &checkpoint, out);
        if (files.dtype == GS_UNSPECIFIED) files.dtype = commonest_wide_type(&files.tensors);
        for (uint32_t i = 0; i < files.tensors.keys.count; i++)
            gs_unpack_tensor(&files, gs_key(&files.tensors.keys, i), &checkpoint);
        status = gs_record_checkpoint(request, first, &checkpoint, out, err);
    }
    json_decref(paths);
    json_decref(files.config);
    gs_module_rules_free(&files.quantisation.rules);
    gs_map_free(&files.tensors);
    gs_checkpoint_free(&checkpoint);
    return status;
}

static bool is_safetensors(const gs_file_header *file_header) {
    if (file_header->is_folder) return gs_holds_weights(file_header->path, "safetensors");
    return begins_as_safetensors(file_header->head, file_header->size) ||
           gs_fits_any("*.safetensors *.safetensors.index.json", file_header->path);
}

const gs_workload_reader gs_safetensors_reader = {
    "safetensors", "matrices of weights in the headers of safetensors files",
    GS_TAKES_MODEL_OPTIONS, is_safetensors, read_safetensors};
