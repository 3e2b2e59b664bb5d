#include "cli/timer_report.h"

#include "cli/columns.h"
#include "engine/supervisor/device_limits.h"
#include "results/summary.h"

#include <math.h>
#include <string.h>

static gs_short_text name_of(const gs_timer_case *line) {
    const json_t *row = gs_any_row(line);
    gs_short_text name;
    GS_FORMAT(name.text, "%s", GS_GET(row, op));
    if (!gs_is_empty_op(line))
        gs_append(name.text, sizeof name.text, " ", "%s %s", gs_row_types_text(row).text,
                  gs_row_shape_text(row).text);
    return name;
}

static bool has_mode(const gs_timer_table *table, gs_timer_mode mode) {
    for (size_t i = 0; i < table->count; i++)
        if (table->lines[i].rows[mode]) return true;
    return false;
}

/* With GS_TIMER_MODES, the text goes on under that of the mode before. */
static void print_about(FILE *out, gs_timer_mode mode, const char *text) {
    gs_print_line(out, "  %-12s  %s", mode < GS_TIMER_MODES ? gs_timer_modes[mode].name : "", text);
}

static void print_setting(FILE *out, const gs_timer_table *table) {
    const json_t *last = gs_any_row(&table->lines[table->count - 1]);
    GS_STRING(text);
    gs_add(&text, "%s: %s", GS_GET(last, device_id), GS_GET(last, device));
    if (strcmp(GS_GET(last, op), gs_ops[GS_OP_GEMM].name) == 0)
        gs_add(&text, ", GEMMs by %s", gs_row_provider_text(last).text);
    if (GS_GET(last, cache)[0]) gs_add(&text, ", %s cache", GS_GET(last, cache));
    gs_print_line(out, "%s", gs_text(&text));
    fputc('\n', out);
    for (gs_timer_mode mode = 0; mode < GS_TIMER_MODES; mode++)
        if (has_mode(table, mode)) print_about(out, mode, gs_timer_modes[mode].meaning);
}

static void add_line(gs_columns *columns, const gs_timer_table *table, const gs_timer_case *line) {
    gs_add_cell(columns, "%s", name_of(line).text);
    for (gs_timer_mode mode = 0; mode < GS_TIMER_MODES; mode++) {
        if (!has_mode(table, mode)) continue;
        const json_t *row = line->rows[mode];
        gs_short_text time = gs_figure(GS_GET(row, time_us));
        gs_add_cell(columns, "%s",
                    row && !gs_timed_row(line, mode) ? GS_GET(row, status) : time.text);
    }
}

/* notes maps each distinct text to the cases that it is about, so that it is printed once. */
static void add_note(json_t *notes, const gs_timer_case *line, const char *heading,
                     const char *text) {
    GS_STRING(headed);
    gs_add(&headed, "%s: %s", heading, text);
    const char *note = gs_text(&headed);
    if (!json_object_get(notes, note)) json_object_set_new_nocheck(notes, note, json_object());
    json_object_set_new_nocheck(json_object_get(notes, note), name_of(line).text, json_null());
}

static void add_notes(json_t *notes, const gs_timer_case *line) {
    for (gs_timer_mode mode = 0; mode < GS_TIMER_MODES; mode++) {
        const json_t *row = line->rows[mode];
        const char *reason = GS_GET(row, reason);
        const char *warnings = GS_GET(row, warnings);
        if (reason[0]) add_note(notes, line, GS_GET(row, status), reason);
        if (warnings[0]) add_note(notes, line, "warning", warnings);
    }
    const json_t *traced = gs_timed_row(line, GS_MODE_TRACE);
    const json_t *other = gs_timed_row(line, GS_MODE_HOST);
    if (traced && other && !gs_ran_same_kernel(traced, other))
        add_note(notes, line, "not compared", "the provider chose another kernel for the trace");
}

static void print_notes(FILE *out, const gs_timer_table *table) {
    json_t *notes = json_object();
    for (size_t i = 0; i < table->count; i++)
        add_notes(notes, &table->lines[i]);
    const char *note = NULL;
    json_t *cases = NULL;
    json_object_foreach(notes, note, cases) {
        GS_STRING(names);
        gs_add(&names, "%s", json_object_iter_key(json_object_iter(cases)));
        if (json_object_size(cases) > 1)
            gs_add(&names, " and %zu more", json_object_size(cases) - 1);
        gs_print_line(out, "  %s: %s", gs_text(&names), note);
    }
    json_decref(notes);
}

void gs_print_timer_times(FILE *out, const gs_timer_table *table) {
    print_setting(out, table);
    fputc('\n', out);
    gs_columns columns = gs_start_columns("<median time, us");
    for (gs_timer_mode mode = 0; mode < GS_TIMER_MODES; mode++)
        if (has_mode(table, mode)) gs_add_column(&columns, false, gs_timer_modes[mode].name);
    for (size_t i = 0; i < table->count; i++)
        add_line(&columns, table, &table->lines[i]);
    gs_print_columns(out, &columns);
    print_notes(out, table);
}

static const double noticeable_percent = 100 * GS_NOTICEABLE_SHARE;

/* About three significant digits, without an exponent. */
static gs_short_text rounded(double value) {
    gs_short_text out;
    GS_FORMAT(out.text, "%.*f", (int)fmin(3, fmax(0, 2 - floor(log10(fabs(value))))), value);
    return out;
}

static gs_short_text with_interval(gs_estimate estimate, double scale, const char *unit) {
    gs_short_text out;
    GS_FORMAT(out.text, "%s%s%s", estimate.median >= 0 ? "+" : "",
              rounded(scale * estimate.median).text, unit);
    if (isnan(estimate.low))
        gs_append(out.text, sizeof out.text, " ", "(too few turns for an interval)");
    else
        gs_append(out.text, sizeof out.text, " ", "(%s to %s)", rounded(scale * estimate.low).text,
                  rounded(scale * estimate.high).text);
    return out;
}

static void print_offset(FILE *out, gs_timer_mode mode, const gs_offset *offset) {
    const gs_offset_point *evidence = &offset->evidence;
    const gs_offset_point *longest = &offset->longest;
    GS_STRING(text);
    gs_add(&text, "%s on ", with_interval(offset->base.difference, 1, " us").text);
    if (offset->base.is_empty)
        gs_add(&text, "the empty kernel");
    else
        gs_add(&text, "the shortest kernel, of %s us", rounded(offset->base.reference_us).text);
    print_about(out, mode, gs_text(&text));
    gs_string_clear(&text);
    if (offset->trend == GS_CONSTANT)
        gs_add(&text, "constant within %s us, on kernels of up to %s us",
               rounded(offset->tolerance_us).text, rounded(evidence->reference_us).text);
    else if (offset->trend == GS_UNDECIDED)
        gs_add(&text,
               "these kernels are too alike or too noisy to show whether the offset is constant");
    else
        gs_add(&text, "%s with size: %s on a kernel of %s us", gs_trend_names[offset->trend],
               with_interval(evidence->difference, 1, " us").text,
               rounded(evidence->reference_us).text);
    print_about(out, GS_TIMER_MODES, gs_text(&text));
    if (longest->reference_us <= offset->base.reference_us) return;
    gs_string_clear(&text);
    gs_add(&text, "%s on the longest kernel, drift included",
           with_interval(longest->difference, 100 / longest->reference_us, "%").text);
    print_about(out, GS_TIMER_MODES, gs_text(&text));
}

static void advise_on_reference(FILE *out, const gs_timer_comparison *comparison) {
    GS_STRING(text);
    if (gs_times_kernels_only(comparison->reference))
        gs_add(&text, "for a kernel's own time, at any size; it leaves out the cost of launching");
    else if (isnan(comparison->empty_us))
        gs_add(&text,
               "for comparing kernels; its own offset is unknown, as no empty kernel was timed");
    else
        gs_add(&text,
               "for comparing kernels; it reads %s us for an empty kernel, which is over %.0f%% "
               "of any kernel shorter than %s us",
               rounded(comparison->empty_us).text, noticeable_percent,
               rounded(comparison->empty_us / GS_NOTICEABLE_SHARE).text);
    print_about(out, comparison->reference, gs_text(&text));
}

static void advise_on(FILE *out, const gs_timer_comparison *comparison, gs_timer_mode mode) {
    const gs_offset *offset = &comparison->offsets[mode];
    const char *reference = gs_timer_modes[comparison->reference].name;
    GS_STRING(text);
    if (mode == GS_MODE_HOST_SINGLE) gs_add(&text, "for how long a caller waits for one launch; ");
    if (isnan(offset->good_from_us))
        gs_add(&text, "too few turns to say when it can be used in place of %s", reference);
    else if (isinf(offset->good_from_us))
        gs_add(&text, "not in place of %s: over %.0f%% off even on the longest kernel", reference,
               noticeable_percent);
    else if (offset->good_from_us <= offset->base.reference_us)
        gs_add(&text, "in place of %s at any size", reference);
    else
        gs_add(&text, "in place of %s from %s us up%s", reference,
               rounded(offset->good_from_us).text,
               offset->good_from_us > offset->longest.reference_us
                   ? ", which is longer than any kernel measured"
               : offset->trend == GS_UNDECIDED ? ", if the offset is constant"
                                               : "");
    print_about(out, mode, gs_text(&text));
}

/* Recommends the best of the timers that `run` has and that need no profiler. */
static void advise_without_profiler(FILE *out, const gs_timer_comparison *comparison) {
    gs_timer_mode best = GS_TIMER_MODES;
    double best_us = INFINITY;
    for (gs_timer_mode mode = 0; mode < GS_TIMER_MODES; mode++) {
        if (!comparison->compared[mode] || gs_times_kernels_only(mode) ||
            gs_timer_modes[mode].single || !(comparison->offsets[mode].good_from_us < best_us))
            continue;
        best = mode;
        best_us = comparison->offsets[mode].good_from_us;
    }
    if (best != GS_TIMER_MODES && gs_times_kernels_only(comparison->reference))
        gs_print_line(out,
                      "Without a profiler, `run --timer %s` is the best choice for short kernels.",
                      gs_timer_modes[best].name);
}

void gs_print_timer_offsets(FILE *out, const gs_timer_comparison *comparison) {
    if (comparison->reference == GS_TIMER_MODES) return;
    fprintf(out, "\nOffsets against %s, the most direct timer here, with 95%% intervals:\n",
            gs_timer_modes[comparison->reference].name);
    for (gs_timer_mode mode = 0; mode < GS_TIMER_MODES; mode++)
        if (comparison->compared[mode]) print_offset(out, mode, &comparison->offsets[mode]);
    fprintf(out, "\nWhich to use, for an offset under %.0f%% of the time:\n", noticeable_percent);
    advise_on_reference(out, comparison);
    for (gs_timer_mode mode = 0; mode < GS_TIMER_MODES; mode++)
        if (comparison->compared[mode]) advise_on(out, comparison, mode);
    advise_without_profiler(out, comparison);
}
