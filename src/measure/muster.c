#include "measure/muster.h"

void gs_muster_expect(gs_muster *muster, uint64_t seats) {
    if (!muster) return;
    muster->awaited = seats;
    muster->busy = 0;
    muster->started = 0;
}

int gs_muster_start(gs_muster *muster, int seat) {
    if (!muster) return 1;
    uint64_t own = (uint64_t)1 << seat;
    pthread_mutex_lock(&muster->lock);
    if (muster->awaited & own) {
        muster->awaited &= ~own;
        muster->busy |= own;
        muster->started++;
        pthread_cond_broadcast(&muster->changed);
    }
    while (muster->awaited)
        pthread_cond_wait(&muster->changed, &muster->lock);
    int started = muster->started;
    pthread_mutex_unlock(&muster->lock);
    return started;
}

void gs_muster_leave(gs_muster *muster, int seat) {
    if (!muster) return;
    uint64_t others = ~((uint64_t)1 << seat);
    pthread_mutex_lock(&muster->lock);
    muster->awaited &= others;
    muster->busy &= others;
    pthread_cond_broadcast(&muster->changed);
    pthread_mutex_unlock(&muster->lock);
}

bool gs_muster_is_busy(gs_muster *muster) {
    if (!muster) return false;
    pthread_mutex_lock(&muster->lock);
    bool busy = muster->busy != 0;
    pthread_mutex_unlock(&muster->lock);
    return busy;
}
