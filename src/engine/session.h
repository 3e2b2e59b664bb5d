/* A session opens a host's devices, loads their providers, and measures a list of cases on all of
 * the devices at once. It prints nothing: callbacks hand the results to the caller. */
#pragma once

#include "engine/gate.h"

typedef struct gs_device_set gs_device_set;

typedef struct gs_device_context {
    gs_device_set *devices;
    int number; /* From 0. */
    gs_worker_group workers;
    gs_error lost; /* Why the device is out of use. The status is GS_OK while it works. */
    pthread_t thread;
} gs_device_context;

typedef void gs_device_task_fn(gs_device_context *dev, void *context);

/* The open devices. Each has a worker group and, if there are several, a thread to direct it. */
struct gs_device_set {
    gs_device_context *contexts;
    int count;
    gs_watchdog watchdog; /* Only the caller's thread uses it. */
    gs_shared_worker_process shared_process;
    gs_load_barrier barrier;

    /* These fields hand tasks to the threads. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    gs_device_task_fn *task; /* NULL ends the threads. */
    void *context;
    int threads, round, working;
};

/* Runs the task on every device that is not lost, all at once, as one round of the load barrier. */
void gs_run_on_each_device(gs_device_set *devices, gs_device_task_fn *task, void *context);

/* NULL if all are lost. */
gs_device_context *gs_first_working_device(const gs_device_set *devices);

int gs_count_working_devices(const gs_device_set *devices);

void gs_device_set_close(gs_device_set *devices);

/* Starts zeroed, and must not move. */
typedef struct gs_session {
    gs_device_set devices;
    gs_method methods[GS_MAX_DEVICES]; /* Set by the caller, for each device by its number. */
    int devices_found;                 /* 0 if the devices were not counted. */
    bool may_lose_all; /* Set by a caller that has rows to write even if no device works. */
} gs_session;

typedef struct gs_session_request {
    gs_device_options device;
    bool all_devices;    /* Open every device of that kind. */
    bool local_device;   /* Open the device that belongs to this process's local rank. */
    bool counts_devices; /* Count the devices even if only the named one is opened. */
    gs_watchdog watchdog;
    bool (*quiet_keep_going)(void *); /* Replaces keep_going on the devices' own threads. */
} gs_session_request;

/* A device that fails is marked as lost. These two functions fail if all devices are lost, unless
 * may_lose_all is set. Whatever the status, close the session with gs_device_set_close. */
gs_status gs_session_open(gs_session *session, const gs_session_request *request, gs_error *err);
gs_status gs_session_load_providers(gs_session *session, gs_error *err);

/* The cases to measure, and callbacks, which all run on the caller's thread. */
typedef struct gs_sweep_job {
    const gs_case *cases;
    size_t count;
    bool default_providers; /* Each case runs only on the default provider of its op. */
    gs_gate_record *gates;  /* NULL, or for a gated run a record for each case and provider. */
    void *context;
    /* Whether the caller already has this result, as in a resumed run. */
    bool (*is_done)(void *context, int device, size_t index, int slot);
    /* These two report progress, and are optional. The seconds are rough estimates. */
    void (*on_start)(void *context, size_t cases_left, double expected_s);
    void (*on_case_start)(void *context, const gs_case *problem, double expected_s);
    /* Gets each measurement. A lost device gives one call for each case, with a NULL result. */
    gs_status (*on_result)(void *context, const gs_case *problem, const gs_device_context *dev,
                           int slot, const gs_measurement *result, gs_error *err);
    gs_status (*on_case_end)(void *context, gs_error *err); /* Optional. */
} gs_sweep_job;

/* Stops early on an interrupt, or when a callback fails. */
gs_status gs_session_run(gs_session *session, const gs_sweep_job *job, gs_error *err);
