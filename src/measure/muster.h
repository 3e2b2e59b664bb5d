/* Keeps a host's devices under load together, as they share power and cooling. Each has a seat.
 * Every function accepts NULL, for a device that is alone. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct gs_muster {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t awaited, busy; /* A bit for each seat. */
    int started;
} gs_muster;

/* Begins a round, while no device is at work. */
void gs_muster_expect(gs_muster *muster, uint64_t seats);

/* Waits until every other device is ready too, or has left, and gives how many start. */
int gs_muster_start(gs_muster *muster, int seat);

/* This device needs no company any more, or will not start at all. */
void gs_muster_leave(gs_muster *muster, int seat);

/* Whether any that started has not left. */
bool gs_muster_is_busy(gs_muster *muster);
