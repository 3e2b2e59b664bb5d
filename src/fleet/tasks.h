/* Tells which task a row is of. */
#pragma once

#include "fleet/fleet.h"

/* Starts zeroed. */
typedef struct gs_task_index {
    gs_keys names;    /* Numbered as fleet->tasks is. */
    json_t *identity; /* Of the last row, as the next is likely to have it too. */
    const gs_task *last;
} gs_task_index;

/* Adds it to the fleet if it is new. GS_INVALID if the row's case cannot be read. */
gs_status gs_find_task(gs_fleet *fleet, gs_task_index *index, const json_t *row, gs_test test,
                       const gs_task **task, gs_error *err);

void gs_task_index_free(gs_task_index *index);
