/* Why one provider may have lost to another, as far as the evidence shows. */
#pragma once

#include "engine/measure.h"

/* Whether to gather evidence after timing. It takes some launches, which a run of one provider does
 * not need, and which would outlast a very short one. */
bool gs_may_explain_loss(const gs_worker_group *workers, const gs_measurement *result);

/* Fills in the loss_reason of each provider that is clearly slower than the fastest. The providers
 * must have been paired, and no benchmark may be prepared. */
void gs_explain_losses(gs_worker_group *workers, const gs_method *method, const gs_case *problem,
                       gs_measurement *results);
