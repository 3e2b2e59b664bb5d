/* The predictions for a workload's cases, held as results so that they add up as measurements do.
 */
#pragma once

#include "results/collection.h"

/* Starts zeroed. Each row's `provider` names its target and how that is sharded. */
typedef struct gs_predicted_steps {
    gs_result *rows;
    size_t count, capacity;
    json_t *texts;
} gs_predicted_steps;

/* row is gs_predicted_row's for the other two. */
gs_status gs_keep_prediction(gs_predicted_steps *steps, const gs_part *part, const gs_case *problem,
                             const json_t *row, gs_error *err);
void gs_predicted_steps_free(gs_predicted_steps *steps);
