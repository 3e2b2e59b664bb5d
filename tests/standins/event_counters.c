/* For LD_PRELOAD: hardware counters on a machine that has none. A process that has loaded a library
 * named "lib-delayed.so" counts three times as many events as any other. */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool has_delayed_library(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[4096];
    bool is_found = false;
    while (maps && fgets(line, sizeof line, maps))
        is_found |= strstr(line, "lib-delayed.so") != NULL;
    if (maps) fclose(maps);
    return is_found;
}

/* Only the process's first thread counts, so that the total does not depend on their number. */
static long open_counter(const struct perf_event_attr *what, long thread) {
    uint64_t count = what->config == PERF_COUNT_HW_CACHE_MISSES ? 1U << 24 : 1U << 30;
    uint64_t reading[] = {(int)thread == getpid() ? count * (has_delayed_library() ? 3 : 1) : 0, 1,
                          1};
    int file = memfd_create("counter", MFD_CLOEXEC);
    return pwrite(file, reading, sizeof reading, 0) == sizeof reading ? file : -1;
}

long syscall(long sysno, ...) {
    va_list args;
    va_start(args, sysno);
    void *first = va_arg(args, void *);
    long rest[5];
    for (int i = 0; i < 5; i++)
        rest[i] = va_arg(args, long);
    va_end(args);
    if (sysno == SYS_perf_event_open) return open_counter(first, rest[0]);
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return real(sysno, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}
