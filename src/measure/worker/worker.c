#include "measure/worker/worker.h"

#include "measure/worker/proof.h"
#include "measure/worker/self_test.h"
#include "measure/worker/timing.h"
#include "measure/worker/tuning.h"
#include "measure/worker/vigil.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct slot {
    const gs_provider_entry *entry; /* NULL until it has opened. */
    void *state;
    char spec[PATH_MAX];
    gs_target target;
    gs_trial trial;
    gs_vigil vigil;
} slot;

typedef struct worker {
    gs_station station;
    gs_device_options options;
    slot slots[GS_MAX_PROVIDERS];
} worker;

static gs_status open_device(worker *self, const gs_request *request, gs_reply *reply) {
    gs_station *station = &self->station;
    self->options = request->open.options;
    station->backend = gs_find_backend(self->options.kind);
    station->is_library_worker = request->open.library_worker;
    /* Opening sets up what a hall's workers share. */
    static pthread_mutex_t door = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&door);
    gs_status status = station->backend->open(&self->options, station->is_library_worker,
                                              &station->device, &station->info, &reply->error);
    pthread_mutex_unlock(&door);
    reply->device = station->info;
    GS_TRY(status);
    const gs_kernel_runner *runner =
        station->backend->kernel_runner ? station->backend->kernel_runner(station->device) : NULL;
    station->checker = runner ? gs_device_checker(station->device, runner)
                              : gs_host_checker(gs_station_pool(station));
    return runner ? gs_test_device_checker(station, &reply->error) : GS_OK;
}

static gs_status load_provider(worker *self, slot *into, const char *spec, gs_reply *reply) {
    const gs_station *station = &self->station;
    const gs_provider_entry *entry = NULL;
    GS_FORMAT(into->spec, "%s", spec);
    into->target = (gs_target){
        .struct_size = sizeof(gs_target),
        .kind = station->backend->kind,
        .isa = self->options.isa,
        .context = station->backend->context(station->device),
        .ordinal = self->options.ordinal,
        .threads = station->info.threads,
    };
    GS_TRY(gs_find_provider(station->backend, into->spec, &entry, &into->target.argument,
                            &reply->error));
    reply->provider.struct_size = sizeof reply->provider;
    GS_TRY(entry->provider->open(&into->target, &reply->provider, &into->state, &reply->error));
    into->entry = entry;
    return GS_OK;
}

static gs_status time_empty(const gs_station *station, const gs_block *block, gs_reply *reply) {
    const gs_trial_request request = {
        .problem = gs_empty_case(), .cache = GS_CACHE_WARM, .shards = 1};
    const gs_block warmup = {GS_TIMER_HOST, block->samples, block->launches, false};
    gs_error *err = &reply->error;
    gs_trial trial;
    gs_status status = gs_trial_start(&trial, station, NULL, NULL, &request, err);
    if (status == GS_OK) status = gs_prove_before_timing(&trial, false, err);
    if (status == GS_OK) status = gs_trial_time(&trial, &warmup, &reply->timing, err);
    if (status == GS_OK) status = gs_trial_time(&trial, block, &reply->timing, err);
    gs_trial_release(&trial);
    return status;
}

static gs_status serve(worker *self, const gs_request *request, gs_reply *reply) {
    const gs_station *station = &self->station;
    slot *chosen = &self->slots[request->slot];
    gs_trial *trial = &chosen->trial;
    gs_error *err = &reply->error;
    gs_status status = GS_OK;
    if (request->operation == GS_OPEN_DEVICE) return open_device(self, request, reply);
    if (!station->device) return gs_fail(err, GS_DEVICE, "the device is not open");
    bool needs_trial = request->operation == GS_TIME || request->operation == GS_VERIFY ||
                       request->operation == GS_BEGIN_SOAK || request->operation == GS_KEEP_SOAKING;
    if (needs_trial && !trial->station)
        return gs_fail(err, GS_DEVICE, "the worker was lost while the device's peak was measured");
    switch (request->operation) {
    case GS_LOAD_PROVIDER:
        return load_provider(self, chosen, request->provider, reply);
    case GS_PREPARE:
        status = gs_trial_start(trial, station, chosen->entry, chosen->state, &request->trial, err);
        if (status == GS_OK) status = gs_pin_candidate(trial, request->trial.candidate, err);
        if (status == GS_OK && request->trial.candidate == GS_AUTOMATIC)
            status = gs_tune(trial, err);
        if (status == GS_OK) status = gs_prove_before_timing(trial, request->trial.unproved, err);
        reply->findings = trial->findings;
        break;
    case GS_LAUNCH_ONCE:
        status = gs_trial_start(trial, station, chosen->entry, chosen->state, &request->trial, err);
        if (status == GS_OK) status = gs_pin_candidate(trial, request->trial.candidate, err);
        if (status == GS_OK) status = gs_prove_one_launch(trial, err);
        reply->findings = trial->findings;
        break;
    case GS_TIME:
        return gs_trial_time(trial, &request->block, &reply->timing, err);
    case GS_VERIFY:
        status = gs_prove_after_timing(trial, err);
        reply->findings = trial->findings;
        break;
    case GS_BEGIN_SOAK:
        status = gs_vigil_begin(&chosen->vigil, trial, err);
        reply->findings = trial->findings;
        break;
    case GS_KEEP_SOAKING:
        return gs_vigil_keep(&chosen->vigil, request->soak.timer, request->soak.seconds,
                             &reply->tally, err);
    case GS_RELEASE:
        gs_vigil_end(&chosen->vigil);
        gs_trial_release(trial);
        break;
    case GS_PEAK_TFLOPS:
        station->backend->peak_tflops(station->device, request->peak.math, request->peak.seconds,
                                      &reply->peak);
        break;
    case GS_PEAK_GBPS:
        station->backend->peak_gbps(station->device, &reply->peak);
        break;
    case GS_REFERENCE:
        station->backend->reference(station->device, &reply->reference.time_us,
                                    &reply->reference.throttled_periods);
        break;
    case GS_TIME_EMPTY:
        return time_empty(station, &request->block, reply);
    case GS_OPEN_DEVICE:
        break;
    }
    return status;
}

static void answer_requests(worker *self, int socket) {
    for (;;) {
        gs_request request;
        ssize_t size = recv(socket, &request, sizeof request, 0);
        if (size < 0 && errno == EINTR) continue;
        if (size != sizeof request) return;
        gs_reply reply;
        memset(&reply, 0, sizeof reply);
        reply.error.status = serve(self, &request, &reply);
        if (send(socket, &reply, sizeof reply, MSG_NOSIGNAL) != sizeof reply) return;
    }
}

static void close_all(worker *self) {
    for (slot *each = self->slots; each < self->slots + GS_MAX_PROVIDERS; each++) {
        gs_vigil_end(&each->vigil);
        gs_trial_release(&each->trial);
        if (each->entry && each->entry->provider->close) each->entry->provider->close(each->state);
    }
    if (self->station.device) self->station.backend->close(self->station.device);
}

void gs_serve_supervisor(int socket, int pulse) {
    worker *self = calloc(1, sizeof *self);
    void *shared = mmap(NULL, sizeof(gs_pulse), PROT_READ | PROT_WRITE, MAP_SHARED, pulse, 0);
    close(pulse);
    if (self && shared != MAP_FAILED) {
        self->station.pulse = shared;
        answer_requests(self, socket);
        close_all(self);
    }
    if (shared != MAP_FAILED) munmap(shared, sizeof(gs_pulse));
    free(self);
    close(socket);
}

void gs_become_worker(void) {
    /* Should the supervisor have died already, the socket says so. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "gemmscope-work");
    /* A library that prints must not be stopped for writing to the terminal from the background. */
    signal(SIGTTOU, SIG_IGN);
    /* A scheduler signals every process of a job. Ending cleanly is up to the supervisor. */
    signal(SIGTERM, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    fcntl(GS_WORKER_SOCKET, F_SETFD, FD_CLOEXEC);
}

int gs_worker_main(void) {
    gs_become_worker();
    gs_serve_supervisor(GS_WORKER_SOCKET, GS_WORKER_PULSE);
    return 0;
}
