/* Devices that have left their host since their results, which would otherwise pass for them. */
#include "fleet/stages.h"

#include <math.h>

typedef struct sightings {
    json_t *roll_calls; /* By host and kind of device: the attempt of its latest roll call. */
    json_t *homes;      /* By UUID: the attempt that saw it last. */
} sightings;

static const gs_attempt *look_up(const gs_fleet *fleet, const json_t *index, const char *key) {
    const json_t *number = key ? json_object_get(index, key) : NULL;
    return number ? &fleet->attempts[json_integer_value(number)] : NULL;
}

static void keep_latest(const gs_fleet *fleet, json_t *index, const char *key,
                        const gs_attempt *t) {
    const gs_attempt *kept = look_up(fleet, index, key);
    if (key && !isnan(t->ended) && (!kept || t->ended > kept->ended))
        json_object_set_new_nocheck(index, key, json_integer(t - fleet->attempts));
}

static const char *place_of(gs_fleet *fleet, const gs_unit *m) {
    if (!m->device_id) return NULL;
    return gs_fleet_text(fleet, "%.*s %s", (int)gs_family_length(m->device_id), m->device_id,
                         m->host);
}

/* A soak or a peak with `--device all`. A `run` may be resumed, and then has no rows of the devices
 * that had finished. */
static bool is_roll_call(const gs_attempt *t) {
    return t->seen.gauges[GS_LOADED] > 0 && t->task && t->task->test != GS_TEST_RUN;
}

static bool was_absent_from(const gs_unit *m, const gs_attempt *roll_call) {
    for (const gs_attempt *t = m->attempts; t < m->attempts + m->attempt_count; t++)
        if (t->run == roll_call->run || !gs_began_after(roll_call, t)) return false;
    return true;
}

static void mark(gs_fleet *fleet, const sightings *seen, gs_unit *m) {
    const gs_attempt *home = look_up(fleet, seen->homes, m->uuid);
    const gs_attempt *roll_call = look_up(fleet, seen->roll_calls, place_of(fleet, m));
    m->has_moved = home && home->host != m->host;
    if (m->has_moved)
        m->departure = gs_fleet_text(fleet, "this card was last seen on %.200s", home->host);
    else if (roll_call && was_absent_from(m, roll_call))
        m->departure = gs_fleet_text(
            fleet, "a later run on all of the host's devices did not find it, in %.300s",
            roll_call->file);
}

void gs_mark_departures(gs_fleet *fleet) {
    sightings seen = {json_object(), json_object()};
    for (const gs_unit *m = fleet->units; m < fleet->units + fleet->unit_count; m++) {
        const char *place = place_of(fleet, m);
        for (size_t i = 0; i < m->attempt_count; i++) {
            const gs_attempt *t = &m->attempts[i];
            keep_latest(fleet, seen.homes, t->uuid, t);
            if (is_roll_call(t)) keep_latest(fleet, seen.roll_calls, place, t);
        }
    }
    for (gs_unit *m = fleet->units; m < fleet->units + fleet->unit_count; m++)
        if (m->presence == GS_MEASURED) mark(fleet, &seen, m);
    json_decref(seen.roll_calls);
    json_decref(seen.homes);
}
