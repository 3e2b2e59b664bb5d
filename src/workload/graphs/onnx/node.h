/* One node of an ONNX graph, and what is known of the tensors that it takes and gives. */
#pragma once

#include "workload/graphs/wire.h"

/* Numbers of TensorProto.DataType. */
enum { GS_ONNX_FLOAT = 1, GS_ONNX_UINT8, GS_ONNX_INT32 = 6, GS_ONNX_INT64, GS_ONNX_BOOL = 9 };

static inline bool gs_holds_data(int64_t type) {
    return type == GS_ONNX_FLOAT || type == GS_ONNX_INT32 || type == GS_ONNX_INT64 ||
           type == GS_ONNX_BOOL;
}

/* Zeroed, nothing is known of it. */
typedef struct gs_onnx_value {
    int64_t type;
    bool is_sized; /* All of its sizes are known, and their product does not overflow. */
    gs_axes sizes;
    /* Exports compute shapes from small tensors of whole numbers, so those are followed too. */
    bool has_data;
    gs_axes data;
    gs_axes minor_to_major; /* How it is stored, if it is a transpose of another; or empty. */
    bool is_dequantized;
    /* Why it is not sized. */
    bool lacks_dim; /* A --dim would tell. */
    bool is_misfit; /* An op was given shapes on which it cannot run. */
    gs_word cause;  /* The op at which the sizes were lost. */
} gs_onnx_value;

typedef struct gs_onnx_node {
    gs_bytes proto;
    gs_word op, domain;
    /* In a function: the node that called it, and the function, for the attributes they give. */
    const struct gs_onnx_node *caller;
    gs_bytes function;
    /* An optional input that is left out is NULL. */
    const gs_onnx_value **inputs;
    size_t input_count, output_count;
    bool *damaged;
} gs_onnx_node;

/* NULL if it has none there. */
static inline const gs_onnx_value *gs_input(const gs_onnx_node *node, size_t index) {
    return index < node->input_count ? node->inputs[index] : NULL;
}

static inline bool gs_is_standard(const gs_onnx_node *node) {
    return node->domain.length == 0 || gs_word_is(node->domain, "ai.onnx");
}

/* Whether the node's op is among names, which spaces separate. */
bool gs_op_is(const gs_onnx_node *node, const char *names);

/* Fields of an AttributeProto. */
enum { GS_ONNX_F = 2, GS_ONNX_I, GS_ONNX_S, GS_ONNX_T, GS_ONNX_G, GS_ONNX_INTS = 8 };

/* Zeroed if the node has no such attribute. */
gs_wire_field gs_attribute(const gs_onnx_node *node, const char *name, uint32_t field);
int64_t gs_int_attribute(const gs_onnx_node *node, const char *name, int64_t otherwise);

/* A list that is an attribute in older opsets and an input in newer ones; index may be past the
 * inputs. It is empty if the node has neither, and false if it cannot be known. */
bool gs_list_of(const gs_onnx_node *node, const char *name, size_t index, gs_axes *out);

/* From a TensorProto. Only a small one's contents are looked at. */
gs_onnx_value gs_read_onnx_tensor(gs_bytes tensor, bool *damaged);

/* Makes it sized, if these can be sizes. */
void gs_set_sizes(gs_onnx_value *value, const gs_axes *sizes);

/* numpy's rule. False if they do not fit. */
bool gs_broadcast(gs_axes *sizes, const gs_axes *other);

/* Counts a negative axis from the end. False if it is out of range. */
bool gs_resolve_axis(int64_t *axis, int64_t rank);

/* Resolves each axis, and sets its bit. False if one is out of range or comes twice. */
bool gs_mark_axes(gs_axes *axes, int rank, unsigned *bits);
