#include "formats/workload/call_times.h"

#include "model/case.h"

#include <stdlib.h>

enum { MOST_BINS = 4096 };

typedef struct gs_time_bin bin;

static int shortest_first(const void *a, const void *b) {
    return GS_ORDER(((const bin *)a)->time_us, ((const bin *)b)->time_us);
}

/* Any two neighbours that remain hold more than `most` calls, so at most half the bins remain. */
static void pool_neighbours(gs_call_times *times) {
    double most = 4 * times->calls / MOST_BINS;
    qsort(times->bins, times->count, sizeof *times->bins, shortest_first);
    bin *last = times->bins;
    for (const bin *next = last + 1; next < times->bins + times->count; next++) {
        if (last->calls + next->calls > most && last->time_us != next->time_us) {
            *++last = *next;
            continue;
        }
        last->calls += next->calls;
        last->time_us += (next->time_us - last->time_us) * next->calls / last->calls;
    }
    times->count = (size_t)(last + 1 - times->bins);
}

static void add_bin(gs_call_times *times, bin added) {
    if (times->count >= MOST_BINS) pool_neighbours(times);
    GS_PUSH(times->bins, times->capacity, times->count, added);
    times->calls += added.calls;
}

void gs_add_calls(gs_call_times *times, double time_us, double calls) {
    if (!(time_us >= 0 && time_us <= GS_LONGEST_RECORDED_US && calls > 0)) return;
    add_bin(times, (bin){time_us, calls});
    times->total_us += time_us * calls;
}

void gs_add_call_times(gs_call_times *to, const gs_call_times *from) {
    for (size_t i = 0; i < from->count; i++)
        add_bin(to, from->bins[i]);
    to->total_us += from->total_us;
    to->lacks_median |= from->lacks_median;
}

double gs_median_call_us(const gs_call_times *times) {
    if (times->count == 0 || times->lacks_median) return 0;
    qsort(times->bins, times->count, sizeof *times->bins, shortest_first);
    const bin *at = times->bins, *last = at + times->count - 1;
    double below = at->calls;
    while (2 * below < times->calls && at < last)
        below += (++at)->calls;
    return 2 * below == times->calls && at < last ? (at->time_us + at[1].time_us) / 2 : at->time_us;
}

void gs_call_times_free(gs_call_times *times) {
    free(times->bins);
    *times = (gs_call_times){0};
}
