/* The workers that serve one device: which provider lives in which, and who may run now.
 *
 * The first worker opens the device, measures its peaks, and holds every provider that does not
 * ask for a worker of its own. Only the worker being called runs; the rest are stopped. A lost
 * worker is replaced when it is next needed. */
#pragma once

#include "hardware/parts.h"
#include "measure/muster.h"
#include "measure/process.h"

/* In place of a provider's slot: the device itself. */
enum { GS_DEVICE_SLOT = -1 };

/* However short --timeout is, anything but a launch may take this long. */
enum { GS_LEAST_SETUP_S = 10 };

typedef struct gs_member {
    char name[PATH_MAX]; /* As rows give it. */
    gs_provider_info info;
    gs_process *process;
    bool loaded; /* In that process as it last started. */
    int shards;
    int shadows; /* The slot whose sharded time this one's on a single device is for, or -1. */
} gs_member;

/* A crew's place among those of other devices. Zeroed where it is alone. */
typedef struct gs_seat {
    gs_hall *hall; /* Where its workers run, or NULL for processes of their own. */
    gs_muster *muster;
    int number;
    bool among_all; /* Even if it is the only one. */
} gs_seat;

/* One GPU that hangs in set-up must not hold the rest for as long as a compiler may take. */
gs_watch gs_seated_watch(gs_watch watch, gs_seat seat);

typedef struct gs_crew {
    const gs_backend *backend;
    gs_device_options options;
    gs_device_info device;
    gs_watch watch;
    gs_seat seat;
    gs_process processes[1 + GS_MAX_PROVIDERS];
    gs_member members[GS_MAX_PROVIDERS];
    int member_count;
    int listed_count;      /* Those that the user asked for, which come first. */
    const gs_part *listed; /* The device in a user's table, or NULL. */
                           /* The best seen so far. See peaks.h. */
    struct gs_known_peak {
        gs_peak peak;
        int64_t tried_ns; /* 0: never. */
    } tflops[GS_DTYPE_COUNT], gbps;
    /* See floor.h. */
    struct gs_known_floor {
        bool has_single, has_batched;
        double single_us, batched_us;
    } floors[GS_TIMER_COUNT];
} gs_crew;

/* Opens the device that options names, or with no kind the best one present. Call gs_crew_close
 * afterwards, whatever the status. */
gs_status gs_crew_open(gs_crew *crew, const gs_device_options *options, const gs_watch *watch,
                       gs_seat seat, gs_error *err);

/* False if a worker had to be killed. */
bool gs_crew_close(gs_crew *crew);

/* Gives the provider the next slot, without loading it. */
gs_status gs_crew_enlist(gs_crew *crew, const char *spec, gs_error *err);

/* If the device is sharded, gives the back end's own provider a second slot on one device. */
gs_status gs_crew_enlist_shadow(gs_crew *crew, gs_error *err);

/* Starts the slot's worker and loads its provider, as far as either is needed. */
gs_status gs_crew_ready(gs_crew *crew, int slot, gs_error *err);

/* Whether the worker that the provider was loaded in still lives. */
bool gs_crew_is_loaded(const gs_crew *crew, int slot);

/* gs_crew_ready, then the request. */
gs_status gs_crew_call(gs_crew *crew, int slot, gs_request *request, gs_reply *reply,
                       gs_error *err);
