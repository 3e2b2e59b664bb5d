/* Shapes, and how graphs write them. */
#pragma once

#include "inspect/words.h"

enum { GS_MOST_AXES = 16, GS_UNKNOWN_SIZE = -1 };

/* Sizes, or the numbers of axes. */
typedef struct gs_axes {
    int count;
    int64_t at[GS_MOST_AXES];
} gs_axes;

typedef struct gs_tensor {
    gs_axes sizes;
    gs_axes minor_to_major; /* Empty for row-major. */
    char type[24];          /* As the file spells it. Empty if the tensor could not be read. */
} gs_tensor;

bool gs_push_axis(gs_axes *axes, int64_t value);

/* Negative if a size is unknown or the product overflows. */
int64_t gs_elements(const gs_axes *sizes);

bool gs_same_axes(const gs_axes *a, const gs_axes *b);

/* The minor_to_major of a view whose axis i is axis from[i] of a tensor that is stored in order. */
gs_axes gs_transposed_order(const gs_axes *from, const gs_axes *order);

/* The numbers in the list that opens at text, in any brackets, quoted or not. NULL is empty. */
bool gs_parse_axes(const char *text, gs_axes *out);

/* "bf16[8,4]{1,0:T(8,128)}", or a tuple that begins with one. */
gs_tensor gs_parse_hlo_shape(const char *text);

/* "tensor<8x?xbf16>" */
gs_tensor gs_parse_mlir_type(const char *text);

/* The first of stops that is outside all brackets and strings, or the end. */
const char *gs_skip_nested(const char *text, const char *stops);
