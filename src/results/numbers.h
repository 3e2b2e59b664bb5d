/* Numbers as spreadsheets write them, in any country. */
#pragma once

#include <stdbool.h>

/* The decimal mark that text can only have been written with: '.' or ','. 0 if it has none, is no
 * number, or reads both ways, as 1,234 does. */
char gs_decimal_mark_of(const char *text);

/* Takes thousands in groups of three. With a mark of 0, it fails on text that needs one. */
bool gs_parse_number(const char *text, char decimal_mark, double *out);
