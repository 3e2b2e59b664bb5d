/* The time and memory that one device of a server needs for a step. */
#pragma once

#include "formats/workload/models/model.h"
#include "model/devices/device_spec.h"

/* What servers take beyond, or short of, the expected times of their kernels. */
typedef struct gs_serving_fit {
    double latency_share; /* Of NCCL's, for an engine's own all-reduce within the fast domain. */
    double layer_us;      /* For a layer's small kernels, and the gaps between all of them. */
    double expert_us;     /* For each expert of a layer: routing, sorting and starting its GEMMs. */
    double prefill_share; /* Of another request's prefill, that delays this one's tokens. */
    /* Of tpot_ms with each model left out of the fit: the median and the 90th percentile. */
    struct gs_serving_error {
        double median, high;
    } dense_error, expert_error;
} gs_serving_fit;

extern const gs_serving_fit gs_fitted_serving;

typedef struct gs_traffic {
    int64_t prompt_tokens, output_tokens; /* Of each request. */
    double network_gbps;                  /* Of each device, beyond its own links. */
} gs_traffic;

/* One device's part of a model. */
typedef struct gs_model_part {
    const gs_model *model;
    int64_t tp;
    gs_case *cases; /* Of one token. */
    size_t count;
    size_t of_every_token; /* In prefill, the cases after so many have only the last token. */
    double weight_bytes;
    int64_t blocks;  /* Of attention or an MLP. Most layers have one of each. */
    int64_t experts; /* Of all layers together. */
} gs_model_part;

/* A part on a device, with all that is the same at every batch size. */
typedef struct gs_server {
    const gs_model_part *part;
    const gs_device_spec *spec;
    const gs_serving_fit *fit;
    gs_traffic traffic;
    /* gs_start_server fills the rest. */
    double sequence_bytes;       /* The cache and state of a sequence at its longest. */
    double attention_us;         /* For one sequence in a step of decode, at its mean length. */
    double prefill_attention_us; /* For one prompt. */
    double prefill_ms;
    bool is_borrowed; /* Most of its dense GEMMs' time has the constants of another type or device.
                       */
} gs_server;

/* Fails, as GS_UNSUPPORTED, if the device has no figure that the estimate needs. */
gs_status gs_start_server(gs_server *server, gs_dtype kv_dtype, gs_error *err);

/* What the time for an output token goes on. All but the last make up a step. */
typedef enum gs_time_part {
    GS_TIME_GEMMS,
    GS_TIME_EXPERTS,
    GS_TIME_ATTENTION,
    GS_TIME_ALL_REDUCES,
    GS_TIME_LAYERS,
    GS_TIME_PREFILLS,
    GS_TIME_PARTS
} gs_time_part;

typedef struct gs_decode_time {
    double parts_ms[GS_TIME_PARTS];
    double step_ms, tpot_ms;
} gs_decode_time;

gs_decode_time gs_time_decode(const gs_server *server, int64_t sequences);

/* The least batch size, up to most, at which the GEMMs' arithmetic takes longer than their memory
 * traffic, both at the device's peaks. 0 if there is none. */
int64_t gs_compute_bound_from(const gs_server *server, int64_t most);
