/* Which opcodes do which work, at every level. */
#pragma once

#include "inspect/tally.h"

/* Counts one instruction, and says as what. An op of Triton comes without its dialect. */
gs_counter gs_count_opcode(gs_tally *tally, gs_code_level level, gs_word opcode);
