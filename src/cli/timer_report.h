/* What `timers` prints: the table of times, and then the offsets with advice on each timer. */
#pragma once

#include "analysis/timers/comparison.h"
#include "analysis/timers/timer_table.h"

#include <stdio.h>

void gs_print_timer_times(FILE *out, const gs_timer_table *table);
void gs_print_timer_offsets(FILE *out, const gs_timer_comparison *comparison);
