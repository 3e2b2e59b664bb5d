/* Numbers distinct keys in the order that they come, so that each is stored once. */
#pragma once

#include "core/error.h"

#define GS_NO_KEY UINT32_MAX

/* Starts zeroed. */
typedef struct gs_keys {
    uint32_t count;
    char *bytes;
    uint32_t *offsets, *slots;
    size_t used, byte_capacity, offset_capacity, slot_count;
} gs_keys;

/* A struct used as a key must have no padding. */
gs_status gs_add_key(gs_keys *keys, const void *key, size_t size, uint32_t *id, gs_error *err);

/* GS_NO_KEY if it was never added. */
uint32_t gs_find_key(const gs_keys *keys, const void *key, size_t size);

/* Aligned to 8 bytes, followed by a zero byte, and valid until the next key is added. */
static inline const void *gs_key(const gs_keys *keys, uint32_t id) {
    return keys->bytes + keys->offsets[id];
}

void gs_keys_free(gs_keys *keys);

/* Makes an array hold at least count items. array is the address of its pointer. */
gs_status gs_reserve(void *array, size_t *capacity, size_t count, size_t item_size, gs_error *err);
#define GS_RESERVE(array, capacity, count, err)                                                    \
    gs_reserve(&(array), &(capacity), count, sizeof *(array), err)

uint64_t gs_hash(const void *data, size_t size);
