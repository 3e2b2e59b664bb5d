/* Before a sweep, a user's provider gets a few awkward cases. The usual shapes are powers of two,
 * which a kernel with broken edges would pass. */
#pragma once

#include "cli/command.h"
#include "engine/session.h"
#include "results/record.h"

typedef struct gs_edge_check {
    /* Set by the caller. */
    const gs_io_options *io;
    const gs_run *runs;
    gs_sweep_job job;  /* Its cases, and its is_done with the context of that. */
    unsigned *advised; /* See gs_advise_on_crash. */
    /* For each provider's slot, the first case that was wrong, crashed or hung, or NULL. */
    struct gs_edge_fault {
        const gs_case *problem;
        json_t *row; /* The caller releases it. */
    } faults[GS_MAX_PROVIDERS];
} gs_edge_check;

bool gs_has_users_provider(const gs_worker_group *workers);

/* Says at once what it finds. It fails only if it is interrupted. */
gs_status gs_check_edges(gs_session *session, gs_edge_check *check, gs_error *err);
