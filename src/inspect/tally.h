/* What a stretch of code holds. */
#pragma once

#include "inspect/words.h"

typedef enum gs_counter {
    GS_PRODUCTS,
    GS_ASYNC_COPIES,
    GS_TMA_COPIES,
    GS_LOCAL_LOADS,
    GS_LOCAL_STORES,
    GS_SPILL_LOAD_BYTES,
    GS_SPILL_STORE_BYTES,
    GS_CODE_BYTES,
    GS_COUNTERS,
    GS_UNCOUNTED = GS_COUNTERS
} gs_counter;

enum { GS_MOST_FAMILIES = 16 };

typedef struct gs_tally {
    int64_t counts[GS_COUNTERS];
    bool untold[GS_COUNTERS];
    unsigned traits;
    const char *families[GS_MOST_FAMILIES]; /* Of the products: literals, in order. */
    int family_count;
} gs_tally;

void gs_count_product(gs_tally *tally, const char *family);
void gs_add_tally(gs_tally *sum, const gs_tally *part);
void gs_leave_spills_untold(gs_tally *tally);
