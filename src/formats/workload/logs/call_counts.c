#include "formats/workload/logs/call_counts.h"

#include "formats/config/sweep.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Each rank has keys of its own, so there may be more keys than cases. */
enum { MOST_KEYS = 4 * GS_MAX_CASES };

/* The fields that every layer logs. Only some layers give the scales, and so the exact type.
 * rocBLAS has no bias or activation, so a call that has one did not come from it. */
typedef struct shape {
    int64_t m, n, k, batch;
    int16_t layout, bits, bias, activation;
    /* A hash of the fields that some layers leave out or round, or 0 to stand for any. */
    uint64_t details;
} shape;

/* The key ends where its axes do. */
typedef struct call_key {
    uint32_t writer, omissions;
    uint32_t unsupported; /* Among the reasons, or GS_NO_KEY. */
    int16_t layer, bits;
    gs_recorded_key axes;
} call_key;

typedef struct layer_totals {
    int64_t logged[GS_LOG_LAYERS], repeats[GS_LOG_LAYERS];
} layer_totals;

static shape shape_of(const gs_recorded *g, int bits) {
    return (shape){g->m,
                   g->n,
                   g->k,
                   g->batch,
                   (int16_t)g->layout,
                   (int16_t)bits,
                   g->bias,
                   (int16_t)g->activation,
                   0};
}

static shape detailed_shape_of(const call_key *entry) {
    gs_recorded g = gs_recorded_of_key(&entry->axes);
    const double details[] = {g.alpha, g.beta, (double)g.padding[GS_A], (double)g.padding[GS_B],
                              (double)g.padding[GS_C]};
    shape out = shape_of(&g, entry->bits);
    out.details = gs_hash(details, sizeof details) | 1;
    return out;
}

gs_status gs_count_call(gs_call_counts *call_counts, gs_log_layer layer, gs_writers *writers,
                        uint32_t writer, const gs_replay *replay, gs_error *err) {
    const gs_recorded *g = &replay->gemm;
    call_key key = {.writer = writer,
                    .omissions = g->omissions,
                    .unsupported = GS_NO_KEY,
                    .layer = (int16_t)layer,
                    .bits = (int16_t)replay->bits,
                    .axes = gs_key_of_recorded(g)};
    if (replay->unsupported[0])
        key.unsupported =
            gs_add_key(&call_counts->reasons, replay->unsupported, strlen(replay->unsupported));
    uint32_t known = call_counts->keys.count,
             id = gs_add_key(&call_counts->keys, &key,
                             offsetof(call_key, axes) + gs_recorded_key_size(&key.axes));
    GS_RESERVE(call_counts->counts, call_counts->capacity, (size_t)known + 1);
    if (id == known) {
        call_counts->counts[id] = 0;
        shape logged = shape_of(g, replay->bits);
        writers->list[writer].shapes_hash += gs_hash(&logged, sizeof logged);
    }
    if (id == MOST_KEYS)
        return gs_fail(err, GS_INVALID, "the limit is %d different GEMMs in all ranks together",
                       MOST_KEYS);
    gs_add_count(&writers->list[writer].calls, g->count);
    gs_add_count(&call_counts->counts[id], g->count);
    if (!isnan(g->time_us))
        gs_add_calls(gs_map_value(&call_counts->times, &id, sizeof id, sizeof(gs_call_times)),
                     g->time_us, (double)g->count);
    return GS_OK;
}

/* Whether the entry is from the chosen rank, and from a library that may log a call twice. */
static bool may_repeat(const call_key *entry, const gs_writers *writers) {
    return entry->layer != GS_SINGLE_LAYER && writers->list[entry->writer].is_chosen;
}

static layer_totals *totals_of(gs_map *totals, shape key) {
    return gs_map_value(totals, &key, sizeof key, sizeof(layer_totals));
}

/* Calls count with their details and without. They also count with bits = 0, so that an entry
 * without a type is compared with the calls of every type. */
static void add_up(const gs_call_counts *call_counts, const gs_writers *writers, gs_map *totals) {
    for (uint32_t i = 0; i < call_counts->keys.count; i++) {
        const call_key *entry = gs_key(&call_counts->keys, i);
        if (!may_repeat(entry, writers)) continue;
        for (shape key = detailed_shape_of(entry);; key.bits = 0) {
            shape any = key;
            any.details = 0;
            gs_add_count(&totals_of(totals, key)->logged[entry->layer], call_counts->counts[i]);
            gs_add_count(&totals_of(totals, any)->logged[entry->layer], call_counts->counts[i]);
            if (key.bits == 0) break;
        }
    }
}

/* How many of a layer's calls a more detailed layer has counted already. */
static int64_t take_repeats(int layer, int64_t calls, layer_totals *t) {
    int64_t counted = 0;
    for (int better = 0; better < layer; better++)
        counted = gs_max(counted, t->logged[better]);
    int64_t repeats = gs_min(calls, counted - t->repeats[layer]);
    t->repeats[layer] += repeats;
    return repeats;
}

/* Calls that agree in their details are paired first. Otherwise a call with beta could be dropped
 * as the repeat of one without, and its own repeat be kept. Returns how many were dropped. */
static int64_t drop_repeats(gs_call_counts *call_counts, const gs_writers *writers) {
    gs_map totals = {0};
    int64_t dropped = 0;
    add_up(call_counts, writers, &totals);
    for (int needs_details = 1; needs_details >= 0; needs_details--)
        for (uint32_t i = 0; i < call_counts->keys.count; i++) {
            const call_key *entry = gs_key(&call_counts->keys, i);
            if (!may_repeat(entry, writers)) continue;
            shape key = detailed_shape_of(entry);
            int64_t repeats = call_counts->counts[i];
            if (needs_details)
                repeats = take_repeats(entry->layer, repeats, totals_of(&totals, key));
            key.details = 0;
            repeats = take_repeats(entry->layer, repeats, totals_of(&totals, key));
            call_counts->counts[i] -= repeats;
            gs_add_count(&dropped, repeats);
        }
    gs_map_free(&totals);
    return dropped;
}

/* Only a log with several of AMD's layers can have repeats. */
static bool has_several_layers(const gs_call_counts *call_counts, const gs_writers *writers) {
    unsigned layers = 0;
    for (uint32_t i = 0; i < call_counts->keys.count; i++) {
        const call_key *entry = gs_key(&call_counts->keys, i);
        if (may_repeat(entry, writers)) layers |= 1U << entry->layer;
    }
    return __builtin_popcount(layers) > 1;
}

gs_status gs_record_call_counts(gs_call_counts *call_counts, const gs_writers *writers,
                                gs_recording *out, gs_error *err) {
    int64_t repeats =
        has_several_layers(call_counts, writers) ? drop_repeats(call_counts, writers) : 0;
    for (uint32_t i = 0; i < call_counts->keys.count; i++) {
        const call_key *entry = gs_key(&call_counts->keys, i);
        if (!writers->list[entry->writer].is_chosen) continue;
        gs_recorded gemm = gs_recorded_of_key(&entry->axes);
        gemm.count = call_counts->counts[i];
        gemm.omissions = entry->omissions;
        gs_call_times *times =
            (gs_call_times *)gs_map_find(&call_counts->times, &i, sizeof i, sizeof *times);
        gemm.times = times;
        if (entry->unsupported == GS_NO_KEY) {
            GS_TRY(gs_record(out, &gemm, err));
        } else if (gemm.count > 0) {
            gs_record_unsupported(out, gemm.count, "%s",
                                  (const char *)gs_key(&call_counts->reasons, entry->unsupported));
            gs_record_unsupported_time(out, &gemm);
        }
        if (times) gs_call_times_free(times); /* The recording has a copy now. */
    }
    if (repeats)
        gs_record_note(out,
                       "not counted: %" PRId64 " repeat%s of a call that is also logged another "
                       "way, or by both rocBLAS and hipBLASLt",
                       repeats, gs_plural(repeats));
    return GS_OK;
}

void gs_call_counts_free(gs_call_counts *call_counts) {
    gs_intern_table_free(&call_counts->keys);
    gs_intern_table_free(&call_counts->reasons);
    for (uint32_t i = 0; i < call_counts->times.keys.count; i++)
        gs_call_times_free((gs_call_times *)call_counts->times.values + i);
    gs_map_free(&call_counts->times);
    free(call_counts->counts);
}
