#include "analysis/profile/account.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_LINES = 20 };

GS_PRINTF(2, 3) static void add_text(json_t *list, const char *format, ...) {
    GS_STRING(text);
    GS_ADD_ARGUMENTS(&text, format);
    json_array_append_new(list, json_string_nocheck(gs_text(&text)));
}

/* A time for some of the cases, beside what those same cases were recorded to take. */
typedef struct partial_total {
    double time_us, recorded_us;
    size_t cases;
} partial_total;

/* provider is -1 for the floor. */
static partial_total total_of(const gs_lost_time *lost, int provider) {
    partial_total total = {0};
    for (const gs_case_loss *loss = lost->cases; loss < lost->cases + lost->count; loss++) {
        double call_us = provider < 0              ? loss->floor_us
                         : loss->replays[provider] ? loss->replays[provider]->time_us
                                                   : NAN;
        if (isnan(call_us)) continue;
        total.time_us += call_us * (double)loss->problem->count;
        total.recorded_us += loss->problem->recorded_total_us;
        total.cases++;
    }
    return total;
}

static gs_short_text which_cases(const gs_lost_time *lost, partial_total total) {
    gs_short_text out = {""};
    if (total.cases < lost->count)
        GS_FORMAT(out.text, " for %zu of the %zu cases, which took %s", total.cases, lost->count,
                  gs_time_text(total.recorded_us).text);
    return out;
}

static void say_what_is_lost(const gs_lost_time *lost, gs_account *out) {
    out->lost_us = NAN;
    for (size_t i = 0; i < lost->count; i++)
        out->recorded_us += lost->cases[i].problem->recorded_total_us;
    partial_total floor = total_of(lost, -1);
    GS_STRING(text);
    gs_add(&text, "The GEMMs below took %s as recorded.", gs_time_text(out->recorded_us).text);
    if (floor.cases && lost->match != GS_OTHER_DEVICE) {
        double lost_us = out->lost_us = floor.recorded_us - floor.time_us;
        gs_add(&text, " The roof allows %s%s, so ", gs_time_text(floor.time_us).text,
               which_cases(lost, floor).text);
        if (lost_us >= 0)
            gs_add(&text, "they reach %s of it and lose %s.",
                   gs_percent(100 * floor.time_us / floor.recorded_us).text,
                   gs_time_text(lost_us).text);
        else
            gs_add(&text, "they are faster than this device should be.");
    } else if (lost->device.name && lost->match != GS_OTHER_DEVICE) {
        gs_add(&text, " The device's peaks for them are unknown.");
    }
    add_text(out->sentences, "%s", gs_text(&text));
}

/* The other GEMMs are given apart, since they include kernels that only may be GEMMs. */
static void say_share(const gs_profile *profile, json_t *sentences) {
    const gs_op_times *others = &profile->other_gemms;
    double busy_us = profile->cases_us + others->total_us + profile->other_ops.total_us;
    bool has_all_ops = profile->elapsed_us > 0 || profile->other_ops.total_us > 0;
    GS_STRING(text);
    if (has_all_ops)
        gs_add(&text, "%s are %s of the %s that the %s spent in %s",
               others->count ? "The GEMMs that have a case" : "GEMMs",
               gs_percent(100 * profile->cases_us / busy_us).text, gs_time_text(busy_us).text,
               gs_device_kind_names[profile->kind],
               profile->kind == GS_KIND_GPU ? "kernels" : "ops");
    /* Threads and streams overlap, and their sum is then no share of the time that passed. */
    if (profile->cases_us <= profile->elapsed_us)
        gs_add(&text, ", and %s of the profile's %s",
               gs_percent(100 * profile->cases_us / profile->elapsed_us).text,
               gs_time_text(profile->elapsed_us).text);
    if (has_all_ops) add_text(sentences, "%s.", gs_text(&text));
    if (others->count == 0) return;
    gs_string_clear(&text);
    gs_add(&text, "Another %s", gs_time_text(others->total_us).text);
    if (has_all_ops) gs_add(&text, ", or %s,", gs_percent(100 * others->total_us / busy_us).text);
    gs_add(&text, " is not ranked, because no one case has it");
    for (int i = 0; i < others->count; i++)
        gs_add(&text, "%s %s (%s)", i ? ";" : ":", others->longest[i].name,
               gs_time_text(others->longest[i].total_us).text);
    add_text(sentences, "%s.", gs_text(&text));
}

static void say_which_library(const gs_lost_time *lost, json_t *sentences) {
    const gs_profile *profile = lost->profile;
    for (gs_library library = 0; library < GS_LIBRARIES; library++) {
        bool is_missing = profile->libraries >> library & 1;
        for (int i = 0; i < lost->provider_count; i++)
            is_missing &= !gs_is_among_libraries(lost->providers[i], 1U << library);
        if (is_missing)
            add_text(sentences, "It was recorded on %s, and no replay here is on that library.",
                     gs_libraries[library].name);
    }
    if (lost->library_count > lost->named_library_count)
        add_text(sentences,
                 "The recording does not name the library of %s GEMMs. It is taken to be %s, the "
                 "likely one whose replay comes closest.",
                 profile->libraries ? "some" : "its",
                 lost->providers[lost->libraries[lost->named_library_count]]);
    else if (!profile->libraries && !lost->library_count && lost->match != GS_OTHER_DEVICE)
        add_text(sentences,
                 "The recording names no library, and no replay here is on a likely one.");
}

static void say_replays(const gs_lost_time *lost, json_t *sentences) {
    for (int i = 0; i < lost->provider_count; i++) {
        partial_total total = total_of(lost, i);
        if (total.cases == 0) continue;
        add_text(sentences, "Replayed on %s they take %s%s: %.3g times as long as recorded.",
                 lost->providers[i], gs_time_text(total.time_us).text,
                 which_cases(lost, total).text, total.time_us / total.recorded_us);
    }
}

static void say_which_device(const gs_lost_time *lost, json_t *sentences) {
    const gs_profile *profile = lost->profile;
    const char *kind = gs_device_kind_names[profile->kind];
    bool names_host = !profile->device[0] && profile->host[0];
    if (!lost->device.name)
        add_text(sentences, "The recording does not name its %s; give one --target to grade it.",
                 kind);
    else if (lost->match == GS_ASSUMED_DEVICE)
        add_text(sentences, "The recording does not name its %s, which is taken to be %s.", kind,
                 lost->device.name);
    else if (lost->match == GS_OTHER_DEVICE)
        add_text(sentences,
                 "It was recorded on %s%s%s, and not on %s%s, so its times are not graded against "
                 "this roof.",
                 gs_text_or(gs_recorded_device(profile), "a device"), names_host ? " of host " : "",
                 names_host ? profile->host : "", lost->device.host ? "this " : "",
                 lost->device.name);
}

static void add_line(const gs_lost_time *lost, const gs_case_loss *loss, json_t *cells) {
    const gs_case *c = loss->problem;
    add_text(cells, "%s", gs_case_types_text(c).text);
    add_text(cells, "%s", gs_shape_text(c).text);
    add_text(cells, "%" PRId64, c->count);
    add_text(cells, "%s", gs_figure(c->recorded_us > 0 ? c->recorded_us : NAN).text);
    for (int i = 0; i < lost->provider_count; i++)
        add_text(cells, "%s", gs_figure(loss->replays[i] ? loss->replays[i]->time_us : NAN).text);
    add_text(cells, "%s", gs_figure(loss->floor_us).text);
    add_text(cells, "%s", gs_figure(c->recorded_total_us * 1e-3).text);
    add_text(cells, "%s", gs_figure(loss->lost_us * 1e-3).text);
    GS_STRING(remarks);
    gs_add_causes(&remarks, loss);
    if (c->label) gs_add_item(&remarks, " ", "# %s", c->label);
    add_text(cells, "%s", gs_text(&remarks));
}

static void write_table(const gs_lost_time *lost, gs_account *out) {
    gs_add(&out->headings, "<dtype|MxNxK|?calls|recorded us|");
    for (int i = 0; i < lost->provider_count; i++) {
        for (const char *c = lost->providers[i]; *c; c++)
            gs_add(&out->headings, "%c", *c == '|' ? '/' : *c);
        gs_add(&out->headings, " us|");
    }
    gs_add(&out->headings, "roof us|?total ms|lost ms|<cause");
    bool beats_roof = false;
    for (size_t i = 0; i < lost->count; i++) {
        if (i < MOST_LINES) add_line(lost, &lost->cases[i], out->cells);
        beats_roof |= lost->cases[i].lost_us < 0;
    }
    gs_add(&out->legend, "Times in us are medians of one call. Times in ms are of all the recorded "
                         "calls, and the lost time is what they took beyond the roof.");
    if (beats_roof)
        gs_add(&out->legend, " A GEMM can beat the roof if its operands were in a cache, if it was "
                             "multiplied in a narrower type, or if it ran on another device.");
    if (lost->count > MOST_LINES)
        gs_add(&out->legend, " These are the first %d of %zu cases; --format csv has them all.",
               MOST_LINES, lost->count);
}

static void list_bars(const gs_lost_time *lost, gs_account *out) {
    for (; out->bar_count < lost->count && out->bar_count < GS_COUNT(out->bars); out->bar_count++) {
        const gs_case_loss *loss = &lost->cases[out->bar_count];
        const gs_case *c = loss->problem;
        gs_account_bar *bar = &out->bars[out->bar_count];
        gs_add(&bar->name, "%s %s", gs_case_types_text(c).text, gs_shape_text(c).text);
        bar->recorded_us = c->recorded_total_us;
        bar->floor_us = c->recorded_total_us - loss->lost_us;
    }
}

gs_account gs_write_account(const gs_lost_time *lost) {
    gs_account out = {.sentences = json_array(), .cells = json_array(), .findings = json_array()};
    const char *workload = lost->cases->problem->step.workload;
    gs_add(&out.title, "Where %s loses time", gs_text_or(workload, "the recording"));
    if (lost->device.name && lost->match != GS_OTHER_DEVICE)
        gs_add(&out.title, " on %s", lost->device.name);
    say_what_is_lost(lost, &out);
    if (lost->profile->cases_us > 0) say_share(lost->profile, out.sentences);
    say_replays(lost, out.sentences);
    if (lost->provider_count) say_which_library(lost, out.sentences);
    say_which_device(lost, out.sentences);
    write_table(lost, &out);
    list_bars(lost, &out);
    for (const gs_advice *a = lost->advice; a < lost->advice + lost->advice_count; a++) {
        GS_STRING(lead);
        gs_add(&lead, "Up to %s: %s", gs_time_text(a->saving_us).text, gs_cause_name(a->cause));
        json_t *finding = json_object();
        gs_set_text(finding, "lead", gs_text(&lead));
        gs_set_text(finding, "evidence", gs_text(&a->evidence));
        gs_set_text(finding, "action", gs_text(&a->action));
        json_array_append_new(out.findings, finding);
    }
    return out;
}

void gs_account_free(gs_account *account) {
    gs_string_free(&account->title);
    gs_string_free(&account->headings);
    gs_string_free(&account->legend);
    for (size_t i = 0; i < account->bar_count; i++)
        gs_string_free(&account->bars[i].name);
    json_decref(account->sentences);
    json_decref(account->cells);
    json_decref(account->findings);
    *account = (gs_account){0};
}
