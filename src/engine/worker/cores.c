/* How many cores a provider on a CPU uses, and what they do. */
#include "engine/worker/verification.h"

#include <math.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

/* Afterwards the benchmark's CPU time and wall time are those of this span alone. */
static gs_status launch_for(gs_benchmark *bench, double launch_us, double span_us, gs_error *err) {
    gs_block block = {.timer = GS_TIMER_HOST,
                      .samples = 1,
                      .launches = (int)ceil(0.6 * span_us / fmax(launch_us, 0.01))};
    gs_block_times timing;
    bench->cpu_ns = bench->wall_ns = 0;
    while (bench->wall_ns < 1e3 * span_us)
        GS_TRY(gs_benchmark_time(bench, &block, &timing, err));
    return GS_OK;
}

static gs_status too_many_cores(double cores, int threads, gs_error *err) {
    return gs_fail(err, GS_WRONG, "it kept %.1f cores busy, where the run allows %d thread%s",
                   cores, threads, gs_plural(threads));
}

/* Other threads' CPU time is counted in scheduler ticks, so only a long span can show that a
 * provider uses too many cores. A span as long as the samples can show that it does not, which
 * keeps a sweep of brief cases quick. */
static gs_status check_cpu_time(gs_benchmark *bench, double launch_us, gs_error *err) {
    const double suspect = 1.05, certain = 1.08, shortest_us = 1000, longest_us = 250000;
    int threads = bench->worker->info.threads;
    if (bench->cpu_ns <= suspect * threads * bench->wall_ns) return GS_OK;
    double span_us = fmax(shortest_us, bench->wall_ns / 1e3);
    while (true) {
        GS_TRY(launch_for(bench, launch_us, fmin(span_us, longest_us), err));
        double cores = bench->cpu_ns / bench->wall_ns;
        if (cores <= certain * threads) return GS_OK;
        if (span_us >= longest_us) return too_many_cores(cores, threads, err);
        span_us *= 4;
    }
}

enum { MOST_CPUS = 8192, SURE_SIGHTINGS = 3 };

/* A thread that polls which CPUs the provider's threads are running on. */
typedef struct observer {
    const gs_worker_device *worker;
    double period_us;
    atomic_bool stop;
    int polls;
    uint8_t sightings[MOST_CPUS];
    int cpus_used; /* CPUs seen at least SURE_SIGHTINGS times. */
    int tids[GS_MAX_THREADS + 1], tid_count;
} observer;

static void note_sighting(observer *o, gs_thread_place place) {
    if (place.cpu < MOST_CPUS && o->sightings[place.cpu] < SURE_SIGHTINGS) {
        o->sightings[place.cpu]++;
        o->cpus_used += o->sightings[place.cpu] == SURE_SIGHTINGS;
    }
    for (int i = 0; i < o->tid_count; i++)
        if (o->tids[i] == place.tid) return;
    if (o->tid_count < (int)GS_COUNT(o->tids)) o->tids[o->tid_count++] = place.tid;
}

static void *observe(void *context) {
    observer *o = context;
    gs_thread_place places[GS_MAX_THREADS + 1];
    while (!atomic_load(&o->stop)) {
        int count = o->worker->backend->find_threads(o->worker->device, places, GS_COUNT(places));
        for (int i = 0; i < count; i++)
            note_sighting(o, places[i]);
        o->polls++;
        usleep((useconds_t)o->period_us);
    }
    return NULL;
}

/* Where other work shares the machine, two cores may give no more CPU time than one free core, and
 * still beat a provider that has to share its only one. So a provider is also wrong if it runs too
 * many threads on too many cores. That cannot happen to threads that keep the affinity they were
 * given. */
static gs_status check_placement(gs_benchmark *bench, double launch_us, gs_error *err) {
    enum {
        SPAN_US = 4000,
        POLLS_IN_SPAN = 32,
        LONGEST_PERIOD_US = 2000,
        FEWEST_POLLS = 16,
        FEWEST_POLLS_IF_BUSY = 160,
        MOST_SPANS = 32
    };
    const gs_worker_device *worker = bench->worker;
    int threads = worker->info.threads;
    if (!worker->backend->find_threads || threads >= sysconf(_SC_NPROCESSORS_ONLN)) return GS_OK;
    observer o = {.worker = worker,
                  .period_us = fmin(fmax(SPAN_US, launch_us) / POLLS_IN_SPAN, LONGEST_PERIOD_US)};
    int fewest_polls = FEWEST_POLLS;
    for (int span = 0; span < MOST_SPANS; span++) {
        double waited_us = worker->backend->waited_us(worker->device);
        pthread_t thread;
        atomic_store(&o.stop, false);
        int failure = pthread_create(&thread, NULL, observe, &o);
        if (failure) return gs_fail(err, GS_DEVICE, "cannot start a thread: %s", strerror(failure));
        gs_status status = launch_for(bench, launch_us, SPAN_US, err);
        atomic_store(&o.stop, true);
        pthread_join(thread, NULL);
        GS_TRY(status);
        if (o.cpus_used > threads && o.tid_count > threads)
            return too_many_cores(o.cpus_used, threads, err);
        /* While a provider waits for a core, all polls show the same moment of a launch. The waits
         * of threads that have ended are not counted, but they show as missing CPU time. */
        waited_us = worker->backend->waited_us(worker->device) - waited_us;
        if (waited_us > 0.4 * bench->wall_ns / 1e3 || bench->cpu_ns < 0.6 * bench->wall_ns)
            fewest_polls = FEWEST_POLLS_IF_BUSY;
        if (o.polls >= fewest_polls && o.tid_count <= threads) break;
    }
    return GS_OK;
}

gs_status gs_check_cores_used(gs_benchmark *bench, double launch_us, gs_error *err) {
    GS_TRY(check_cpu_time(bench, launch_us, err));
    return check_placement(bench, launch_us, err);
}

/* Counting costs time, above all in a virtual machine, so it has launches of its own. They last
 * many scheduler ticks, in which other threads' CPU time is counted. */
gs_status gs_count_cpu_events(gs_benchmark *bench, double launch_us, gs_error *err) {
    enum { SPAN_US = 40000 };
    if (bench->worker->info.threads == 0) return GS_OK;
    int64_t earlier = bench->launches;
    gs_event_counters *counters = gs_start_event_counters();
    gs_status status = launch_for(bench, launch_us, SPAN_US, err);
    gs_cpu_events *events = &bench->details.cpu;
    gs_stop_event_counters(counters, events->counts);
    for (int event = 0; event < GS_CPU_EVENTS; event++)
        events->counts[event] /= (double)(bench->launches - earlier);
    events->cores_busy = bench->cpu_ns / bench->wall_ns;
    return status;
}
