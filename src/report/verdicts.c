#include "report/verdicts.h"

#include "report/chart.h"
#include "results/output.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* A step has its name in place of the types, and its number of cases in place of the shape. */
enum { VERDICT, TYPES, SHAPE, RUN_BY, OLD_TIME, NEW_TIME, RATIO, INTERVAL, NOTES };

static gs_verdict_line line_of(const gs_ratio_verdict *j, double old_time, double new_time) {
    gs_verdict_line line = {.verdict = j->verdict};
    gs_add(&line.cells[VERDICT], "%s", gs_verdict_names[j->verdict]);
    gs_add(&line.cells[OLD_TIME], "%s", gs_figure(old_time).text);
    gs_add(&line.cells[NEW_TIME], "%s", gs_figure(new_time).text);
    gs_add(&line.cells[RATIO], isnan(j->ratio) ? "-" : "%.3f", j->ratio);
    gs_add(&line.cells[INTERVAL], isnan(j->low) ? "-" : "%.2f to %.2f", j->low, j->high);
    return line;
}

gs_verdict_line gs_case_line_of(const gs_run_comparison *c, const gs_compared_case *entry) {
    const gs_match *match = &entry->match;
    const gs_case problem = gs_new_or_old(match)->problem;
    gs_verdict_line line = line_of(&entry->result, match->old ? match->old->time_us : NAN,
                                   match->new ? match->new->time_us : NAN);
    gs_add(&line.cells[TYPES], "%s", gs_case_types_text(&problem).text);
    gs_add(&line.cells[SHAPE], "%s", gs_shape_text(&problem).text);
    if (problem.label) gs_add_item(&line.cells[SHAPE], " ", "(%s)", problem.label);
    gs_add_run_by(&line.cells[RUN_BY], c, match);
    gs_add_case_note(&line.cells[NOTES], entry, c->threshold);
    return line;
}

gs_verdict_line gs_step_line_of(const gs_run_comparison *c, const gs_compared_step *step) {
    double to_ms = step->result.verdict == GS_MISSING ? NAN : 1e-3;
    gs_verdict_line line = line_of(&step->result, to_ms * step->old_us, to_ms * step->new_us);
    gs_add_step_name(&line.cells[TYPES], &gs_new_or_old(step->first)->problem.step);
    gs_add(&line.cells[SHAPE], "%" PRId64, step->timed + step->missing);
    gs_add_run_by(&line.cells[RUN_BY], c, step->first);
    gs_add_step_note(&line.cells[NOTES], step);
    return line;
}

void gs_verdict_line_free(gs_verdict_line *line) {
    for (size_t cell = 0; cell < GS_COUNT(line->cells); cell++)
        gs_string_free(&line->cells[cell]);
}

static void write_line(gs_page *page, gs_verdict_line line) {
    for (size_t cell = 0; cell < GS_COUNT(line.cells); cell++)
        gs_cell(page, "%s", gs_text(&line.cells[cell]));
    gs_verdict_line_free(&line);
}

/* The time that the new side adds, or saves, over all the calls of the case. */
static double change_us(const gs_compared_case *entry) {
    const gs_match *m = &entry->match;
    return isnan(entry->result.ratio)
               ? -1
               : fabs(entry->result.ratio - 1) * m->old->time_us * (double)m->new->problem.count;
}

static int by_change(const void *left, const void *right) {
    const gs_compared_case *a = *(const gs_compared_case *const *)left,
                           *b = *(const gs_compared_case *const *)right;
    int order = GS_ORDER(a->result.verdict == GS_SAME, b->result.verdict == GS_SAME);
    if (!order) order = GS_ORDER(change_us(b), change_us(a));
    return order ? order : GS_ORDER(a, b);
}

/* A ratio's place on a logarithmic scale that has 1 in the middle. */
static double place_of(double ratio, double widest) {
    return 0.5 + 0.5 * log(ratio) / log(widest);
}

static void draw_ratio(gs_gallery *gallery, const gs_run_comparison *c,
                       const gs_compared_case *entry, double widest) {
    static const int colours[GS_VERDICTS] = {[GS_SAME] = GS_GREY,
                                             [GS_FASTER] = 0,
                                             [GS_SLOWER] = GS_COLOUR_BAD,
                                             [GS_UNCLEAR] = GS_COLOUR_DOUBTFUL};
    const gs_ratio_verdict *r = &entry->result;
    gs_verdict_line line = gs_case_line_of(c, entry);
    double at = place_of(r->ratio, widest);
    gs_bar bar = {colours[r->verdict],
                  fmin(at, 0.5),
                  fmax(at, 0.5),
                  .low = place_of(r->low, widest),
                  .high = place_of(r->high, widest),
                  .rule = 0.5,
                  .tooltip = gs_text(&line.cells[RUN_BY])};
    gs_add(&line.cells[TYPES], " %s", gs_text(&line.cells[SHAPE]));
    gs_bar_line(
        gallery, gs_text(&line.cells[TYPES]), &bar, 1, "%s, %s", gs_times_text(r->ratio).text,
        r->verdict == GS_SAME && r->ratio < 1 - c->threshold ? "not slower"
                                                             : gs_verdict_names[r->verdict]);
    gs_verdict_line_free(&line);
}

static void draw_ratios(gs_gallery *gallery, const void *comparison) {
    enum { MOST_BARS = 16 };
    const gs_run_comparison *c = comparison;
    const gs_compared_case **cases = gs_allocate(c->case_count + 1, sizeof(gs_compared_case *));
    size_t count = 0;
    for (const gs_compared_case *entry = c->cases; entry < c->cases + c->case_count; entry++)
        if (entry->result.verdict != GS_MISSING && entry->result.ratio > 0) cases[count++] = entry;
    qsort(cases, count, sizeof(gs_compared_case *), by_change);
    size_t shown = (size_t)gs_min((int64_t)count, MOST_BARS);
    double widest = 1 + 4 * fmax(c->threshold, 0.01);
    for (size_t i = 0; i < shown; i++)
        widest = fmax(widest, 1.1 * fmax(fmax(cases[i]->result.ratio, cases[i]->result.high),
                                         1 / fmin(cases[i]->result.ratio, cases[i]->result.low)));
    gs_short_text subtitle = {""};
    if (shown < count)
        GS_FORMAT(subtitle.text, "the %zu of %zu cases whose time changes most", shown, count);
    gallery->caption = "Right of the upright line is slower, and left is faster. A thin line is "
                       "the interval of the ratio. Between separate runs, a ratio may allow for a "
                       "change in the machine's own speed.";
    if (count > 0 && gs_begin_chart(gallery, "The new time over the old", subtitle.text)) {
        gs_begin_bars(gallery);
        for (size_t i = 0; i < shown; i++)
            draw_ratio(gallery, c, cases[i], widest);
        gs_end_bars(gallery);
        gs_end_chart(gallery);
    }
    free(cases);
}

static void write_opening(gs_page *page, const gs_run_comparison *c) {
    const char *device = c->case_count ? gs_new_or_old(&c->cases->match)->device : NULL;
    for (size_t i = 1; i < c->case_count; i++)
        if (gs_new_or_old(&c->cases[i].match)->device != device) device = NULL;
    GS_STRING(text);
    gs_add(&text, "GEMM comparison%s%s", device ? ": " : "", gs_text_or(device, ""));
    gs_begin_page(page, gs_text(&text));
    gs_string_clear(&text);
    gs_tone tone = gs_add_answer(&text, c).tone;
    gs_verdict(page, tone, gs_text(&text));
    if (page->markup != GS_HTML) return;
    gs_begin_figures(page);
    for (gs_verdict_kind v = 0; v < GS_VERDICTS; v++) {
        gs_short_text count;
        GS_FORMAT(count.text, "%zu", c->counts[v]);
        if (c->counts[v])
            gs_headline_figure(page, gs_tone_of(gs_verdict_names[v]), count.text,
                               gs_verdict_names[v], "of %zu case%s", c->case_count,
                               gs_plural((int64_t)c->case_count));
    }
    gs_end_figures(page);
    gs_draw_gallery(page, GS_FIRST_CHART, draw_ratios, c);
}

static void write_document(gs_page *page, const gs_run_comparison *c) {
    static const gs_verdict_kind order[] = {GS_SLOWER, GS_MISSING, GS_UNCLEAR, GS_FASTER, GS_SAME};
    write_opening(page, c);
    if (c->step_count > 0) {
        gs_begin_table(page, GS_STEP_VERDICT_HEADINGS, c->step_count > GS_FEW_LINES);
        for (size_t i = 0; i < c->step_count; i++)
            write_line(page, gs_step_line_of(c, &c->steps[i]));
        gs_end_table(page);
    }
    GS_STRING(conclusion);
    gs_add_conclusion(&conclusion, c);
    gs_paragraph(page, "Verdicts on the cases: %s. A ratio is the new time over the old.",
                 gs_text(&conclusion));
    for (int i = 0; i < c->remark_count; i++)
        gs_paragraph(page, "%s", gs_text(&c->remarks[i]));
    gs_begin_table(page, GS_VERDICT_HEADINGS, c->case_count > GS_FEW_LINES);
    for (size_t i = 0; i < GS_COUNT(order); i++)
        for (const gs_compared_case *entry = c->cases; entry < c->cases + c->case_count; entry++)
            if (entry->result.verdict == order[i]) write_line(page, gs_case_line_of(c, entry));
    gs_end_table(page);
    gs_end_page(page);
}

/* Writes the line of a step if entry is NULL, and otherwise of that case. Frees the line. A case
 * that does not count in the exit status always passes. */
static void write_test(FILE *out, const gs_result *r, const gs_compared_case *entry,
                       gs_verdict_line line) {
    static const char *const elements[GS_VERDICTS] = {
        [GS_SLOWER] = "failure", [GS_MISSING] = "failure", [GS_UNCLEAR] = "skipped"};
    const gs_string *cells = line.cells;
    GS_STRING(name);
    if (entry)
        gs_add(&name, "%s %s", gs_text(&cells[TYPES]), gs_text(&cells[SHAPE]));
    else
        gs_add(&name, "step of %s", gs_text(&cells[TYPES]));
    if (entry && entry->step) {
        gs_add(&name, " in ");
        gs_add_step_name(&name, &r->problem.step);
    }
    /* CI systems keep only one of two tests with the same name, so the name has the method too. */
    GS_STRING(settings);
    gs_add_settings(&settings, r->settings, NULL);
    const char *const parts[] = {r->timer, r->cache, gs_text(&settings)};
    for (size_t i = 0; i < GS_COUNT(parts); i++)
        if (parts[i] && parts[i][0]) gs_add(&name, ", %s", parts[i]);
    GS_STRING(message);
    gs_add(&message, "%s", gs_text(&cells[VERDICT]));
    if (line.verdict != GS_MISSING)
        gs_add(&message, ": %s %s, was %s; ratio %s", gs_text(&cells[NEW_TIME]),
               entry ? "us" : "ms", gs_text(&cells[OLD_TIME]), gs_text(&cells[RATIO]));
    if (cells[INTERVAL].length > 1) gs_add(&message, " (%s)", gs_text(&cells[INTERVAL]));
    if (cells[NOTES].length > 0) gs_add(&message, "; %s", gs_text(&cells[NOTES]));

    fputs("<testcase classname=\"", out);
    gs_write_xml_text(out, cells[RUN_BY].length > 0 ? gs_text(&cells[RUN_BY]) : "gemmscope");
    fputs("\" name=\"", out);
    gs_write_xml_text(out, gs_text(&name));
    const char *element = !entry || gs_decides_alone(entry) ? elements[line.verdict] : NULL;
    fprintf(out, "\" time=\"0\"><%s", gs_text_or(element, "system-out"));
    if (element) {
        fputs(" message=\"", out);
        gs_write_xml_text(out, gs_text(&message));
        fputc('"', out);
    }
    fputc('>', out);
    gs_write_xml_text(out, gs_text(&message));
    fprintf(out, "</%s></testcase>\n", gs_text_or(element, "system-out"));
    gs_verdict_line_free(&line);
}

static void write_junit(FILE *out, const gs_run_comparison *c) {
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n" GS_JUNIT_SIGNATURE
            "%s\" tests=\"%zu\" failures=\"%zu\" errors=\"0\" "
            "skipped=\"%zu\" time=\"0\">\n",
            c->paired ? "run --gate" : "compare", c->step_count + c->case_count,
            c->deciding[GS_SLOWER] + c->deciding[GS_MISSING], c->deciding[GS_UNCLEAR]);
    for (const gs_compared_step *step = c->steps; step < c->steps + c->step_count; step++)
        write_test(out, gs_new_or_old(step->first), NULL, gs_step_line_of(c, step));
    for (const gs_compared_case *entry = c->cases; entry < c->cases + c->case_count; entry++)
        write_test(out, gs_new_or_old(&entry->match), entry, gs_case_line_of(c, entry));
    GS_STRING(conclusion);
    gs_add_conclusion(&conclusion, c);
    fputs("<system-out>", out);
    for (int i = 0; i < c->remark_count; i++) {
        gs_write_xml_text(out, gs_text(&c->remarks[i]));
        fputc('\n', out);
    }
    gs_write_xml_text(out, gs_text(&conclusion));
    fputs("</system-out>\n</testsuite>\n</testsuites>\n", out);
}

void gs_write_verdicts(gs_page *page, const gs_run_comparison *c) {
    if (page->markup == GS_JUNIT)
        write_junit(page->out, c);
    else
        write_document(page, c);
}
