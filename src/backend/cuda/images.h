/* The device code that the build embedded. */
#pragma once

#include "core/base.h"

typedef struct gs_image {
    const char *bytes; /* Followed by a zero. */
    size_t size;
} gs_image;

/* The PTX is for a driver that is older than our compiler, and so refuses its output. */
typedef struct gs_images {
    gs_image compiled, ptx;
} gs_images;

/* Empty in a build without nvcc. */
gs_images gs_module_images(void);
gs_images gs_hopper_images(void);

/* NULL, or a sentence saying that this build has none. */
extern const char *const gs_cuda_left_out;

/* As a plan's `code`. */
#define GS_HOPPER_CODE "(built in)"
