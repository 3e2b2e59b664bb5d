#include "driver/warp.h"

#include "driver/fibers.h"
#include "gpu/switches.h"

#include <string.h>

enum { MOST_LANES = 64 };

typedef struct lane {
    int exchanges;
    uint32_t offered[2]; /* A lane can be one exchange ahead of another. */
} lane;

static lane lanes_of_warp[MOST_LANES];

void warp_run(void (*body)(const void *context, int lane), const void *context, int lanes) {
    memset(lanes_of_warp, 0, sizeof lanes_of_warp);
    fibers_prepare(body, context, lanes);
    for (bool busy = true; busy;) {
        busy = false;
        for (int i = 0; i < lanes; i++)
            busy |= fiber_resume(i);
    }
}

uint32_t warp_exchange(uint64_t mask, uint32_t value, int lane_mask) {
    int running = fiber_running();
    if (running < 0) give_up("a shuffle outside", "gs_topk*");
    if (!(mask >> running & 1)) give_up("a lane is missing from its own mask", "__shfl_xor_sync");
    lane *self = &lanes_of_warp[running];
    const lane *partner = &lanes_of_warp[(running ^ lane_mask) % MOST_LANES];
    int turn = self->exchanges++;
    self->offered[turn % 2] = value;
    fiber_yield();
    if (partner->exchanges <= turn) give_up("read a lane that has left", "__shfl_xor_sync");
    return partner->offered[turn % 2];
}
