/* What a soak has done, in the same memory however long it runs. These rules see only numbers. */
#pragma once

#include "backend/backend.h"

/* How a checked output differed from the right one. */
typedef struct gs_mismatch {
    int64_t at_ns;    /* On gs_now_ns's clock, which processes share. */
    int64_t launch;   /* Of the soak, from 1. */
    int64_t elements; /* 0 if they were all right when read a second time. */
    /* The first of them. */
    int64_t item, row, col;
    uint64_t bits; /* Those that differ. */
    bool unwritten;
} gs_mismatch;

/* Of a stretch of load. Starts zeroed. */
typedef struct gs_tally {
    int64_t launches, blocks, checked, wrong;
    double busy_s;          /* In launches, by the soak's timer. */
    double wall_s, check_s; /* In all, and of that in checks. */
    gs_mismatch first_wrong;
    int64_t readings, throttled_readings;
    gs_reading
        reading; /* The latest, but with the highest temperature and every throttle reason. */
} gs_tally;

void gs_tally_add(gs_tally *sum, const gs_tally *later);

/* The mean time of a launch; NaN if there was none. */
double gs_tally_us(const gs_tally *tally);

enum { GS_LEDGER_PAGES = 128 };

/* Starts zeroed. When it is full, each two pages become one. */
typedef struct gs_ledger {
    gs_tally first, whole;
    gs_tally pages[GS_LEDGER_PAGES];
    int count;
    double page_s;
} gs_ledger;

void gs_ledger_add(gs_ledger *ledger, const gs_tally *slice);

/* The page with which the second half of the time begins. */
int gs_ledger_midpoint(const gs_ledger *ledger);

gs_tally gs_ledger_second_half(const gs_ledger *ledger);
