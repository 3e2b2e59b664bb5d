#include "fleet/words.h"

#include <math.h>
#include <string.h>

char *gs_mend_text(char *text) {
    for (char *c = text; *c;) {
        unsigned char first = (unsigned char)*c;
        size_t whole = first < 0xC0 ? 1 : first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4, length = 1;
        while (length < whole && gs_continues_character(c[length]))
            length++;
        if (length < whole) memset(c, '?', length);
        c += length;
    }
    return text;
}

gs_short_text gs_duration_text(double seconds) {
    gs_short_text out;
    if (fmod(seconds, 3600) == 0)
        GS_FORMAT(out.text, "%gh", seconds / 3600);
    else if (fmod(seconds, 60) == 0)
        GS_FORMAT(out.text, "%gm", seconds / 60);
    else
        GS_FORMAT(out.text, "%gs", seconds);
    return out;
}

static gs_phrase name_of(const gs_task *task, double duration_s) {
    gs_phrase out = {""};
    if (duration_s > 0) GS_FORMAT(out.text, "%s", gs_duration_text(duration_s).text);
    if (task->test != GS_TEST_RUN)
        gs_append(out.text, sizeof out.text, " ", "%s of", gs_test_names[task->test]);
    gs_append(out.text, sizeof out.text, " ", "%s", task->name);
    return out;
}

gs_phrase gs_peers_name(const gs_peers *p) {
    return name_of(p->task, p->duration_s);
}

gs_phrase gs_peers_setup(const gs_peers *p) {
    gs_phrase out;
    GS_FORMAT(out.text, "%.120s; %.240s", p->model, p->task->method);
    return out;
}

gs_phrase gs_attempt_name(const gs_attempt *t) {
    gs_phrase out = name_of(t->task, t->duration_s);
    gs_append(out.text, sizeof out.text, " ", "(%.*s)", (int)strcspn(t->task->method, ","),
              t->task->method);
    return out;
}

gs_phrase gs_unit_name(const gs_unit *m) {
    gs_phrase out;
    GS_FORMAT(out.text, "%.200s", m->host);
    if (m->device_id) gs_append(out.text, sizeof out.text, " ", "%.60s", m->device_id);
    if (!isnan(m->rank)) gs_append(out.text, sizeof out.text, ", ", "rank %.0f", m->rank);
    if (m->uuid) gs_append(out.text, sizeof out.text, ", ", "%.80s", m->uuid);
    return out;
}

bool gs_next_suspect(const gs_fleet *fleet, gs_suspect *s) {
    const gs_unit *end = fleet->units + fleet->unit_count;
    const gs_unit *m = s->unit ? s->unit + s->count : fleet->units;
    for (gs_ruling ruling = s->unit ? s->unit->ruling : GS_RULED_WRONG; ruling > GS_RULED_OK;
         ruling--, m = fleet->units) {
        while (m < end && m->ruling != ruling)
            m++;
        if (m == end) continue;
        *s = (gs_suspect){m, 1};
        while (m->presence == GS_NOT_SEEN && m + s->count < end &&
               m[s->count].presence == GS_NOT_SEEN && m[s->count].host == m->host)
            s->count++;
        return true;
    }
    return false;
}

gs_phrase gs_suspect_name(gs_suspect s) {
    gs_phrase out = gs_unit_name(s.unit);
    if (s.count > 1) GS_FORMAT(out.text, "%.200s, %zu devices", s.unit->host, s.count);
    gs_mend_text(out.text);
    return out;
}

gs_short_text gs_ratio_text(double ratio) {
    gs_short_text out = {"-"};
    if (!isnan(ratio)) GS_FORMAT(out.text, "%.1f%%", floor(1000 * ratio + 1e-9) / 10);
    return out;
}

double gs_unit_tflops(const gs_unit *m) {
    return m->shown ? gs_tflops_of(m->shown->task, m->shown->rate) : NAN;
}

double gs_unit_reference(const gs_unit *m) {
    if (!m->shown || isnan(gs_ratio_of(m->shown))) return NAN;
    return gs_tflops_of(m->shown->task, m->shown->peers->reference);
}

gs_phrase gs_fleet_conclusion(const gs_fleet *fleet) {
    static const gs_ruling order[] = {GS_RULED_OK, GS_RULED_SLOW, GS_RULED_WRONG, GS_RULED_FAILED,
                                      GS_RULED_MISSING};
    ptrdiff_t devices = 0, hosts = 0, files = 0, alone = 0;
    const char *last_host = NULL;
    for (const gs_unit *m = fleet->units; m < fleet->units + fleet->unit_count; m++) {
        files += m->presence == GS_UNREADABLE;
        alone += m->ruling == GS_RULED_OK && !m->compared;
        if (m->presence != GS_MEASURED) continue;
        devices += !m->has_moved;
        hosts += m->host != last_host;
        last_host = m->host;
    }
    char tally[200] = "";
    for (size_t i = 0; i < GS_COUNT(order); i++) {
        if (!fleet->counts[order[i]]) continue;
        gs_append(tally, sizeof tally, ", ", "%zu %s", fleet->counts[order[i]],
                  gs_ruling_names[order[i]]);
        if (order[i] == GS_RULED_OK && alone)
            gs_append(tally, sizeof tally, " ", "(%td with no peers)", alone);
        if (order[i] == GS_RULED_FAILED && files)
            gs_append(tally, sizeof tally, " ", "(%td for %s)", files,
                      files == 1 ? "an unreadable file" : "unreadable files");
    }
    gs_phrase out;
    GS_FORMAT(out.text, "%s: %s. The results are of %td device%s on %td host%s.",
              fleet->counts[GS_RULED_OK] == fleet->unit_count ? "Passed" : "Not passed", tally,
              devices, gs_plural(devices), hosts, gs_plural(hosts));
    return out;
}
