/* The tensors of safetensors files as they are stored, before quantised ones are put together. */
#pragma once

#include "formats/workload/models/headers/checkpoint.h"
#include "formats/workload/models/quantisation.h"

typedef struct gs_raw_tensor {
    char type[16]; /* The format's own name: "BF16". */
    int rank;
    int64_t shape[GS_MOST_AXES];
} gs_raw_tensor;

typedef struct gs_safetensors {
    gs_map tensors; /* A gs_raw_tensor for each name. */
    /* From the config beside the files, for what a header cannot show. It may be NULL. */
    json_t *config;
    gs_quantisation quantisation;
    int dtype; /* Of the activations beside quantised weights, or GS_UNSPECIFIED. */
} gs_safetensors;

/* Adds the tensor of that name. If it holds quantised weights, it gets the shape and the scheme
 * that it and its scales show. */
void gs_unpack_tensor(gs_safetensors *files, const char *name, gs_checkpoint *out);

/* The float type of 16 bits or more that the format's name stands for, or GS_UNSPECIFIED. */
int gs_wide_type(const char *stored);
