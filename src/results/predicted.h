/* The rows of `roofline`, and their totals for a workload's steps. */
#pragma once

#include "model/devices/expected.h"
#include "model/row.h"
#include "results/collection.h"

/* How the case is to be run. */
typedef struct gs_deployment {
    int precision; /* A gs_precision. */
    gs_shard_axis axis;
    int64_t shards; /* 0 if the user asked for none. */
    double network_gbps;
    const gs_weights *weights; /* The weights of the workload's model. */
    const gs_case *main_case;  /* The gs_main_weights_case of the case's step. */
    bool may_stay_in_cache;    /* No config says that the operands come from memory. */
} gs_deployment;

/* A row has null both for an M that is unknown and for none; *never_compute_bound tells which. */
json_t *gs_predicted_row(const gs_device_spec *spec, const gs_case *problem,
                         const gs_deployment *deployment, bool *never_compute_bound);

/* The devices of a model's tensor parallelism; 1 for any other workload. */
static inline int64_t gs_tp_of(const gs_deployment *deployment) {
    return gs_max(deployment->weights->tp, 1);
}

/* Predictions held as results, so that they add up as measurements do. Starts zeroed. Each row's
 * `provider` names its target and how that is sharded. */
typedef struct gs_predicted_steps {
    gs_result *rows;
    size_t count, capacity;
    json_t *texts;
} gs_predicted_steps;

/* row is what gs_predicted_row gave for the same spec, case and deployment. */
void gs_keep_prediction(gs_predicted_steps *steps, const gs_device_spec *spec,
                        const gs_case *problem, const gs_deployment *deployment, const json_t *row);
void gs_predicted_steps_free(gs_predicted_steps *steps);
