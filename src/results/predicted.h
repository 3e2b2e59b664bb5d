/* The rows of `roofline`. */
#pragma once

#include "hardware/prediction.h"
#include "results/row.h"

/* How the case is to be run. */
typedef struct gs_premises {
    int precision; /* A gs_precision. */
    gs_shard_axis axis;
    int64_t shards; /* 0 if the user asked for none. */
    double network_gbps;
} gs_premises;

json_t *gs_predicted_row(const gs_part *part, const gs_case *problem, const gs_premises *premises);
