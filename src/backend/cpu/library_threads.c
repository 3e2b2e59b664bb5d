#include "backend/cpu/library_threads.h"

#include "base/pool.h"
#include "base/text.h"

#include <dirent.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void gs_prepare_library_threads(const gs_topology *topology) {
    static const char *const counts[] = {"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS",
                                         "BLIS_NUM_THREADS", "MKL_NUM_THREADS",
                                         "ARMPL_NUM_THREADS"};
    char count[16];
    GS_FORMAT(count, "%d", topology->threads);
    for (size_t i = 0; i < GS_COUNT(counts); i++)
        setenv(counts[i], count, 1);
    setenv("OMP_DYNAMIC", "false", 1);
    setenv("MKL_DYNAMIC", "false", 1);
    gs_confine_thread(0, topology->cpus, topology->threads);
}

void gs_bind_openmp(const gs_topology *topology) {
    char places[GS_MAX_THREADS * sizeof "{8191},"] = "";
    for (int i = 0; i < topology->threads; i++)
        gs_append(places, sizeof places, ",", "{%d}", topology->cpus[i]);
    setenv("OMP_PLACES", places, 1);
    setenv("OMP_PROC_BIND", "close", 1);
}

int gs_list_threads(int tids[GS_MOST_LISTED_THREADS]) {
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks) return 0;
    int count = 0;
    for (const struct dirent *task; count < GS_MOST_LISTED_THREADS && (task = readdir(tasks));)
        if (task->d_name[0] != '.') tids[count++] = (int)strtol(task->d_name, NULL, 10);
    closedir(tasks);
    return count;
}

typedef struct proc_line {
    char text[1024];
} proc_line;

/* "" if the thread has ended. */
static proc_line thread_file(int tid, const char *name) {
    proc_line out = {""};
    char path[64];
    GS_FORMAT(path, "/proc/self/task/%d/%s", tid, name);
    FILE *file = fopen(path, "re");
    if (file && !fgets(out.text, sizeof out.text, file)) out.text[0] = '\0';
    if (file) fclose(file);
    return out;
}

typedef struct thread_times {
    double ran_us, waited_us;
} thread_times;

static thread_times times_of(int tid) {
    proc_line line = thread_file(tid, "schedstat");
    char *rest = NULL;
    double ran_ns = strtod(line.text, &rest);
    return (thread_times){ran_ns / 1000, strtod(rest, NULL) / 1000};
}

double gs_threads_waited_us(void) {
    int tids[GS_MOST_LISTED_THREADS];
    double total = 0;
    for (int i = gs_list_threads(tids); i-- > 0;)
        total += times_of(tids[i]).waited_us;
    return total;
}

/* The CPU that the thread is on, or -1 unless the thread is ready to run. */
static int cpu_of(int tid) {
    enum { STATE_FIELD = 3, CPU_FIELD = 39 }; /* As proc(5) numbers them. */
    proc_line line = thread_file(tid, "stat");
    const char *field = strrchr(line.text, ')'); /* The name before it may have spaces. */
    if (!field || strncmp(field, ") R", 3) != 0) return -1;
    for (int i = STATE_FIELD; i <= CPU_FIELD && field; i++)
        field = strchr(field + 1, ' ');
    return field ? (int)strtol(field, NULL, 10) : -1;
}

int gs_find_ready_threads(gs_thread_place *out, int most) {
    int tids[GS_MOST_LISTED_THREADS];
    int found = 0;
    for (int i = gs_list_threads(tids); i-- > 0 && found < most;) {
        int cpu = tids[i] == gettid() ? -1 : cpu_of(tids[i]);
        if (cpu >= 0) out[found++] = (gs_thread_place){tids[i], cpu};
    }
    return found;
}

bool gs_caller_is_pinned(void) {
    cpu_set_t sets[8];
    return sched_getaffinity(0, sizeof sets, sets) == 0 && CPU_COUNT_S(sizeof sets, sets) == 1;
}

bool gs_pin_library_threads(const gs_topology *topology) {
    enum { WORKED_US = 1000 }; /* A logger or a watchdog has run for far less. */
    int tids[GS_MOST_LISTED_THREADS];
    int count = gs_list_threads(tids);
    int workers = 0;
    for (int i = 0; i < count; i++)
        if (tids[i] != getpid() && times_of(tids[i]).ran_us >= WORKED_US &&
            strcmp(thread_file(tids[i], "comm").text, GS_POOL_THREAD_NAME "\n") != 0)
            tids[workers++] = tids[i];
    if (workers != topology->threads - 1) return false;
    for (int i = 0; i < workers; i++)
        gs_confine_thread(tids[i], &topology->cpus[i + 1], 1);
    return gs_confine_thread(0, topology->cpus, 1);
}
