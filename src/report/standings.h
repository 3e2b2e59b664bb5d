/* Which set-up is fastest, and by how much. The terminal and the pages give the same answer. */
#pragma once

#include "base/headings.h"
#include "base/stats.h"
#include "report/report_model.h"

/* How one set-up does against the winner. A contest is a step of a workload if both set-ups timed
 * a whole one, and otherwise a case. */
typedef struct gs_standing {
    const gs_setup *setup;
    size_t contests, won; /* The second counts those in which it is clearly faster. */
    gs_estimate ratio;    /* Its time over the winner's: the geometric mean of the contests. */
    bool has_other_math;  /* In some contest, the two multiplied in different types. */
} gs_standing;

typedef struct gs_standings {
    const gs_setup *winner; /* NULL if no two set-ups that are right timed the same case. */
    gs_standing *others;    /* The closest first. */
    size_t count;
    bool is_of_steps;
    const gs_setup *wrong; /* The first set-up that gave a wrong product, or NULL. */
    size_t wrong_count;
} gs_standings;

gs_standings gs_rank_setups(const gs_report_model *model);
void gs_standings_free(gs_standings *standings);

/* Whether the winner's lead over the closest set-up is beyond the noise. */
bool gs_has_clear_winner(const gs_standings *standings);

/* Adds one sentence, or nothing if there is no winner to speak of. */
void gs_add_standings(gs_string *text, const gs_standings *standings);

/* b's time over a's, from their paired turns if they took turns in one run. */
gs_estimate gs_time_ratio(const gs_result *a, const gs_result *b);
