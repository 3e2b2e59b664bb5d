/* Written by `make fits`; do not edit. It is fitted to the servers that NVIDIA measured for
 * ai-dynamo/aiconfigurator (Apache-2.0). */
#include "analysis/plan/serving.h"

const gs_serving_fit gs_fitted_serving = {
    .latency_share = 0.301,
    .layer_us = 36.2,
    .expert_us = 0.11,
    .prefill_share = 0.959,
    .dense_error = {0.067, 0.194},
    .expert_error = {0.129, 0.313},
};
