/* A table whose columns are as wide as their cells, and that is made to fit a terminal. */
#pragma once

#include "cli/terminal.h"

typedef struct gs_columns {
    int count;
    gs_heading_text columns[GS_MOST_COLUMNS]; /* Their texts are the first cells. */
    /* Headings take two lines even where one would fit, and optional columns go without a word. */
    bool is_compact;
    bool has_no_notes; /* A last column of text is a column like the others. */
    char *cells;       /* One after another, each ending in a zero byte. */
    size_t cell_count, used, capacity;
} gs_columns;

/* base/headings.h describes the headings. A last column of text holds notes, which a narrow
 * terminal gets under their line. */
gs_columns gs_start_columns(const char *headings);

/* Adds a column whose heading may be any text. No cell may have been added. */
void gs_add_column(gs_columns *table, bool left, const char *heading);

/* Cells fill the lines from left to right. */
void gs_add_cell(gs_columns *table, const char *format, ...) GS_PRINTF(2, 3);

/* Prints the table, and frees it. */
void gs_print_columns(FILE *out, gs_columns *table);
