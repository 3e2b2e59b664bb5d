#include "backend/cuda/stream_blocker.h"

#include "backend/cuda/kernels/jobs.h"
#include "backend/cuda/memory.h"
#include "backend/cuda/module.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* A batch that times out is only halved. A single launch that times out fails its row, so it is
 * given longer. */
enum { BATCH_TIMEOUT_MS = 500, LAUNCH_TIMEOUT_MS = 3000 };

struct gs_stream_blocker {
    const gs_cuda *cuda;
    atomic_uint *word;
    uint64_t device_word;
    atomic_uint sequence;
    atomic_bool timed_out;
    bool has_watchdog;
    timer_t watchdog;
};

static void release_stream(gs_stream_blocker *blocker) {
    atomic_store(blocker->word, atomic_load(&blocker->sequence));
}

static void release_on_timeout(union sigval value) {
    gs_stream_blocker *blocker = value.sival_ptr;
    atomic_store(&blocker->timed_out, true);
    release_stream(blocker);
}

static void set_watchdog(const gs_stream_blocker *blocker, long ms) {
    struct itimerspec once = {.it_value = {.tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000}};
    timer_settime(blocker->watchdog, 0, &once, NULL);
}

/* Queues the empty kernel, or a memset if our kernels are not loaded. */
static gs_status queue_trivial_work(gs_cuda *cuda, gs_error *err) {
    void *kernel = NULL;
    return gs_cuda_find_kernel(cuda, "gs_empty", &kernel, err) == GS_OK
               ? gs_cuda_launch(cuda, kernel, 1, &(gs_empty_job){0}, err)
               : gs_cuda_set((gs_device *)cuda, cuda->scratch, 0, 1, err);
}

/* A driver may refuse to block a stream on this device, and under a profiler or debugger that runs
 * kernels one at a time every launch waits. The first launch may wait anyway, to load its code. */
static gs_status test_blocking(gs_stream_blocker *blocker, gs_cuda *cuda, gs_error *err) {
    GS_TRY(queue_trivial_work(cuda, err));
    GS_TRY(GS_CU(cuStreamSynchronize, cuda->stream));
    gs_status status = gs_block_stream(blocker, 1, err);
    if (status == GS_OK) status = queue_trivial_work(cuda, err);
    gs_error ignored;
    if (gs_unblock_stream(blocker, &ignored) != GS_OK && status == GS_OK)
        status = gs_fail(err, GS_ABSENT, "every launch waits for the GPU, as under Nsight Compute");
    GS_TRY(status);
    return GS_CU(cuStreamSynchronize, cuda->stream);
}

gs_status gs_stream_blocker_new(gs_cuda *cuda, gs_stream_blocker **out, gs_error *err) {
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    if (blocking && strcmp(blocking, "1") == 0)
        return gs_fail(err, GS_ABSENT, "CUDA_LAUNCH_BLOCKING is set");
    if (!cuda->driver.cuStreamWaitValue32_v2)
        return gs_fail(err, GS_ABSENT, "the driver cannot block a stream");
    gs_stream_blocker *blocker = *out = gs_allocate(1, sizeof *blocker);
    blocker->cuda = cuda;
    void *word = NULL;
    GS_TRY(GS_CU(cuMemHostAlloc, &word, sizeof *blocker->word, GS_CU_MEMHOSTALLOC_DEVICEMAP));
    blocker->word = word;
    release_stream(blocker);
    GS_TRY(GS_CU(cuMemHostGetDevicePointer_v2, &blocker->device_word, word, 0));
    struct sigevent expiry = {.sigev_notify = SIGEV_THREAD,
                              .sigev_notify_function = release_on_timeout,
                              .sigev_value.sival_ptr = blocker};
    blocker->has_watchdog = timer_create(CLOCK_MONOTONIC, &expiry, &blocker->watchdog) == 0;
    if (!blocker->has_watchdog) return gs_fail(err, GS_DEVICE, "timer_create: %s", strerror(errno));
    return test_blocking(blocker, cuda, err);
}

void gs_stream_blocker_free(gs_stream_blocker *blocker) {
    if (!blocker) return;
    const gs_cuda *cuda = blocker->cuda;
    if (blocker->has_watchdog) timer_delete(blocker->watchdog);
    if (blocker->word) {
        release_stream(blocker);
        cuda->driver.cuStreamSynchronize(cuda->stream);
        cuda->driver.cuMemFreeHost(blocker->word);
    }
    free(blocker);
}

gs_status gs_block_stream(gs_stream_blocker *blocker, int launches, gs_error *err) {
    const gs_cuda *cuda = blocker->cuda;
    atomic_store(&blocker->timed_out, false);
    unsigned sequence = atomic_fetch_add(&blocker->sequence, 1) + 1;
    set_watchdog(blocker, launches > 1 ? BATCH_TIMEOUT_MS : LAUNCH_TIMEOUT_MS);
    return GS_CU(cuStreamWaitValue32_v2, cuda->stream, blocker->device_word, sequence,
                 GS_CU_STREAM_WAIT_VALUE_GEQ);
}

gs_status gs_unblock_stream(gs_stream_blocker *blocker, gs_error *err) {
    release_stream(blocker);
    set_watchdog(blocker, 0);
    if (!atomic_load(&blocker->timed_out)) return GS_OK;
    return gs_fail(err, GS_UNSUPPORTED,
                   "a launch cannot be queued on a blocked stream, as this timer needs: it waits "
                   "for the device, or has more kernels than the queue holds");
}
