#include "report/verdicts.h"

#include "report/escape.h"

#include <math.h>

enum { VERDICT, TYPES, SHAPE, RUNNER, OLD_TIME, NEW_TIME, RATIO, INTERVAL, NOTES };

gs_verdict_line gs_verdict_line_of(const gs_run_comparison *c, const gs_match *match) {
    gs_judgement j = gs_judge(match, &c->criterion);
    const gs_case *problem = &gs_either_of(match)->problem;
    gs_verdict_line line = {j.verdict, {[RATIO] = {"-"}, [INTERVAL] = {"-"}}};
    GS_FORMAT(line.cells[VERDICT].text, "%s", gs_verdict_names[j.verdict]);
    GS_FORMAT(line.cells[TYPES].text, "%s", gs_case_types_text(problem).text);
    GS_FORMAT(line.cells[SHAPE].text, "%s", gs_shape_text(problem).text);
    GS_FORMAT(line.cells[OLD_TIME].text, "%s",
              gs_figure(match->old ? match->old->time_us : NAN).text);
    GS_FORMAT(line.cells[NEW_TIME].text, "%s",
              gs_figure(match->new ? match->new->time_us : NAN).text);
    if (!isnan(j.ratio)) GS_FORMAT(line.cells[RATIO].text, "%.3f", j.ratio);
    if (!isnan(j.low)) GS_FORMAT(line.cells[INTERVAL].text, "%.2f to %.2f", j.low, j.high);
    line.cells[RUNNER] = gs_runner_of(c, match);
    line.cells[NOTES] = gs_note_of(match, &j);
    return line;
}

static void write_document(gs_page *page, const gs_run_comparison *c) {
    enum { FEW_LINES = 30 };
    static const struct {
        gs_verdict_kind verdict;
        const char *row_class;
    } order[] = {{GS_SLOWER, "bad"},
                 {GS_MISSING, "bad"},
                 {GS_UNCLEAR, "doubt"},
                 {GS_FASTER, "good"},
                 {GS_SAME, NULL}};
    gs_begin_page(page, "GEMM comparison");
    gs_paragraph(page, "Verdicts: %s. A ratio is the new time over the old.",
                 gs_conclusion_of(c).text);
    for (int i = 0; i < c->remark_count; i++)
        gs_paragraph(page, "%s", c->remarks[i].text);
    gs_begin_table(page, GS_VERDICT_HEADINGS, c->matches.count > FEW_LINES);
    for (size_t i = 0; i < GS_COUNT(order); i++)
        for (const gs_match *m = c->matches.list; m < c->matches.list + c->matches.count; m++) {
            if (gs_judge(m, &c->criterion).verdict != order[i].verdict) continue;
            gs_verdict_line line = gs_verdict_line_of(c, m);
            page->row_class = order[i].row_class;
            for (size_t cell = 0; cell < GS_COUNT(line.cells); cell++)
                gs_cell(page, "%s", line.cells[cell].text);
        }
    gs_end_table(page);
    gs_end_page(page);
}

static void write_test_case(FILE *out, const gs_match *match, const gs_verdict_line *line) {
    static const char *const elements[GS_VERDICTS] = {
        [GS_SLOWER] = "failure", [GS_MISSING] = "failure", [GS_UNCLEAR] = "skipped"};
    const gs_note *cells = line->cells;
    const gs_result *r = gs_either_of(match);
    /* CI systems keep only one of two tests with the same name. */
    char name[1024], message[2048], settings[400];
    gs_describe_settings(r->settings, NULL, settings, sizeof settings);
    GS_FORMAT(name, "%s %s", cells[TYPES].text, cells[SHAPE].text);
    const char *const parts[] = {r->problem.renormalize ? "renormalized" : NULL, r->timer, r->cache,
                                 settings};
    for (size_t i = 0; i < GS_COUNT(parts); i++)
        if (parts[i] && parts[i][0]) gs_append(name, sizeof name, ", ", "%s", parts[i]);
    GS_FORMAT(message, "%s", cells[VERDICT].text);
    if (line->verdict != GS_MISSING)
        gs_append(message, sizeof message, ": ", "%s us, was %s; ratio %s", cells[NEW_TIME].text,
                  cells[OLD_TIME].text, cells[RATIO].text);
    if (cells[INTERVAL].text[1])
        gs_append(message, sizeof message, " ", "(%s)", cells[INTERVAL].text);
    if (cells[NOTES].text[0]) gs_append(message, sizeof message, "; ", "%s", cells[NOTES].text);

    fputs("<testcase classname=\"", out);
    gs_write_xml_text(out, cells[RUNNER].text[0] ? cells[RUNNER].text : "gemmscope");
    fputs("\" name=\"", out);
    gs_write_xml_text(out, name);
    const char *element = elements[line->verdict];
    fprintf(out, "\" time=\"0\"><%s", gs_text_or(element, "system-out"));
    if (element) {
        fputs(" message=\"", out);
        gs_write_xml_text(out, message);
        fputc('"', out);
    }
    fputc('>', out);
    gs_write_xml_text(out, message);
    fprintf(out, "</%s></testcase>\n", gs_text_or(element, "system-out"));
}

static void write_junit(FILE *out, const gs_run_comparison *c) {
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
            "<testsuite name=\"gemmscope compare\" tests=\"%zu\" failures=\"%zu\" errors=\"0\" "
            "skipped=\"%zu\" time=\"0\">\n",
            c->matches.count, c->counts[GS_SLOWER] + c->counts[GS_MISSING], c->counts[GS_UNCLEAR]);
    for (const gs_match *m = c->matches.list; m < c->matches.list + c->matches.count; m++) {
        gs_verdict_line line = gs_verdict_line_of(c, m);
        write_test_case(out, m, &line);
    }
    fputs("<system-out>", out);
    for (int i = 0; i < c->remark_count; i++) {
        gs_write_xml_text(out, c->remarks[i].text);
        fputc('\n', out);
    }
    gs_write_xml_text(out, gs_conclusion_of(c).text);
    fputs("</system-out>\n</testsuite>\n</testsuites>\n", out);
}

void gs_write_verdicts(gs_page *page, const gs_run_comparison *c) {
    if (page->markup == GS_JUNIT)
        write_junit(page->out, c);
    else
        write_document(page, c);
}
