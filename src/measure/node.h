/* The devices of this host that a command works on. Each has a crew and, if there are several, a
 * thread to direct it. */
#pragma once

#include "measure/crew.h"

/* The devices of one kind. */
typedef struct gs_census {
    const gs_backend *backend;
    int count;
    int ordinals[GS_MAX_DEVICES];
} gs_census;

/* Of the kind that options names, or with none the best that is present. It uses no device, so one
 * that is broken is counted too. */
gs_status gs_take_census(const gs_device_options *options, const gs_watch *watch, gs_census *out,
                         gs_error *err);

typedef struct gs_node gs_node;

typedef struct gs_post {
    gs_node *node;
    int number; /* From 0. */
    gs_crew crew;
    gs_error lost; /* Why it takes no part any more. The status is GS_OK while it does. */
    pthread_t thread;
} gs_post;

typedef void gs_duty_fn(gs_post *post, void *context);

/* Starts zeroed, and must not move. */
struct gs_node {
    gs_post *posts;
    int count;
    gs_watch watch; /* Only the caller's thread uses it. */
    gs_hall hall;
    gs_muster muster;

    /* How duties are handed to the threads. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    gs_duty_fn *duty; /* NULL ends them. */
    void *context;
    int threads, round, working;
};

/* Opens the census's devices at once, or with NULL the one that options names. One that fails is
 * lost, which is no error here. With several, their crews call only quiet_keep_going of the watch.
 * Call gs_node_close afterwards, whatever the status. */
gs_status gs_node_open(gs_node *node, const gs_device_options *options, const gs_census *census,
                       const gs_watch *watch, bool (*quiet_keep_going)(void *), gs_error *err);

/* In place of gs_node_open where the census failed: one post, lost for that reason. */
gs_status gs_node_open_lost(gs_node *node, const gs_device_options *options, const gs_error *why,
                            gs_error *err);

/* Runs the duty for every post that is not lost, all at once and as one round of the muster. */
void gs_node_each(gs_node *node, gs_duty_fn *duty, void *context);

/* NULL if all are lost. */
gs_post *gs_node_first(const gs_node *node);

int gs_node_present(const gs_node *node);

void gs_node_close(gs_node *node);
