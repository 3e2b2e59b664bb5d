#include "core/keys.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_MIB = 1024, ALIGNMENT = 8 };

gs_status gs_reserve(void *array, size_t *capacity, size_t count, size_t item_size, gs_error *err) {
    if (count <= *capacity) return GS_OK;
    /* Doubling would claim hundreds of megabytes that a large trace never uses. */
    size_t wanted = count + count / 8 + 16;
    void *items = NULL;
    memcpy(&items, array, sizeof items);
    items = reallocarray(items, wanted, item_size);
    if (!items) return gs_out_of_memory(err);
    memcpy(array, &items, sizeof items);
    *capacity = wanted;
    return GS_OK;
}

uint64_t gs_hash(const void *data, size_t size) {
    uint64_t hash = size;
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data + at, size - at < sizeof word ? size - at : sizeof word);
        hash = gs_random(hash, word);
    }
    return hash;
}

/* Each key is stored after its size. */
static uint32_t size_of(const gs_keys *keys, uint32_t id) {
    uint32_t size = 0;
    memcpy(&size, keys->bytes + keys->offsets[id] - sizeof size, sizeof size);
    return size;
}

/* The slot that holds the key's id, or the empty one where it belongs. */
static uint32_t *slot_of(const gs_keys *keys, const void *key, size_t size) {
    for (size_t at = gs_hash(key, size);; at++) {
        uint32_t *slot = &keys->slots[at & (keys->slot_count - 1)];
        if (*slot == GS_NO_KEY ||
            (size_of(keys, *slot) == size && memcmp(gs_key(keys, *slot), key, size) == 0))
            return slot;
    }
}

static gs_status double_slots(gs_keys *keys, gs_error *err) {
    size_t count = keys->slot_count ? 2 * keys->slot_count : 16;
    uint32_t *slots = reallocarray(keys->slots, count, sizeof *slots);
    if (!slots) return gs_out_of_memory(err);
    keys->slots = memset(slots, 0xFF, count * sizeof *slots);
    keys->slot_count = count;
    for (uint32_t id = 0; id < keys->count; id++)
        *slot_of(keys, gs_key(keys, id), size_of(keys, id)) = id;
    return GS_OK;
}

uint32_t gs_find_key(const gs_keys *keys, const void *key, size_t size) {
    return keys->count ? *slot_of(keys, key, size) : GS_NO_KEY;
}

gs_status gs_add_key(gs_keys *keys, const void *key, size_t size, uint32_t *id, gs_error *err) {
    if (keys->count >= keys->slot_count / 4 * 3) GS_TRY(double_slots(keys, err));
    uint32_t *slot = slot_of(keys, key, size);
    if (*slot == GS_NO_KEY) {
        uint32_t stored_size = (uint32_t)size;
        size_t offset = (size_t)gs_round_up((int64_t)(keys->used + sizeof stored_size), ALIGNMENT);
        if (offset + size >= MOST_MIB * GS_MIB)
            return gs_fail(err, GS_INVALID, "its distinct names pass the limit of %d MiB",
                           MOST_MIB);
        GS_TRY(GS_RESERVE(keys->bytes, keys->byte_capacity, offset + size + 1, err));
        GS_TRY(GS_RESERVE(keys->offsets, keys->offset_capacity, keys->count + 1, err));
        memcpy(keys->bytes + offset - sizeof stored_size, &stored_size, sizeof stored_size);
        memcpy(keys->bytes + offset, key, size);
        keys->bytes[offset + size] = '\0';
        keys->used = offset + size + 1;
        keys->offsets[keys->count] = (uint32_t)offset;
        *slot = keys->count++;
    }
    *id = *slot;
    return GS_OK;
}

void gs_keys_free(gs_keys *keys) {
    free(keys->bytes);
    free(keys->offsets);
    free(keys->slots);
    *keys = (gs_keys){0};
}
