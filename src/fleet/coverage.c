/* Whether a device has done what is expected, and what most of its model have. Without this, one
 * that stopped early or ran with other settings would pass on the little that can be compared. */
#include "fleet/hearing.h"
#include "fleet/words.h"
#include "results/likeness.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A whole CPU and one of its NUMA nodes have one model, but different work. */
typedef struct population {
    const char *model;
    char family[16];
} population;

typedef struct gs_requirement {
    population of;
    const gs_peers *peers;
} requirement;

static population population_of(const gs_unit *m) {
    population p = {.model = m->model};
    const char *id = gs_text_or(m->device_id, "");
    memcpy(p.family, id, (size_t)gs_min((int64_t)gs_family_length(id), sizeof p.family));
    return p;
}

typedef struct census {
    gs_keys keys;
    size_t *counts, capacity;
} census;

static gs_status count_one(census *c, const void *key, size_t size, gs_error *err) {
    uint32_t id = 0, before = c->keys.count;
    GS_TRY(gs_add_key(&c->keys, key, size, &id, err));
    GS_TRY(GS_RESERVE(c->counts, c->capacity, c->keys.count, err));
    c->counts[id] = id == before ? 1 : c->counts[id] + 1;
    return GS_OK;
}

/* Devices that never began a task have no vote. */
static gs_status find(const gs_fleet *fleet, census *devices, census *done, gs_syllabus *out,
                      gs_error *err) {
    for (const gs_unit *m = fleet->units; m < fleet->units + fleet->unit_count; m++) {
        requirement r = {population_of(m), NULL};
        bool any = false;
        for (size_t i = 0; i < m->attempt_count; i++) {
            const gs_attempt *t = &m->attempts[i];
            if (!gs_counts(t) || !t->peers || t->status == GS_OUTCOME_SKIPPED) continue;
            if (t->peers != r.peers) {
                r.peers = t->peers;
                GS_TRY(count_one(done, &r, sizeof r, err));
            }
            any = true;
        }
        if (any) GS_TRY(count_one(devices, &r.of, sizeof r.of, err));
    }
    for (uint32_t id = 0; done->counts && devices->counts && id < done->keys.count; id++) {
        const requirement *r = gs_key(&done->keys, id);
        size_t all = devices->counts[gs_find_key(&devices->keys, &r->of, sizeof r->of)];
        if (2 * done->counts[id] <= all) continue;
        GS_TRY(GS_RESERVE(out->list, out->capacity, out->count + 1, err));
        out->list[out->count++] = *r;
    }
    return GS_OK;
}

gs_status gs_find_syllabus(const gs_fleet *fleet, gs_syllabus *out, gs_error *err) {
    census devices = {0}, done = {0};
    gs_status status = find(fleet, &devices, &done, out, err);
    gs_keys_free(&devices.keys);
    gs_keys_free(&done.keys);
    free(devices.counts);
    free(done.counts);
    return status;
}

static bool meets(const gs_attempt *t, const gs_peers *p) {
    if (t->task != p->task || t->status == GS_OUTCOME_SKIPPED) return false;
    /* Even a longer soak will not do, as its rate would be compared with nothing. */
    return t->status != GS_OUTCOME_OK || t->peers == p;
}

static bool has_met(const gs_unit *m, const gs_peers *p) {
    /* A device's attempts are in the order of their tasks. */
    size_t low = 0;
    for (size_t high = m->attempt_count; low < high;) {
        const gs_task *task = m->attempts[(low + high) / 2].task;
        if (!task || task->number < p->task->number)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    }
    for (; low < m->attempt_count && m->attempts[low].task == p->task; low++)
        if (gs_counts(&m->attempts[low]) && meets(&m->attempts[low], p)) return true;
    return false;
}

/* What it did in place of that, if anything. */
static void describe_nearest(const gs_unit *m, const gs_peers *p, char *text, size_t size) {
    for (const gs_attempt *t = m->attempts; t < m->attempts + m->attempt_count; t++) {
        if (!gs_counts(t) || !t->task || t->task->name != p->task->name ||
            t->task->test != p->task->test)
            continue;
        if (t->task == p->task && t->status == GS_OUTCOME_SKIPPED)
            gs_format(text, size, " (skipped: %.300s)", gs_text_or(t->reason, "no reason given"));
        else if (t->task == p->task && t->math != p->math)
            gs_format(text, size, " (it multiplied in %s)", gs_text_or(t->math, "an unknown type"));
        else if (t->task == p->task)
            gs_format(text, size, " (its own took %s)", gs_duration_text(t->duration_s).text);
        else if (!text[0] && 2 * t->peers->devices <= p->devices)
            gs_format(text, size, " (it ran with %.300s)", t->task->method);
    }
}

static void check_soak(gs_hearing *h) {
    const gs_unit *m = h->device;
    double needed_s = h->fleet->terms.soak_s;
    if (needed_s == 0 || !gs_is_under_terms(h->fleet, m)) return;
    for (const gs_attempt *t = m->attempts; t < m->attempts + m->attempt_count; t++)
        if (gs_is_rated(t) && t->task->test == GS_TEST_SOAK && t->duration_s >= needed_s) return;
    gs_charge(h, GS_RULED_MISSING, "it has not finished a soak of %s",
              gs_duration_text(needed_s).text);
}

void gs_check_coverage(gs_hearing *h, const gs_syllabus *syllabus) {
    check_soak(h);
    population own = population_of(h->device);
    const gs_peers *first = NULL;
    size_t required = 0, lacking = 0;
    for (size_t i = 0; i < syllabus->count; i++) {
        const requirement *r = &syllabus->list[i];
        if (r->of.model != own.model || memcmp(r->of.family, own.family, sizeof own.family) != 0)
            continue;
        required++;
        if (!has_met(h->device, r->peers) && lacking++ == 0) first = r->peers;
    }
    if (!first) return;
    char nearest[400] = "";
    describe_nearest(h->device, first, nearest, sizeof nearest);
    gs_charge(h, GS_RULED_MISSING,
              "it lacks %zu of the %zu test%s that most peers ran: %s with %.300s%s%s", lacking,
              required, gs_plural((int64_t)required), gs_peers_name(first).text,
              first->task->method, nearest, lacking > 1 ? ", and more" : "");
}
