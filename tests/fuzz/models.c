/* A libFuzzer target for the readers of models' configs, GGUF and safetensors. See docs/checks.md.
 */
#include "formats/workload/models/model.h"

#include "replayable.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void check(const gs_recording *found) {
    for (uint32_t i = 0; i < found->gemms.count; i++) {
        gs_recorded g = gs_recorded_at(found, i);
        if (g.m < 1 || g.n < 1 || g.k < 1 || g.batch < 1 || g.count < 1 || !is_replayable(&g))
            abort();
    }
    for (int i = 0; i < found->weights.count; i++)
        if (!(found->weights.splits[i].bytes >= 0)) abort();
}

static void read_with(const gs_workload_reader *reader, const char *path, size_t size) {
    const gs_overrides no_flags = {0};
    gs_requantisation int4;
    gs_error err;
    gs_parse_quantize("int4", &int4, &err);
    /* The input's length chooses the options, so that the fuzzer can vary them. */
    const gs_workload_request request = {.path = path,
                                         .tokens = 3,
                                         .tp = size & 1 ? 2 : 1,
                                         .phase = (gs_phase)(size % GS_PHASES),
                                         .experts_per_token = size & 2 ? 1 : 0,
                                         .quantize = size % 5 ? NULL : &int4,
                                         .overrides = &no_flags};
    gs_recording found = {.is_model = true};
    if (reader->read(&request, &found, &err) == GS_OK) check(&found);
    gs_recording_free(&found);
}

static void read_bytes(const gs_workload_reader *reader, const uint8_t *data, size_t size) {
    int file = memfd_create("model", 0);
    uint64_t length = size;
    char path[64];
    if (reader == &gs_safetensors_reader && data[0] == '{' &&
        write(file, &length, sizeof length) < 0)
        abort();
    if (write(file, data, size) != (ssize_t)size) abort();
    GS_FORMAT(path, "/proc/self/fd/%d", file);
    read_with(reader, path, size);
    close(file);
}

/* JSON is tried as a config, and as a header of safetensors with the right length before it. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0) return 0;
    read_bytes(data[0] == 'G' ? &gs_gguf_reader : &gs_safetensors_reader, data, size);
    if (data[0] == '{') read_bytes(&gs_model_reader, data, size);
    return 0;
}
