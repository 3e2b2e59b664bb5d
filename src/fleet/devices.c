/* Which device each attempt is of. A device is a host and a UUID, or without one a `device_id`. */
#include "fleet/stages.h"
#include "results/likeness.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Telling a host's cards apart takes cubic time, and beyond this its name is no one machine's. */
enum { MOST_CARDS = 128 };

/* Within a host, those with a UUID come first. */
static int order_places(const gs_attempt *a, const gs_attempt *b) {
    int order = gs_order_texts(a->host, b->host);
    if (!order) order = gs_order_texts(b->uuid, a->uuid);
    return order || a->uuid ? order : gs_order_texts(a->device_id, b->device_id);
}

static int by_place(const void *left, const void *right) {
    const gs_attempt *a = left, *b = right;
    int order = order_places(a, b);
    return order ? order : GS_ORDER(a->order, b->order);
}

static int by_unit(const void *left, const void *right) {
    const gs_attempt *a = left, *b = right;
    return a->unit != b->unit ? GS_ORDER(a->unit, b->unit) : GS_ORDER(a->order, b->order);
}

typedef struct cards {
    gs_unit *list;
    size_t count;
} cards;

/* A card that would not open could not give its UUID. Where each rank sees one GPU all are cuda:0,
 * and only the rank tells which it was. */
static const gs_unit *card_meant_by(cards host, const gs_attempt *t) {
    const gs_unit *same_id = NULL, *same_rank = NULL;
    size_t ids = 0, ranks = 0;
    for (const gs_unit *m = host.list; m < host.list + host.count; m++) {
        if (m->device_id != t->device_id) continue;
        same_id = m;
        ids++;
        if (m->rank != t->rank && !(isnan(m->rank) && isnan(t->rank))) continue;
        same_rank = m;
        ranks++;
    }
    return ranks == 1 ? same_rank : ids == 1 && host.count > 1 ? same_id : NULL;
}

/* Cards that are tested one by one are all cuda:0 too. So a new card takes an old one's place only
 * if a third was there under another id, both before and after. */
static bool replaces(cards host, const gs_unit *new, const gs_unit *old) {
    if (new->device_id != old->device_id || !(new->began > old->ended)) return false;
    double between = (old->ended + new->began) / 2;
    for (const gs_unit *m = host.list; m < host.list + host.count; m++)
        if (m->device_id != old->device_id && m->began < between && between < m->ended) return true;
    return false;
}

static const gs_unit *successor_of(cards host, const gs_unit *old) {
    const gs_unit *latest = NULL;
    for (const gs_unit *m = host.list; m < host.list + host.count; m++) {
        bool shares_id = m != old && m->device_id == old->device_id;
        if (shares_id && m->began <= old->ended && old->began <= m->ended) return NULL;
        if (replaces(host, m, old) && (!latest || m->began > latest->began)) latest = m;
    }
    return latest;
}

static void describe(gs_unit *m, const gs_attempt *t) {
    if (!(t->ended < m->ended)) {
        m->device_id = gs_text_or(t->device_id, m->device_id);
        m->rank = t->rank;
        m->file = t->file;
    }
    m->model = gs_text_or(m->model, t->model);
    m->began = fmin(m->began, t->began);
    m->ended = fmax(m->ended, t->ended);
}

static gs_status open_unit(gs_fleet *fleet, const gs_attempt *t, gs_error *err) {
    return gs_add_unit(
        fleet, (gs_unit){.host = t->host, .uuid = t->uuid, .began = NAN, .ended = NAN}, err);
}

/* A card's attempts lie together, from first on. */
static bool was_ever_wrong(const gs_attempt *first, const gs_attempt *end) {
    for (const gs_attempt *t = first; t < end && t->uuid == first->uuid; t++)
        if (t->status == GS_OUTCOME_WRONG) return true;
    return false;
}

/* homes has each UUID's host, or null if it has several. */
static gs_status gather_host(gs_fleet *fleet, gs_attempt *first, gs_attempt *end,
                             const json_t *homes, gs_error *err) {
    size_t first_unit = fleet->unit_count;
    gs_attempt *t = first;
    for (; t < end && t->uuid; t++) {
        if (t == first || t[-1].uuid != t->uuid) GS_TRY(open_unit(fleet, t, err));
        t->unit = fleet->unit_count - 1;
        describe(&fleet->units[t->unit], t);
    }
    size_t count = fleet->unit_count - first_unit;
    if (count > MOST_CARDS) count = 0;
    const gs_unit *heir = NULL;
    for (gs_attempt *u = first; count && u < t; u++) {
        /* A card that went on to another host is still in service, so its corruption stands. */
        if (u == first || u[-1].uuid != u->uuid)
            heir = json_is_null(json_object_get(homes, u->uuid)) && was_ever_wrong(u, t)
                       ? NULL
                       : successor_of((cards){fleet->units + first_unit, count},
                                      &fleet->units[u->unit]);
        if (!heir) continue;
        u->unit = (size_t)(heir - fleet->units);
        u->standing = GS_REPLACED;
    }
    for (const gs_attempt *opener = NULL; t < end; t++) {
        const gs_unit *card =
            count && !t->task ? card_meant_by((cards){fleet->units + first_unit, count}, t) : NULL;
        if (!card && (!opener || opener->device_id != t->device_id))
            GS_TRY(open_unit(fleet, opener = t, err));
        t->unit = card ? (size_t)(card - fleet->units) : fleet->unit_count - 1;
        if (!card) describe(&fleet->units[t->unit], t);
    }
    return GS_OK;
}

static json_t *homes_of_cards(const gs_fleet *fleet) {
    json_t *homes = json_object();
    for (const gs_attempt *t = fleet->attempts; t < fleet->attempts + fleet->attempt_count; t++)
        if (t->uuid && (t == fleet->attempts || order_places(t - 1, t) != 0))
            json_object_set_new(homes, t->uuid,
                                json_object_get(homes, t->uuid) ? json_null()
                                                                : json_string(t->host));
    return homes;
}

static void hand_out_attempts(gs_fleet *fleet) {
    qsort(fleet->attempts, fleet->attempt_count, sizeof *fleet->attempts, by_unit);
    for (gs_attempt *t = fleet->attempts; t < fleet->attempts + fleet->attempt_count; t++) {
        gs_unit *m = &fleet->units[t->unit];
        if (m->attempt_count++ == 0) m->attempts = t;
        fleet->has_accelerators |= gs_is_accelerator(t->device_id);
    }
    size_t kept = 0;
    for (size_t i = 0; i < fleet->unit_count; i++)
        if (fleet->units[i].presence != GS_MEASURED || fleet->units[i].attempt_count)
            fleet->units[kept++] = fleet->units[i];
    fleet->unit_count = kept;
}

gs_status gs_gather_devices(gs_fleet *fleet, gs_error *err) {
    if (fleet->attempt_count == 0) return GS_OK;
    qsort(fleet->attempts, fleet->attempt_count, sizeof *fleet->attempts, by_place);
    json_t *homes = homes_of_cards(fleet);
    gs_status status = GS_OK;
    gs_attempt *last = fleet->attempts + fleet->attempt_count;
    for (gs_attempt *first = fleet->attempts, *end = first; first < last && status == GS_OK;
         first = end) {
        while (end < last && end->host == first->host)
            end++;
        status = gather_host(fleet, first, end, homes, err);
    }
    json_decref(homes);
    if (status == GS_OK) hand_out_attempts(fleet);
    return status;
}
