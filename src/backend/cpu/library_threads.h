/* Gives another library's threads the same count and the same cores as ours. */
#pragma once

#include "base/pool.h"
#include "base/topology.h"

/* Before the library loads: confines the process, and sets the counts that runtimes read. */
void gs_prepare_library_threads(const gs_topology *topology);

/* Also before the library loads: makes OpenMP pin its own threads. OpenMP pins the caller too, so
 * use this only for a library that starts no other threads: they would inherit the caller's
 * core. */
void gs_bind_openmp(const gs_topology *topology);

/* After the library's first call: pins each of its threads, and the caller, to a core. Returns
 * false, and changes nothing, unless the library keeps all its threads alive between calls. */
bool gs_pin_library_threads(const gs_topology *topology);

bool gs_caller_is_pinned(void);

/* The total time that this process's threads have been ready to run but without a core. */
double gs_threads_waited_us(void);

/* Lists this process's threads that are running or waiting for a core, besides the caller. */
int gs_find_ready_threads(gs_thread_place *out, int most);

enum { GS_MOST_LISTED_THREADS = 3 * GS_MAX_THREADS };

/* Gives the ids of this process's threads, and their count. */
int gs_list_threads(int tids[GS_MOST_LISTED_THREADS]);
