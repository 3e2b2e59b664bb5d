/* Prints lines that suit where they go: a terminal gets colour, and lines that fit its width. */
#pragma once

#include "base/headings.h"
#include "base/text.h"

/* The columns that a line may take, or 0 for a file or a pipe, which has no limit. */
int gs_screen_width(FILE *out);

/* The same whatever COLUMNS says, for a line that is drawn over and so must not wrap. */
int gs_window_width(FILE *out);

/* Whether it is a terminal that understands escape sequences. */
bool gs_takes_escapes(FILE *out);

/* The columns that text takes. */
int gs_text_width(const char *text);

/* The bytes of text's first line, if it is broken between words to fit. A word that is longer than
 * the line stays whole. */
size_t gs_fitting_length(const char *text, int width);

/* As gs_print_plain, in the tone's colour on a terminal. */
void gs_print_toned(FILE *out, gs_tone tone, const char *text);

/* Formats a line, and prints it as gs_print_plain does. On a terminal, a long line is broken
 * between words. What follows keeps the line's indent, and that of a label such as "peak    ". */
void gs_print_line(FILE *out, const char *format, ...) GS_PRINTF(2, 3);

/* The same in the tone's colour, and bold. */
void gs_print_conclusion(FILE *out, gs_tone tone, const char *format, ...) GS_PRINTF(3, 4);

/* Prints a line that is broken to fit width, wherever it goes. */
void gs_print_within(FILE *out, int width, const char *text);

/* Prints a paragraph, in lines that are short enough to read even in a file. */
void gs_print_wrapped(FILE *out, int indent, const char *text);

/* In a job of several ranks, begins each line of standard error with the host and the rank; and
 * each line of standard output, unless that holds rows. */
void gs_name_rank_in_lines(bool prints_rows);
