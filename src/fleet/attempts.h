/* What a row says of its attempt. */
#pragma once

#include "fleet/fleet.h"

gs_test gs_test_of(const json_t *row);

/* The attempt, if the row were all that is known of it. task may be NULL. */
gs_status gs_attempt_of(gs_fleet *fleet, const json_t *row, const gs_task *task, gs_attempt *out,
                        gs_error *err);

/* Adds what another row of the same attempt says. The same row twice changes nothing, and the worse
 * of two counts. */
void gs_merge_attempt(gs_attempt *kept, const gs_attempt *more);

gs_status gs_add_moment(gs_attempt *t, const json_t *interval, gs_error *err);

/* Once every row is in. */
void gs_conclude_attempt(gs_fleet *fleet, gs_attempt *t);
