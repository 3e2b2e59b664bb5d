/* A worker process, from the supervisor's side. */
#pragma once

#include "backend/backend.h"
#include "engine/protocol.h"

#include <pthread.h>
#include <sys/types.h>

/* Starts zeroed; pid is 0 whenever there is no worker to call. */
typedef struct gs_process {
    pid_t pid;
    /* If set, the worker is a thread of this process, and cannot be stopped or killed alone. */
    struct gs_shared_worker_process *shared_process;
    const gs_runtime *runtime; /* If set, this runtime is given time to shut down. */
    int socket;
    gs_heartbeat *heartbeat;
    bool paused;
    pid_t exiting_pid; /* A worker that has been told to end, for which gs_process_end must wait. */
} gs_process;

/* How the reason begins when a worker is lost. */
#define GS_CRASH_REASON "crashed: "
#define GS_HANG_REASON "hung: "

bool gs_is_crash_or_hang(const gs_error *err);

/* The time limits of calls to a worker, and the means to interrupt one. */
typedef struct gs_watchdog {
    double launch_limit_s; /* For one launch. */
    double setup_limit_s;  /* For anything else. */
    double exit_limit_s;   /* For exiting, if that may take more than a few seconds. */
    /* Called ten times a second while waiting. False interrupts the call. May be NULL. */
    bool (*keep_going)(void *context);
    void *context;
    gs_warn_fn *warn; /* Explains a long wait. May be NULL. */
} gs_watchdog;

static inline bool gs_keeps_going(const gs_watchdog *watchdog) {
    return !watchdog->keep_going || watchdog->keep_going(watchdog->context);
}

/* One process for the workers of several devices. */
typedef struct gs_shared_worker_process {
    pthread_mutex_t lock;
    gs_process host;
} gs_shared_worker_process;

/* With a shared process, the worker starts as a thread there, and that process is started if need
 * be. The kernel kills a process when the thread that started it ends. runtime may be NULL. Call
 * gs_process_end first. */
gs_status gs_process_start(gs_process *process, gs_shared_worker_process *shared_process,
                           const gs_runtime *runtime, char *const *environment, gs_error *err);

/* The same for a worker that is a Python interpreter. GS_ABSENT if there is none. */
gs_status gs_process_start_python(gs_process *process, char *const *environment, gs_error *err);

/* Resumes the worker if it is paused, and returns the reply's status. A worker that crashes, hangs,
 * is interrupted or reports GS_DEVICE cannot be called afterwards. Without a reply, *reply is
 * zeroed. */
gs_status gs_process_call(gs_process *process, const gs_request *request, gs_reply *reply,
                          const gs_watchdog *watchdog, gs_error *err);

/* Stops all the worker's threads, so that none spins while another worker is timed. */
void gs_process_pause(gs_process *process);

/* Lets the worker close its device and exit. Returns false if it had to be killed. */
bool gs_process_end(gs_process *process, const gs_watchdog *watchdog);

/* Warns through the watchdog, with advice as a further sentence unless it is NULL. */
void gs_warn_with_advice(const gs_watchdog *watchdog, const char *advice, const char *format, ...)
    GS_PRINTF(3, 4);
