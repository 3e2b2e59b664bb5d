/* Finds the cases of `timers` in an outside profiler's export, and makes rows of their times.
 *
 * Kernel names cannot tell the cases apart: several sizes share a kernel, verification launches it
 * too, and profilers spell names differently. Counts can. All of a case's timed launches are back
 * to back, the rows say how many there were, and the cases ran in order. */
#include "analysis/timers/timer_table.h"
#include "base/stats.h"
#include "formats/trace/select.h"
#include "formats/trace/trace.h"
#include "results/summary.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef enum activity_kind { KERNEL, MEMSET, COPY } activity_kind;

/* Something that a device did. */
typedef struct activity {
    double start_ps, time_ps;
    uint32_t device, order;
    gs_text_id name;
    activity_kind kind;
} activity;

/* A pattern of `period` kernels and memsets, at least one of them a kernel, that occurs `repeats`
 * times with nothing in between. */
typedef struct repetition {
    size_t first, period, repeats;
} repetition;

typedef struct device_timeline {
    activity *activities;    /* By device, and then by start. */
    repetition *repetitions; /* In the same order. */
    size_t activity_count, repetition_count, repetition_capacity;
    bool has_copies;
} device_timeline;

enum { LONGEST_PERIOD = 8 };

static bool is_a(const gs_trace *trace, const gs_trace_op *op, const char *word) {
    return strcasestr(gs_text_of(trace, op->cat), word) ||
           strncasecmp(gs_text_of(trace, op->name), word, strlen(word)) == 0;
}

static int in_order(const void *left, const void *right) {
    const activity *a = left;
    const activity *b = right;
    if (a->device != b->device) return GS_ORDER(a->device, b->device);
    return a->start_ps != b->start_ps ? GS_ORDER(a->start_ps, b->start_ps)
                                      : GS_ORDER(a->order, b->order);
}

static gs_status list_activities(const gs_trace *trace, bool *selected, device_timeline *out,
                                 gs_error *err) {
    gs_level level = gs_level_in_view(trace);
    if (!gs_select_ops(trace, level, selected))
        return gs_fail(err, GS_INVALID, "it has no %s",
                       trace->query->count ? "event that meets --where" : "timed events");
    /* Unmarked events include the host's calls, which must not be added to the kernels. */
    if (level == GS_ANY_EVENT && trace->query->count == 0)
        return gs_fail(err, GS_INVALID,
                       "nothing in it is marked as a kernel; choose the device's events with "
                       "--where, such as --where line=NAME");
    for (size_t i = 0; i < trace->event_count; i++) {
        const gs_event *event = &trace->events[i];
        if (!selected[event->op]) continue;
        const gs_trace_op *op = gs_op_at(trace, event->op);
        activity_kind kind = is_a(trace, op, "memcpy")   ? COPY
                             : is_a(trace, op, "memset") ? MEMSET
                                                         : KERNEL;
        out->has_copies |= kind == COPY;
        out->activities[out->activity_count++] = (activity){event->start_ps,
                                                            gs_time_ps(trace, event),
                                                            gs_device_of(trace, event->op),
                                                            (uint32_t)i,
                                                            op->name,
                                                            kind};
    }
    qsort(out->activities, out->activity_count, sizeof *out->activities, in_order);
    return GS_OK;
}

/* Where the pattern of `period` activities that begins at `first` stops repeating. */
static size_t end_of_pattern(const activity *all, size_t first, size_t period, size_t limit) {
    size_t end = first + period;
    while (end < limit && all[end].name == all[end - period].name &&
           all[end].device == all[first].device)
        end++;
    return end;
}

static bool could_be_a_launch(const activity *all, size_t first, size_t period) {
    bool has_kernel = false;
    for (size_t i = 0; i < period; i++) {
        if (all[first + i].kind == COPY) return false;
        has_kernel |= all[first + i].kind == KERNEL;
        /* A pattern that repeats a shorter one is found under the shorter period. */
        if (i > 0 && period % i == 0 &&
            end_of_pattern(all, first, i, first + period) == first + period)
            return false;
    }
    return has_kernel;
}

static int by_first(const void *left, const void *right) {
    return GS_ORDER(((const repetition *)left)->first, ((const repetition *)right)->first);
}

static void find_repetitions(device_timeline *out) {
    for (size_t period = 1; period <= LONGEST_PERIOD; period++) {
        for (size_t first = 0, end = 0; first + period <= out->activity_count;
             first = end - period + 1) {
            end = end_of_pattern(out->activities, first, period, out->activity_count);
            size_t repeats = (end - first) / period;
            if (repeats < GS_FEWEST_FOR_INTERVAL ||
                !could_be_a_launch(out->activities, first, period))
                continue;
            GS_PUSH(out->repetitions, out->repetition_capacity, out->repetition_count,
                    (repetition){first, period, repeats});
        }
    }
    if (out->repetitions)
        qsort(out->repetitions, out->repetition_count, sizeof *out->repetitions, by_first);
}

static gs_status make_timeline(const gs_trace *trace, device_timeline *out, gs_error *err) {
    *out = (device_timeline){.activities =
                                 gs_allocate(trace->event_count + 1, sizeof *out->activities)};
    bool *selected = gs_allocate((size_t)trace->ops.count + 1, sizeof *selected);
    gs_status status = list_activities(trace, selected, out, err);
    free(selected);
    if (status == GS_OK) find_repetitions(out);
    return status;
}

enum {
    MOST_CALLS = 4, /* Calls of the same kernels in one launch, if a library splits a product. */
    MOST_ADJOINING =
        16, /* Verification launches, which only copies separate from the timed ones. */
    TURNS = 20,
};

typedef struct case_search {
    gs_timer_case *line;
    const json_t *row;
    double launches, warmup_launches;
    size_t earliest, latest; /* The first and the last repetition that the case could match. */
} case_search;

typedef struct matcher {
    const gs_trace *trace;
    device_timeline timeline;
    case_search cases[GS_MOST_TIMER_CASES];
    size_t count;
} matcher;

/* A mode that failed made launches that were not counted, so its case cannot be found. */
static void list_cases(matcher *m, gs_timer_table *table) {
    for (gs_timer_case *line = table->lines; line < table->lines + table->count; line++) {
        case_search c = {.line = line};
        for (gs_timer_mode mode = 0; mode < GS_TIMER_MODES; mode++) {
            if (gs_times_kernels_only(mode) || !line->rows[mode]) continue;
            c.row = line->rows[mode];
            c.launches += GS_GET(c.row, launches);
            c.warmup_launches += GS_GET(c.row, warmup_launches);
        }
        if (c.warmup_launches >= 0 && c.launches > c.warmup_launches) m->cases[m->count++] = c;
    }
}

/* How many repeats of the pattern make one launch of the case; 0 if the counts do not match. */
static size_t calls_in_launch(const matcher *m, const case_search *c, size_t index) {
    const repetition *run = &m->timeline.repetitions[index];
    /* The launch floor is measured between the cases. */
    const char *name = gs_text_of(m->trace, m->timeline.activities[run->first].name);
    if (!gs_is_empty_op(c->line) && strstr(name, "gs_empty")) return 0;
    for (size_t calls = 1; calls <= MOST_CALLS; calls++) {
        double extra = (double)run->repeats / (double)calls - c->launches;
        if (extra >= 0 && extra <= (m->timeline.has_copies ? 0 : MOST_ADJOINING)) return calls;
    }
    return 0;
}

static gs_status match(matcher *m, gs_error *err) {
    size_t at = 0;
    for (case_search *c = m->cases; c < m->cases + m->count; c++) {
        while (at < m->timeline.repetition_count && !calls_in_launch(m, c, at))
            at++;
        if (at == m->timeline.repetition_count)
            return gs_fail(err, GS_INVALID,
                           "the %.0f launches in a row of \"%s\" are not in it. Either the profile "
                           "is from another run, or the profiler dropped events",
                           c->launches, gs_row_shape_text(c->row).text);
        c->earliest = at++;
    }
    at = m->timeline.repetition_count;
    for (size_t i = m->count; i-- > 0;) {
        case_search *c = &m->cases[i];
        do
            c->latest = --at;
        while (!calls_in_launch(m, c, at));
        if (c->latest != c->earliest)
            return gs_fail(err, GS_INVALID,
                           "the %.0f launches in a row of \"%s\" fit in more than one place; "
                           "export one run of one device",
                           c->launches, gs_row_shape_text(c->row).text);
    }
    return GS_OK;
}

/* Adds up each launch's kernels, and leaves out memsets and gaps, as the trace timer does. */
static void time_launches(const matcher *m, const case_search *c, gs_series *times_us) {
    const repetition *run = &m->timeline.repetitions[c->earliest];
    size_t calls = calls_in_launch(m, c, c->earliest);
    size_t length = calls * run->period;
    size_t total = calls ? run->repeats / calls : 0;
    for (size_t launch = total - (size_t)(c->launches - c->warmup_launches); launch < total;
         launch++) {
        const activity *parts = &m->timeline.activities[run->first + launch * length];
        double time_ps = 0;
        for (size_t i = 0; i < length; i++)
            time_ps += parts[i].kind == KERNEL ? parts[i].time_ps : 0;
        gs_series_add(times_us, time_ps * 1e-6);
    }
}

static void cut_into_turns(const gs_series *times_us, gs_series *turns_us) {
    for (size_t turn = 0; turn < TURNS; turn++) {
        size_t first = times_us->count * turn / TURNS;
        size_t count = times_us->count * (turn + 1) / TURNS - first;
        if (count > 0)
            gs_series_add(turns_us, gs_estimate_median(times_us->values + first, count).median);
    }
}

/* The profiler saw the launches of the timed row, so that row's verification holds here too. */
static json_t *row_like(const json_t *timed) {
    static const char *const keys[] = {
        "timestamp",   "device",         "tpu_gen",  "status",  "host",          "device_id",
        "device_uuid", "run_id",         "versions", "count",   "tokens",        "experts",
        "topk",        "kernel",         "math",     "seed",    "rotated_bytes", "error",
        "math_bits",   "exact_coverage", "handicap", "packing", "pack_us",       "packed_bytes"};
    json_t *row = gs_new_result();
    json_t *identity = gs_row_identity(timed);
    json_object_update(row, identity);
    json_decref(identity);
    for (size_t i = 0; i < GS_COUNT(keys); i++)
        json_object_set(row, keys[i], json_object_get(timed, keys[i]));
    GS_SET(row, timing_mode, "trace");
    GS_SET(row, trace_basis, "kernels");
    gs_set_text(row, "samples_us", NULL);
    return row;
}

static void add_row(const matcher *m, const case_search *c) {
    gs_series times_us = {0};
    gs_series turns_us = {0};
    time_launches(m, c, &times_us);
    cut_into_turns(&times_us, &turns_us);
    gs_estimate time = gs_estimate_median(times_us.values, times_us.count);
    json_t *row = row_like(c->row);
    gs_put_row(c->line, GS_MODE_PROFILER, row, &turns_us);
    GS_SET(row, time_us, time.median);
    GS_SET(row, ci_low_us, time.low);
    GS_SET(row, ci_high_us, time.high);
    GS_SET(row, samples, (int64_t)times_us.count);
    GS_SET(row, launches_per_sample, 1);
    GS_SET(row, warmup_launches, (int64_t)c->warmup_launches);
    GS_SET(row, launches, (int64_t)c->launches);
    gs_series_free(&times_us);
    gs_series_free(&turns_us);
}

gs_status gs_add_profiler_rows(gs_timer_table *table, const gs_trace *trace, gs_error *err) {
    matcher m = {.trace = trace};
    list_cases(&m, table);
    if (m.count == 0)
        return gs_fail(err, GS_INVALID,
                       "no case was timed by every timer, so none can be found in the export");
    gs_status status = make_timeline(trace, &m.timeline, err);
    if (status == GS_OK) status = match(&m, err);
    for (size_t i = 0; i < m.count && status == GS_OK; i++)
        add_row(&m, &m.cases[i]);
    free(m.timeline.activities);
    free(m.timeline.repetitions);
    return status;
}
