#include "measure/crew.h"

#include <math.h>
#include <string.h>

gs_watch gs_seated_watch(gs_watch watch, gs_seat seat) {
    if (seat.muster && !seat.hall)
        watch.setup_limit_s = fmax(GS_LEAST_SETUP_S, 5 * watch.launch_limit_s);
    return watch;
}

static gs_status call_alone(gs_crew *crew, gs_process *process, const gs_request *request,
                            gs_reply *reply, const gs_watch *watch, gs_error *err) {
    for (size_t i = 0; i < GS_COUNT(crew->processes); i++)
        if (&crew->processes[i] != process) gs_process_pause(&crew->processes[i]);
    return gs_process_call(process, request, reply, watch, err);
}

static gs_status start_worker(gs_crew *crew, gs_process *process, gs_error *err) {
    bool first = process == &crew->processes[0];
    gs_request request = {.operation = GS_OPEN_DEVICE, .open = {crew->options, !first}};
    gs_reply reply;
    for (gs_member *member = crew->members; member < crew->members + crew->member_count; member++)
        if (member->process == process) member->loaded = false;
    GS_TRY(gs_process_start(process, crew->seat.hall, err));
    gs_status status = call_alone(crew, process, &request, &reply, &crew->watch, err);
    if (status != GS_OK) {
        /* One broken device must not hide the others. */
        crew->device.device_count = reply.device.device_count;
        crew->device.gaps = reply.device.gaps;
        gs_process_end(process, &crew->watch);
        return status;
    }
    crew->device = reply.device;
    /* Every later worker gets the same count, even if a quota changes meanwhile. */
    crew->options.threads = reply.device.threads;
    return GS_OK;
}

static gs_status open_backend(gs_crew *crew, const gs_backend *backend, gs_error *err) {
    crew->backend = backend;
    GS_FORMAT(crew->options.kind, "%s", backend->kind);
    return start_worker(crew, &crew->processes[0], err);
}

gs_status gs_crew_open(gs_crew *crew, const gs_device_options *options, const gs_watch *watch,
                       gs_seat seat, gs_error *err) {
    *crew = (gs_crew){.options = *options, .watch = *watch, .seat = seat};
    if (options->kind[0]) return open_backend(crew, gs_find_backend(options->kind), err);
    gs_status status = gs_fail(err, GS_ABSENT, "there is no device");
    for (const gs_backend *const *backend = gs_backends;
         *backend && status == GS_ABSENT && crew->device.device_count == 0; backend++)
        status = open_backend(crew, *backend, err);
    return status;
}

bool gs_crew_close(gs_crew *crew) {
    bool ended = true;
    for (size_t i = 0; i < GS_COUNT(crew->processes); i++)
        ended &= gs_process_end(&crew->processes[i], &crew->watch);
    return ended;
}

gs_status gs_crew_enlist(gs_crew *crew, const char *spec, gs_error *err) {
    if (crew->member_count == GS_MAX_PROVIDERS)
        return gs_fail(err, GS_INVALID, "the limit is %d providers in a run", GS_MAX_PROVIDERS);
    const gs_provider_entry *entry = NULL;
    const char *argument = NULL;
    GS_TRY(gs_find_provider(crew->backend, spec, &entry, &argument, err));
    gs_member *member = &crew->members[crew->member_count];
    GS_FORMAT(member->name, "%s%s%s", entry->name, entry->name[0] && argument[0] ? ":" : "",
              argument);
    for (const gs_member *earlier = crew->members; earlier < member; earlier++)
        if (strcmp(earlier->name, member->name) == 0)
            return gs_fail(err, GS_INVALID, "provider %.200s is named twice", member->name);
    member->process = &crew->processes[entry->own_worker ? 1 + crew->member_count : 0];
    member->shards = crew->options.shards;
    member->shadows = -1;
    crew->listed_count = ++crew->member_count;
    return GS_OK;
}

gs_status gs_crew_enlist_shadow(gs_crew *crew, gs_error *err) {
    for (int slot = 0; slot < crew->listed_count && crew->options.shards > 1; slot++) {
        if (strcmp(crew->members[slot].name, crew->backend->providers[0].name) != 0) continue;
        if (crew->member_count == GS_MAX_PROVIDERS)
            return gs_fail(err, GS_INVALID, "with --shards the limit is %d providers",
                           GS_MAX_PROVIDERS - 1);
        gs_member *shadow = &crew->members[crew->member_count++];
        *shadow = crew->members[slot];
        shadow->loaded = false;
        shadow->shards = 1;
        shadow->shadows = slot;
    }
    return GS_OK;
}

bool gs_crew_is_loaded(const gs_crew *crew, int slot) {
    const gs_member *member = &crew->members[slot];
    return member->process->pid != 0 && member->loaded;
}

static gs_process *process_of(gs_crew *crew, int slot) {
    return slot == GS_DEVICE_SLOT ? &crew->processes[0] : crew->members[slot].process;
}

gs_status gs_crew_ready(gs_crew *crew, int slot, gs_error *err) {
    gs_process *process = process_of(crew, slot);
    if (process->pid == 0) GS_TRY(start_worker(crew, process, err));
    if (slot == GS_DEVICE_SLOT || gs_crew_is_loaded(crew, slot)) return GS_OK;

    gs_member *member = &crew->members[slot];
    gs_request request = {.operation = GS_LOAD_PROVIDER, .slot = slot};
    gs_reply reply;
    GS_FORMAT(request.provider, "%s", member->name);
    /* Loading compiles nothing, so a library that hangs in it need not be given as long. */
    gs_watch watch = crew->watch;
    watch.setup_limit_s = fmax(GS_LEAST_SETUP_S, watch.launch_limit_s);
    GS_TRY(call_alone(crew, process, &request, &reply, &watch, err));
    member->info = reply.provider;
    member->loaded = true;
    return GS_OK;
}

gs_status gs_crew_call(gs_crew *crew, int slot, gs_request *request, gs_reply *reply,
                       gs_error *err) {
    memset(reply, 0, sizeof *reply);
    GS_TRY(gs_crew_ready(crew, slot, err));
    request->slot = slot == GS_DEVICE_SLOT ? 0 : slot;
    return call_alone(crew, process_of(crew, slot), request, reply, &crew->watch, err);
}
