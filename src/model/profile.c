#include "model/profile.h"

#include <string.h>

const char *const gs_device_kind_names[GS_DEVICE_KINDS] = {"device", "CPU", "GPU", "TPU"};

const gs_library_info gs_libraries[GS_LIBRARIES] = {
    [GS_LIBRARY_MKL] = {"MKL", "mkl"},
    [GS_LIBRARY_OPENBLAS] = {"OpenBLAS", "openblas"},
    [GS_LIBRARY_ONEDNN] = {"oneDNN", "onednn"},
    [GS_LIBRARY_CUBLASLT] = {"cuBLASLt", "cublaslt"},
    [GS_LIBRARY_HIPBLASLT] = {"hipBLASLt", "hipblaslt"},
    [GS_LIBRARY_ROCBLAS] = {"rocBLAS", "rocblas"},
    [GS_LIBRARY_XLA] = {"XLA", "xla"},
};

void gs_add_op_time(gs_op_times *times, const char *name, int64_t calls, double total_us) {
    if (!(total_us > 0)) return;
    times->total_us += total_us;
    int place = times->count;
    while (place > 0 && times->longest[place - 1].total_us < total_us)
        place--;
    if (place == GS_MOST_NAMED_OPS) return;
    times->count += times->count < GS_MOST_NAMED_OPS;
    struct gs_op_time *op = &times->longest[place];
    memmove(op + 1, op, (size_t)(times->count - 1 - place) * sizeof *op);
    *op = (struct gs_op_time){.calls = calls, .total_us = total_us};
    GS_FORMAT(op->name, "%s", name);
}

const char *gs_recorded_device(const gs_profile *profile) {
    static const char *const unnamed[GS_DEVICE_KINDS] = {NULL, "a CPU", "a GPU", "a TPU"};
    return profile->device[0] ? profile->device : unnamed[profile->kind];
}
