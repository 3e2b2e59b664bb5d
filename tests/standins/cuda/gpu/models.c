#include "gpu/models.h"

#include "gpu/switches.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

// clang-format off
static const model models[] = {
    {"t4", "Tesla T4", WHOLE_GPU, 75,
     40, 32, 1590, 5001, 256, 4, 14914, 70, {4, 128, 0, 1024, 0, 2048, 0}},
    {"a100", "NVIDIA A100-SXM4-80GB", WHOLE_GPU, 80,
     108, 32, 1410, 1593, 5120, 40, 81152, 400, {128, 128, 1024, 2048, 0, 4096, 0}},
    {"l40s", "NVIDIA L40S", WHOLE_GPU, 89,
     142, 32, 2520, 9001, 384, 96, 45460, 350, {4, 256, 512, 1024, 2048, 2048, 0}},
    {"h100", "NVIDIA H100 80GB HBM3", WHOLE_GPU, 90,
     132, 32, 1980, 2619, 5120, 50, 81080, 700, {256, 256, 2048, 4096, 8192, 8192, 0}},
    {"b200", "NVIDIA B200", WHOLE_GPU, 100,
     148, 32, 1965, 3996, 7680, 126, 182632, 1000, {128, 256, 4096, 8192, 16384, 16384, 32768}},
    {"rtx5090", "NVIDIA GeForce RTX 5090", WHOLE_GPU, 120,
     170, 32, 2407, 14001, 512, 96, 32110, 575, {4, 256, 256, 512, 1024, 2048, 4096}},
    {"mig", "NVIDIA H100 80GB HBM3 MIG 1g.10gb", MIG_SLICE, 90,
     16, 32, 1980, 2619, 640, 6, 9984, 700, {256, 256, 2048, 4096, 8192, 8192, 0}},
    {"unlisted", "NVIDIA RTX A4000", WHOLE_GPU, 86,
     48, 32, 1560, 7001, 256, 4, 16008, 140, {4, 256, 512, 1024, 0, 2048, 0}},
    {"other", "Acme X100", OTHER_VENDOR, 80,
     64, 32, 1500, 1600, 4096, 8, 65536, 350, {64, 128, 1024, 2048, 0, 4096, 0}},
    {"other64", "Acme X200", OTHER_VENDOR, 80,
     104, 64, 1600, 1800, 4096, 8, 65536, 350, {64, 128, 1024, 2048, 0, 4096, 0}},
};
// clang-format on

static const model *installed[MOST_GPUS];
static int installed_count;

static const model *model_named(const char *key, size_t length) {
    for (size_t i = 0; i < sizeof models / sizeof *models; i++)
        if (strlen(models[i].key) == length && strncmp(models[i].key, key, length) == 0)
            return &models[i];
    give_up("unknown GPU", key);
}

static void install(void) {
    const char *text = getenv("STANDIN_GPUS");
    if (!text) text = "h100";
    while (*text && installed_count < MOST_GPUS) {
        size_t length = strcspn(text, ",");
        installed[installed_count++] = model_named(text, length);
        text += length + (text[length] == ',');
    }
}

int gpu_count(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
    return installed_count;
}

const model *gpu_model(int ordinal) {
    return ordinal >= 0 && ordinal < gpu_count() ? installed[ordinal] : NULL;
}

/* Bytes under 0x10 and over 0x7f catch a formatter that drops zeros or extends signs. */
void gpu_uuid(int ordinal, uint8_t uuid[UUID_BYTES]) {
    for (int i = 0; i < UUID_BYTES; i++)
        uuid[i] = (uint8_t)(0x0a + 0x9d * i + ordinal);
}

uint64_t gpu_memory_bytes(int ordinal) {
    return (uint64_t)switch_number("STANDIN_MEMORY_MIB", gpu_model(ordinal)->memory_mib) << 20;
}

int gpu_block_shared_bytes(const model *gpu) {
    int capability = gpu->capability;
    return (capability == 90 || capability == 100 ? 227 : capability == 80 ? 163 : 99) << 10;
}

double gpu_clock_share(void) {
    return fault_is_on(FAULT_THROTTLED) ? 0.7 : 1;
}
