/* The workers that serve one device: which provider lives in which, and who may run now.
 *
 * The first worker opens the device, measures its peaks, and holds every provider that does not
 * ask for a worker of its own. Only the worker being called runs; the rest are stopped. A lost
 * worker is replaced when it is next needed. */
#pragma once

#include "engine/supervisor/load_barrier.h"
#include "engine/supervisor/process.h"
#include "model/devices/device_spec.h"

/* In place of a provider's slot: the device itself. */
enum { GS_DEVICE_SLOT = -1 };

/* However short --timeout is, anything but a launch may take this long. */
enum { GS_LEAST_SETUP_S = 10 };

typedef struct gs_provider_slot {
    char name[PATH_MAX];           /* As rows give it. */
    char library_folder[PATH_MAX]; /* Where its worker's loader looks first, or "". */
    gs_provider_info info;
    gs_library_checksum checksum;
    gs_process *process;
    bool is_python;
    bool is_users;       /* The user gave its code, so nobody may have tested it yet. */
    bool has_own_stream; /* Only the trace and host timers see its work. */
    bool loaded;         /* In the process, since it last started. */
    int shards;
    int baseline_for;   /* For an unsharded baseline, the slot that it is compared with; else -1. */
    double shrinking_s; /* Spent so far on looking for the smallest shapes that it gets wrong. */
} gs_provider_slot;

/* A worker group's place among the groups of other devices. Zeroed if the device is alone. */
typedef struct gs_barrier_slot {
    /* Where the workers run; NULL for processes of their own. */
    gs_shared_worker_process *shared_process;
    gs_load_barrier *barrier;
    int number;
    bool all_devices; /* All devices were asked for, even if there is only one. */
} gs_barrier_slot;

/* Shortens the limit for set-up when devices wait for each other: one GPU that hangs in set-up must
 * not hold up the others for as long as a compiler may take. */
gs_watchdog gs_watchdog_among_devices(gs_watchdog watchdog, gs_barrier_slot barrier_slot);

typedef struct gs_worker_group {
    const gs_backend *backend;
    gs_device_options options;
    gs_device_info device;
    gs_watchdog watchdog;
    gs_barrier_slot barrier_slot;
    gs_process processes[1 + GS_MAX_PROVIDERS];
    gs_local_worker *local; /* With in_process, it stands in for all of those. */
    gs_provider_slot providers[GS_MAX_PROVIDERS];
    int provider_count;
    int listed_count;                /* The providers that the user asked for, which come first. */
    const gs_device_spec *user_spec; /* The device in a user's table, or NULL. */
    double busy_s;                   /* How long the device has worked since it last rested. */
    struct gs_known_peak {
        gs_peak peak;
        int64_t tried_ns; /* 0: never. */
    } tflops[GS_DTYPE_COUNT], gbps;
    struct gs_known_floor {
        bool has_single, has_batched;
        double single_us, batched_us;
    } floors[GS_TIMER_COUNT];
} gs_worker_group;

/* Opens the device that options names, or with no kind the best one present. Call
 * gs_worker_group_close afterwards, whatever the status. */
gs_status gs_worker_group_open(gs_worker_group *workers, const gs_device_options *options,
                               const gs_watchdog *watchdog, gs_barrier_slot barrier_slot,
                               gs_error *err);

/* False if a worker had to be killed. */
bool gs_worker_group_close(gs_worker_group *workers);

/* Gives the provider the next slot, without loading it. */
gs_status gs_add_provider(gs_worker_group *workers, const char *spec, gs_error *err);

/* Adds and loads a provider. If it cannot be had, the slot is given up again. */
gs_status gs_try_provider(gs_worker_group *workers, const char *spec, gs_error *err);

/* If the device is sharded, gives the back end's own provider a second slot on one device. */
gs_status gs_add_unsharded_baseline(gs_worker_group *workers, gs_error *err);

/* Starts the slot's worker and loads its provider, as far as either is needed. */
gs_status gs_load_slot(gs_worker_group *workers, int slot, gs_error *err);

/* Loads every provider that was added. */
gs_status gs_load_providers(gs_worker_group *workers, gs_error *err);

/* Whether the worker that the provider was loaded in still lives. */
bool gs_provider_is_loaded(const gs_worker_group *workers, int slot);

/* gs_load_slot, then the request. */
gs_status gs_worker_group_call(gs_worker_group *workers, int slot, gs_request *request,
                               gs_reply *reply, gs_error *err);
