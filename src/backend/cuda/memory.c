#include "backend/cuda/memory.h"

#include <stdlib.h>

/* cuBLASLt's heuristic assumes this alignment, and chooses slower kernels for a smaller one. */
enum { ALIGNMENT = 256 };

_Static_assert(GS_GUARD_BYTES % ALIGNMENT == 0, "the guard before a buffer must keep it aligned");

struct gs_buffer {
    gs_device *device;
    char *data;
    int64_t copies, bytes, stride;
    void *staging; /* On the host, once it has been mapped. */
    gs_buffer *next;
};

gs_status gs_cuda_set(gs_device *device, void *address, int byte, int64_t bytes, gs_error *err) {
    const gs_cuda *cuda = gs_cuda_of(device);
    return GS_CU(cuMemsetD8Async, (uintptr_t)address, (unsigned char)byte, (size_t)bytes,
                 cuda->stream);
}

gs_status gs_cuda_write(gs_device *device, void *address, const void *host, int64_t bytes,
                        gs_error *err) {
    const gs_cuda *cuda = gs_cuda_of(device);
    GS_TRY(GS_CU(cuMemcpyHtoDAsync_v2, (uintptr_t)address, host, (size_t)bytes, cuda->stream));
    return gs_cuda_wait(device, err);
}

gs_status gs_cuda_read(gs_device *device, void *host, const void *address, int64_t bytes,
                       gs_error *err) {
    const gs_cuda *cuda = gs_cuda_of(device);
    GS_TRY(GS_CU(cuMemcpyDtoHAsync_v2, host, (uintptr_t)address, (size_t)bytes, cuda->stream));
    return gs_cuda_wait(device, err);
}

gs_status gs_cuda_allocate_scratch(gs_cuda *cuda, gs_error *err) {
    void *scratch = NULL;
    cuda->scratch_bytes = gs_max(GS_SCRATCH_BYTES, 2 * (int64_t)cuda->gpu.l2_bytes);
    GS_TRY(GS_CU(cuMemAlloc_v2, &scratch, (size_t)cuda->scratch_bytes));
    cuda->scratch = scratch;
    return GS_OK;
}

void *gs_cuda_scratch(gs_device *device) {
    return gs_cuda_of(device)->scratch;
}

int64_t gs_cuda_free_bytes(gs_device *device, const gs_gemm *gemm) {
    (void)gemm;
    size_t available = 0;
    size_t total = 0;
    /* If this call fails, the allocation will report the error. */
    if (gs_cuda_of(device)->driver.cuMemGetInfo_v2(&available, &total) != 0) return INT64_MAX / 4;
    /* Leaves room for the kernels that a library loads lazily. */
    return gs_max(0, (int64_t)available - 128 * GS_MIB);
}

/* Copy 0, on which the checks begin, lies last, against the guard after the buffer. */
void *gs_cuda_address(gs_buffer *buffer, int64_t copy) {
    return buffer->data + (buffer->copies - 1 - copy) * buffer->stride;
}

static char *guard_before(const gs_buffer *buffer) {
    return buffer->data - GS_GUARD_BYTES;
}

static char *guard_after(gs_buffer *buffer) {
    return (char *)gs_cuda_address(buffer, 0) + buffer->bytes;
}

gs_status gs_cuda_allocate(gs_device *device, const gs_gemm *gemm, gs_operand operand,
                           const gs_matrix *shape, int64_t copies, gs_buffer **out, gs_error *err) {
    (void)gemm, (void)operand;
    gs_cuda *cuda = gs_cuda_of(device);
    int64_t bytes = gs_matrix_bytes(shape);
    gs_buffer *buffer = *out = gs_allocate(1, sizeof *buffer);
    *buffer = (gs_buffer){device, NULL,         copies, bytes, gs_round_up(bytes, ALIGNMENT),
                          NULL,   cuda->buffers};
    cuda->buffers = buffer;
    void *data = NULL;
    GS_TRY(GS_CU(cuMemAlloc_v2, &data,
                 (size_t)(buffer->stride * copies) + 2 * (size_t)GS_GUARD_BYTES));
    buffer->data = (char *)data + GS_GUARD_BYTES;
    GS_TRY(gs_cuda_set(device, guard_before(buffer), GS_GUARD_VALUE, GS_GUARD_BYTES, err));
    return gs_cuda_set(device, guard_after(buffer), GS_GUARD_VALUE, GS_GUARD_BYTES, err);
}

void gs_cuda_release(gs_buffer *buffer) {
    if (!buffer) return;
    gs_cuda *cuda = gs_cuda_of(buffer->device);
    gs_buffer **link = &cuda->buffers;
    while (*link != buffer)
        link = &(*link)->next;
    *link = buffer->next;
    cuda->driver.cuStreamSynchronize(cuda->stream);
    if (buffer->data) cuda->driver.cuMemFree_v2((uintptr_t)guard_before(buffer));
    free(buffer->staging);
    free(buffer);
}

gs_status gs_cuda_copy_to_device(gs_device *device, const void *host, int64_t bytes,
                                 gs_buffer **out, gs_error *err) {
    const gs_matrix shape = gs_bytes_as_matrix((uint64_t)bytes);
    gs_buffer *buffer = NULL;
    gs_status status = gs_cuda_allocate(device, NULL, GS_OPERAND_COUNT, &shape, 1, &buffer, err);
    if (status == GS_OK) status = gs_cuda_write(device, buffer->data, host, bytes, err);
    if (status == GS_OK)
        *out = buffer;
    else
        gs_cuda_release(buffer);
    return status;
}

gs_cuda_copies gs_cuda_copies_of(gs_device *device, const void *address) {
    const gs_buffer *buffer = gs_cuda_of(device)->buffers;
    while ((uintptr_t)address - (uintptr_t)buffer->data >=
           (uintptr_t)(buffer->copies * buffer->stride))
        buffer = buffer->next;
    int64_t offset = ((const char *)address - buffer->data) % buffer->stride;
    return (gs_cuda_copies){buffer->data + offset, buffer->copies, buffer->stride};
}

gs_status gs_cuda_copy(gs_device *device, void *to, const void *from, int64_t bytes,
                       gs_error *err) {
    const gs_cuda *cuda = gs_cuda_of(device);
    GS_TRY(
        GS_CU(cuMemcpyDtoDAsync_v2, (uintptr_t)to, (uintptr_t)from, (size_t)bytes, cuda->stream));
    return gs_cuda_wait(device, err);
}

gs_status gs_cuda_check_guards(gs_buffer *buffer, gs_error *err) {
    unsigned char before[GS_GUARD_BYTES];
    unsigned char after[GS_GUARD_BYTES];
    GS_TRY(gs_cuda_read(buffer->device, before, guard_before(buffer), sizeof before, err));
    GS_TRY(gs_cuda_read(buffer->device, after, guard_after(buffer), sizeof after, err));
    return gs_check_guards(before, after, err);
}

gs_status gs_cuda_map(gs_buffer *buffer, int64_t copy, bool download, void **host, gs_error *err) {
    if (!buffer->staging) buffer->staging = malloc((size_t)buffer->bytes);
    if (!(*host = buffer->staging)) return gs_out_of_memory(err);
    if (!download) return GS_OK;
    GS_TRY(gs_cuda_check_guards(buffer, err));
    return gs_cuda_read(buffer->device, *host, gs_cuda_address(buffer, copy), buffer->bytes, err);
}

gs_status gs_cuda_upload(gs_buffer *buffer, int64_t copy, gs_error *err) {
    return gs_cuda_write(buffer->device, gs_cuda_address(buffer, copy), buffer->staging,
                         buffer->bytes, err);
}

/* Writing over twice the L2 displaces every copy. */
gs_status gs_cuda_evict(gs_buffer *buffer, int64_t copy, gs_error *err) {
    (void)copy;
    const gs_cuda *cuda = gs_cuda_of(buffer->device);
    return gs_cuda_set(buffer->device, cuda->scratch, 0, cuda->scratch_bytes, err);
}

gs_status gs_cuda_replicate(gs_buffer *buffer, gs_error *err) {
    const gs_cuda *cuda = gs_cuda_of(buffer->device);
    /* Each step doubles the copies that are done. */
    for (int64_t done = 1; done < buffer->copies; done *= 2) {
        int64_t more = gs_min(done, buffer->copies - done);
        GS_TRY(GS_CU(cuMemcpyDtoDAsync_v2, (uintptr_t)gs_cuda_address(buffer, done + more - 1),
                     (uintptr_t)gs_cuda_address(buffer, more - 1), (size_t)(more * buffer->stride),
                     cuda->stream));
    }
    GS_TRY(gs_cuda_evict(buffer, 0, err));
    return gs_cuda_wait(buffer->device, err);
}
