/* safetensors has no quantised types. Each tool packs codes into plain tensors and keeps the scales
 * in others, so the shapes of those together show the matrix and its scheme. */
#include "formats/workload/models/headers/safetensors.h"

#include <string.h>

static const char scale_names[] =
    "*[._]scales *[._]scale *_scale_inv *_scale_2 *.qzeros *.g_idx *_g_idx *.biases *_zero_point "
    "*.weight_shape *.SCB *.weight_format *absmax *quant_map *.quant_state.*";

typedef struct module {
    gs_safetensors *files;
    const char *name;
    const gs_raw_tensor *codes;
    gs_stored_tensor *out;
    int64_t *n, *k; /* In out's shape. */
} module;

int gs_wide_type(const char *stored) {
    gs_dtype type = GS_FLOAT32;
    return gs_fits_any("F16 BF16 F32 F64", stored) && gs_parse_dtype(stored, &type)
               ? (int)type
               : GS_UNSPECIFIED;
}

/* The module's tensor whose name has the first of these endings that is there, or NULL. */
static const gs_raw_tensor *part(const module *m, const char *endings) {
    GS_STRING(name);
    for (gs_short_text ending; gs_next_word(&endings, &ending);) {
        gs_string_clear(&name);
        gs_add(&name, "%s%s", m->name, ending.text);
        const gs_raw_tensor *found =
            gs_map_find(&m->files->tensors, name.bytes, name.length, sizeof *found);
        if (found) return found;
    }
    return NULL;
}

/* The size of an axis, counted from the last. 1 if there is none. */
static int64_t from_end(const gs_raw_tensor *tensor, int axis) {
    return tensor && axis < tensor->rank ? tensor->shape[tensor->rank - 1 - axis] : 1;
}

static gs_scheme configured(const module *m) {
    /* As a module that may be quantised, since the header shows that it is. */
    const gs_linear linear = {.experts = strstr(m->name, "experts") != NULL};
    return gs_scheme_of(&m->files->quantisation, &linear, m->name);
}

/* Only the config says whether the activations are quantised too. */
static void set_scheme(const module *m, gs_dtype type, bool usually_weights_only) {
    gs_scheme stated = configured(m);
    bool is_stated = stated.is_quantised && stated.type == type;
    m->out->scheme = gs_scheme_in(type, is_stated ? stated.weights_only : usually_weights_only);
    if (is_stated) m->out->scheme.act_quant = stated.act_quant;
}

static bool set_integers(const module *m, int64_t bits, int64_t groups) {
    static const char *const others[] = {[1] = "1-bit integers", "2-bit integers",
                                         "3-bit integers",       [5] = "5-bit integers",
                                         "6-bit integers",       "7-bit integers"};
    enum { GROUP_MULTIPLE = 16 };
    if (bits < 1 || bits > 8 || groups < 1 || *m->k % groups != 0) return false;
    if (groups > 1 && *m->k / groups % GROUP_MULTIPLE != 0) return false;
    if (bits != 4 && bits != 8) {
        m->out->foreign_type = others[bits];
        m->out->foreign_bytes = (double)bits / 8;
        return true;
    }
    m->out->scheme = gs_scheme_in(bits == 4 ? GS_INT4 : GS_INT8, true);
    m->out->scheme.act_quant = configured(m).act_quant;
    m->out->scheme.group_size = groups == 1 ? GS_WHOLE_CHANNEL : *m->k / groups;
    return true;
}

/* Both store K by N. GPTQ packs the codes along K, and AWQ along N, as both do the zero points. */
static bool unpack_awq_or_gptq(const module *m) {
    const gs_raw_tensor *scales = part(m, ".scales"), *zeros = part(m, ".qzeros");
    int64_t n = from_end(scales, 0), groups = from_end(scales, 1);
    if (!scales || !zeros || n < 1 || from_end(zeros, 1) != groups ||
        from_end(zeros, 0) * 32 % n != 0)
        return false;
    int64_t bits = from_end(zeros, 0) * 32 / n, rows = from_end(m->codes, 1),
            columns = from_end(m->codes, 0);
    if (bits < 1 || (columns != n && columns != from_end(zeros, 0))) return false;
    *m->k = columns == n ? rows * 32 / bits : rows, *m->n = n;
    return set_integers(m, bits, groups);
}

/* compressed-tensors and MLX pack codes along K, in words whose number of codes only the config
 * gives. */
static bool unpack_words(const module *m, const gs_raw_tensor *scales) {
    const json_t *mlx = gs_inherited(m->files->config, "quantization"),
                 *own = json_object_get(mlx, m->name);
    int64_t bits = json_integer_value(json_object_get(json_is_object(own) ? own : mlx, "bits"));
    gs_scheme stated = configured(m);
    if (stated.group_size) bits = gs_dtypes[stated.type].bits;
    if (bits < 1 || bits > 8) {
        m->out->unreadable =
            "only the model's config.json says how many bits its integers have; put that beside it";
        return true;
    }
    *m->k = *m->k * 32 / bits;
    return gs_wide_type(scales->type) != GS_UNSPECIFIED && from_end(scales, 1) == *m->n &&
           set_integers(m, bits, from_end(scales, 0));
}

static bool has_blocks(const module *m, const gs_raw_tensor *scales, int64_t rows,
                       int64_t columns) {
    return scales && from_end(scales, 1) == gs_ceil_div(*m->n, rows) &&
           from_end(scales, 0) == gs_ceil_div(*m->k, columns);
}

static bool unpack_fp4(const module *m, const gs_raw_tensor *scales) {
    *m->k *= 2;
    if (strcmp(scales->type, "F8_E4M3") == 0 && has_blocks(m, scales, 1, 16))
        set_scheme(m, GS_NVFP4, !part(m, ".input_scale .input_global_scale"));
    else if (gs_fits_any("U8 F8_E8M0", scales->type) && has_blocks(m, scales, 1, 32))
        set_scheme(m, GS_MXFP4, true);
    return m->out->scheme.is_quantised;
}

static bool unpack_fp8(const module *m, const gs_raw_tensor *scales) {
    bool has_one_row =
        from_end(scales, 0) == 1 || from_end(scales, 1) == 1 || scales->rank < m->codes->rank;
    if (gs_fits_any("U8 F8_E8M0", scales ? scales->type : "") && has_blocks(m, scales, 1, 32)) {
        set_scheme(m, GS_MXFP8, false);
        return true;
    }
    set_scheme(m, strstr(m->codes->type, "E5M2") ? GS_FLOAT8_E5M2 : GS_FLOAT8_E4M3FN, false);
    int64_t along = gs_max(from_end(scales, 0), from_end(scales, 1));
    if (scales && scales->rank == m->codes->rank && has_blocks(m, scales, 128, 128) &&
        (along > 1 || part(m, ".weight_scale_inv _scale_inv")))
        m->out->scheme.scaling = GS_SCALING_BLOCK128;
    else if (!has_one_row)
        m->out->foreign_type = "FP8 with blocks that are not 128 by 128", m->out->foreign_bytes = 1;
    else if (along == *m->n || along == *m->k)
        m->out->scheme.scaling = along > 1 ? GS_SCALING_ROW : GS_SCALING_TENSOR;
    if (m->out->foreign_type) m->out->scheme = (gs_scheme){0};
    return true;
}

static bool unpack_int8(const module *m, const gs_raw_tensor *scales) {
    int64_t groups = scales && scales->rank == m->codes->rank ? from_end(scales, 0) : 1;
    set_scheme(m, GS_INT8, groups > 1);
    return !m->out->scheme.weights_only || set_integers(m, 8, groups);
}

static bool unpack(const module *m, const char *tensor) {
    const char *type = m->codes->type;
    const gs_raw_tensor *scales = part(
        m,
        ".weight_scale_inv .weight_scale .scale .scales _scales _scale_inv _scale _weight_scale");
    if (part(m, ".weight.absmax")) {
        m->out->unreadable =
            "bitsandbytes keeps its shape outside the header; give the model's config.json";
        return true;
    }
    if (gs_fits_any("*.qweight", tensor)) return unpack_awq_or_gptq(m);
    if (gs_fits_any("F8_E4M3* F8_E5M2*", type)) return unpack_fp8(m, scales);
    if (scales && gs_fits_any("I32 U32", type)) return unpack_words(m, scales);
    if (scales && gs_fits_any("U8 I8", type) && gs_wide_type(scales->type) == GS_UNSPECIFIED)
        return unpack_fp4(m, scales);
    return strcmp(type, "I8") == 0 && unpack_int8(m, scales);
}

void gs_unpack_tensor(gs_safetensors *files, const char *name, gs_checkpoint *out) {
    const gs_raw_tensor *raw = gs_map_find(&files->tensors, name, strlen(name), sizeof *raw);
    gs_raw_tensor codes = *raw;
    gs_short_text own;
    GS_FORMAT(own.text, "%s", name);
    /* gpt-oss has an axis for the 16 bytes of each block. */
    if (gs_fits_any("*_blocks", name) && codes.rank > 2) {
        GS_FORMAT(own.text, "%.*s.weight", (int)(strrchr(name, '_') - name), name);
        codes.rank--;
        codes.shape[codes.rank - 1] *= codes.shape[codes.rank];
    }
    if (gs_fits_any("*.qweight *.weight_packed", name))
        GS_FORMAT(own.text, "%.*s.weight", (int)(strrchr(name, '.') - name), name);
    gs_stored_tensor *tensor = gs_add_tensor(out, own.text, codes.rank, codes.shape);
    module m = {files, tensor->name, &codes, tensor, NULL, NULL};
    tensor->dtype = gs_wide_type(codes.type);
    tensor->is_scale = !tensor->is_weight && gs_fits_any(scale_names, name);
    if (tensor->is_scale || codes.rank < 2) return;
    const gs_raw_tensor *bias = part(&m, ".bias");
    tensor->has_bias = bias && bias->rank == 1;
    if (tensor->dtype != GS_UNSPECIFIED && !part(&m, ".weight.absmax")) return;
    tensor->dtype = files->dtype;
    m.n = &tensor->shape[codes.rank - 2], m.k = &tensor->shape[codes.rank - 1];
    if (!unpack(&m, name) ||
        gs_check_shape(name, tensor->rank, tensor->shape, &(gs_error){0}) != GS_OK)
        tensor->unreadable = "it is packed in a way that is not known; give the model's "
                             "config.json, with --quantize";
    if (!tensor->unreadable) return;
    tensor->scheme = (gs_scheme){0};
    memcpy(tensor->shape, codes.shape, sizeof codes.shape);
}
