/* One cluster of a Hopper GPU, as the PTX manual describes it: threads, shared memory and barriers.
 * Warps run in a shuffled order and at uneven speeds. Nothing here uses the kernel's own headers.
 */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

enum { BLOCKS = 2, LANES = 32, BLOCK_THREADS = 384, BLOCK_WARPS = BLOCK_THREADS / LANES };

CUresult cluster_run(void (*kernel)(const void *job), const void *job, unsigned shared_bytes,
                     uint64_t seed);

/* The rest are for the threads, and for what they have started. */

int this_block(void);
int this_thread(void);
/* Ends the kernel with an error. In a thread it does not return. */
void cluster_fault(const char *reason);
uint32_t cluster_random(uint32_t bound);

/* Not aligned to more than 16 bytes, and with the block's number in its high bits. */
uint32_t shared_base(void);
/* Of the block with that number. NULL, after a fault, if those bytes are not there. */
uint8_t *shared_memory(int number, uint32_t address, uint32_t bytes);

void sync_warp(void);
void sync_cluster(void);
uint64_t clock_ns(void);
void set_registers(int count);

void barrier_init(uint32_t address, uint32_t arrivals);
/* Bytes are positive when they are expected, and negative when they land. */
void barrier_update(int number, uint32_t address, int arrivals, int64_t bytes);
bool barrier_test(uint32_t address, uint32_t parity);
