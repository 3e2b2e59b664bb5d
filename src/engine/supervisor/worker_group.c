#include "engine/supervisor/worker_group.h"

#include "backend/loader.h"
#include "backend/python/python.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

gs_watchdog gs_watchdog_among_devices(gs_watchdog watchdog, gs_barrier_slot barrier_slot) {
    if (barrier_slot.barrier && !barrier_slot.shared_process)
        watchdog.setup_limit_s = fmax(GS_LEAST_SETUP_S, 5 * watchdog.launch_limit_s);
    return watchdog;
}

static gs_status call_alone(gs_worker_group *workers, gs_process *process,
                            const gs_request *request, gs_reply *reply, const gs_watchdog *watchdog,
                            gs_error *err) {
    if (workers->local) {
        gs_call_local_worker(workers->local, request, reply);
        if (reply->error.status != GS_OK) *err = reply->error;
        return reply->error.status;
    }
    for (size_t i = 0; i < GS_COUNT(workers->processes); i++)
        if (&workers->processes[i] != process) gs_process_pause(&workers->processes[i]);
    return gs_process_call(process, request, reply, watchdog, err);
}

/* A slow start is explained to the user after --timeout, clamped to these two times. A runtime that
 * has not started by START_LIMIT_S is waiting for something that will not come. */
enum { EARLIEST_NOTICE_S = 3, LATEST_NOTICE_S = 30, START_LIMIT_S = 300 };

typedef struct startup {
    const gs_worker_group *workers;
    int64_t began_ns;
    double limit_s;
    bool explained;
} startup;

static bool explain_slow_start(void *context) {
    startup *start = context;
    const gs_worker_group *workers = start->workers;
    double waited_s = gs_seconds_since(start->began_ns);
    double notice_s =
        fmin(LATEST_NOTICE_S, fmax(EARLIEST_NOTICE_S, workers->watchdog.launch_limit_s));
    if (!start->explained && waited_s >= notice_s) {
        const gs_runtime *runtime = workers->backend->runtime;
        gs_warn_with_advice(&workers->watchdog, runtime->if_slow,
                            "%s is still starting after %.0f s, and is given %.0f s", runtime->name,
                            waited_s, start->limit_s);
        start->explained = true;
    }
    return gs_keeps_going(&workers->watchdog);
}

static gs_status open_device(gs_worker_group *workers, gs_process *process, gs_reply *reply,
                             gs_error *err) {
    bool first = process == &workers->processes[0] && !workers->local;
    const gs_request request = {.operation = GS_OPEN_DEVICE, .open = {workers->options, !first}};
    const gs_runtime *runtime = workers->backend->runtime;
    gs_watchdog watchdog = workers->watchdog;
    if (!runtime) return call_alone(workers, process, &request, reply, &watchdog, err);
    watchdog.setup_limit_s =
        fmin(watchdog.setup_limit_s, fmax(START_LIMIT_S, watchdog.launch_limit_s));
    /* The devices of a host start together, so only the first warns. */
    startup start = {workers, gs_now_ns(), watchdog.setup_limit_s,
                     workers->barrier_slot.number > 0};
    watchdog.keep_going = explain_slow_start;
    watchdog.context = &start;
    gs_status status = call_alone(workers, process, &request, reply, &watchdog, err);
    if (status != GS_DEVICE || reply->error.status != GS_OK) return status;
    bool hung = gs_seconds_since(start.began_ns) >= start.limit_s;
    const char *advice = hung ? runtime->if_slow : runtime->if_lost;
    gs_add_context(err, "%s did not start", runtime->name);
    if (advice) gs_append(err->text, sizeof err->text, ". ", "%s", advice);
    return status;
}

static gs_status start_worker(gs_worker_group *workers, gs_process *process, gs_error *err) {
    const gs_runtime *runtime = workers->backend->runtime;
    /* After an interrupt, the user should not have to wait for another start and shutdown. */
    if (runtime && !gs_keeps_going(&workers->watchdog))
        return gs_fail(err, GS_INTERRUPTED, "interrupted");
    gs_process_end(process,
                   &workers->watchdog); /* The worker before it may still hold the device. */
    gs_reply reply;
    const char *library_folder = "";
    bool is_python = false;
    for (gs_provider_slot *provider = workers->providers;
         provider < workers->providers + workers->provider_count; provider++) {
        if (provider->process != process) continue;
        provider->loaded = false;
        library_folder = provider->library_folder;
        is_python = provider->is_python;
    }
    char **environment = gs_worker_environment(library_folder, workers->options.keep_logs);
    gs_status status = is_python ? gs_process_start_python(process, environment, err)
                                 : gs_process_start(process, workers->barrier_slot.shared_process,
                                                    runtime, environment, err);
    free(environment);
    GS_TRY(status);
    status = open_device(workers, process, &reply, err);
    if (status == GS_DEVICE && is_python && reply.error.status == GS_OK)
        gs_add_context(err, "the interpreter did not become a worker");
    if (status != GS_OK) {
        /* One broken device must not hide the others. An interpreter may not have counted them. */
        if (!is_python) {
            workers->device.device_count = reply.device.device_count;
            workers->device.gaps = reply.device.gaps;
        }
        gs_process_end(process, &workers->watchdog);
        return status;
    }
    workers->device = reply.device;
    /* Every later worker gets the same count, even if a quota changes meanwhile. */
    workers->options.threads = reply.device.threads;
    return GS_OK;
}

static gs_status open_backend(gs_worker_group *workers, const gs_backend *backend, gs_error *err) {
    workers->backend = backend;
    GS_FORMAT(workers->options.kind, "%s", backend->kind);
    if (!workers->options.in_process) return start_worker(workers, &workers->processes[0], err);
    if (workers->local) gs_end_local_worker(workers->local);
    workers->local = gs_start_local_worker();
    gs_reply reply;
    gs_status status = open_device(workers, &workers->processes[0], &reply, err);
    workers->device = reply.device;
    return status;
}

gs_status gs_worker_group_open(gs_worker_group *workers, const gs_device_options *options,
                               const gs_watchdog *watchdog, gs_barrier_slot barrier_slot,
                               gs_error *err) {
    *workers =
        (gs_worker_group){.options = *options, .watchdog = *watchdog, .barrier_slot = barrier_slot};
    if (options->kind[0]) return open_backend(workers, gs_find_backend(options->kind), err);
    gs_status status = gs_fail(err, GS_ABSENT, "there is no device");
    for (const gs_backend *const *backend = gs_backends;
         *backend && status == GS_ABSENT && workers->device.device_count == 0; backend++)
        status = open_backend(workers, *backend, err);
    return status;
}

bool gs_worker_group_close(gs_worker_group *workers) {
    bool ended = true;
    if (workers->local) gs_end_local_worker(workers->local);
    workers->local = NULL;
    for (size_t i = 0; i < GS_COUNT(workers->processes); i++)
        ended &= gs_process_end(&workers->processes[i], &workers->watchdog);
    return ended;
}

gs_status gs_add_provider(gs_worker_group *workers, const char *spec, gs_error *err) {
    if (workers->provider_count == GS_MAX_PROVIDERS)
        return gs_fail(err, GS_INVALID, "the limit is %d providers in a run", GS_MAX_PROVIDERS);
    const gs_provider_entry *entry = NULL;
    const char *argument = NULL;
    GS_TRY(gs_find_provider(workers->backend, spec, &entry, &argument, err));
    gs_provider_slot *provider = &workers->providers[workers->provider_count];
    bool has_path = gs_has_library_path(entry, argument);
    const char *separator = has_path ? "@" : entry->argument ? ":" : "";
    GS_FORMAT(provider->name, "%s%s%s", entry->name, separator, argument);
    if (has_path &&
        workers->backend->locate_library(entry, argument, provider->library_folder, err) != GS_OK) {
        gs_add_context(err, "cannot use provider %.200s", provider->name);
        return err->status;
    }
    for (const gs_provider_slot *earlier = workers->providers; earlier < provider; earlier++)
        if (strcmp(earlier->name, provider->name) == 0)
            return gs_fail(err, GS_INVALID, "provider %.200s is named twice", provider->name);
    provider->process = &workers->processes[entry->own_worker ? 1 + workers->provider_count : 0];
    provider->is_python = gs_runs_in_python(entry);
    provider->is_users = entry->argument || entry == workers->backend->library;
    if (provider->is_python && workers->local)
        return gs_fail(err, GS_INVALID, "--in-process: %.200s needs a Python interpreter's process",
                       provider->name);
    provider->shards = workers->options.shards;
    provider->baseline_for = -1;
    workers->listed_count = ++workers->provider_count;
    return GS_OK;
}

gs_status gs_try_provider(gs_worker_group *workers, const char *spec, gs_error *err) {
    GS_TRY(gs_add_provider(workers, spec, err));
    int slot = workers->provider_count - 1;
    gs_status status = gs_load_slot(workers, slot, err);
    if (status == GS_OK) return GS_OK;
    gs_provider_slot *provider = &workers->providers[slot];
    if (provider->process != &workers->processes[0])
        gs_process_end(provider->process, &workers->watchdog);
    memset(provider, 0, sizeof *provider);
    workers->listed_count = workers->provider_count = slot;
    return status;
}

gs_status gs_add_unsharded_baseline(gs_worker_group *workers, gs_error *err) {
    for (int slot = 0; slot < workers->listed_count && workers->options.shards > 1; slot++) {
        if (strcmp(workers->providers[slot].name, workers->backend->providers[0].name) != 0)
            continue;
        if (workers->provider_count == GS_MAX_PROVIDERS)
            return gs_fail(err, GS_INVALID, "with --shards the limit is %d providers",
                           GS_MAX_PROVIDERS - 1);
        gs_provider_slot *baseline = &workers->providers[workers->provider_count++];
        *baseline = workers->providers[slot];
        baseline->loaded = false;
        baseline->shards = 1;
        baseline->baseline_for = slot;
    }
    return GS_OK;
}

bool gs_provider_is_loaded(const gs_worker_group *workers, int slot) {
    const gs_provider_slot *provider = &workers->providers[slot];
    return (provider->process->pid != 0 || workers->local) && provider->loaded;
}

static gs_process *process_of(gs_worker_group *workers, int slot) {
    return slot == GS_DEVICE_SLOT ? &workers->processes[0] : workers->providers[slot].process;
}

gs_status gs_load_slot(gs_worker_group *workers, int slot, gs_error *err) {
    gs_process *process = process_of(workers, slot);
    if (process->pid == 0 && !workers->local) GS_TRY(start_worker(workers, process, err));
    if (slot == GS_DEVICE_SLOT || gs_provider_is_loaded(workers, slot)) return GS_OK;

    gs_provider_slot *provider = &workers->providers[slot];
    gs_request request = {.operation = GS_LOAD_PROVIDER, .slot = slot};
    gs_reply reply;
    GS_FORMAT(request.provider, "%s", provider->name);
    /* Loading compiles nothing, so a library that hangs in it need not be given as long.
     * Python reads thousands of files, and a module may build a kernel as it is imported. */
    gs_watchdog watchdog = workers->watchdog;
    watchdog.setup_limit_s =
        fmax(GS_LEAST_SETUP_S, watchdog.launch_limit_s * (provider->is_python ? 10 : 1));
    GS_TRY(call_alone(workers, process, &request, &reply, &watchdog, err));
    provider->info = reply.provider;
    provider->checksum = reply.checksum;
    provider->has_own_stream = reply.has_own_stream;
    provider->loaded = true;
    return GS_OK;
}

gs_status gs_load_providers(gs_worker_group *workers, gs_error *err) {
    for (int slot = 0; slot < workers->provider_count; slot++) {
        const gs_provider_slot *provider = &workers->providers[slot];
        gs_status status = gs_load_slot(workers, slot, err);
        if (status != GS_OK && status != GS_INTERRUPTED)
            gs_add_context(err, "cannot use provider %.200s", provider->name);
        GS_TRY(status);
        if (workers->options.isa[0] && !provider->info.isa[0])
            gs_warn_with_advice(&workers->watchdog, NULL,
                                "--isa does not apply to %s, which chooses its own instructions",
                                provider->name);
    }
    return GS_OK;
}

gs_status gs_worker_group_call(gs_worker_group *workers, int slot, gs_request *request,
                               gs_reply *reply, gs_error *err) {
    memset(reply, 0, sizeof *reply);
    GS_TRY(gs_load_slot(workers, slot, err));
    request->slot = slot == GS_DEVICE_SLOT ? 0 : slot;
    return call_alone(workers, process_of(workers, slot), request, reply, &workers->watchdog, err);
}
