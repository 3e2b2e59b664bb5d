#include "workload/graphs/onnx/node.h"

#include <math.h>

/* Field numbers, from onnx.proto. */
enum { NODE_ATTRIBUTE = 5, FUNCTION_DEFAULT = 11, ATTRIBUTE_NAME = 1, ATTRIBUTE_REFERENCE = 21 };
enum { TENSOR_SIZES = 1, TENSOR_TYPE, TENSOR_FLOATS = 4, TENSOR_INT32S, TENSOR_INT64S = 7 };
enum { TENSOR_RAW = 9 };

bool gs_op_is(const gs_onnx_node *node, const char *names) {
    for (gs_word name; *names; names = gs_skip_blanks(gs_word_end(name))) {
        name = gs_word_until(names, " ");
        if (gs_same_word(name, node->op)) return true;
    }
    return false;
}

static gs_bytes find_among(gs_bytes message, uint32_t number, gs_word name, bool *damaged) {
    GS_EACH_FIELD(items, message, number, damaged) {
        if (gs_same_word(gs_word_of(items.field.bytes, ATTRIBUTE_NAME, damaged), name))
            return items.field.bytes;
    }
    return (gs_bytes){0};
}

static gs_bytes find_attribute(const gs_onnx_node *node, gs_word name) {
    gs_bytes found = find_among(node->proto, NODE_ATTRIBUTE, name, node->damaged);
    gs_word reference = gs_word_of(found, ATTRIBUTE_REFERENCE, node->damaged);
    if (!reference.length || !node->caller) return found;
    found = find_attribute(node->caller, reference);
    return found.size ? found
                      : find_among(node->function, FUNCTION_DEFAULT, reference, node->damaged);
}

gs_wire_field gs_attribute(const gs_onnx_node *node, const char *name, uint32_t field) {
    return gs_field_of(find_attribute(node, gs_word_until(name, "")), field, node->damaged);
}

int64_t gs_int_attribute(const gs_onnx_node *node, const char *name, int64_t otherwise) {
    /* A writer of proto3 leaves out the field of a 0, so it is the attribute that counts. */
    gs_bytes found = find_attribute(node, gs_word_until(name, ""));
    return found.size ? (int64_t)gs_field_of(found, GS_ONNX_I, node->damaged).integer : otherwise;
}

bool gs_list_of(const gs_onnx_node *node, const char *name, size_t index, gs_axes *out) {
    const gs_onnx_value *input = gs_input(node, index);
    if (input) *out = input->data;
    return input ? input->has_data
                 : gs_integers_of(find_attribute(node, gs_word_until(name, "")), GS_ONNX_INTS, out,
                                  node->damaged);
}

/* Little-endian, as are all the machines that we run on. */
static bool read_raw(gs_bytes raw, int64_t type, gs_axes *out) {
    size_t width = type == GS_ONNX_INT64 ? 8 : type == GS_ONNX_BOOL ? 1 : 4;
    for (size_t at = 0; at + width <= raw.size; at += width) {
        union {
            int64_t wide;
            int32_t narrow;
            float real;
        } item = {0};
        memcpy(&item, raw.data + at, width);
        if (type == GS_ONNX_FLOAT &&
            !(fabsf(item.real) < 0x1p24F && item.real == floorf(item.real)))
            return false;
        if (!gs_push_axis(out, type == GS_ONNX_FLOAT   ? (int64_t)item.real
                               : type == GS_ONNX_INT32 ? item.narrow
                                                       : item.wide))
            return false;
    }
    return true;
}

gs_onnx_value gs_read_onnx_tensor(gs_bytes tensor, bool *damaged) {
    gs_onnx_value value = {.type = (int64_t)gs_field_of(tensor, TENSOR_TYPE, damaged).integer};
    gs_axes sizes;
    if (!value.type || !gs_integers_of(tensor, TENSOR_SIZES, &sizes, damaged)) return value;
    gs_set_sizes(&value, &sizes);
    if (!value.is_sized || gs_elements(&sizes) > GS_MOST_AXES || !gs_holds_data(value.type))
        return value;
    gs_bytes raw = gs_field_of(tensor, TENSOR_RAW, damaged).bytes;
    if (!raw.size) raw = gs_field_of(tensor, TENSOR_FLOATS, damaged).bytes;
    uint32_t list = value.type == GS_ONNX_INT64 ? TENSOR_INT64S : TENSOR_INT32S;
    value.has_data = (raw.size ? read_raw(raw, value.type, &value.data)
                               : gs_integers_of(tensor, list, &value.data, damaged)) &&
                     value.data.count == gs_elements(&sizes);
    return value;
}

void gs_set_sizes(gs_onnx_value *value, const gs_axes *sizes) {
    /* With a size of 0 the product says nothing of the others. */
    gs_axes nonzero = *sizes;
    for (int i = 0; i < nonzero.count; i++)
        nonzero.at[i] += nonzero.at[i] == 0;
    int64_t elements = gs_elements(&nonzero);
    value->sizes = *sizes;
    value->is_sized = elements >= 0 && elements < INT64_MAX / 4;
}

bool gs_broadcast(gs_axes *sizes, const gs_axes *other) {
    gs_axes longer = sizes->count > other->count ? *sizes : *other;
    const gs_axes *shorter = sizes->count > other->count ? other : sizes;
    for (int i = 0; i < shorter->count; i++) {
        int64_t *size = &longer.at[longer.count - shorter->count + i];
        if (*size == 1) *size = shorter->at[i];
        if (shorter->at[i] != 1 && shorter->at[i] != *size) return false;
    }
    *sizes = longer;
    return true;
}

bool gs_resolve_axis(int64_t *axis, int64_t rank) {
    if (*axis < 0) *axis += rank;
    return *axis >= 0 && *axis < rank;
}

bool gs_mark_axes(gs_axes *axes, int rank, unsigned *bits) {
    if (rank > GS_MOST_AXES) return false;
    for (int i = 0; i < axes->count; i++) {
        if (!gs_resolve_axis(&axes->at[i], rank) || *bits >> axes->at[i] & 1) return false;
        *bits |= 1U << axes->at[i];
    }
    return true;
}
