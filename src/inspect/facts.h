/* From a kernel's tally to its facts, and from those to a row. */
#pragma once

#include "inspect/tally.h"

/* Fills in what a tally tells at the level that facts already has. */
void gs_state_tally(gs_kernel_facts *facts, const gs_tally *tally);
