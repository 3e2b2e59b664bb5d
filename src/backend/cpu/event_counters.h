/* A CPU's hardware counters, read through perf_event_open for all threads of this process. */
#pragma once

enum { GS_CYCLES, GS_INSTRUCTIONS, GS_CACHE_MISSES, GS_CPU_EVENTS };

typedef struct gs_event_counters gs_event_counters;

/* Counts in user space, which an ordinary user is allowed to. */
gs_event_counters *gs_start_event_counters(void);

/* Frees the counters. A count is NaN unless it covers every thread all the time: many virtual
 * machines and containers have no counters. */
void gs_stop_event_counters(gs_event_counters *counters, double counts[GS_CPU_EVENTS]);
