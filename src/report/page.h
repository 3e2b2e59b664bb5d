/* Writes a document in HTML or Markdown. Text is escaped, so it can never become markup. */
#pragma once

#include "base/error.h"
#include "base/headings.h"
#include "base/text.h"

#include <stdio.h>

/* The functions below write only GS_HTML and GS_MARKDOWN. */
typedef enum gs_markup { GS_HTML, GS_MARKDOWN, GS_SVG, GS_JUNIT, GS_CONFIG } gs_markup;

typedef struct gs_page {
    FILE *out;
    gs_markup markup;
    int columns, column; /* Of the open table. */
    gs_heading_text headings[GS_MOST_COLUMNS];
} gs_page;

void gs_begin_page(gs_page *page, const char *title);
void gs_end_page(gs_page *page);

void gs_heading(gs_page *page, const char *text);
void gs_paragraph(gs_page *page, const char *format, ...) GS_PRINTF(2, 3);
void gs_small_print(gs_page *page, const char *format, ...) GS_PRINTF(2, 3);
void gs_command_block(gs_page *page, const char *command);

/* The page's answer, in a box. Its words up to the first colon are its headline. */
void gs_verdict(gs_page *page, gs_tone tone, const char *text);

/* The same with one large word, such as PASS. */
void gs_stamp(gs_page *page, gs_tone tone, const char *word, const char *text);

/* A row of large figures, each over a few words that say what it is. */
void gs_begin_figures(gs_page *page);
void gs_headline_figure(gs_page *page, gs_tone tone, const char *value, const char *unit,
                        const char *format, ...) GS_PRINTF(5, 6);
void gs_end_figures(gs_page *page);

/* A row of a form. fields holds pairs of a name and a value; a NULL value is left to be filled in.
 */
void gs_form_row(gs_page *page, const char *const fields[][2], size_t count, bool is_for_signing);

/* On a wide screen, what comes before gs_next_pane stands beside what comes after it. */
void gs_begin_panes(gs_page *page);
void gs_next_pane(gs_page *page);
void gs_end_panes(gs_page *page);

/* A section that a screen shows only when it is asked for. */
void gs_begin_fold(gs_page *page, const char *heading, bool is_printed);
void gs_end_fold(gs_page *page);

void gs_begin_list(gs_page *page);
/* badge is a figure that ranks the item, or NULL. */
void gs_list_item(gs_page *page, gs_tone tone, const char *lead, const char *text,
                  const char *badge);
void gs_end_list(gs_page *page);

/* A table with more lines than this is long. */
enum { GS_FEW_LINES = 30 };

/* base/headings.h describes the headings. In HTML, a long table has a filter box and scrolls within
 * the page. */
void gs_begin_table(gs_page *page, const char *headings, bool is_long);

/* Cells fill the rows from left to right. */
void gs_cell(gs_page *page, const char *format, ...) GS_PRINTF(2, 3);
void gs_end_table(gs_page *page);

extern const char gs_chart_style[];

/* The shapes of charts' marks, as SVG's definitions. A page or an SVG file holds them once. */
extern const char gs_mark_shapes[];
enum { GS_SHAPES_OF_MARK = 6 };

/* Escapes user text for HTML, SVG and XML, in elements and in quoted attributes. */
void gs_write_xml_text(FILE *out, const char *text);

/* Writes markup, in which each %s stands for a text that is escaped, %d for an int, and %f for a
 * double with two decimals. */
void gs_write_markup(FILE *out, const char *markup, ...) GS_PRINTF(2, 3);
