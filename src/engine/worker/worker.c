/* The worker process: the only place where devices and vendors' libraries are opened. */
#include "backend/python/python.h"
#include "engine/worker/soak_worker.h"
#include "engine/worker/verification.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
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
    gs_benchmark bench;
    gs_soak_worker soak;
} slot;

typedef struct worker_state {
    gs_worker_device worker;
    gs_device_options options;
    slot slots[GS_MAX_PROVIDERS];
} worker_state;

/* A scheduler signals every process of a job. Ending cleanly is up to the supervisor. */
static void ignore_interrupts(void) {
    signal(SIGTERM, SIG_IGN);
    signal(SIGINT, SIG_IGN);
}

static gs_status open_device(worker_state *self, const gs_request *request, gs_reply *reply) {
    gs_worker_device *worker = &self->worker;
    self->options = request->open.options;
    worker->backend = gs_find_backend(self->options.kind);
    worker->is_library_worker = request->open.library_worker;
    /* Opening sets up state that the threads of a shared worker process have in common. */
    static pthread_mutex_t open_lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&open_lock);
    gs_status status = worker->backend->open(&self->options, worker->is_library_worker,
                                             &worker->device, &worker->info, &reply->error);
    pthread_mutex_unlock(&open_lock);
    /* libtpu has now installed its own handler, which a thread that unblocks signals would run. */
    if (!self->options.in_process) ignore_interrupts();
    reply->device = worker->info;
    GS_TRY(status);
    const gs_kernel_runner *runner =
        worker->backend->kernel_runner ? worker->backend->kernel_runner(worker->device) : NULL;
    worker->checker = runner ? gs_device_checker(worker->device, runner)
                             : gs_host_checker(gs_worker_pool(worker));
    return runner ? gs_test_device_checker(worker, &reply->error) : GS_OK;
}

static gs_status load_provider(worker_state *self, slot *into, const char *spec, gs_reply *reply) {
    const gs_worker_device *worker = &self->worker;
    const gs_provider_entry *entry = NULL;
    GS_FORMAT(into->spec, "%s", spec);
    into->target = (gs_target){
        .struct_size = sizeof(gs_target),
        .kind = worker->backend->kind,
        .isa = self->options.isa,
        .context = worker->device,
        .ordinal = self->options.ordinal,
        .threads = worker->info.threads,
    };
    GS_TRY(gs_find_provider(worker->backend, into->spec, &entry, &into->target.argument,
                            &reply->error));
    reply->provider.struct_size = sizeof reply->provider;
    size_t libraries = gs_count_loaded_libraries();
    GS_TRY(entry->provider->open(&into->target, &reply->provider, &into->state, &reply->error));
    reply->checksum = gs_provider_checksum(entry, into->state, into->target.argument, libraries);
    reply->has_own_stream = gs_runs_in_python(entry) && gs_python_has_own_stream(into->state);
    into->entry = entry;
    return GS_OK;
}

static gs_status time_empty(const gs_worker_device *worker, const gs_block *block,
                            gs_reply *reply) {
    const gs_benchmark_request request = {
        .problem = gs_empty_case(), .cache = GS_CACHE_WARM, .shards = 1};
    const gs_block warmup = {GS_TIMER_HOST, block->samples, block->launches, false};
    gs_error *err = &reply->error;
    gs_benchmark bench;
    gs_status status = gs_benchmark_start(&bench, worker, NULL, NULL, &request, err);
    if (status == GS_OK) status = gs_check_before_timing(&bench, false, err);
    if (status == GS_OK) status = gs_benchmark_time(&bench, &warmup, &reply->timing, err);
    if (status == GS_OK) status = gs_benchmark_time(&bench, block, &reply->timing, err);
    gs_benchmark_release(&bench);
    return status;
}

static gs_status serve(worker_state *self, const gs_request *request, gs_reply *reply) {
    const gs_worker_device *worker = &self->worker;
    slot *chosen = &self->slots[request->slot];
    gs_benchmark *bench = &chosen->bench;
    gs_error *err = &reply->error;
    gs_status status = GS_OK;
    if (request->operation == GS_OPEN_DEVICE) return open_device(self, request, reply);
    if (!worker->device) return gs_fail(err, GS_DEVICE, "the device is not open");
    bool needs_benchmark = request->operation == GS_TIME || request->operation == GS_VERIFY ||
                           request->operation == GS_BEGIN_SOAK ||
                           request->operation == GS_CONTINUE_SOAK;
    if (needs_benchmark && !bench->worker)
        return gs_fail(err, GS_DEVICE, "the worker was lost while the device's peak was measured");
    switch (request->operation) {
    case GS_LOAD_PROVIDER:
        return load_provider(self, chosen, request->provider, reply);
    case GS_PREPARE:
        status =
            gs_benchmark_start(bench, worker, chosen->entry, chosen->state, &request->bench, err);
        if (status == GS_OK) status = gs_pin_candidate(bench, request->bench.candidate, err);
        if (status == GS_OK && request->bench.candidate == GS_AUTOMATIC)
            status = gs_tune(bench, &request->bench, err);
        if (status == GS_OK) status = gs_check_before_timing(bench, request->bench.unverified, err);
        break;
    case GS_LAUNCH_ONCE:
        status =
            gs_benchmark_start(bench, worker, chosen->entry, chosen->state, &request->bench, err);
        if (status == GS_OK) status = gs_pin_candidate(bench, request->bench.candidate, err);
        if (status == GS_OK) status = gs_check_one_launch(bench, err);
        break;
    case GS_CHECK:
        status =
            gs_benchmark_start(bench, worker, chosen->entry, chosen->state, &request->bench, err);
        if (status == GS_OK) status = gs_check_untimed(bench, &request->bench, err);
        break;
    case GS_TIME:
        GS_TRY(gs_benchmark_time(bench, &request->block, &reply->timing, err));
        return request->checked ? gs_check_latest_output(bench, err) : GS_OK;
    case GS_VERIFY:
        status = gs_check_after_timing(bench, &request->verify, err);
        break;
    case GS_BEGIN_SOAK:
        status = gs_soak_worker_begin(&chosen->soak, bench, err);
        break;
    case GS_CONTINUE_SOAK:
        return gs_soak_worker_run(&chosen->soak, request->soak.timer, request->soak.seconds,
                                  &reply->totals, err);
    case GS_READ_HEALTH:
        reply->health = worker->backend->read_health(worker->device);
        return GS_OK;
    case GS_RELEASE:
        gs_soak_worker_end(&chosen->soak);
        gs_benchmark_release(bench);
        return GS_OK;
    case GS_PEAK_TFLOPS:
        worker->backend->peak_tflops(worker->device, request->peak.math, request->peak.seconds,
                                     &reply->peak);
        return GS_OK;
    case GS_PEAK_GBPS:
        worker->backend->peak_gbps(worker->device, &reply->peak);
        return GS_OK;
    case GS_REFERENCE:
        worker->backend->reference(worker->device, &reply->reference.time_us,
                                   &reply->reference.throttled_periods);
        return GS_OK;
    case GS_TIME_EMPTY:
        return time_empty(worker, &request->block, reply);
    case GS_OPEN_DEVICE:
        return GS_OK;
    }
    reply->details = bench->details; /* They are sent with a failure too. */
    return status;
}

static void answer_requests(worker_state *self, int socket) {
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

static void close_all(worker_state *self) {
    for (slot *each = self->slots; each < self->slots + GS_MAX_PROVIDERS; each++) {
        gs_soak_worker_end(&each->soak);
        gs_benchmark_release(&each->bench);
        if (each->entry && each->entry->provider->close) each->entry->provider->close(each->state);
    }
    if (self->worker.device) self->worker.backend->close(self->worker.device);
}

static void serve_supervisor(int socket, int heartbeat) {
    worker_state *self = gs_allocate(1, sizeof *self);
    void *shared =
        mmap(NULL, sizeof(gs_heartbeat), PROT_READ | PROT_WRITE, MAP_SHARED, heartbeat, 0);
    close(heartbeat);
    if (shared != MAP_FAILED) {
        self->worker.heartbeat = shared;
        answer_requests(self, socket);
        close_all(self);
    }
    if (shared != MAP_FAILED) munmap(shared, sizeof(gs_heartbeat));
    free(self);
    close(socket);
}

struct gs_local_worker {
    worker_state state;
    gs_heartbeat heartbeat;
};

gs_local_worker *gs_start_local_worker(void) {
    gs_local_worker *local = gs_allocate(1, sizeof *local);
    local->state.worker.heartbeat = &local->heartbeat;
    return local;
}

void gs_call_local_worker(gs_local_worker *worker, const gs_request *request, gs_reply *reply) {
    memset(reply, 0, sizeof *reply);
    reply->error.status = serve(&worker->state, request, reply);
}

void gs_end_local_worker(gs_local_worker *worker) {
    close_all(&worker->state);
    free(worker);
}

static void become_worker(void) {
    /* If the supervisor has already died, the closed socket ends the worker. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "gemmscope-work");
    /* A library that prints must not be stopped for writing to the terminal from the background. */
    signal(SIGTTOU, SIG_IGN);
    ignore_interrupts();
    fcntl(GS_WORKER_SOCKET, F_SETFD, FD_CLOEXEC);
}

int gs_worker_main(void) {
    become_worker();
    serve_supervisor(GS_WORKER_SOCKET, GS_WORKER_HEARTBEAT);
    return 0;
}

/* Several devices' workers as threads of one process, since libtpu admits only one. */

typedef struct worker_thread {
    int socket, heartbeat;
} worker_thread;

static sem_t finished_threads;

static bool receive_worker_thread(worker_thread *out) {
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof *out)];
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    if (TEMP_FAILURE_RETRY(recvmsg(GS_WORKER_SOCKET, &message, MSG_CMSG_CLOEXEC)) <= 0)
        return false;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (!header || header->cmsg_len != CMSG_LEN(sizeof *out)) return false;
    memcpy(out, CMSG_DATA(header), sizeof *out);
    return true;
}

static void *run_worker_thread(void *argument) {
    worker_thread *self = argument;
    serve_supervisor(self->socket, self->heartbeat);
    free(self);
    sem_post(&finished_threads);
    return NULL;
}

static bool start_next_worker_thread(void) {
    worker_thread *next = malloc(sizeof *next);
    pthread_t thread;
    if (next && receive_worker_thread(next) &&
        pthread_create(&thread, NULL, run_worker_thread, next) == 0)
        return pthread_detach(thread) == 0;
    free(next);
    return false;
}

int gs_shared_process_main(void) {
    become_worker();
    close(GS_WORKER_HEARTBEAT);
    sem_init(&finished_threads, 0, 0);
    int worker_threads = 0;
    while (start_next_worker_thread())
        worker_threads++;
    close(GS_WORKER_SOCKET);
    for (; worker_threads > 0; worker_threads--)
        TEMP_FAILURE_RETRY(sem_wait(&finished_threads));
    return 0;
}
