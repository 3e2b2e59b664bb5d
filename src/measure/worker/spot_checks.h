/* Which launches of a soak are checked: as many as fit in under 5% of the time, drawn at random so
 * that no periodic fault can fall between them. These rules see only numbers. */
#pragma once

#include "core/base.h"

typedef struct gs_spot_checks {
    uint64_t seed;
    double launch_s, check_s; /* What each takes of late. Set all three to begin with. */
    double launches_total_s, checks_total_s;
    int64_t draws;
    int64_t ahead; /* Launches until the next that is checked, itself included; 0 if undrawn. */
} gs_spot_checks;

/* How many launches go unchecked from now on. With 0, check the next. */
int64_t gs_unchecked_ahead(gs_spot_checks *checks);

/* After launches, checked or not, and after a check. */
void gs_note_launches(gs_spot_checks *checks, int64_t count, double seconds);
void gs_note_check(gs_spot_checks *checks, double seconds);
