/* What a part's published figures allow for a case. docs/roofline.md gives the formulas. Whatever
 * rests on an unknown figure is NaN. */
#pragma once

#include "hardware/parts.h"
#include "hardware/roofline.h"

typedef struct gs_prediction {
    gs_part_math arithmetic;
    double peak_tflops, peak_gbps, ridge;
    gs_roof roof;
    int64_t compute_bound_from_m; /* 0 if no M is enough, or if that is unknown. */
    int64_t tile_m, tile_n;       /* On a GPU. */
    double waves;
    double padding_loss, wave_loss; /* Shares of the arithmetic, from 0 to 1. */
} gs_prediction;

/* precision is a gs_precision, and matters on a TPU alone. */
gs_prediction gs_predict(const gs_part *part, const gs_case *problem, int precision);

/* The largest of the devices' shares. */
gs_case gs_shard_of(const gs_case *problem, gs_shard_axis axis, int64_t shards);

/* How many devices the part's own links join; 0 if unknown. */
int64_t gs_domain_devices(const gs_part *part);

/* What gives every device the whole of C. */
typedef struct gs_collective {
    const char *name;
    bool over_network;
    double bytes, gbps; /* That each device sends. */
    double time_us;
} gs_collective;

gs_collective gs_predict_collective(const gs_part *part, const gs_case *problem, gs_shard_axis axis,
                                    int64_t shards, double network_gbps);
