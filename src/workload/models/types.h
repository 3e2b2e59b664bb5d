/* The type in which each part of a model multiplies. */
#pragma once

#include "workload/reader.h"

typedef enum gs_model_part { GS_ATTENTION, GS_MLP, GS_EXPERTS, GS_ROUTER, GS_HEAD } gs_model_part;

typedef struct gs_model_types {
    int dtype; /* Of what is not quantised, and of every output. It may be GS_UNSAID. */
    unsigned quantised_parts; /* A bit for each gs_model_part. */
    gs_dtype quantised;
    gs_scaling scaling;
} gs_model_types;

/* config was read from file. */
gs_status gs_read_model_types(const char *file, json_t *config, gs_model_types *out,
                              gs_recording *notes, gs_error *err);

void gs_give_types(const gs_model_types *types, gs_model_part part, gs_recorded *gemm);
