#include "compare/comparison.h"

#include <math.h>
#include <string.h>

#define SAY(note, ...) gs_append((note).text, sizeof(note).text, "; ", __VA_ARGS__)
#define REMARK(c, ...) GS_FORMAT((c)->remarks[(c)->remark_count++].text, __VA_ARGS__)

/* The error is a mean over 256 elements, so another seed moves it by a tenth or so. */
static const double error_margin = 1.5;

static void note_change(gs_note *note, const char *what, const char *old, const char *new) {
    if (old && new &&old != new) SAY(*note, "%s was %.100s, is %.100s", what, old, new);
}

static void note_identity(gs_note *note, const gs_result *old, const gs_result *new) {
    unsigned differences = gs_differences(old, new);
    note_change(note, "provider", old->provider, new->provider);
    if (differences & GS_OTHER_TIMER) note_change(note, "timer", old->timer, new->timer);
    note_change(note, "cache", old->cache, new->cache);
    note_change(note, "math", old->math, new->math);
    if (!(differences & GS_OTHER_SETTINGS)) return;
    char before[200], after[200];
    gs_describe_settings(old->settings, new->settings, before, sizeof before);
    gs_describe_settings(new->settings, old->settings, after, sizeof after);
    SAY(*note, "settings had %s, have %s", before[0] ? before : "nothing else",
        after[0] ? after : "nothing else");
}

static void note_absence(gs_note *note, const gs_match *match) {
    const gs_result *const sides[] = {match->old, match->new};
    for (int side = 0; side < 2; side++) {
        const gs_result *r = sides[side];
        const char *name = side ? "new" : "old";
        if (!r)
            SAY(*note, "not in the %s run", name);
        else if (r->status != GS_OUTCOME_OK)
            SAY(*note, "%s in the %s run: %.250s", gs_outcome_names[r->status], name,
                gs_text_or(r->reason, "no reason given"));
        else if (!(r->time_us > 0))
            SAY(*note, "took no time in the %s run", name);
    }
    if (!match->nearest) return;
    note_identity(note, match->old ? match->old : match->nearest,
                  match->new ? match->new : match->nearest);
    SAY(*note, "--force compares them");
}

gs_note gs_note_of(const gs_match *match, const gs_judgement *judgement) {
    gs_note note = {""};
    if (judgement->verdict == GS_MISSING) {
        note_absence(&note, match);
        return note;
    }
    const gs_result *old = match->old, *new = match->new;
    note_identity(&note, old, new);
    note_change(&note, "kernel", old->kernel, new->kernel);
    note_change(&note, "library", old->library, new->library);
    note_change(&note, "driver", old->driver, new->driver);
    if (new->error > error_margin * old->error || old->error > error_margin *new->error)
        SAY(note, "error was %.2g, is %.2g", old->error, new->error);
    if (fabs(new->math_bits - old->math_bits) >= 2)
        SAY(note, "products kept %.0f bits, keep %.0f", old->math_bits, new->math_bits);
    if (gs_has_moved(judgement->reference_ratio))
        SAY(note, "the machine changed: its reference loop took %.2f times as long",
            judgement->reference_ratio);
    if (gs_has_moved(new->sm_clock_mhz / old->sm_clock_mhz))
        SAY(note, "the machine changed: its clock was %.0f MHz, is %.0f", old->sm_clock_mhz,
            new->sm_clock_mhz);
    note_change(&note, "throttling", old->throttle_reasons, new->throttle_reasons);
    if (match->old_repeats > 1 || match->new_repeats > 1)
        SAY(note, "the median of %zu old and %zu new rows", match->old_repeats, match->new_repeats);
    return note;
}

static void remark_on_pair(gs_run_comparison *c, const gs_result *old, const gs_result *new) {
    if (old->device != new->device)
        REMARK(c, "The device was %.100s and is %.100s, so the ratios compare the two.",
               gs_text_or(old->device, "unknown"), gs_text_or(new->device, "unknown"));
    if (old->host && new->host && old->host != new->host && !c->matches.pools_places)
        REMARK(c, "The host was %.100s and is %.100s.", old->host, new->host);
    if (old->version && new->version && old->version != new->version)
        REMARK(c, "gemmscope was %.30s and is %.30s.", old->version, new->version);
}

static void remark_on_method(gs_run_comparison *c) {
    size_t moved = 0, net = 0, unsampled = 0, untimed = 0, forced = 0;
    double reference_logs = 0;
    const gs_match *first = NULL;
    for (const gs_match *m = c->matches.list; m < c->matches.list + c->matches.count; m++) {
        if (!gs_is_comparable(m)) continue;
        gs_judgement j = gs_judge(m, &c->criterion);
        if (!first) first = m;
        net += j.net;
        unsampled += isnan(j.low);
        untimed += !m->old->timer != !m->new->timer;
        forced += (gs_differences(m->old, m->new) & GS_OTHER_METHOD) != 0;
        if (!gs_has_moved(j.reference_ratio)) continue;
        moved++;
        reference_logs += log(j.reference_ratio);
    }
    if (first) remark_on_pair(c, first->old, first->new);
    if (c->matches.pools_places)
        REMARK(c, "The files share no names for their several hosts or devices, so those count as "
                  "repeats of each other.");
    if (moved)
        REMARK(c,
               "The machine itself changed in %zu of %zu cases: its reference loop took %.2f times "
               "as long.",
               moved, c->judged, exp(reference_logs / (double)moved));
    if (net)
        REMARK(c,
               "In %zu of %zu cases the ratio is net of the reference loop: the change in time "
               "over the change in the machine.",
               net, c->judged);
    if (unsampled)
        REMARK(c, "%zu of %zu cases have no samples, and are judged on the threshold alone.",
               unsampled, c->judged);
    if (untimed)
        REMARK(c,
               "In %zu of %zu cases one side records no timer, so the change may be the timer's. "
               "The Python tool wrote such rows from the host's clock.",
               untimed, c->judged);
    if (forced)
        REMARK(c,
               "Forced: %zu of %zu cases differ in timer, cache mode or math, which may be all "
               "that their ratios show.",
               forced, c->judged);
    if (c->skipped)
        REMARK(c, "Left out, as no run has a time for them: %zu skipped case%s.", c->skipped,
               gs_plural((int64_t)c->skipped));
}

/* A change in every case can be too small for any one of them to show it. */
static void remark_on_the_whole(gs_run_comparison *c) {
    gs_criterion alone = c->criterion;
    alone.widening = 1;
    size_t slower = 0;
    for (size_t i = 0; i < c->matches.count; i++)
        slower += gs_judge(&c->matches.list[i], &alone).verdict == GS_SLOWER;
    if (slower > c->counts[GS_SLOWER] && 2 * slower > c->judged)
        REMARK(
            c,
            "Taken one at a time, %zu of %zu cases would be slower: the run as a whole has slowed.",
            slower, c->judged);
}

static bool was_not_tried(const gs_result *r) {
    return !r || r->status == GS_OUTCOME_SKIPPED;
}

gs_status gs_compare_runs(const gs_collection *all, size_t old_count, gs_criterion criterion,
                          bool force, gs_run_comparison *c, gs_error *err) {
    *c = (gs_run_comparison){.criterion = criterion};
    GS_TRY(gs_match_rows(all, old_count, force, &c->matches, err));
    gs_match *list = c->matches.list;
    for (size_t i = 0; i < c->matches.count; i++) {
        c->judged += gs_is_comparable(&list[i]);
        if (was_not_tried(list[i].old) && was_not_tried(list[i].new))
            c->skipped++;
        else
            list[i - c->skipped] = list[i];
    }
    c->matches.count -= c->skipped;
    c->criterion.widening = gs_widening_for(c->judged);
    double logs = 0, time_logs = 0;
    for (size_t i = 0; i < c->matches.count; i++) {
        gs_judgement j = gs_judge(&list[i], &c->criterion);
        c->counts[j.verdict]++;
        logs += j.verdict == GS_MISSING ? 0 : log(j.ratio);
        time_logs += j.verdict == GS_MISSING ? 0 : log(j.time_ratio);
    }
    c->geometric_mean = c->judged ? exp(logs / (double)c->judged) : NAN;
    c->geometric_time_ratio = c->judged ? exp(time_logs / (double)c->judged) : NAN;
    for (size_t i = old_count; i < all->count; i++) {
        c->any_wrong |= all->rows[i].status == GS_OUTCOME_WRONG;
        c->any_failed |= all->rows[i].status == GS_OUTCOME_FAILED;
    }
    remark_on_method(c);
    remark_on_the_whole(c);
    return GS_OK;
}

gs_note gs_conclusion_of(const gs_run_comparison *c) {
    gs_note note = {""};
    for (int i = 0; i < GS_VERDICTS; i++)
        gs_append(note.text, sizeof note.text, ", ", "%zu %s", c->counts[i], gs_verdict_names[i]);
    gs_append(note.text, sizeof note.text, " ", "at a threshold of %g%%",
              100 * c->criterion.threshold);
    if (c->judged) SAY(note, "geometric mean %.3f", c->geometric_mean);
    if (fabs(c->geometric_mean - c->geometric_time_ratio) >= 0.0005)
        gs_append(note.text, sizeof note.text, " ", "(of the times alone, %.3f)",
                  c->geometric_time_ratio);
    return note;
}

gs_note gs_runner_of(const gs_run_comparison *c, const gs_match *match) {
    const gs_result *r = gs_either_of(match);
    const char *const parts[] = {c->matches.by_host ? r->host : NULL,
                                 c->matches.by_device ? r->device : NULL,
                                 c->matches.by_device ? r->device_id : NULL,
                                 r->provider || !match->old ? r->provider : match->old->provider};
    gs_note note = {""};
    for (size_t i = 0; i < GS_COUNT(parts); i++)
        if (parts[i]) gs_append(note.text, sizeof note.text, " ", "%.180s", parts[i]);
    return note;
}

static double time_of(const gs_result *r) {
    return r ? r->time_us : NAN;
}

static const char *status_of(const gs_result *r) {
    return r ? gs_outcome_names[r->status] : NULL;
}

json_t *gs_verdict_row(const gs_run_comparison *c, const gs_match *match) {
    const gs_result either = *gs_either_of(match), *r = &either;
    gs_judgement j = gs_judge(match, &c->criterion);
    json_t *row = json_object();
    gs_set_text(row, "verdict", gs_verdict_names[j.verdict]);
    gs_set_number(row, "ratio", j.ratio);
    gs_set_number(row, "ratio_low", j.low);
    gs_set_number(row, "ratio_high", j.high);
    gs_set_text(row, "ratio_basis", j.verdict == GS_MISSING ? NULL : j.net ? "net" : "time");
    gs_set_number(row, "old_time_us", time_of(match->old));
    gs_set_number(row, "new_time_us", time_of(match->new));
    gs_set_number(row, "time_ratio", j.time_ratio);
    gs_set_number(row, "reference_ratio", j.reference_ratio);
    gs_set_case(row, &r->problem);
    if (r->settings) json_object_update(json_object_get(row, "settings"), r->settings);
    const char *const texts[][2] = {{"provider", r->provider},
                                    {"math", r->math},
                                    {"timer", r->timer},
                                    {"cache", r->cache},
                                    {"host", r->host},
                                    {"device", r->device},
                                    {"device_id", r->device_id},
                                    {"old_status", status_of(match->old)},
                                    {"new_status", status_of(match->new)}};
    for (size_t i = 0; i < GS_COUNT(texts); i++)
        gs_set_text(row, texts[i][0], texts[i][1]);
    gs_set_text(row, "note", gs_note_of(match, &j).text);
    return row;
}
