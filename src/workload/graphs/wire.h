/* Fields of a protobuf message by number, for ONNX and HLO. */
#pragma once

#include "trace/protobuf.h"
#include "workload/graphs/tensor.h"

/* Walks the fields of one number. Damage anywhere in the message sets *damaged. */
typedef struct gs_repeated {
    gs_message message;
    uint32_t number;
    bool *damaged;
    gs_wire_field field;
} gs_repeated;

gs_repeated gs_repeated_field(gs_bytes message, uint32_t number, bool *damaged);
bool gs_next_item(gs_repeated *items);

#define GS_EACH_FIELD(items, message, number, damaged)                                             \
    for (gs_repeated items = gs_repeated_field(message, number, damaged); gs_next_item(&(items));)

/* The last of that number. Zeroed if there is none. */
gs_wire_field gs_field_of(gs_bytes message, uint32_t number, bool *damaged);

/* A repeated integer, packed or not. False if there are more than out can hold. */
bool gs_integers_of(gs_bytes message, uint32_t number, gs_axes *out, bool *damaged);

gs_word gs_word_of(gs_bytes message, uint32_t number, bool *damaged);

static inline gs_word gs_as_word(gs_bytes bytes) {
    return (gs_word){bytes.size ? (const char *)bytes.data : "", bytes.size};
}

static inline bool gs_same_word(gs_word a, gs_word b) {
    return a.length == b.length && (!a.length || memcmp(a.text, b.text, a.length) == 0);
}
