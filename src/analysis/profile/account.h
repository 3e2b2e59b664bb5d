/* A recording's lost time in words and cells, which the terminal and the pages lay out. */
#pragma once

#include "analysis/profile/lost_time.h"

#define GS_SAVINGS_OVERLAP "The savings overlap, and do not add up."
#define GS_SAVINGS_LEAD "What to try, by the most that it could save. " GS_SAVINGS_OVERLAP

/* All the recorded calls of one case. */
typedef struct gs_account_bar {
    gs_string name;
    double recorded_us, floor_us; /* The second is NaN if the case is not graded. */
} gs_account_bar;

typedef struct gs_account {
    gs_string title;
    json_t *sentences;  /* The answer, as a list of texts. */
    gs_string headings; /* Separated by '|'. A column is aligned left if it begins with '<'. */
    json_t *cells;      /* A list of texts, which fill the lines from left to right. */
    gs_string legend;
    json_t *findings;        /* A list of objects with the texts "lead", "evidence" and "action". */
    gs_account_bar bars[12]; /* The cases that lose most. */
    size_t bar_count;
    double recorded_us, lost_us; /* Of all cases. The second is NaN if none is graded. */
} gs_account;

/* lost must have at least one case. */
gs_account gs_write_account(const gs_lost_time *lost);

/* False for NULL or a zeroed account. */
static inline bool gs_is_account(const gs_account *account) {
    return account && account->cells;
}

/* Accepts a zeroed account. */
void gs_account_free(gs_account *account);
