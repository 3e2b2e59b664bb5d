/* Chooses how the native GEMM computes a problem. */
#pragma once

#include "backend/cpu/native/blocking.h"

/* Picks the strategy that a rough cost model finds fastest; nothing is timed. The result has no
 * tasks if no strategy fits the workspace. */
gs_blocking gs_choose_blocking(const gs_native_problem *problem);
