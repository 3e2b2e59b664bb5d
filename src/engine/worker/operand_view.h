/* One set of a benchmark's operands, as a checker reaches it: in place on the device if the checker
 * runs there, and otherwise through the host's memory. */
#pragma once

#include "engine/worker/benchmark.h"

typedef struct gs_operand_view {
    gs_benchmark *bench;
    int64_t set;
    gs_checker checker;
    gs_product product;
} gs_operand_view;

gs_operand_view gs_view_of(gs_benchmark *bench, int64_t set);

/* If the plan packs B, writing B also packs it into the set's copy. */
gs_status gs_view_fill(gs_operand_view *view, gs_operand operand, const gs_filling *filling,
                       gs_error *err);

gs_status gs_view_zero(gs_operand_view *view, gs_operand operand, gs_error *err);

/* To write an operand in some other way, do it between these two. */
gs_status gs_view_begin_writing(gs_operand_view *view, gs_operand operand, gs_error *err);
gs_status gs_view_end_writing(gs_operand_view *view, gs_operand operand, gs_error *err);

/* Makes C ready for a launch that is to be checked: poisoned, or under beta the old C. */
gs_status gs_view_reset_c(gs_operand_view *view, gs_error *err);

/* Makes the product's matrix show what the device holds. GS_WRONG if an input has changed. */
gs_status gs_view_fetch(gs_operand_view *view, gs_operand operand, gs_error *err);
gs_status gs_view_fetch_all(gs_operand_view *view, gs_error *err);

/* Resets C, launches once, and fetches everything. */
gs_status gs_view_launch(gs_operand_view *view, gs_error *err);

/* If status says that the fetched C is wrong, launches again on the same operands, and adds to the
 * error whether the output differs. Yields status. */
gs_status gs_view_try_again(gs_operand_view *view, gs_status status, gs_error *err);
