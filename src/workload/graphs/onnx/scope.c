#include "workload/graphs/onnx/scope.h"

#include "core/text.h"

/* Field numbers, from onnx.proto. */
enum { INFO_NAME = 1, INFO_TYPE, TYPE_TENSOR = 1, TENSOR_TYPE = 1, TENSOR_SHAPE };
enum { SHAPE_AXIS = 1, AXIS_SIZE = 1, AXIS_NAME };

typedef struct gs_named_tensor {
    gs_onnx_value value, declared;
    bool is_defined;
} named_tensor;

static gs_status add_name(gs_scope *scope, gs_word name, named_tensor **out, gs_error *err) {
    uint32_t known = scope->names.count, id = 0;
    GS_TRY(GS_RESERVE(scope->tensors, scope->capacity, (size_t)known + 1, err));
    GS_TRY(gs_add_key(&scope->names, name.text, name.length, &id, err));
    *out = &scope->tensors[id];
    if (id == known) **out = (named_tensor){0};
    return GS_OK;
}

static gs_status size_named(gs_dims *dims, const char *name, bool is_of_input, int64_t *size,
                            gs_error *err) {
    const json_t *given = json_object_get(dims->given, name);
    *size = given ? json_integer_value(given) : GS_UNKNOWN_SIZE;
    dims->uses++;
    uint32_t known = dims->seen.count, id = 0;
    GS_TRY(gs_add_key(&dims->seen, name, strlen(name), &id, err));
    if (id < known || !is_of_input) return GS_OK;
    const char *quote = name[strcspn(name, " *()")] ? "'" : "";
    gs_append(dims->open, sizeof dims->open, ", ", "%s", name);
    if (!given)
        gs_append(dims->missing, sizeof dims->missing, " ", "--dim %s%s=N%s", quote, name, quote);
    return GS_OK;
}

gs_status gs_declare(gs_scope *scope, gs_bytes info, bool is_model_input, gs_dims *dims,
                     gs_error *err) {
    bool *damaged = scope->damaged;
    gs_word name = gs_word_of(info, INFO_NAME, damaged);
    named_tensor *tensor = NULL;
    GS_TRY(add_name(scope, name, &tensor, err));
    if (tensor->is_defined) return GS_OK; /* Older files list their weights as inputs too. */
    gs_bytes type =
        gs_field_of(gs_field_of(info, INFO_TYPE, damaged).bytes, TYPE_TENSOR, damaged).bytes;
    gs_wire_field shape = gs_field_of(type, TENSOR_SHAPE, damaged);
    gs_onnx_value value = {.type = (int64_t)gs_field_of(type, TENSOR_TYPE, damaged).integer,
                           .cause = gs_word_until("an input without a shape", "")};
    gs_axes sizes = {0};
    bool fits = shape.number != 0;
    GS_EACH_FIELD(axes, shape.bytes, SHAPE_AXIS, damaged) {
        gs_wire_field fixed = gs_field_of(axes.field.bytes, AXIS_SIZE, damaged);
        gs_word symbol = gs_word_of(axes.field.bytes, AXIS_NAME, damaged);
        int64_t size = fixed.number ? (int64_t)fixed.integer : GS_UNKNOWN_SIZE;
        char key[128];
        /* Some exporters write "?" for every open size, equal or not. */
        if (symbol.length && !gs_word_is(symbol, "?"))
            GS_FORMAT(key, "%.*s", (int)symbol.length, symbol.text);
        else
            GS_FORMAT(key, "%.*s:%d", (int)name.length, name.text, sizes.count);
        if (size < 0) GS_TRY(size_named(dims, key, is_model_input, &size, err));
        value.lacks_dim |= size < 0;
        fits &= gs_push_axis(&sizes, size);
    }
    if (fits) gs_set_sizes(&value, &sizes);
    *(is_model_input ? &tensor->value : &tensor->declared) = value;
    tensor->is_defined = is_model_input;
    return GS_OK;
}

gs_status gs_define_tensor(gs_scope *scope, gs_word name, const gs_onnx_value *value,
                           gs_error *err) {
    named_tensor *tensor = NULL;
    GS_TRY(add_name(scope, name, &tensor, err));
    tensor->value = *value;
    tensor->is_defined = true;
    return GS_OK;
}

const gs_onnx_value *gs_tensor_named(const gs_scope *scope, gs_word name) {
    for (; scope; scope = scope->outer) {
        uint32_t id = gs_find_key(&scope->names, name.text, name.length);
        if (id != GS_NO_KEY && scope->tensors[id].is_defined) return &scope->tensors[id].value;
    }
    return NULL;
}

const gs_onnx_value *gs_declaration_of(const gs_scope *scope, gs_word name) {
    uint32_t id = gs_find_key(&scope->names, name.text, name.length);
    return id == GS_NO_KEY ? NULL : &scope->tensors[id].declared;
}

void gs_scope_free(gs_scope *scope) {
    gs_keys_free(&scope->names);
    free(scope->tensors);
}
