/* The inputs of an op in a PyTorch profile. args is the `args` object of its event. */
#pragma once

#include "formats/workload/graphs/tensor.h"

#include <jansson.h>
#include <math.h>

/* A number, which a tool that rewrote the profile may have put in quotes. NaN for anything else. */
static inline double gs_torch_number(const json_t *value) {
    int64_t whole = 0;
    if (json_is_number(value)) return json_number_value(value);
    return json_is_string(value) && gs_parse_integer(json_string_value(value), &whole)
               ? (double)whole
               : NAN;
}

static inline const json_t *gs_torch_input(const json_t *args, const char *key, int index) {
    return json_array_get(json_object_get(args, key), (size_t)index);
}

static inline gs_dimensions gs_torch_axes(const json_t *args, const char *key, int index) {
    gs_dimensions axes = {0};
    const json_t *list = gs_torch_input(args, key, index);
    for (size_t i = 0; i < json_array_size(list); i++) {
        double value = gs_torch_number(json_array_get(list, i));
        if (!gs_push_axis(&axes, value >= 0 && value < 0x1p53 ? (int64_t)value : GS_UNKNOWN_SIZE))
            return (gs_dimensions){0};
    }
    return axes;
}

static inline gs_dimensions gs_torch_sizes(const json_t *args, int index) {
    return gs_torch_axes(args, "Input Dims", index);
}

static inline const char *gs_torch_type(const json_t *args, int index) {
    return gs_text_or(json_string_value(gs_torch_input(args, "Input type", index)), "");
}

/* The text of a scalar or of a list of them, or "". */
static inline const char *gs_torch_value(const json_t *args, int index) {
    return gs_text_or(json_string_value(gs_torch_input(args, "Concrete Inputs", index)), "");
}

static inline int gs_torch_input_count(const json_t *args) {
    return (int)json_array_size(json_object_get(args, "Input Dims"));
}
