/* The table of number formats. */
#pragma once

#include "base/error.h"

enum { GS_DTYPE_COUNT = GS_Q6_K + 1 };

typedef struct gs_dtype_info {
    const char *name;
    const char *aliases[6];
    int bits;      /* Of an element, without its share of any scale. */
    int precision; /* Significant bits: integers up to 2^precision are exact. */
    double smallest_normal;
    bool is_integer;
    gs_dtype output;    /* The default type of a product's C. */
    gs_scaling scaling; /* The default scaling. */
    /* These two convert elements, and ignore any scales that lie apart from them. NULL for a format
     * that the engine cannot make or check. */
    void (*decode)(const void *data, int64_t first, int64_t stride, int64_t count, double *out);
    void (*encode)(const double *values, int64_t count, void *data, int64_t first);
    int block_size, block_bytes; /* Of a GGUF type; 0 for the others. */
} gs_dtype_info;

extern const gs_dtype_info gs_dtypes[GS_DTYPE_COUNT];

static inline const char *gs_dtype_name(gs_dtype type) {
    return gs_dtypes[type].name;
}

static inline bool gs_is_float8(gs_dtype type) {
    return type == GS_FLOAT8_E4M3FN || type == GS_FLOAT8_E5M2;
}

/* FP8 and the block formats. */
static inline bool gs_is_narrow_float(gs_dtype type) {
    return gs_dtypes[type].bits <= 8 && !gs_dtypes[type].is_integer;
}

static inline bool gs_is_gguf(gs_dtype type) {
    return gs_dtypes[type].block_size > 0;
}

/* Only B can have such a type. */
static inline bool gs_is_weight_type(gs_dtype type) {
    return type == GS_INT4 || gs_is_gguf(type);
}

/* Whether B is quantised to 8 bits or fewer, beside an A that is a float of 16 or 32 bits. */
static inline bool gs_is_weight_only(gs_dtype a, gs_dtype b) {
    return (a == GS_BFLOAT16 || a == GS_FLOAT16 || a == GS_FLOAT32) && gs_dtypes[b].bits <= 8;
}

/* Whether int8 math meets a B of under 8 bits, for which some CPUs have a higher peak. */
static inline bool gs_multiplies_narrow_codes(gs_dtype math, gs_dtype b) {
    return math == GS_INT8 && gs_dtypes[b].bits < 8;
}

/* The bytes of that many elements, or INT64_MAX if they overflow. */
int64_t gs_bytes_of(gs_dtype type, int64_t elements);

/* The block formats and int4 take only their own scaling. FP8 takes those with float32 scales, and
 * int8 may have groups. The rest take none. */
bool gs_takes_scaling(gs_dtype type, gs_scaling scaling);

/* Accepts aliases, any letter case, and a framework's prefix such as "torch.". */
bool gs_parse_dtype(const char *text, gs_dtype *out);

/* NULL for GS_SCALING_NONE. */
const char *gs_scaling_name(gs_scaling scaling);
bool gs_parse_scaling(const char *text, gs_scaling *out);
