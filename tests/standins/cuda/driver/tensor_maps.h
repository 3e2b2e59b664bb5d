/* What this driver keeps in a CUtensorMap. */
#pragma once

#include "gpu/memory.h"

typedef struct tensor_map {
    uint64_t address;
    uint64_t flags;                /* Callers clear a bit in the real one's second word. */
    uint64_t sizes[3], strides[3]; /* The first stride is an element's bytes. */
    uint32_t box[3];
    uint32_t swizzle_bytes;
} tensor_map;

span tensor_map_span(const tensor_map *map);
