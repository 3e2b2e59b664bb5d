#include "backend/cpu/event_counters.h"

#include "backend/cpu/library_threads.h"

#include <linux/perf_event.h>
#include <math.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

struct gs_event_counters {
    int threads;
    int descriptors[GS_MOST_LISTED_THREADS][GS_CPU_EVENTS];
};

/* With `inherit`, threads that start during a launch are counted too. */
static int open_counter(int event, int tid) {
    static const uint64_t configs[GS_CPU_EVENTS] = {
        PERF_COUNT_HW_CPU_CYCLES, PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CACHE_MISSES};
    struct perf_event_attr what = {.type = PERF_TYPE_HARDWARE,
                                   .size = sizeof what,
                                   .config = configs[event],
                                   .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED |
                                                  PERF_FORMAT_TOTAL_TIME_RUNNING,
                                   .inherit = 1,
                                   .exclude_kernel = 1,
                                   .exclude_hv = 1};
    return (int)syscall(SYS_perf_event_open, &what, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

gs_event_counters *gs_start_event_counters(void) {
    gs_event_counters *counters = gs_allocate(1, sizeof *counters);
    int tids[GS_MOST_LISTED_THREADS];
    counters->threads = gs_list_threads(tids);
    for (int i = 0; i < counters->threads; i++)
        for (int event = 0; event < GS_CPU_EVENTS; event++)
            counters->descriptors[i][event] = open_counter(event, tids[i]);
    return counters;
}

/* A counter that had to take turns with another user's has missed events. */
static double read_and_close(int descriptor) {
    struct {
        uint64_t count, enabled_ns, running_ns;
    } reading;
    if (descriptor < 0) return NAN;
    bool is_whole = read(descriptor, &reading, sizeof reading) == sizeof reading &&
                    (double)reading.running_ns >= 0.99 * (double)reading.enabled_ns;
    close(descriptor);
    return is_whole ? (double)reading.count : NAN;
}

void gs_stop_event_counters(gs_event_counters *counters, double counts[GS_CPU_EVENTS]) {
    for (int event = 0; event < GS_CPU_EVENTS; event++) {
        counts[event] = 0;
        for (int i = 0; i < counters->threads; i++)
            counts[event] += read_and_close(counters->descriptors[i][event]);
        /* Some hypervisors offer counters that never count. */
        if (counts[event] == 0) counts[event] = NAN;
    }
    free(counters);
}
