/* The times in an XLA profile, and the part of it that --step chooses. */
#pragma once

#include "formats/trace/trace.h"
#include "formats/workload/graphs/periods.h"
#include "formats/workload/recording.h"

/* Keeps only the events that belong to the chosen program, or that lie within a chosen event of
 * their device, such as a step. */
gs_status gs_keep_xla_step(gs_trace *trace, const char *step, gs_error *err);

/* Says what --step could choose, if there is more than one program. */
void gs_note_xla_programs(const gs_trace *trace, gs_recording *out);

/* An instruction whose time is wanted. On a GPU each of its runs may have several events. */
typedef struct gs_timed_instruction {
    int64_t runs, events;
    int gemms; /* How many it holds. With none, its time is that of an op that is not a GEMM. */
    gs_call_times times;
    /* The run that is being added up. */
    double run_us;
    int64_t run_events;
} gs_timed_instruction;

/* instruction_of has an index into instructions for each of the trace's ops, or GS_NO_KEY for an op
 * that is not read. Fills in the times of the instructions that hold GEMMs, and adds the others' to
 * out. Drops the trace's other events. */
void gs_time_instructions(gs_trace *trace, const uint32_t *instruction_of,
                          gs_timed_instruction *instructions, gs_recording *out);
