/* Shrinks a case that a provider gets wrong, since a small one is easier to debug. */
#pragma once

#include "engine/measure.h"

/* If the result's product is wrong, looks for a few seconds for the smallest shape that is wrong
 * too, and adds it to the reason. No benchmark may be prepared. */
void gs_add_smallest_failure(gs_worker_group *workers, int slot, const gs_method *method,
                             const gs_case *problem, gs_measurement *result);
