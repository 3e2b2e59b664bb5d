/* Reads the header of a GGUF file: its metadata, and then the name, shape and type of each tensor.
 */
#include "formats/workload/models/headers/checkpoint.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A tokenizer of 260,000 tokens makes a header of about 15 MiB. */
enum { MOST_HEADER = 256 << 20, MOST_KEYS = 100000, MOST_NESTING = 4, MOST_GGUF_AXES = 4 };

enum { VALUE_STRING = 8, VALUE_ARRAY = 9, VALUE_TYPES = 13 };

/* By the number of a value's type. Those of floats are negative, as they are never kept. */
static const int value_bytes[VALUE_TYPES] = {1, 1, 2, 2, 4, 4, -4, 1, 0, 0, 8, 8, -8};

/* By ggml's number for the type. */
static const struct {
    const char *name;
    int block_size, block_bytes;
} tensor_types[] = {
    [0] = {"f32", 1, 4},         [1] = {"f16", 1, 2},         [2] = {"q4_0", 32, 18},
    [3] = {"q4_1", 32, 20},      [6] = {"q5_0", 32, 22},      [7] = {"q5_1", 32, 24},
    [8] = {"q8_0", 32, 34},      [9] = {"q8_1", 32, 36},      [10] = {"q2_k", 256, 84},
    [11] = {"q3_k", 256, 110},   [12] = {"q4_k", 256, 144},   [13] = {"q5_k", 256, 176},
    [14] = {"q6_k", 256, 210},   [15] = {"q8_k", 256, 292},   [16] = {"iq2_xxs", 256, 66},
    [17] = {"iq2_xs", 256, 74},  [18] = {"iq3_xxs", 256, 98}, [19] = {"iq1_s", 256, 50},
    [20] = {"iq4_nl", 32, 18},   [21] = {"iq3_s", 256, 110},  [22] = {"iq2_s", 256, 82},
    [23] = {"iq4_xs", 256, 136}, [24] = {"i8", 1, 1},         [25] = {"i16", 1, 2},
    [26] = {"i32", 1, 4},        [27] = {"i64", 1, 8},        [28] = {"f64", 1, 8},
    [29] = {"iq1_m", 256, 56},   [30] = {"bf16", 1, 2},       [34] = {"tq1_0", 256, 54},
    [35] = {"tq2_0", 256, 66},   [39] = {"mxfp4", 32, 17},    [40] = {"nvfp4", 64, 36},
    [41] = {"q1_0", 128, 18}};

typedef struct reading {
    gs_source *source;
    gs_map integers; /* The metadata that are whole numbers, by key. */
    gs_short_text architecture;
    gs_error *err;
} reading;

/* GGUF is little-endian, as is every machine that we run on. */
static gs_status read_integer(reading *r, size_t bytes, uint64_t *out) {
    *out = 0;
    return gs_take_header_bytes(r->source, out, bytes, r->err);
}

/* Reads a count of things, each of at least that many bytes, which must fit in a header. */
static gs_status read_count(reading *r, const char *what, uint64_t each, uint64_t most,
                            uint64_t *out) {
    GS_TRY(read_integer(r, sizeof *out, out));
    uint64_t room = (uint64_t)gs_max(0, MOST_HEADER - (int64_t)gs_source_offset(r->source)) / each;
    if (*out <= most && *out <= room) return GS_OK;
    return gs_fail(r->err, GS_INVALID,
                   "its header is damaged: it claims %" PRIu64 " %s, and the limit is %" PRIu64,
                   *out, what, most < room ? most : room);
}

/* Keeps the start of the string, if out is not NULL. */
static gs_status read_string(reading *r, uint64_t most, gs_short_text *out) {
    uint64_t length = 0;
    GS_TRY(read_count(r, "bytes in a string", 1, most, &length));
    size_t kept = out ? (size_t)gs_min((int64_t)length, sizeof out->text - 1) : 0;
    if (out) {
        *out = (gs_short_text){""};
        GS_TRY(gs_take_header_bytes(r->source, out->text, kept, r->err));
    }
    return gs_take_header_bytes(r->source, NULL, length - kept, r->err);
}

static gs_status read_type(reading *r, uint64_t *type) {
    GS_TRY(read_integer(r, sizeof(uint32_t), type));
    if (*type < VALUE_TYPES) return GS_OK;
    return gs_fail(r->err, GS_INVALID, "its header is damaged: no value has the type %" PRIu64,
                   *type);
}

static gs_status skip_value(reading *r, uint64_t type, int depth) {
    if (type == VALUE_STRING) return read_string(r, MOST_HEADER, NULL);
    if (type != VALUE_ARRAY)
        return gs_take_header_bytes(r->source, NULL, (size_t)abs(value_bytes[type]), r->err);
    if (depth == MOST_NESTING)
        return gs_fail(r->err, GS_INVALID, "the limit is %d nested arrays", MOST_NESTING);
    uint64_t count = 0;
    GS_TRY(read_type(r, &type));
    uint64_t each = (uint64_t)abs(value_bytes[type]);
    GS_TRY(read_count(r, "items in an array", each ? each : sizeof count, MOST_HEADER, &count));
    if (each) return gs_take_header_bytes(r->source, NULL, count * each, r->err);
    while (count-- > 0)
        GS_TRY(skip_value(r, type, depth + 1));
    return GS_OK;
}

static gs_status read_metadata(reading *r) {
    gs_short_text key;
    uint64_t type = 0, number = 0;
    GS_TRY(read_string(r, UINT16_MAX, &key));
    GS_TRY(read_type(r, &type));
    if (type == VALUE_STRING && strcmp(key.text, "general.architecture") == 0)
        return read_string(r, UINT16_MAX, &r->architecture);
    if (value_bytes[type] <= 0) return skip_value(r, type, 0);
    GS_TRY(read_integer(r, (size_t)value_bytes[type], &number));
    *(uint64_t *)gs_map_value(&r->integers, key.text, strlen(key.text), sizeof number) = number;
    return GS_OK;
}

/* A size of the architecture. One that is no whole number, or is absurd, counts as absent. */
static int64_t size_of(const reading *r, const char *name, int64_t if_absent) {
    enum { MOST = 1 << 20 };
    GS_STRING(key);
    gs_add(&key, "%s.%s", r->architecture.text, name);
    const uint64_t *value = gs_map_find(&r->integers, key.bytes, key.length, sizeof *value);
    return value && *value <= MOST ? (int64_t)*value : if_absent;
}

/* ggml keeps activations in float32, and converts them to suit the weights within a product. */
static void set_type(uint64_t type, gs_stored_tensor *tensor) {
    gs_dtype own = GS_FLOAT32;
    bool is_quantised = tensor_types[type].block_size > 1;
    bool is_ours = gs_parse_dtype(tensor_types[type].name, &own) &&
                   (is_quantised || !gs_dtypes[own].is_integer);
    tensor->dtype = is_ours && !is_quantised ? (int)own : GS_FLOAT32;
    if (is_ours && is_quantised) {
        tensor->scheme = gs_scheme_in(own, true);
        tensor->scheme.act_quant = GS_ACT_QUANT_INT8;
    }
    if (is_ours) return;
    tensor->foreign_type = tensor_types[type].name;
    tensor->foreign_bytes = (double)tensor_types[type].block_bytes / tensor_types[type].block_size;
}

static gs_status read_tensor(reading *r, gs_checkpoint *out) {
    gs_short_text name;
    uint64_t rank = 0, size = 0, type = 0;
    int64_t shape[MOST_GGUF_AXES] = {0};
    GS_TRY(read_string(r, GS_MOST_NAME, &name));
    GS_TRY(read_integer(r, sizeof(uint32_t), &rank));
    if (rank > MOST_GGUF_AXES)
        return gs_fail(r->err, GS_INVALID, "its header is damaged: \"%s\" has %" PRIu64 " axes",
                       name.text, rank);
    /* ggml lists the axis of neighbouring elements first. */
    for (uint64_t i = 0; i < rank; i++) {
        GS_TRY(read_integer(r, sizeof size, &size));
        shape[rank - 1 - i] = size > INT64_MAX ? INT64_MAX : (int64_t)size;
    }
    GS_TRY(gs_check_shape(name.text, (int)rank, shape, r->err));
    GS_TRY(read_integer(r, sizeof(uint32_t), &type));
    if (type >= GS_COUNT(tensor_types) || !tensor_types[type].name)
        return gs_fail(r->err, GS_INVALID, "\"%s\" has ggml's type %" PRIu64 ", which is not known",
                       name.text, type);
    if (rank > 0 && shape[rank - 1] % tensor_types[type].block_size != 0)
        return gs_fail(r->err, GS_INVALID,
                       "its header is damaged: the rows of \"%s\" are not whole blocks of %s",
                       name.text, tensor_types[type].name);
    set_type(type, gs_add_tensor(out, name.text, (int)rank, shape));
    return gs_take_header_bytes(r->source, NULL, sizeof(uint64_t), r->err); /* Its offset. */
}

static gs_status read_header(reading *r, gs_checkpoint *out) {
    enum { LEAST_TENSOR_BYTES = 24, LEAST_KEY_BYTES = 13 };
    uint64_t version = 0, tensors = 0, keys = 0;
    if (strncmp((const char *)r->source->buffer, "GGUF", 4) != 0)
        return gs_refuse_other_file(r->source, "GGUF", r->err);
    GS_TRY(gs_take_header_bytes(r->source, NULL, 4, r->err));
    GS_TRY(read_integer(r, sizeof(uint32_t), &version));
    if (version > 0 && (version & UINT16_MAX) == 0)
        return gs_fail(r->err, GS_INVALID, "it is a big-endian GGUF file, which is not read");
    if (version < 2 || version > 3)
        return gs_fail(r->err, GS_INVALID,
                       "it is of GGUF version %" PRIu64 ", and only 2 and 3 can be read", version);
    GS_TRY(read_count(r, "tensors", LEAST_TENSOR_BYTES, GS_MOST_TENSORS - out->count, &tensors));
    GS_TRY(read_count(r, "keys", LEAST_KEY_BYTES,
                      MOST_KEYS - gs_min(r->integers.keys.count, MOST_KEYS), &keys));
    while (keys-- > 0)
        GS_TRY(read_metadata(r));
    while (tensors-- > 0)
        GS_TRY(read_tensor(r, out));
    return GS_OK;
}

static void take_sizes(const reading *r, gs_checkpoint *out) {
    int64_t mtp_layers = size_of(r, "nextn_predict_layers", 0);
    out->heads = size_of(r, "attention.head_count", 0);
    out->kv_heads = size_of(r, "attention.head_count_kv", out->heads);
    out->head_size = size_of(r, "attention.key_length",
                             size_of(r, "embedding_length", 0) / gs_max(out->heads, 1));
    out->experts_per_token = size_of(r, "expert_used_count", 0);
    if (mtp_layers) out->first_mtp_layer = size_of(r, "block_count", 0) - mtp_layers;
    out->is_bidirectional = !size_of(r, "attention.causal", 1);
    if (out->is_bidirectional || size_of(r, "pooling_type", 0)) out->tying = GS_IS_NOT_TIED;
}

static gs_status read_gguf(const gs_workload_request *request, gs_recording *out, gs_error *err) {
    gs_checkpoint checkpoint = {.is_gguf = true};
    reading r = {.err = err};
    json_t *paths = NULL;
    gs_status status = gs_list_shards(request->path, "gguf", &paths, &checkpoint, out, err);
    for (size_t i = 0; i < json_array_size(paths) && status == GS_OK; i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        status = gs_open_source(path, &r.source, err);
        if (status == GS_OK) status = read_header(&r, &checkpoint);
        if (status != GS_OK && strcmp(path, request->path) != 0)
            gs_add_context(err, "%.200s", basename(path));
        gs_close_source(r.source);
    }
    take_sizes(&r, &checkpoint);
    if (status == GS_OK)
        status = gs_record_checkpoint(request, json_string_value(json_array_get(paths, 0)),
                                      &checkpoint, out, err);
    json_decref(paths);
    gs_map_free(&r.integers);
    gs_checkpoint_free(&checkpoint);
    return status;
}

static bool is_gguf(const gs_file_header *file_header) {
    if (file_header->is_folder) return gs_holds_weights(file_header->path, "gguf");
    /* The version that follows is a small number, which no text has. */
    return (file_header->size >= 8 && memcmp(file_header->head, "GGUF", 4) == 0 &&
            file_header->head[6] == 0) ||
           gs_has_extension(file_header->path, "gguf");
}

const gs_workload_reader gs_gguf_reader = {"gguf", "matrices of weights in a GGUF file's header",
                                           GS_TAKES_MODEL_OPTIONS, is_gguf, read_gguf};
