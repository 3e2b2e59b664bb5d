/* A GPU's memory. The functions are gs_backend's and gs_kernel_runner's. */
#pragma once

#include "backend/cuda/cuda.h"

gs_status gs_cuda_allocate_scratch(gs_cuda *cuda, gs_error *err);

int64_t gs_cuda_free_bytes(gs_device *device, const gs_gemm *gemm);
gs_status gs_cuda_allocate(gs_device *device, const gs_gemm *gemm, gs_operand operand,
                           const gs_matrix *shape, int64_t copies, gs_buffer **out, gs_error *err);
void gs_cuda_release(gs_buffer *buffer);
void *gs_cuda_address(gs_buffer *buffer, int64_t copy);
gs_status gs_cuda_map(gs_buffer *buffer, int64_t copy, bool download, void **host, gs_error *err);
gs_status gs_cuda_upload(gs_buffer *buffer, int64_t copy, gs_error *err);
gs_status gs_cuda_evict(gs_buffer *buffer, int64_t copy, gs_error *err);
gs_status gs_cuda_replicate(gs_buffer *buffer, gs_error *err);

gs_status gs_cuda_set(gs_device *device, void *address, int byte, int64_t bytes, gs_error *err);
gs_status gs_cuda_write(gs_device *device, void *address, const void *host, int64_t bytes,
                        gs_error *err);
gs_status gs_cuda_read(gs_device *device, void *host, const void *address, int64_t bytes,
                       gs_error *err);
gs_status gs_cuda_copy(gs_device *device, void *to, const void *from, int64_t bytes, gs_error *err);
gs_status gs_cuda_check_guards(gs_buffer *buffer, gs_error *err);
void *gs_cuda_scratch(gs_device *device);

/* The rest are for built-in providers. */

/* Makes a buffer that holds these bytes, and waits for them. *out is set only on success. */
gs_status gs_cuda_copy_to_device(gs_device *device, const void *host, int64_t bytes,
                                 gs_buffer **out, gs_error *err);

/* The same place in every rotated copy of an operand. */
typedef struct gs_cuda_copies {
    const char *lowest;
    int64_t count, stride;
} gs_cuda_copies;

/* address is in one copy of a buffer. */
gs_cuda_copies gs_cuda_copies_of(gs_device *device, const void *address);
