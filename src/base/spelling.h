/* Finds the name that a mistyped word was probably meant to be. */
#pragma once

/* Starts zeroed, except for `typed`. */
typedef struct gs_spelling {
    const char *typed;
    const char *best; /* NULL while no name is close enough. */
    int edits;
} gs_spelling;

/* name must outlive the spelling. */
void gs_offer_spelling(gs_spelling *closest, const char *name);
