/* The tensors of a graph or a function by name, and the sizes that the file declares for them. */
#pragma once

#include "core/keys.h"
#include "workload/graphs/onnx/node.h"

#include <jansson.h>

/* The sizes that a model leaves open. Starts zeroed but for given. */
typedef struct gs_dims {
    const json_t *given; /* From --dim, or NULL. */
    gs_keys seen;        /* Every name in the file. */
    size_t uses;         /* How often any has been met. */
    char open[200];      /* Those of the model's inputs. */
    char missing[300];   /* The flags that would give those of them that are not given. */
} gs_dims;

/* Starts zeroed but for the first two. */
typedef struct gs_scope {
    const struct gs_scope *outer; /* A subgraph sees the tensors around it. */
    bool *damaged;
    gs_keys names;
    struct gs_named_tensor *tensors;
    size_t capacity;
} gs_scope;

/* Takes a ValueInfoProto. An input of the model is defined by it, and any other only declared. */
gs_status gs_declare(gs_scope *scope, gs_bytes info, bool is_model_input, gs_dims *dims,
                     gs_error *err);

gs_status gs_define_tensor(gs_scope *scope, gs_word name, const gs_onnx_value *value,
                           gs_error *err);

/* Both are NULL if there is none, and valid until the scope's next tensor is added. */
const gs_onnx_value *gs_tensor_named(const gs_scope *scope, gs_word name);
const gs_onnx_value *gs_declaration_of(const gs_scope *scope, gs_word name);

void gs_scope_free(gs_scope *scope);
