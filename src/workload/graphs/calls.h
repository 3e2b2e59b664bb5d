/* Which parts of a program call which, and so how often each of its GEMMs runs. */
#pragma once

#include "workload/graphs/finding.h"

/* In place of the number of times that a call is made. */
enum { GS_UNKNOWN_TRIPS = -1, GS_IF_CHOSEN = -2 };

/* Starts zeroed. A part is a function, a computation, a region or a single op. */
typedef struct gs_calls {
    gs_keys names;
    struct gs_part_of_program *parts;
    struct gs_call *calls;
    struct gs_placed_finding *findings;
    size_t call_count, finding_count, part_capacity, call_capacity, finding_capacity;
} gs_calls;

/* Adds it if it is new. */
gs_status gs_part_named(gs_calls *program, gs_word name, uint32_t *id, gs_error *err);
gs_status gs_unnamed_part(gs_calls *program, uint32_t *id, gs_error *err);

gs_status gs_call_part(gs_calls *program, uint32_t caller, uint32_t callee, int64_t times,
                       gs_error *err);
gs_status gs_add_finding(gs_calls *program, uint32_t id, const gs_finding *finding, gs_error *err);

/* Says that a part is run from outside the program. */
void gs_enter_part(gs_calls *program, uint32_t id, int64_t times);

gs_status gs_record_calls(gs_calls *program, gs_recording *out, gs_error *err);

/* For a program that is split among devices only when it is compiled. */
void gs_note_unpartitioned(gs_recording *out);

void gs_calls_free(gs_calls *program);
