/* Written by `make fits`; do not edit. It is fitted to the servers that NVIDIA measured for
 * ai-dynamo/aiconfigurator (Apache-2.0). */
#include "analysis/plan/serving.h"

const gs_serving_fit gs_fitted_serving = {
    .latency_share = 0.287,
    .layer_us = 34.7,
    .expert_layer_us = 15.7,
    .prefill_share = 0.957,
    .dense_error = {0.066, 0.222},
    .expert_error = {0.152, 0.451},
};
