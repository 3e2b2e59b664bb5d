/* Ratios between providers that took turns on one case. */
#pragma once

#include "measure/measure.h"

/* Fills in the speed-ups: over the first provider that ran, and over one device. */
void gs_pair_providers(const gs_crew *crew, const gs_case *problem, gs_measurement *results);
