#include "engine/smallest_failure.h"

#include <math.h>

/* For one case, and for all cases of a provider. */
static const double most_s = 3, most_in_all_s = 15;

/* Sizes up to this are all tried. It covers the tiles of most kernels, and one more. */
enum { EVERY_SIZE_TO = 65 };

typedef struct search {
    gs_worker_group *workers;
    int slot;
    gs_method method;
    gs_case smallest;
    int64_t start_ns;
    bool has_ended; /* The time is up, or the worker was lost. */
} search;

/* Makes the case of those sizes the smallest, if it fails. */
static bool fails_with(search *s, const int64_t sizes[3], int64_t batch) {
    gs_case smaller;
    s->has_ended |= gs_seconds_since(s->start_ns) > most_s;
    if (s->has_ended || !gs_resize_case(&s->smallest, sizes[0], sizes[1], sizes[2], &smaller))
        return false;
    smaller.batch = batch;
    gs_request request = gs_prepare_request(s->workers, s->slot, &s->method, &smaller);
    gs_reply reply;
    gs_error ignored;
    gs_status status = gs_worker_group_call(s->workers, s->slot, &request, &reply, &ignored);
    s->has_ended = !gs_provider_is_loaded(s->workers, s->slot) ||
                   gs_worker_group_call(s->workers, s->slot, &(gs_request){.operation = GS_RELEASE},
                                        &reply, &ignored) != GS_OK;
    if (status == GS_WRONG) s->smallest = smaller;
    return status == GS_WRONG;
}

/* Keeps the remainder after whole tiles of that size, on which a fault at an edge depends. */
static int64_t with_one_tile(int64_t size, int64_t tile) {
    return size < 2 * tile ? size : tile + size % tile;
}

/* All three at once, so that no try is as slow as the case itself. */
static void shrink_together(search *s) {
    const gs_case c = s->smallest;
    for (int64_t tile = 1; 2 * tile <= gs_max(c.m, gs_max(c.n, c.k)) && !s->has_ended; tile *= 2) {
        const int64_t sizes[] = {with_one_tile(c.m, tile), with_one_tile(c.n, tile),
                                 with_one_tile(c.k, tile)};
        if (fails_with(s, sizes, c.batch)) return;
    }
}

/* 1, 2, ... 65, and then each power of two and the size after it. */
static int64_t next_size(int64_t size) {
    return size < EVERY_SIZE_TO || (size & (size - 1)) == 0 ? size + 1 : 2 * (size - 1);
}

static bool shrink_one(search *s, int dimension) {
    int64_t sizes[] = {s->smallest.m, s->smallest.n, s->smallest.k};
    const int64_t present = sizes[dimension];
    for (sizes[dimension] = 1; sizes[dimension] < present && !s->has_ended;
         sizes[dimension] = next_size(sizes[dimension]))
        if (fails_with(s, sizes, s->smallest.batch)) return true;
    return false;
}

void gs_add_smallest_failure(gs_worker_group *workers, int slot, const gs_method *method,
                             const gs_case *problem, gs_measurement *result) {
    gs_provider_slot *provider = &workers->providers[slot];
    /* More launches would disturb an outside profiler, or the other devices' timing. */
    if (!result->wanted || result->outcome.status != GS_WRONG || result->details.is_product_right ||
        !gs_is_gemm(problem) || (method->single_launch && !method->checks_fully) ||
        method->unverified || workers->barrier_slot.barrier || workers->local ||
        provider->shrinking_s > most_in_all_s)
        return;
    search s = {workers, slot, *method, *problem, gs_now_ns(), false};
    s.method.single_launch = s.method.checks_fully = true;
    s.method.cache = GS_CACHE_WARM;
    shrink_together(&s);
    if (problem->batch > 1)
        fails_with(&s, (int64_t[]){s.smallest.m, s.smallest.n, s.smallest.k}, 1);
    for (bool has_shrunk = true; has_shrunk;) {
        has_shrunk = false;
        for (int dimension = 0; dimension < 3; dimension++)
            has_shrunk |= shrink_one(&s, dimension);
    }
    provider->shrinking_s += gs_seconds_since(s.start_ns);
    gs_error *reason = &result->outcome;
    if (gs_order_cases(&s.smallest, problem) != 0)
        gs_append(reason->text, sizeof reason->text, "; ", "the smallest failing shape found is %s",
                  gs_shape_text(&s.smallest).text);
    else if (!s.has_ended)
        gs_append(reason->text, sizeof reason->text, "; ", "no smaller shape was found to fail");
}
