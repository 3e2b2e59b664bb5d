/* A document in HTML or Markdown. Whatever is given as text stays text. */
#pragma once

#include "core/text.h"

#include <stdio.h>

/* The functions below write the first two. */
typedef enum gs_markup { GS_HTML, GS_MARKDOWN, GS_SVG, GS_JUNIT, GS_CONFIG } gs_markup;

typedef struct gs_page {
    FILE *out;
    gs_markup markup;
    int columns, column; /* Of the open table. */
    unsigned left;       /* A bit for each of its columns. */
    const char *row_class;
} gs_page;

void gs_begin_page(gs_page *page, const char *title);
void gs_end_page(gs_page *page);

void gs_heading(gs_page *page, const char *text);
void gs_paragraph(gs_page *page, const char *format, ...) GS_PRINTF(2, 3);

void gs_begin_list(gs_page *page);
void gs_list_item(gs_page *page, const char *lead, const char *text, bool alarming);
void gs_end_list(gs_page *page);

/* headings are separated by '|'. A column is set to the left if its heading begins with '<'.
 * A long table can be filtered too, and scrolls within the page. */
void gs_begin_table(gs_page *page, const char *headings, bool is_long);

/* Cells fill the rows from left to right. A row takes page->row_class, which may be NULL. */
void gs_cell(gs_page *page, const char *format, ...) GS_PRINTF(2, 3);
void gs_end_table(gs_page *page);

extern const char gs_chart_style[];
