/* A libFuzzer target for the readers of graphs and profiles. See docs/checks.md. */
#include "formats/workload/reader.h"

#include "base/text.h"
#include "replayable.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void check(const gs_recording *found) {
    int64_t total = 0;
    for (uint32_t i = 0; i < found->gemms.count; i++) {
        gs_recorded g = gs_recorded_at(found, i);
        if (g.m < 1 || g.n < 1 || g.k < 1 || g.batch < 1 || g.count < 1) abort();
        if (g.layout < GS_UNSPECIFIED || g.layout > GS_TT || g.dtype == GS_UNSPECIFIED) abort();
        if (!is_replayable(&g)) abort();
        if (__builtin_add_overflow(total, g.count, &total)) return;
    }
    if (total != found->read || found->unsupported < 0) abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const gs_workload_reader *const readers[] = {
        &gs_onnx_reader, &gs_stablehlo_reader, &gs_hlo_reader, &gs_torch_reader, &gs_xla_reader};
    int file = memfd_create("graph", 0);
    char *head = calloc(size + 1, 1), path[64];
    if (!head || write(file, data, size) != (ssize_t)size ||
        pread(file, head, size, 0) != (ssize_t)size)
        abort();
    GS_FORMAT(path, "/proc/self/fd/%d", file);
    const gs_file_header file_header = {path, false, head[0] == '{', head, size};
    for (size_t i = 0; i < GS_COUNT(readers); i++) {
        if (!readers[i]->recognises(&file_header)) continue;
        gs_workload_request request = {.path = path, .step = size % 4 ? NULL : "*e*"};
        gs_error err;
        /* A model with an open size needs the flag, and any other refuses it. */
        for (unsigned has_dim = 0; has_dim <= (readers[i]->takes & GS_TAKES_DIMS); has_dim++) {
            gs_recording found = {0};
            request.dims = has_dim ? json_pack("{s:i}", "batch", 3) : NULL;
            if (readers[i]->read(&request, &found, &err) == GS_OK) check(&found);
            gs_add_up_times(&found);
            json_decref(request.dims);
            gs_recording_free(&found);
        }
    }
    free(head);
    close(file);
    return 0;
}
