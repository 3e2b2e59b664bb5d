/* The GPUs that STANDIN_GPUS can name. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum unit {
    UNIT_FP64,
    UNIT_FP32,
    UNIT_TF32,
    UNIT_16_BIT,
    UNIT_FP8,
    UNIT_INT8,
    UNIT_FP4,
    UNIT_COUNT
} unit;

typedef enum gpu_kind { WHOLE_GPU, MIG_SLICE, OTHER_VENDOR } gpu_kind;

typedef struct model {
    const char *key, *name;
    gpu_kind kind;
    int capability; /* 90 for 9.0 */
    int sms, warp_size, clock_mhz, memory_mhz, bus_bits, l2_mib, memory_mib, watts;
    int operations[UNIT_COUNT]; /* For each SM and clock; 0 where there is no such unit. */
} model;

enum { MOST_GPUS = 16, UUID_BYTES = 16 };

int gpu_count(void);
const model *gpu_model(int ordinal);
void gpu_uuid(int ordinal, uint8_t uuid[UUID_BYTES]);
uint64_t gpu_memory_bytes(int ordinal);
/* The most shared memory that a block can ask for. */
int gpu_block_shared_bytes(const model *gpu);
/* The share of its full clock that every GPU runs at. */
double gpu_clock_share(void);
