#pragma once

#include "backend/backend.h"
#include "backend/cpu/isa.h"
#include "backend/cpu/topology.h"

extern const gs_backend gs_cpu_backend;

/* The open device, and the context of its providers' gs_target. */
typedef struct gs_cpu {
    gs_topology topology;
    unsigned features;
    const gs_isa *isa;
    gs_pool *pool;
    bool has_quota;
    bool pinned_by_us; /* The caller, in a library's worker. */
    int sharers;       /* Of the machine's memory and quota, this device included. */
} gs_cpu;

extern const gs_provider gs_native_provider, gs_openblas_provider, gs_blis_provider,
    gs_mkl_provider, gs_cblas_provider, gs_onednn_provider;
