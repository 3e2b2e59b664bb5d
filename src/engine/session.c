#include "engine/session.h"

#include "base/launcher.h"

#include <stdlib.h>
#include <string.h>

/* The devices of one kind. */
typedef struct gs_device_list {
    const gs_backend *backend;
    int count;
    int ordinals[GS_MAX_DEVICES];
} gs_device_list;

/* Lists the devices of the kind that options names, or else of the best kind present. No device is
 * used, so a broken one is counted too. */
static gs_status list_devices(const gs_device_options *options, const gs_watchdog *watchdog,
                              gs_device_list *out, gs_error *err) {
    gs_worker_group *workers = gs_allocate(1, sizeof *workers);
    gs_device_options counting = *options;
    counting.ordinal = GS_COUNT_DEVICES_ORDINAL;
    counting.numbered = true;
    counting.local = false;
    counting.shards = 1;
    counting.cores[0] = '\0';
    gs_status status =
        gs_worker_group_open(workers, &counting, watchdog, (gs_barrier_slot){0}, err);
    int found = workers->device.device_count;
    *out = (gs_device_list){.backend = workers->backend};
    for (int i = 0; i < gs_min(found, GS_MAX_DEVICES); i++)
        if (!(workers->device.gaps >> i & 1)) out->ordinals[out->count++] = i;
    gs_worker_group_close(workers);
    free(workers);
    if (found > GS_MAX_DEVICES)
        return gs_fail(err, GS_INVALID, "there are %d devices, and the limit is %d", found,
                       GS_MAX_DEVICES);
    if (found > 0) return GS_OK;
    return status != GS_OK ? status
                           : gs_fail(err, GS_ABSENT, "the number of these devices cannot be found");
}

static void run_task(gs_device_context *dev, gs_device_task_fn *task, void *context) {
    if (dev->lost.status == GS_OK) task(dev, context);
    gs_load_barrier_leave(dev->workers.barrier_slot.barrier, dev->number);
}

/* The thread must last as long as the device set: a worker dies with the thread that started it. */
static void *run_device_thread(void *argument) {
    gs_device_context *dev = argument;
    gs_device_set *devices = dev->devices;
    pthread_mutex_lock(&devices->lock);
    for (int round = 0;; round++) {
        while (devices->round == round)
            pthread_cond_wait(&devices->changed, &devices->lock);
        if (!devices->task) break;
        pthread_mutex_unlock(&devices->lock);
        run_task(dev, devices->task, devices->context);
        pthread_mutex_lock(&devices->lock);
        devices->working--;
        pthread_cond_broadcast(&devices->changed);
    }
    pthread_mutex_unlock(&devices->lock);
    return NULL;
}

static void dispatch_task(gs_device_set *devices, gs_device_task_fn *task, void *context) {
    enum { TICK_NS = 200000000, SECOND_NS = 1000000000 };
    pthread_mutex_lock(&devices->lock);
    devices->task = task;
    devices->context = context;
    devices->working = task ? devices->threads : 0;
    devices->round++;
    pthread_cond_broadcast(&devices->changed);
    while (devices->working > 0) {
        int64_t until_ns = gs_now_ns() + TICK_NS;
        pthread_cond_clockwait(&devices->changed, &devices->lock, CLOCK_MONOTONIC,
                               &(struct timespec){until_ns / SECOND_NS, until_ns % SECOND_NS});
        devices->watchdog.keep_going(devices->watchdog.context);
    }
    pthread_mutex_unlock(&devices->lock);
}

void gs_run_on_each_device(gs_device_set *devices, gs_device_task_fn *task, void *context) {
    if (devices->count == 1) {
        run_task(devices->contexts, task, context);
        return;
    }
    gs_load_barrier_expect(&devices->barrier, UINT64_MAX >> (GS_MAX_DEVICES - devices->count));
    dispatch_task(devices, task, context);
}

static void mark_lost(gs_device_context *dev, const gs_error *why) {
    const gs_device_options *options = &dev->workers.options;
    dev->lost = *why;
    GS_FORMAT(dev->workers.device.id, "%s:%d", options->kind[0] ? options->kind : "all",
              options->ordinal);
}

static void open_device_context(gs_device_context *dev, void *context) {
    (void)context;
    gs_worker_group *workers = &dev->workers;
    const gs_device_options options = workers->options;
    const gs_watchdog watchdog =
        gs_watchdog_among_devices(workers->watchdog, workers->barrier_slot);
    gs_error err;
    if (gs_worker_group_open(workers, &options, &watchdog, workers->barrier_slot, &err) != GS_OK)
        mark_lost(dev, &err);
}

static void assign_device(gs_device_set *devices, const gs_device_list *device_list,
                          gs_device_context *dev) {
    gs_worker_group *workers = &dev->workers;
    workers->backend = device_list->backend;
    GS_FORMAT(workers->options.kind, "%s", device_list->backend->kind);
    workers->options.ordinal = device_list->ordinals[dev->number];
    workers->options.numbered = true;
    workers->options.neighbours = devices->count - 1;
    workers->barrier_slot = (gs_barrier_slot){.number = dev->number, .all_devices = true};
    if (devices->count == 1) return;
    workers->barrier_slot.barrier = &devices->barrier;
    if (device_list->backend->one_process)
        workers->barrier_slot.shared_process = &devices->shared_process;
}

/* Opens all devices of the list at once or, if the list is NULL, the one that options names. */
static gs_status open_devices(gs_device_set *devices, const gs_device_options *options,
                              const gs_device_list *device_list, const gs_session_request *request,
                              gs_error *err) {
    int count = device_list && device_list->count > 1 ? device_list->count : 1;
    *devices = (gs_device_set){
        .contexts = gs_allocate((size_t)count, sizeof *devices->contexts),
        .watchdog = request->watchdog,
        .shared_process = {.lock = PTHREAD_MUTEX_INITIALIZER},
        .barrier = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER};
    devices->count = count;
    for (gs_device_context *dev = devices->contexts; dev < devices->contexts + count; dev++) {
        dev->devices = devices;
        dev->number = (int)(dev - devices->contexts);
        dev->workers.options = *options;
        dev->workers.watchdog = request->watchdog;
        if (device_list) assign_device(devices, device_list, dev);
        if (count == 1) break;
        dev->workers.watchdog.keep_going = request->quiet_keep_going;
        int failure = pthread_create(&dev->thread, NULL, run_device_thread, dev);
        if (failure) return gs_fail(err, GS_DEVICE, "cannot start a thread: %s", strerror(failure));
        devices->threads++;
    }
    gs_run_on_each_device(devices, open_device_context, NULL);
    return GS_OK;
}

gs_device_context *gs_first_working_device(const gs_device_set *devices) {
    for (int i = 0; i < devices->count; i++)
        if (devices->contexts[i].lost.status == GS_OK) return &devices->contexts[i];
    return NULL;
}

int gs_count_working_devices(const gs_device_set *devices) {
    int present = 0;
    for (int i = 0; i < devices->count; i++)
        present += devices->contexts[i].lost.status == GS_OK;
    return present;
}

void gs_device_set_close(gs_device_set *devices) {
    for (int i = 0; i < devices->count; i++)
        gs_worker_group_close(&devices->contexts[i].workers);
    gs_process_end(&devices->shared_process.host, &devices->watchdog);
    if (devices->threads > 0) dispatch_task(devices, NULL, NULL);
    for (int i = 0; i < devices->threads; i++)
        pthread_join(devices->contexts[i].thread, NULL);
    free(devices->contexts);
    devices->contexts = NULL;
    devices->count = devices->threads = 0;
}

/* A launcher that gives each rank a GPU of its own hides the others, so that each is cuda:0. */
static bool was_given_one_gpu(const gs_device_list *device_list) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    return device_list->count == 1 && strcmp(device_list->backend->kind, "cuda") == 0 && visible &&
           !strchr(visible, ',');
}

static gs_status choose_local(const gs_device_list *device_list, gs_device_options *device,
                              gs_error *err) {
    int64_t local_rank = gs_max(0, gs_own_rank().local_rank);
    if (local_rank > 0 && strcmp(device_list->backend->kind, "tpu") == 0)
        return gs_fail(
            err, GS_INVALID,
            "libtpu admits one process on a host: start one rank there, with --device all");
    GS_FORMAT(device->kind, "%s", device_list->backend->kind);
    device->numbered = device->local = true;
    device->ordinal = was_given_one_gpu(device_list) ? 0 : (int)local_rank;
    return GS_OK;
}

/* Bad usage and interrupts are not a device's fault, and end the run on all devices. */
static bool is_devices_fault(gs_status status) {
    return status != GS_OK && status != GS_INVALID && status != GS_IO && status != GS_INTERRUPTED;
}

static gs_status check_losses(const gs_session *session, gs_error *err) {
    const gs_device_set *devices = &session->devices;
    for (int i = 0; i < devices->count; i++) {
        *err = devices->contexts[i].lost;
        if (err->status != GS_OK && !is_devices_fault(err->status)) return err->status;
    }
    if (gs_first_working_device(devices) || session->may_lose_all) return GS_OK;
    *err = devices->contexts->lost;
    return err->status;
}

gs_status gs_session_open(gs_session *session, const gs_session_request *request, gs_error *err) {
    gs_device_options device = request->device;
    gs_device_list device_list = {0};
    gs_status counted = GS_OK;
    if (request->all_devices || request->local_device || request->counts_devices)
        counted = list_devices(&device, &request->watchdog, &device_list, err);
    if (is_devices_fault(counted) && session->may_lose_all) {
        /* The session gets one device, which is lost for that reason. */
        gs_device_context *dev = session->devices.contexts = gs_allocate(1, sizeof *dev);
        session->devices.count = 1;
        dev->workers.options = device;
        mark_lost(dev, err);
        return GS_OK;
    }
    GS_TRY(counted);
    session->devices_found = device_list.count;
    if (request->local_device) GS_TRY(choose_local(&device_list, &device, err));
    GS_TRY(open_devices(&session->devices, &device, request->all_devices ? &device_list : NULL,
                        request, err));
    return check_losses(session, err);
}

static void load_providers(gs_device_context *dev, void *context) {
    (void)context;
    gs_error err;
    if (gs_load_providers(&dev->workers, &err) == GS_OK) return;
    dev->lost = err;
    dev->workers.listed_count = 0;
}

gs_status gs_session_load_providers(gs_session *session, gs_error *err) {
    gs_run_on_each_device(&session->devices, load_providers, NULL);
    return check_losses(session, err);
}
