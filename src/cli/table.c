#include "cli/table.h"

#include "cli/columns.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The figures that every line has, and the widths of what may follow them. */
#define FIGURES "  %-17s%8s %5s %8s%s"
enum { FIGURES_WIDTH = 43, EXTRA_WIDTH = 7, COMPARISON_WIDTH = 26, INDENT = 2, NOTE_INDENT = 4 };

static void widen(int *width, const char *text) {
    *width = (int)gs_max(*width, gs_text_width(text));
}

gs_provider_text gs_provider_label(const gs_provider_slot *provider) {
    return gs_provider_with_handicap(provider->name, provider->info.handicap);
}

/* The width of what comes before the figures. */
static int name_width(const gs_table *table) {
    int width = table->has_case_lines ? INDENT : table->type_width + 1 + table->shape_width;
    if (table->id_width > 0) width += table->id_width + 1;
    if (table->compares && !table->has_provider_lines)
        width += table->provider_width + (table->has_case_lines ? 0 : 2);
    return width;
}

static void fit_to_screen(gs_table *table) {
    int figures = FIGURES_WIDTH + (table->compares ? COMPARISON_WIDTH : 0);
    table->has_case_lines = name_width(table) + figures > table->screen;
    table->has_provider_lines = table->compares && name_width(table) + figures > table->screen;
    table->extra_figures =
        (int)gs_clamp((table->screen - name_width(table) - figures) / EXTRA_WIDTH, 0, 2);
}

gs_table gs_fit_table(FILE *out, const gs_run *run, const gs_sweep *sweep, int id_width) {
    gs_table table = {.screen = gs_screen_width(out),
                      .id_width = id_width,
                      .compares = run->workers->listed_count > 1,
                      .untimed = run->method->single_launch,
                      .extra_figures = 2,
                      .first = run->workers->providers[0].name};
    widen(&table.type_width, "dtype");
    widen(&table.provider_width, "provider");
    for (size_t i = 0; i < sweep->count; i++) {
        widen(&table.type_width, gs_case_types_text(&sweep->cases[i]).text);
        widen(&table.shape_width, gs_shape_text(&sweep->cases[i]).text);
    }
    for (int slot = 0; slot < run->workers->listed_count; slot++)
        widen(&table.provider_width, gs_provider_label(&run->workers->providers[slot]).text);
    if (table.screen) fit_to_screen(&table);
    return table;
}

void gs_print_devices(FILE *out, const gs_device_set *devices) {
    for (const gs_device_context *dev = devices->contexts; dev < devices->contexts + devices->count;
         dev++) {
        const gs_device_info *device = &dev->workers.device;
        if (dev->lost.status == GS_OK)
            gs_print_line(out, "%s: %s, %s", device->id, device->name, device->details);
        else
            gs_print_line(out, "%s: failed: %s", device->id, dev->lost.text);
    }
}

void gs_print_method(FILE *out, const gs_run *run) {
    const gs_device_info *device = &run->workers->device;
    const char *load = gs_load_names[run->method->sampling.load];
    GS_STRING(text);
    if (run->workers->barrier_slot.barrier) gs_add(&text, "all devices at once, ");
    if (run->workers->listed_count == 1)
        gs_add(&text, "%s, ", gs_provider_label(run->workers->providers).text);
    if (run->method->pins_candidate) gs_add(&text, "candidate %d, ", run->method->candidate);
    if (run->method->single_launch) {
        gs_print_line(out, "%sone launch of each case, checked and not timed", gs_text(&text));
        return;
    }
    gs_add(&text, "%s timer", gs_timer_names[run->method->sampling.timer]);
    if (device->cache_bytes > 0) gs_add(&text, ", %s cache", gs_cache_names[run->method->cache]);
    if (load) gs_add(&text, ", %s load", load);
    gs_print_line(out, "%s; median times, with 95%% intervals", gs_text(&text));
}

/* A line that is being printed. */
typedef struct line {
    FILE *out;
    const gs_table *table;
    int column, pending_spaces; /* The spaces are printed only if text follows them. */
} line;

GS_PRINTF(3, 4) static void put(line *l, gs_tone tone, const char *format, ...) {
    GS_STRING(text);
    GS_ADD_ARGUMENTS(&text, format);
    l->column += gs_text_width(gs_text(&text));
    int spaces = 0;
    for (; text.length > 0 && text.bytes[text.length - 1] == ' '; spaces++)
        text.bytes[--text.length] = '\0';
    if (text.length > 0) {
        fprintf(l->out, "%*s", l->pending_spaces, "");
        gs_print_toned(l->out, tone, gs_text(&text));
        l->pending_spaces = 0;
    }
    l->pending_spaces += spaces;
}

static bool has_room(const line *l, const char *text) {
    return !l->table->screen || l->column + 1 + gs_text_width(text) <= l->table->screen;
}

/* Ends the line with the note, or gives the note lines of its own. */
static void end_line(line *l, const char *note) {
    bool fits = has_room(l, note);
    if (note[0] && fits) put(l, GS_NEUTRAL, " %s", note);
    fputc('\n', l->out);
    if (note[0] && !fits) gs_print_line(l->out, "%*s%s", NOTE_INDENT, "", note);
}

static line begin_line(FILE *out, const gs_table *table, const char *device_id, const char *types,
                       const char *shape, const char *provider) {
    line l = {.out = out, .table = table};
    if (table->has_case_lines) put(&l, GS_NEUTRAL, "%*s", INDENT, "");
    if (table->id_width > 0) put(&l, GS_NEUTRAL, "%-*s ", table->id_width, device_id);
    if (!table->has_case_lines)
        put(&l, GS_NEUTRAL, "%-*s %*s%s", table->type_width, types, table->shape_width, shape,
            table->compares ? "  " : "");
    if (table->compares && !table->has_provider_lines)
        put(&l, GS_NEUTRAL, "%s%*s", provider, table->provider_width - gs_text_width(provider), "");
    return l;
}

/* MFU is against the peak of `math`, so a reader must see where that is another type. */
static const char *widening_mark(const char *dtype, const char *math) {
    return strcmp(dtype, math) == 0 ? " " : "*";
}

static void put_extra_figures(line *l, const char *gbps, const char *mfu) {
    if (l->table->extra_figures > 0) put(l, GS_NEUTRAL, " %*s", EXTRA_WIDTH - 1, gbps);
    if (l->table->extra_figures > 1) put(l, GS_NEUTRAL, " %*s", EXTRA_WIDTH - 1, mfu);
}

void gs_print_table_header(FILE *out, const gs_table *table) {
    fputc('\n', out);
    line l = begin_line(out, table, "device", "dtype", "MxNxK", "provider");
    if (table->untimed) {
        end_line(&l, "kernel");
        return;
    }
    put(&l, GS_NEUTRAL, FIGURES, "share of limit", "time us", "+-", "TFLOPS", " ");
    put_extra_figures(&l, "GB/s", "MFU");
    end_line(&l, table->compares ? " against the first" : "");
}

static void put_figures(line *l, const json_t *row) {
    double time_us = GS_GET(row, time_us);
    double reach = fmax(GS_GET(row, ci_high_us) - time_us, time_us - GS_GET(row, ci_low_us));
    put(l, GS_NEUTRAL, FIGURES,
        gs_limit_text(GS_GET(row, bound), GS_GET(row, roofline_percent)).text,
        gs_figure(time_us).text, gs_percent(100 * reach / time_us).text,
        gs_figure(GS_GET(row, tflops)).text,
        isnan(GS_GET(row, tflops)) ? " " : widening_mark(GS_GET(row, dtype), GS_GET(row, math)));
    put_extra_figures(l, gs_figure(GS_GET(row, bandwidth_gbps)).text,
                      gs_percent(GS_GET(row, mfu_percent)).text);
}

/* Only a difference beyond the interval is coloured. If the first listed provider did not run, the
 * first that did is the baseline. */
static void put_comparison(line *l, const json_t *row, gs_string *notes) {
    const char *baseline = GS_GET(row, baseline), *handicap = GS_GET(row, baseline_handicap);
    if (!baseline[0]) return;
    gs_estimate e = {GS_GET(row, speedup), GS_GET(row, speedup_low), GS_GET(row, speedup_high)};
    bool is_slower = e.median < 1;
    if (is_slower) e = (gs_estimate){1 / e.median, 1 / e.high, 1 / e.low};
    gs_short_text parts[2] = {{""}, {"(+- unknown)"}};
    int decimals = e.high < 9.995 ? 2 : e.high < 99.95;
    GS_FORMAT(parts[0].text, "%s %s", gs_times_text(e.median).text,
              is_slower ? "slower" : "faster");
    if (!isnan(e.low)) GS_FORMAT(parts[1].text, "(%.*f-%.*f)", decimals, e.low, decimals, e.high);
    gs_tone tone = !(e.low > 1) ? GS_NEUTRAL : is_slower ? GS_BAD : GS_GOOD;
    for (size_t i = 0; i < GS_COUNT(parts); i++)
        if (notes->length == 0 && has_room(l, parts[i].text))
            put(l, i == 0 ? tone : GS_NEUTRAL, " %s", parts[i].text);
        else
            gs_add_item(notes, " ", "%s", parts[i].text);
    if (strcmp(baseline, l->table->first) != 0 || handicap[0])
        gs_add_item(notes, " ", "than %s", gs_provider_with_handicap(baseline, handicap).text);
}

static void put_outcome(line *l, const json_t *row, gs_string *notes) {
    const char *status = GS_GET(row, status);
    if (strcmp(status, "ok") != 0) {
        put(l, gs_tone_of(status), "  %s:", status);
        gs_add(notes, "%s", GS_GET(row, reason));
        return;
    }
    if (l->table->untimed)
        gs_add(notes, "%s", GS_GET(row, kernel));
    else
        put_figures(l, row);
    put_comparison(l, row, notes);
    if (!isnan(GS_GET(row, shard_speedup)))
        gs_add_item(notes, " ", "%s TFLOPS a device, %.2fx one device",
                    gs_figure(GS_GET(row, tflops_per_device)).text, GS_GET(row, shard_speedup));
    /* The case's name says packed or grouped, so the row must say where the provider did otherwise.
     */
    if (strcmp(GS_GET(row, packing), "as stored") == 0) gs_add_item(notes, " ", "(B as stored)");
    if (strcmp(GS_GET(row, grouping), "loop") == 0)
        gs_add_item(notes, " ", "(a loop over the groups)");
}

void gs_print_table_row(FILE *out, gs_table *table, const gs_case *problem, const json_t *row) {
    gs_short_text types = gs_case_types_text(problem), shape = gs_shape_text(problem);
    const char *label = GS_GET(row, label), *warning = GS_GET(row, warnings);
    if (table->has_case_lines && table->last_case != problem)
        gs_print_line(out, "%s %s%s%s", types.text, shape.text, label[0] ? " # " : "", label);
    table->last_case = problem;
    if (table->has_provider_lines)
        gs_print_line(out, "%*s%s", INDENT, "", gs_row_provider_text(row).text);
    line l = begin_line(out, table, GS_GET(row, device_id), types.text, shape.text,
                        gs_row_provider_text(row).text);
    GS_STRING(notes);
    put_outcome(&l, row, &notes);
    if (label[0] && !table->has_case_lines) gs_add_item(&notes, " ", "# %s", label);
    bool is_repeated = warning[0] && strcmp(warning, table->last_warning) == 0;
    if (is_repeated) gs_add_item(&notes, " ", "(same warning)");
    end_line(&l, gs_text(&notes));
    if (warning[0] && !is_repeated) gs_print_line(out, "%*swarning: %s", NOTE_INDENT, "", warning);
    if (warning[0]) GS_FORMAT(table->last_warning, "%s", warning);
}

static void add_spread(gs_columns *columns, const gs_value_range *spread,
                       gs_short_text (*text)(double)) {
    double known = spread->count > 0 ? 1 : NAN;
    gs_add_cell(columns, "%s", text(known * spread->least).text);
    gs_add_cell(columns, "%s", text(spread->total / (double)spread->count).text);
    gs_add_cell(columns, "%s", text(known * spread->most).text);
}

static void print_peak_notes(FILE *out, const gs_summary *summary) {
    for (const gs_summary_group *group = summary->groups;
         group < summary->groups + summary->group_count; group++) {
        bool said = false;
        for (const gs_summary_group *earlier = summary->groups; earlier < group; earlier++)
            said |= strcmp(earlier->types.text, group->types.text) == 0 &&
                    strcmp(earlier->math, group->math) == 0 &&
                    (strcmp(earlier->device_id.text, group->device_id.text) == 0 ||
                     strcmp(earlier->peak, group->peak) == 0);
        bool widened = strcmp(group->dtype, group->math) != 0;
        if (said) continue;
        if (widened)
            gs_print_line(out, "* %s was multiplied as %s%s", group->types.text, group->math,
                          group->mfu_percent.count > 0 && !group->peak[0]
                              ? ", and its MFU is against that peak"
                              : "");
        if (group->peak[0])
            gs_print_line(out, "  %s's MFU is against %s", group->types.text, group->peak);
    }
}

static void print_spreads(FILE *out, const gs_table *table, const gs_summary *summary) {
    GS_STRING(headings);
    gs_add(&headings,
           "%s<dtype|%srows|mean share of limit|?min TFLOPS|mean TFLOPS|best TFLOPS|?min MFU|"
           "?mean MFU|best MFU|best shape",
           table->id_width ? "<device|" : "", table->compares ? "<provider|" : "");
    gs_columns columns = gs_start_columns(gs_text(&headings));
    columns.is_compact = true;
    for (const gs_summary_group *group = summary->groups;
         group < summary->groups + summary->group_count; group++) {
        const gs_value_range *share = &group->roofline_percent;
        if (table->id_width) gs_add_cell(&columns, "%s", group->device_id.text);
        gs_add_cell(&columns, "%s%s", group->types.text,
                    strcmp(group->dtype, group->math) ? "*" : "");
        if (table->compares) gs_add_cell(&columns, "%s", group->provider);
        gs_add_cell(&columns, "%" PRId64, group->tflops.count);
        gs_add_cell(&columns, "%s", gs_percent(share->total / (double)share->count).text);
        add_spread(&columns, &group->tflops, gs_figure);
        add_spread(&columns, &group->mfu_percent, gs_percent);
        gs_add_cell(&columns, "%s", group->best_shape.text);
    }
    fputc('\n', out);
    gs_print_columns(out, &columns);
}

void gs_print_summary(FILE *out, const gs_table *table, const gs_summary *summary,
                      bool with_spreads) {
    /* The spread of one row would only repeat it, unless that row was not printed here. */
    if (with_spreads && summary->group_count > 0 &&
        (out != stdout || summary->ok > (int64_t)summary->group_count))
        print_spreads(out, table, summary);
    print_peak_notes(out, summary);
}

void gs_print_counts(FILE *out, const gs_summary *summary, double seconds) {
    fputc('\n', out);
    gs_print_conclusion(out,
                        summary->wrong || summary->failed ? GS_BAD
                        : summary->ok                     ? GS_GOOD
                                                          : GS_DOUBTFUL,
                        "%" PRId64 " verified, %" PRId64 " wrong, %" PRId64 " failed, %" PRId64
                        " skipped, in %.1f s",
                        summary->ok, summary->wrong, summary->failed, summary->skipped, seconds);
}
