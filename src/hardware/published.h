/* The highest rates that others have published, which show what a peak leaves within reach. */
#pragma once

#include "hardware/parts.h"

typedef struct gs_published {
    const char *short_name;
    gs_dtype type;
    double tflops;
    const char *shape; /* NULL if its source does not say. */
    const char *software, *method, *source;
} gs_published;

/* NULL if there is none, or no part. */
const gs_published *gs_published_best(const gs_part *part, gs_dtype type);

/* The same for a case, if it multiplies in the type of both its operands. */
static inline const gs_published *gs_published_for(const gs_part *part, const gs_case *c,
                                                   gs_dtype math) {
    return c->dtype == math && c->b_dtype == math ? gs_published_best(part, math) : NULL;
}
