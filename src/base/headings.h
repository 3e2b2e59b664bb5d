/* What tables on a terminal and on a page share: their headings, and the tone of a verdict. */
#pragma once

#include "base/base.h"

enum { GS_MOST_COLUMNS = 32 };

/* A table's headings are one text, separated by '|'. Each may begin with any of these marks:
 *   <  the column is text, and is aligned left
 *   ?  a narrow terminal may leave the column out
 *   !  its cells begin with a verdict, which is coloured */
typedef struct gs_heading_text {
    const char *text;
    int length;
    bool left, optional, has_verdicts;
} gs_heading_text;

/* Gives the number of columns. out points into headings. */
int gs_split_headings(const char *headings, gs_heading_text out[GS_MOST_COLUMNS]);

typedef enum gs_tone { GS_NEUTRAL, GS_GOOD, GS_DOUBTFUL, GS_BAD } gs_tone;

/* By the first word of text, such as "ok", "slower" or "wrong". */
gs_tone gs_tone_of(const char *text);
