#include "hopper/tma.h"

#include "driver/fibers.h"
#include "gpu/switches.h"
#include "hopper/cluster.h"

#include <string.h>

enum { MOST_COPIES = 512, ROW_BYTES = 128 };

typedef struct copy {
    tensor_map map;
    int32_t at[3];
    int block, fiber;
    uint32_t shared, barrier;
} copy;

static copy loads[MOST_COPIES], stores[MOST_COPIES];
static int load_count, store_count;
static bool unfenced[MOST_FIBERS];

void tma_reset(void) {
    load_count = store_count = 0;
    memset(unfenced, 0, sizeof unfenced);
}

void tma_note_write(void) {
    unfenced[fiber_running()] = true;
}

void tma_fence(void) {
    unfenced[fiber_running()] = false;
}

static uint32_t box_bytes(const copy *c) {
    return c->map.box[1] * ROW_BYTES;
}

static copy describe(int block, uint32_t shared, const void *map, const uint32_t at[3]) {
    copy c = {.at = {(int32_t)at[0], (int32_t)at[1], (int32_t)at[2]},
              .block = block,
              .fiber = fiber_running(),
              .shared = shared};
    memcpy(&c.map, map, sizeof c.map);
    if (c.map.swizzle_bytes != ROW_BYTES || c.map.box[0] * c.map.strides[0] != ROW_BYTES ||
        c.map.box[2] != 1)
        give_up("only flat boxes with swizzled rows of 128 bytes are modelled", "TMA");
    if (load_count == MOST_COPIES || store_count == MOST_COPIES) give_up("too many copies", "TMA");
    if (shared % 128 != 0 || (int)(shared >> 24) != this_block())
        cluster_fault("a box is misaligned, or is not in this block's shared memory");
    return c;
}

static void move(const copy *c, bool loading) {
    const tensor_map *map = &c->map;
    uint8_t *box = shared_memory(c->block, c->shared, box_bytes(c));
    uint64_t element = map->strides[0];
    for (uint32_t byte = 0; box && byte < box_bytes(c); byte += element) {
        int64_t at[] = {c->at[0] + (int64_t)(byte % ROW_BYTES / element),
                        c->at[1] + byte / ROW_BYTES, c->at[2]};
        uint8_t *near = box + (int32_t)(swizzle_128(c->shared + byte) - c->shared);
        uint64_t far = map->address;
        bool inside = true;
        for (int i = 0; i < 3; i++) {
            inside &= (uint64_t)at[i] < map->sizes[i];
            far += at[i] * map->strides[i];
        }
        // NOLINTBEGIN(performance-no-int-to-ptr)
        if (inside) memcpy(loading ? near : (void *)far, loading ? (void *)far : near, element);
        // NOLINTEND(performance-no-int-to-ptr)
        if (!inside && loading) memset(near, 0, element);
    }
}

void tma_load(unsigned blocks, uint32_t to, uint32_t barrier, const void *map,
              const uint32_t at[3]) {
    if (fault_is_on(FAULT_LOST_COPIES)) return;
    for (int block = 0; block < BLOCKS; block++) {
        if (!(blocks >> block & 1)) continue;
        copy c = describe(block, to, map, at);
        c.barrier = barrier;
        memset(shared_memory(block, to, box_bytes(&c)), 0xFF, box_bytes(&c));
        loads[load_count++] = c;
    }
}

bool tma_advance(bool must) {
    int count = load_count ? must + (int)cluster_random((uint32_t)load_count / 2 + 2 - must) : 0;
    for (int i = 0; i < count && load_count > 0; i++) {
        copy *chosen = &loads[cluster_random((uint32_t)load_count)];
        copy c = *chosen;
        *chosen = loads[--load_count];
        move(&c, true);
        barrier_update(c.block, c.barrier, 0, -(int64_t)box_bytes(&c));
    }
    return count > 0;
}

void tma_store(uint32_t from, const void *map, const uint32_t at[3]) {
    for (int lane = 0; lane < LANES; lane++)
        if (unfenced[fiber_running() / LANES * LANES + lane])
            cluster_fault("a store was started before its warp's writes were fenced");
    copy c = describe(this_block(), from, map, at);
    stores[store_count++] = c;
}

void tma_await_stores(int but) {
    for (int i = store_count; i-- > 0;) {
        if (stores[i].fiber != fiber_running() || but-- > 0) continue;
        move(&stores[i], false);
        memmove(&stores[i], &stores[i + 1], (size_t)(--store_count - i) * sizeof *stores);
    }
}

void tma_finish(void) {
    if (store_count > 0)
        cluster_fault("a block ended while a store still needed its shared memory");
}
