/* The handles of modules and kernels. */
#pragma once

#include "driver/images.h"
#include "driver/kernels.h"
#include "hopper/kernels.h"

#include <cuda.h>
#include <stdint.h>

struct CUmod_st {
    CUcontext context;
    device_code code;
    char *file; /* What a cubin's file held. */
};

struct CUfunc_st {
    const char *name;
    CUmodule module;        /* NULL if it came from a graph, and cannot be launched. */
    const own_kernel *code; /* With neither of these two, it is foreign. */
    const hopper_kernel *hopper;
    parameter_table parameters;
    unsigned most_shared_bytes;
};

struct CUkern_st {
    const char *name;
};
