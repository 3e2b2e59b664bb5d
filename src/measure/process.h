/* A worker process, from the supervisor's side. */
#pragma once

#include "measure/protocol.h"

#include <pthread.h>
#include <sys/types.h>

/* Starts zeroed; pid is 0 whenever there is no process. */
typedef struct gs_process {
    pid_t pid;
    bool is_guest; /* It is only a thread of a hall, which cannot be stopped or killed by itself. */
    int socket;
    gs_pulse *pulse;
    bool paused;
} gs_process;

/* How a call is watched. */
typedef struct gs_watch {
    double launch_limit_s; /* For one launch. */
    double setup_limit_s;  /* For anything else. */
    double exit_limit_s;   /* To end in, if it may need more than a few seconds. */
    /* Called ten times a second while waiting. False interrupts the call. May be NULL. */
    bool (*keep_going)(void *context);
    void *context;
} gs_watch;

/* One process for the workers of several devices. */
typedef struct gs_hall {
    pthread_mutex_t lock;
    gs_process host;
} gs_hall;

/* With a hall the worker starts there, and so does the hall if need be. The kernel kills a process
 * when the thread that started it ends. */
gs_status gs_process_start(gs_process *process, gs_hall *hall, gs_error *err);

/* Resumes the worker if it is paused, and returns the reply's status. A worker that crashes, hangs,
 * is interrupted or reports GS_DEVICE is gone afterwards. Without a reply, *reply is zeroed. */
gs_status gs_process_call(gs_process *process, const gs_request *request, gs_reply *reply,
                          const gs_watch *watch, gs_error *err);

/* Stops all its threads, so that none spins while another worker is timed. */
void gs_process_pause(gs_process *process);

/* Lets it close its device, and kills it if it will not, which is false. */
bool gs_process_end(gs_process *process, const gs_watch *watch);
