#include "analysis/compare/notes.h"

#include "results/step_times.h"

#include <inttypes.h>
#include <math.h>

#define ADD_NOTE(note, ...) gs_add_item(note, "; ", __VA_ARGS__)

/* The error is a mean over 256 elements, so another seed moves it by a tenth or so. */
static const double error_margin = 1.5;

static void note_change(gs_string *note, const char *what, const char *old, const char *new) {
    if (old && new &&old != new) ADD_NOTE(note, "%s was %s, is %s", what, old, new);
}

static void note_identity(gs_string *note, const gs_result *old, const gs_result *new) {
    unsigned differences = gs_differences(old, new);
    note_change(note, "provider", old->provider, new->provider);
    if (old->handicap && old->handicap != new->handicap)
        ADD_NOTE(note, "the old run used %s", old->contender);
    if (differences & GS_OTHER_TIMER) note_change(note, "timer", old->timer, new->timer);
    note_change(note, "cache", old->cache, new->cache);
    note_change(note, "math", old->math, new->math);
    if (!(differences & GS_OTHER_SETTINGS)) return;
    GS_STRING(before);
    GS_STRING(after);
    gs_add_settings(&before, old->settings, new->settings);
    gs_add_settings(&after, new->settings, old->settings);
    ADD_NOTE(note, "settings differ: the old run has %s, and the new run has %s",
             gs_text_or(before.bytes, "no extra setting"),
             gs_text_or(after.bytes, "no extra setting"));
}

static void note_absence(gs_string *note, const gs_match *match) {
    const gs_result *const sides[] = {match->old, match->new};
    for (int side = 0; side < 2; side++) {
        const gs_result *r = sides[side];
        const char *name = side ? "new" : "old";
        if (!r)
            ADD_NOTE(note, "not in the %s run", name);
        else if (r->status != GS_OUTCOME_OK)
            ADD_NOTE(note, "%s in the %s run: %s", gs_outcome_names[r->status], name,
                     gs_text_or(r->reason, "no reason given"));
        else if (!(r->time_us > 0))
            ADD_NOTE(note, "took no time in the %s run", name);
    }
    if (!match->nearest) return;
    note_identity(note, match->old ? match->old : match->nearest,
                  match->new ? match->new : match->nearest);
    ADD_NOTE(note, "--force compares them");
}

static void note_warnings(gs_string *note, const gs_match *match) {
    const char *old = match->old ? match->old->warnings : NULL;
    const char *new = match->new ? match->new->warnings : NULL;
    if (old && old == new) {
        ADD_NOTE(note, "both rows warn: %s", old);
        return;
    }
    if (old) ADD_NOTE(note, "the old row warns: %s", old);
    if (new) ADD_NOTE(note, "the new row warns: %s", new);
}

static void note_attempts(gs_string *note, const gs_gate_record *gate) {
    if (gate->attempts < 2) return;
    ADD_NOTE(note, "measured %d times, with ratios of ", gate->attempts);
    for (int i = 0; i < gate->attempts; i++)
        gs_add(note, "%s%.3f", i ? ", " : "", gate->ratios[i].median);
}

void gs_add_case_note(gs_string *note, const gs_compared_case *entry, double threshold) {
    const gs_match *match = &entry->match;
    const gs_ratio_verdict *result = &entry->result;
    if (result->verdict == GS_MISSING) {
        note_absence(note, match);
        note_warnings(note, match);
        return;
    }
    const gs_result *old = match->old, *new = match->new;
    note_warnings(note, match);
    if (result->verdict == GS_SAME && fmax(result->ratio, result->time_ratio) < 1 - threshold)
        ADD_NOTE(note, "it may be faster");
    if (entry->gate) {
        note_attempts(note, entry->gate);
        note_change(note, "math", old->math, new->math);
    } else {
        note_identity(note, old, new);
    }
    note_change(note, "packing", old->packing, new->packing);
    note_change(note, "grouping", old->grouping, new->grouping);
    note_change(note, "kernel", old->kernel, new->kernel);
    note_change(note, "library", old->library, new->library);
    note_change(note, "driver", old->driver, new->driver);
    if (entry->step && old->problem.count != new->problem.count)
        ADD_NOTE(note, "its count was %" PRId64 ", is %" PRId64, old->problem.count,
                 new->problem.count);
    if (new->error > error_margin * old->error || old->error > error_margin *new->error)
        ADD_NOTE(note, "error was %.2g, is %.2g", old->error, new->error);
    if (fabs(new->math_bits - old->math_bits) >= 2)
        ADD_NOTE(note, "the products' precision was %.0f bits, is %.0f", old->math_bits,
                 new->math_bits);
    if (gs_exceeds_drift(result->reference_ratio))
        ADD_NOTE(note, "the machine changed: its reference loop took %.2f times as long",
                 result->reference_ratio);
    if (gs_exceeds_drift(result->memory_ratio) && result->verdict != GS_SAME)
        ADD_NOTE(note, "the machine changed: its memory bandwidth was %.4g GB/s, is %.4g",
                 old->peak_gbps, new->peak_gbps);
    if (gs_exceeds_drift(new->sm_clock_mhz / old->sm_clock_mhz))
        ADD_NOTE(note, "the %s clock was %.0f MHz, is %.0f",
                 gs_load_of(old) == gs_load_of(new) ? "machine changed: its" : "load changed: the",
                 old->sm_clock_mhz, new->sm_clock_mhz);
    note_change(note, "throttling", old->throttle_reasons, new->throttle_reasons);
    if (match->old_repeats > 1 || match->new_repeats > 1)
        ADD_NOTE(note, "the median of %zu old and %zu new rows", match->old_repeats,
                 match->new_repeats);
}

void gs_add_step_note(gs_string *note, const gs_compared_step *step) {
    gs_step_time time = {.cases = step->timed + step->missing, .timed = step->timed};
    gs_add_step_remarks(note, &gs_new_or_old(step->first)->problem.step, &time);
    if (step->remeasured)
        ADD_NOTE(note,
                 "the times are from each case's last attempt, and the ratio is from all attempts");
}

void gs_add_conclusion(gs_string *text, const gs_run_comparison *c) {
    for (int i = 0; i < GS_VERDICTS; i++)
        gs_add_item(text, ", ", "%zu %s", c->counts[i], gs_verdict_names[i]);
    gs_add(text, " at a threshold of %g%%", 100 * c->threshold);
    if (c->compared_count) gs_add(text, "; geometric mean %.3f", c->geometric_mean);
    if (!c->paired && fabs(c->geometric_mean - c->geometric_time_ratio) >= 0.0005)
        gs_add(text, " (of the times alone, %.3f)", c->geometric_time_ratio);
}

/* Among the steps and cases that set the exit status, the one with that verdict whose ratio is
 * furthest from 1. */
typedef struct extreme {
    const gs_match *match;
    bool is_step;
    double ratio, time_ratio;
} extreme;

static void offer(extreme *found, gs_verdict_kind wanted, const gs_ratio_verdict *j, extreme e) {
    e.ratio = j->ratio;
    if (j->verdict == wanted && (!found->match || fabs(log(e.ratio)) > fabs(log(found->ratio))))
        *found = e;
}

static extreme find_extreme(const gs_run_comparison *c, gs_verdict_kind verdict) {
    extreme found = {0};
    for (const gs_compared_step *step = c->steps; step < c->steps + c->step_count; step++)
        offer(&found, verdict, &step->result,
              (extreme){step->first, true, NAN, step->new_us / step->old_us});
    for (const gs_compared_case *entry = c->cases; entry < c->cases + c->case_count; entry++)
        if (gs_decides_alone(entry))
            offer(&found, verdict, &entry->result,
                  (extreme){&entry->match, false, NAN, entry->result.time_ratio});
    return found;
}

static void add_extreme(gs_string *text, const gs_run_comparison *c, gs_verdict_kind verdict) {
    extreme e = find_extreme(c, verdict);
    if (!e.match) return;
    const gs_result *r = gs_new_or_old(e.match);
    bool is_faster = e.ratio < 1;
    gs_add(text, "%s %s %s %s", c->paired ? gs_text_or(r->contender, "it") : "the new run",
           is_faster ? "is" : "takes", gs_times_text(is_faster ? 1 / e.ratio : e.ratio).text,
           is_faster ? "as fast" : "as long");
    if (c->paired && e.match->old)
        gs_add(text, " as %s", gs_text_or(e.match->old->contender, "the first"));
    if (e.is_step) {
        gs_add(text, " over a step of ");
        gs_add_step_name(text, &r->problem.step);
    } else {
        gs_add(text, " on %s %s", gs_case_types_text(&r->problem).text,
               gs_shape_text(&r->problem).text);
    }
    if (!c->paired && fabs(e.time_ratio / e.ratio - 1) > 0.005)
        gs_add(text, " after allowing for the machine's own speed (the times alone give %s)",
               gs_times_text(is_faster ? 1 / e.time_ratio : e.time_ratio).text);
    if (c->deciding[verdict] > 1)
        gs_add(text, ", the largest change of %zu that are %s", c->deciding[verdict],
               gs_verdict_names[verdict]);
}

gs_comparison_answer gs_add_answer(gs_string *text, const gs_run_comparison *c) {
    const char *side = c->paired ? "a provider" : "the new run";
    gs_comparison_answer answer = {"No slowdown", GS_GOOD};
    GS_STRING(why);
    if (c->any_wrong || c->any_failed) {
        answer = (gs_comparison_answer){c->any_wrong ? "Wrong" : "Failed", GS_BAD};
        gs_add(&why, "%s %s", side,
               c->any_wrong ? "gave a wrong result" : "crashed, hung or reported an error");
    } else if (c->deciding[GS_SLOWER]) {
        answer = (gs_comparison_answer){"Slower", GS_BAD};
        add_extreme(&why, c, GS_SLOWER);
    } else if (c->deciding[GS_MISSING]) {
        answer = (gs_comparison_answer){"Incomplete", GS_BAD};
        gs_add(&why,
               "%zu of the %zu lines could not be compared, as one side has no time for that case "
               "with the same settings",
               c->counts[GS_MISSING], c->case_count);
    } else if (c->deciding[GS_UNCLEAR]) {
        answer = (gs_comparison_answer){"Too noisy to decide", GS_DOUBTFUL};
        add_extreme(&why, c, GS_UNCLEAR);
        gs_add(&why, ", but noise could explain that");
    } else if (c->deciding[GS_FASTER]) {
        answer.headline = "Faster";
        add_extreme(&why, c, GS_FASTER);
        gs_add(&why, ", and %s slower", c->step_count ? "no step is" : "nothing is");
    } else {
        gs_add(&why, "no %s takes over %g%% longer", c->step_count ? "step" : "case",
               100 * c->threshold);
        if (c->compared_count && c->step_count == 0)
            gs_add(&why, ", and the new times are %s the old in the geometric mean",
                   gs_times_text(c->geometric_mean).text);
    }
    gs_add(text, "%s: %s.", answer.headline, gs_text(&why));
    return answer;
}

void gs_add_run_by(gs_string *text, const gs_run_comparison *c, const gs_match *match) {
    const gs_result *r = gs_new_or_old(match);
    const char *const parts[] = {
        c->matches.by_host ? r->host : NULL, c->matches.by_device ? r->device : NULL,
        c->matches.by_device ? r->device_id : NULL,
        r->provider || !match->old ? r->contender : match->old->contender, gs_load_of(r)};
    for (size_t i = 0; i < GS_COUNT(parts); i++)
        if (parts[i]) gs_add_item(text, " ", "%s", parts[i]);
}

static double time_of(const gs_result *r) {
    return r ? r->time_us : NAN;
}

static const char *status_of(const gs_result *r) {
    return r ? gs_outcome_names[r->status] : NULL;
}

static void set_step(json_t *row, const gs_compared_step *step) {
    const gs_ratio_verdict *j = step ? &step->result : &gs_missing_verdict;
    bool timed = step && j->verdict != GS_MISSING;
    gs_set_text(row, "step_verdict", step ? gs_verdict_names[j->verdict] : NULL);
    gs_set_number(row, "step_ratio", j->ratio);
    gs_set_number(row, "step_ratio_low", j->low);
    gs_set_number(row, "step_ratio_high", j->high);
    gs_set_number(row, "old_step_ms", timed ? 1e-3 * step->old_us : NAN);
    gs_set_number(row, "new_step_ms", timed ? 1e-3 * step->new_us : NAN);
}

json_t *gs_verdict_row(const gs_run_comparison *c, const gs_compared_case *entry) {
    const gs_match *match = &entry->match;
    const gs_result *r = gs_new_or_old(match);
    const gs_ratio_verdict j = entry->result;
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
    if (r->settings) json_object_update(GS_GET(row, settings), r->settings);
    const char *const texts[][2] = {{"provider", r->provider},
                                    {"handicap", r->handicap},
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
    GS_STRING(note);
    gs_add_case_note(&note, entry, c->threshold);
    gs_set_text(row, "note", gs_text(&note));
    gs_set_text(row, "old_warnings", match->old ? match->old->warnings : NULL);
    gs_set_text(row, "new_warnings", match->new ? match->new->warnings : NULL);
    set_step(row, entry->step);
    return row;
}
