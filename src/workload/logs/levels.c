#include "workload/logs/levels.h"

#include "input/sweep.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* What every level says alike. Only some give the scales, and so the exact type. */
typedef struct shape {
    int64_t m, n, k, batch;
    int32_t layout, bits;
} shape;

typedef struct account {
    shape shape;
    int16_t level, dtype, b_dtype, out_dtype, scaling, fast_accum, omissions, unused;
    char unsupported[sizeof((gs_replay){0}).unsupported]; /* The key ends with its text. */
} account;

typedef struct tally {
    int64_t logged[GS_LOG_LEVELS], repeats[GS_LOG_LEVELS];
} tally;

static gs_status record(const gs_recorded *gemm, const char *unsupported, gs_recording *out,
                        gs_error *err) {
    if (!unsupported[0]) return gs_record(out, gemm, err);
    if (gemm->count > 0) gs_record_unsupported(out, gemm->count, "%s", unsupported);
    return GS_OK;
}

gs_status gs_add_at_level(gs_levels *levels, gs_log_level level, const gs_replay *replay,
                          gs_recording *out, gs_error *err) {
    const gs_recorded *g = &replay->gemm;
    if (level == GS_ONLY_LEVEL) return record(g, replay->unsupported, out, err);
    account key = {{g->m, g->n, g->k, g->batch, g->layout, replay->bits},
                   (int16_t)level,
                   (int16_t)g->dtype,
                   (int16_t)g->b_dtype,
                   (int16_t)g->out_dtype,
                   (int16_t)g->scaling,
                   g->fast_accum,
                   (int16_t)g->omissions,
                   0,
                   ""};
    size_t length = strlen(replay->unsupported);
    memcpy(key.unsupported, replay->unsupported, length);
    uint32_t known = levels->accounts.count, id = 0;
    GS_TRY(GS_RESERVE(levels->counts, levels->capacity, (size_t)known + 1, err));
    GS_TRY(gs_add_key(&levels->accounts, &key, offsetof(account, unsupported) + length, &id, err));
    if (id == known) levels->counts[id] = 0;
    if (id == GS_MAX_CASES)
        return gs_fail(err, GS_INVALID, "the limit is %d different GEMMs", GS_MAX_CASES);
    gs_add_count(&levels->counts[id], g->count);
    return GS_OK;
}

/* An account without a type is held against the calls of every type. */
static gs_status add_up(const gs_levels *levels, gs_keys *shapes, tally *tallies, gs_error *err) {
    for (uint32_t i = 0; i < levels->accounts.count; i++) {
        const account *a = gs_key(&levels->accounts, i);
        for (shape key = a->shape;; key.bits = 0) {
            uint32_t id = 0;
            GS_TRY(gs_add_key(shapes, &key, sizeof key, &id, err));
            gs_add_count(&tallies[id].logged[a->level], levels->counts[i]);
            if (key.bits == 0) break;
        }
    }
    return GS_OK;
}

static gs_status record_rest(const gs_levels *levels, const gs_keys *shapes, tally *tallies,
                             gs_recording *out, gs_error *err) {
    int64_t all_repeats = 0;
    for (uint32_t i = 0; i < levels->accounts.count; i++) {
        const account *a = gs_key(&levels->accounts, i);
        tally *t = &tallies[gs_find_key(shapes, &a->shape, sizeof a->shape)];
        int64_t counted = 0;
        for (int better = 0; better < a->level; better++)
            counted = gs_max(counted, t->logged[better]);
        int64_t repeats = gs_min(levels->counts[i], counted - t->repeats[a->level]);
        t->repeats[a->level] += repeats;
        gs_add_count(&all_repeats, repeats);
        const gs_recorded gemm = {a->shape.m,
                                  a->shape.n,
                                  a->shape.k,
                                  a->shape.batch,
                                  levels->counts[i] - repeats,
                                  a->shape.layout,
                                  a->dtype,
                                  a->b_dtype,
                                  a->out_dtype,
                                  a->scaling,
                                  a->fast_accum,
                                  (unsigned)a->omissions,
                                  NULL};
        GS_TRY(record(&gemm, a->unsupported, out, err));
    }
    if (all_repeats)
        gs_record_note(out,
                       "not counted: %" PRId64 " repeat%s of a call that is also logged another "
                       "way, or by both rocBLAS and hipBLASLt",
                       all_repeats, gs_plural(all_repeats));
    return GS_OK;
}

gs_status gs_settle_levels(const gs_levels *levels, gs_recording *out, gs_error *err) {
    gs_keys shapes = {0};
    tally *tallies = calloc(2 * (size_t)levels->accounts.count + 1, sizeof *tallies);
    if (!tallies) return gs_out_of_memory(err);
    gs_status status = add_up(levels, &shapes, tallies, err);
    if (status == GS_OK) status = record_rest(levels, &shapes, tallies, out, err);
    gs_keys_free(&shapes);
    free(tallies);
    return status;
}

void gs_levels_free(gs_levels *levels) {
    gs_keys_free(&levels->accounts);
    free(levels->counts);
}
