/* The CPU's buffers. */
#pragma once

#include "backend/cpu/cpu.h"

struct gs_buffer {
    const gs_cpu *cpu;
    char *data;
    int64_t copies, bytes, stride; /* A copy's size, and the bytes from one to the next. */
    void *mapping;
    size_t mapping_bytes;
};

/* On huge pages where the system grants them, and untouched until someone writes. */
gs_status gs_cpu_allocate(const gs_cpu *cpu, int64_t bytes, int64_t copies, gs_buffer **out,
                          gs_error *err);
/* On ordinary pages, which is what libraries pack into. */
gs_status gs_cpu_allocate_workspace(const gs_cpu *cpu, int64_t bytes, gs_buffer **out,
                                    gs_error *err);
void gs_cpu_release(gs_buffer *buffer);

void *gs_cpu_address(gs_buffer *buffer, int64_t copy);
gs_status gs_cpu_map(gs_buffer *buffer, int64_t copy, bool download, void **host, gs_error *err);
gs_status gs_cpu_replicate(gs_buffer *buffer, gs_error *err);

/* Pushes the whole buffer out of every cache. */
void gs_cpu_evict(gs_buffer *buffer);
