/* A verdict for each device, with its reasons. */
#include "fleet/hearing.h"
#include "fleet/words.h"
#include "results/likeness.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void gs_charge(gs_hearing *h, gs_ruling ruling, const char *format, ...) {
    char text[sizeof h->charges];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    gs_append(h->charges, sizeof h->charges, "; ", "%s", text);
    if (ruling > h->device->ruling) h->device->ruling = ruling;
}

/* Gives the first attempt that counts and has that status, or NULL. */
static const gs_attempt *check_status(gs_hearing *h, gs_outcome status, gs_ruling ruling) {
    const gs_unit *m = h->device;
    const gs_attempt *first = NULL;
    size_t count = 0;
    for (const gs_attempt *t = m->attempts; t < m->attempts + m->attempt_count; t++)
        if (gs_counts(t) && t->status == status && count++ == 0) first = t;
    if (!first) return NULL;
    char more[64] = "";
    if (count > 1) GS_FORMAT(more, " (and %zu more)", count - 1);
    if (first->task)
        gs_charge(h, ruling, "%s in %s%s: %.500s", gs_outcome_names[status],
                  gs_attempt_name(first).text, more, gs_text_or(first->reason, "no reason given"));
    else
        gs_charge(h, ruling, "%.500s", gs_text_or(first->reason, "no reason given"));
    return first;
}

static gs_ruling ruling_alone(const gs_fleet *fleet, const gs_attempt *t) {
    if (t->status == GS_OUTCOME_WRONG) return GS_RULED_WRONG;
    if (t->status == GS_OUTCOME_FAILED) return GS_RULED_FAILED;
    return t->called_slow || gs_ratio_of(t) < 1 - fleet->terms.threshold ? GS_RULED_SLOW
                                                                         : GS_RULED_OK;
}

/* A buyer should see that a device passed only at the second try. */
static void note_past(gs_hearing *h, gs_standing standing) {
    const gs_unit *m = h->device;
    const gs_attempt *worst = NULL;
    for (const gs_attempt *t = m->attempts; t < m->attempts + m->attempt_count; t++)
        if (t->standing == standing &&
            (!worst || ruling_alone(h->fleet, t) > ruling_alone(h->fleet, worst)))
            worst = t;
    if (!worst) return;
    gs_ruling ruling = ruling_alone(h->fleet, worst);
    if (standing == GS_REPLACED)
        GS_NOTE(h, "it replaces %.80s", worst->uuid);
    else
        GS_NOTE(h, standing == GS_REPEAT ? "measured more than once" : "re-tested");
    if (ruling == GS_RULED_OK) return;
    gs_append(h->notes, sizeof h->notes, ": ", "%s was %s",
              standing == GS_REPLACED ? "that"
              : standing == GS_REPEAT ? "a repeat"
                                      : "an earlier result",
              gs_ruling_names[ruling]);
    if (gs_ratio_of(worst) < 1 - h->fleet->terms.threshold)
        gs_append(h->notes, sizeof h->notes, ", ", "at %s", gs_ratio_text(gs_ratio_of(worst)).text);
    if (worst->rate < worst->min_tflops)
        gs_append(h->notes, sizeof h->notes, ", ", "under its floor of %g", worst->min_tflops);
}

static void note_clean_retest(gs_hearing *h, const gs_attempt *wrong) {
    const gs_unit *m = h->device;
    for (const gs_attempt *t = m->attempts; t < m->attempts + m->attempt_count; t++) {
        if (!gs_is_rated(t) || t->task != wrong->task || !(t->began > wrong->ended)) continue;
        GS_NOTE(h,
                "a later run was right, which does not clear it: after a repair, leave out %.300s",
                wrong->file);
        return;
    }
}

/* A load that paused or was never checked proves less than it seems to. */
static void note_warnings(gs_hearing *h) {
    const gs_unit *m = h->device;
    for (const gs_attempt *t = m->attempts; t < m->attempts + m->attempt_count; t++)
        if (gs_is_rated(t) && t->warnings)
            GS_NOTE(h, "its %s warns: %.400s", gs_test_names[t->task->test], t->warnings);
}

/* A device has more power and cooling to itself while its neighbours idle. */
static void note_lighter_load(gs_hearing *h, const gs_attempt *t) {
    double loaded = t->seen.gauges[GS_LOADED], usual = t->peers->usual.gauges[GS_LOADED];
    if (usual > 1 && isnan(loaded) && isnan(t->rank))
        GS_NOTE(h, "measured by itself, and its peers %g at a time", usual);
    else if (loaded < usual)
        GS_NOTE(h, "measured %g at a time, and its peers %g", loaded, usual);
}

static gs_status hear(gs_fleet *fleet, gs_unit *m, const gs_syllabus *syllabus, gs_error *err) {
    gs_hearing h = {.fleet = fleet, .device = m};
    const gs_attempt *wrong = check_status(&h, GS_OUTCOME_WRONG, GS_RULED_WRONG);
    const gs_attempt *failed = check_status(&h, GS_OUTCOME_FAILED, GS_RULED_FAILED);
    GS_TRY(gs_check_rates(&h, err));
    if (!m->rated && !wrong && !failed) {
        gs_charge(&h, GS_RULED_FAILED, "nothing was measured");
        check_status(&h, GS_OUTCOME_SKIPPED, GS_RULED_FAILED);
    }
    gs_check_floors(&h);
    if (m->rated) gs_check_coverage(&h, syllabus);
    if (m->departure) gs_charge(&h, GS_RULED_MISSING, "%s", m->departure);
    note_warnings(&h);
    if (wrong) note_clean_retest(&h, wrong);
    for (gs_standing standing = GS_REPEAT; standing <= GS_REPLACED; standing++)
        note_past(&h, standing);
    if (m->ruling == GS_RULED_OK && m->shown) note_lighter_load(&h, m->shown);

    const gs_attempt *culprit = wrong ? wrong : failed;
    char differences[1000] = "";
    if (culprit) gs_describe_differences(culprit, differences, sizeof differences);
    if (m->ruling != GS_RULED_OK && m->shown && !differences[0])
        gs_describe_differences(m->shown, differences, sizeof differences);
    if (culprit || m->shown) m->file = (culprit ? culprit : m->shown)->file;
    /* The rate of a device that cannot be trusted is no result. */
    if (m->ruling >= GS_RULED_FAILED) m->shown = NULL;
    m->reason = gs_fleet_text(fleet, "%s", h.charges);
    m->note = gs_fleet_text(fleet, "%s", h.notes);
    m->differences = gs_fleet_text(fleet, "%s", differences);
    return GS_OK;
}

gs_status gs_judge_devices(gs_fleet *fleet, gs_error *err) {
    GS_TRY(gs_choose_floor_dtype(fleet, err));
    gs_syllabus syllabus = {0};
    gs_status status = gs_find_syllabus(fleet, &syllabus, err);
    for (size_t i = 0; i < fleet->unit_count && status == GS_OK; i++)
        if (fleet->units[i].presence == GS_MEASURED)
            status = hear(fleet, &fleet->units[i], &syllabus, err);
    free(syllabus.list);
    return status;
}
