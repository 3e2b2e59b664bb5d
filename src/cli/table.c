#include "cli/table.h"

#include "cli/cli.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static void widen(int *width, const char *text) {
    *width = (int)gs_max(*width, (int64_t)strlen(text));
}

gs_table gs_fit_table(const gs_run *run, const gs_sweep *sweep) {
    gs_table table = {.compares = run->crew->listed_count > 1,
                      .untimed = run->method->single_launch,
                      .first = run->crew->members[0].name};
    widen(&table.type_width, "dtype");
    widen(&table.provider_width, "provider");
    for (size_t i = 0; i < sweep->count; i++) {
        widen(&table.type_width, gs_case_types_text(&sweep->cases[i]).text);
        widen(&table.shape_width, gs_shape_text(&sweep->cases[i]).text);
    }
    for (int slot = 0; slot < run->crew->listed_count; slot++)
        widen(&table.provider_width, run->crew->members[slot].name);
    return table;
}

void gs_print_devices(FILE *out, const gs_node *node) {
    for (const gs_post *post = node->posts; post < node->posts + node->count; post++) {
        const gs_device_info *device = &post->crew.device;
        if (post->lost.status == GS_OK)
            gs_print_line(out, "%s: %s, %s", device->id, device->name, device->details);
        else
            gs_print_line(out, "%s: failed: %s", device->id, post->lost.text);
    }
}

void gs_print_method(FILE *out, const gs_run *run) {
    const gs_device_info *device = &run->crew->device;
    if (run->crew->seat.muster) fputs("all devices at once, ", out);
    if (run->crew->listed_count == 1) {
        gs_print_plain(out, run->crew->members[0].name);
        fputs(", ", out);
    }
    if (run->method->pins_candidate) fprintf(out, "candidate %d, ", run->method->candidate);
    if (run->method->single_launch) {
        fputs("one launch of each case, checked and not timed\n", out);
        return;
    }
    fprintf(out, "%s timer", gs_timer_names[run->method->sampling.timer]);
    if (device->cache_bytes > 0) fprintf(out, ", %s cache", gs_cache_names[run->method->cache]);
    fputs("; median times, with 95% intervals\n", out);
}

static void print_case(FILE *out, const gs_table *table, const char *device_id, const char *types,
                       const char *shape, const char *provider) {
    if (table->id_width > 0) fprintf(out, "%-*s ", table->id_width, device_id);
    fprintf(out, "%-*s %*s", table->type_width, types, table->shape_width, shape);
    if (!table->compares) return;
    fputs("  ", out);
    gs_print_plain(out, provider);
    fprintf(out, "%*s", table->provider_width - (int)strlen(provider), "");
}

/* MFU is against the peak of `math`, so a reader must see where that is another type. */
static const char *widening_mark(const char *dtype, const char *math) {
    return strcmp(dtype, math) == 0 ? " " : "*";
}

#define FIGURES " %8s %5s %8s %6s %6s%s %6s %-7s"

void gs_print_table_header(FILE *out, const gs_table *table) {
    fputc('\n', out);
    print_case(out, table, "device", "dtype", "MxNxK", "provider");
    if (table->untimed)
        fputs(" kernel\n", out);
    else
        fprintf(out, FIGURES "%s\n", "time us", "+-", "TFLOPS", "GB/s", "MFU", " ", "roof", "bound",
                table->compares ? " against the first" : "");
}

static void print_figures(FILE *out, const json_t *row) {
    double time_us = gs_get_number(row, "time_us");
    double reach =
        fmax(gs_get_number(row, "ci_high_us") - time_us, time_us - gs_get_number(row, "ci_low_us"));
    fprintf(out, FIGURES, gs_figure(time_us).text, gs_percent(100 * reach / time_us).text,
            gs_figure(gs_get_number(row, "tflops")).text,
            gs_figure(gs_get_number(row, "bandwidth_gbps")).text,
            gs_percent(gs_get_number(row, "mfu_percent")).text,
            isnan(gs_get_number(row, "tflops"))
                ? " "
                : widening_mark(gs_get_text(row, "dtype"), gs_get_text(row, "math")),
            gs_percent(gs_get_number(row, "roofline_percent")).text, gs_get_text(row, "bound"));
    if (!isnan(gs_get_number(row, "shard_speedup")))
        fprintf(out, " %s TFLOPS a device, %.2fx one device",
                gs_figure(gs_get_number(row, "tflops_per_device")).text,
                gs_get_number(row, "shard_speedup"));
}

/* The first that ran stands in where the first listed did not. */
static void print_comparison(FILE *out, const gs_table *table, const json_t *row) {
    const char *baseline = gs_get_text(row, "baseline");
    if (!baseline[0]) return;
    double speedup = gs_get_number(row, "speedup");
    double low = 100 * (gs_get_number(row, "speedup_low") - 1);
    double high = 100 * (gs_get_number(row, "speedup_high") - 1);
    bool loses = speedup < 1;
    fprintf(out, " %.3fx, %s %.1f%%", speedup, loses ? "loss" : "gain", 100 * fabs(speedup - 1));
    if (isnan(low))
        fputs(" (too few turns for an interval)", out);
    else
        fprintf(out, " (%.1f to %.1f)", loses ? -high : low, loses ? -low : high);
    if (strcmp(baseline, table->first) == 0) return;
    fputs(" against ", out);
    gs_print_plain(out, baseline);
}

static void print_note(FILE *out, const char *heading, const char *text) {
    if (!text[0]) return;
    fprintf(out, " %s", heading);
    gs_print_plain(out, text);
}

void gs_print_table_row(FILE *out, gs_table *table, const gs_case *problem, const json_t *row) {
    print_case(out, table, gs_get_text(row, "device_id"), gs_case_types_text(problem).text,
               gs_shape_text(problem).text, gs_get_text(row, "provider"));
    if (strcmp(gs_get_text(row, "status"), "ok") != 0)
        fprintf(out, " %s:", gs_get_text(row, "status"));
    else if (table->untimed)
        print_note(out, "", gs_get_text(row, "kernel"));
    else
        print_figures(out, row);
    print_comparison(out, table, row);
    print_note(out, "", gs_get_text(row, "reason"));
    print_note(out, "# ", gs_get_text(row, "label"));
    const char *warning = gs_get_text(row, "warnings");
    bool repeated = warning[0] && strcmp(warning, table->last_warning) == 0;
    if (repeated)
        fputs(" (same warning)", out);
    else
        print_note(out, "\n  warning: ", warning);
    if (warning[0]) GS_FORMAT(table->last_warning, "%s", warning);
    fputc('\n', out);
}

static void print_spread(FILE *out, const gs_spread *spread, gs_short_text (*text)(double),
                         int width) {
    double known = spread->count > 0 ? 1 : NAN;
    fprintf(out, " %*s %*s %*s", width, text(known * spread->least).text, width,
            text(spread->total / (double)spread->count).text, width,
            text(known * spread->most).text);
}

static void print_peak_notes(FILE *out, const gs_summary *summary) {
    for (const gs_group *group = summary->groups; group < summary->groups + summary->group_count;
         group++) {
        bool said = false;
        for (const gs_group *earlier = summary->groups; earlier < group; earlier++)
            said |= strcmp(earlier->types.text, group->types.text) == 0 &&
                    strcmp(earlier->math, group->math) == 0 &&
                    (strcmp(earlier->device_id.text, group->device_id.text) == 0 ||
                     strcmp(earlier->peak, group->peak) == 0);
        bool widened = strcmp(group->dtype, group->math) != 0;
        if (said) continue;
        if (widened)
            fprintf(out, "* %s was multiplied as %s%s\n", group->types.text, group->math,
                    group->mfu_percent.count > 0 && !group->peak[0]
                        ? ", and its MFU is against that peak"
                        : "");
        if (group->peak[0])
            fprintf(out, "  %s's MFU is against %s\n", group->types.text, group->peak);
    }
}

void gs_print_summary(FILE *out, const gs_table *table, const gs_summary *summary, double seconds) {
    gs_table columns = *table;
    columns.shape_width = 4;
    if (summary->group_count > 0) {
        fputc('\n', out);
        print_case(out, &columns, "", "", "", "");
        fprintf(out, " %26s %20s\n", "---------- TFLOPS --------", "------- MFU -------");
        print_case(out, &columns, "device", "dtype", "rows", "provider");
        fprintf(out, " %8s %8s %8s %6s %6s %6s  best shape\n", "min", "mean", "best", "min", "mean",
                "best");
    }
    for (const gs_group *group = summary->groups; group < summary->groups + summary->group_count;
         group++) {
        char rows[32];
        GS_FORMAT(rows, "%" PRId64, group->tflops.count);
        print_case(out, &columns, group->device_id.text, group->types.text, rows, group->provider);
        print_spread(out, &group->tflops, gs_figure, 8);
        print_spread(out, &group->mfu_percent, gs_percent, 6);
        fprintf(out, "%s %s\n", widening_mark(group->dtype, group->math), group->best_shape.text);
    }
    print_peak_notes(out, summary);
    fprintf(out,
            "\n%" PRId64 " verified, %" PRId64 " wrong, %" PRId64 " failed, %" PRId64
            " skipped, in %.1f s\n",
            summary->ok, summary->wrong, summary->failed, summary->skipped, seconds);
}
