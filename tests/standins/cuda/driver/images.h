/* Checks of compiled device code. Nothing in an image is run. */
#pragma once

#include "gpu/models.h"

#include <cuda.h>

/* The part of an image that a GPU would load. It has no bytes if it is compressed. */
typedef struct device_code {
    const char *bytes;
    size_t size;
} device_code;

CUresult image_select(const void *image, const model *gpu, device_code *out);
/* Whether it has a kernel of this unmangled name, as far as can be told. */
bool image_has_kernel(device_code code, const char *name);

typedef struct parameter_table {
    int count;
    size_t offsets[128], bytes[128];
    unsigned required_threads; /* 0 if any number will do. */
} parameter_table;

/* False unless this is a cubin with such a kernel. */
bool image_parameters(device_code code, const char *name, parameter_table *out);
