/* What the providers of every back end share. */
#pragma once

#include "backend/backend.h"

#include <stdlib.h>
#include <string.h>

/* The slots that every gs_provider has, for its initialiser. */
#define GS_PROVIDER_SLOTS(opener, planner, launcher, plan_freer)                                   \
    .abi = GS_PROVIDER_ABI, .struct_size = sizeof(gs_provider), .open = (opener),                  \
    .plan = (planner), .launch = (launcher), .plan_free = (plan_freer)

/* For narrow_partial_sums, where a library splits K and does not say into how many parts. */
enum { GS_ASSUMED_SPLITS = 32 };

/* Sets *out to a copy of a finished state or plan. Release the copy with free. */
static inline gs_status gs_copy_to_heap(const void *made, size_t size, void **out) {
    *out = gs_copy_of(made, size);
    return GS_OK;
}

/* Sets *out to a state or plan whose set-up returned GS_OK, and releases any other. */
static inline gs_status gs_keep_if_ok(gs_status status, void *made, void (*release)(void *),
                                      void **out) {
    if (status == GS_OK)
        *out = made;
    else
        release(made);
    return status;
}

/* Checks the arithmetic that a plan claims, which selects the error bound and the peak. Also
 * terminates any text that fills its array. */
gs_status gs_check_claims(const gs_gemm *gemm, gs_plan_info *info, gs_error *err);

/* Terminates any text of info that fills its array. */
void gs_end_provider_texts(gs_provider_info *info);
