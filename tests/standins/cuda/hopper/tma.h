/* The copy engine. Loads land late and out of order, and their place holds NaN until then. A store
 * reads its source at the last moment allowed. */
#pragma once

#include "driver/tensor_maps.h"

/* blocks has a bit for each that receives the box. */
void tma_load(unsigned blocks, uint32_t to, uint32_t barrier, const void *map,
              const uint32_t at[3]);
void tma_store(uint32_t from, const void *map, const uint32_t at[3]);
void tma_await_stores(int but);

/* A thread's writes to shared memory are not TMA's to read until it has fenced. */
void tma_note_write(void);
void tma_fence(void);

/* For the scheduler. advance lands some loads, or at least one if it must, and says if it did. */
void tma_reset(void);
bool tma_advance(bool must);
void tma_finish(void);

/* The 128-byte swizzle acts on addresses: bits 7 to 9 flip bits 4 to 6. */
static inline uint32_t swizzle_128(uint32_t address) {
    return address ^ (address >> 3 & 0x70);
}
