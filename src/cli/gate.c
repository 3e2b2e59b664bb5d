#include "cli/gate.h"

#include "cli/cli.h"
#include "cli/columns.h"
#include "report/verdicts.h"

static void add_line(gs_columns *table, gs_verdict_line line) {
    for (size_t cell = 0; cell < GS_COUNT(line.cells); cell++)
        gs_add_cell(table, "%s", gs_text(&line.cells[cell]));
    gs_verdict_line_free(&line);
}

static void print_table(FILE *out, gs_columns *table) {
    gs_print_columns(out, table);
    fputc('\n', out);
}

gs_status gs_print_verdicts(FILE *out, const gs_run_comparison *c, bool with_cases, gs_error *err) {
    if (c->step_count > 0) {
        gs_columns table = gs_start_columns(GS_STEP_VERDICT_HEADINGS);
        for (size_t i = 0; i < c->step_count; i++)
            add_line(&table, gs_step_line_of(c, &c->steps[i]));
        print_table(out, &table);
    }
    if (with_cases) {
        gs_columns table = gs_start_columns(GS_VERDICT_HEADINGS);
        for (size_t i = 0; i < c->case_count; i++)
            add_line(&table, gs_case_line_of(c, &c->cases[i]));
        print_table(out, &table);
    }
    for (int i = 0; i < c->remark_count; i++)
        gs_print_line(out, "%s", gs_text(&c->remarks[i]));
    GS_STRING(conclusion);
    gs_add_conclusion(&conclusion, c);
    gs_print_line(out, "%s%s", c->step_count > 0 ? "Cases: " : "", gs_text(&conclusion));
    GS_STRING(answer);
    gs_tone tone = gs_add_answer(&answer, c).tone;
    gs_print_conclusion(out, tone, "%s", gs_text(&answer));
    return gs_flush_output(err);
}

static gs_status draw_verdicts(gs_page *page, const void *comparison, gs_error *err) {
    (void)err;
    gs_write_verdicts(page, comparison);
    return GS_OK;
}

gs_status gs_write_verdict_pages(gs_pages *pages, const gs_run_comparison *c, gs_error *err) {
    return gs_write_pages(pages, draw_verdicts, c, err);
}

int gs_exit_status_of(const gs_run_comparison *c) {
    if (c->any_wrong) return GS_EXIT_WRONG;
    if (c->any_failed) return GS_EXIT_DEVICE;
    if (c->deciding[GS_SLOWER] || c->deciding[GS_MISSING]) return GS_EXIT_GATE;
    return c->deciding[GS_UNCLEAR] ? GS_EXIT_UNCLEAR : GS_EXIT_OK;
}

int gs_conclude_gate(size_t providers, double threshold, const gs_collection *rows,
                     const gs_gate_record *records, gs_pages *pages, FILE *out) {
    gs_run_comparison c;
    gs_error err;
    gs_compare_providers(rows, records, providers, threshold, &c);
    gs_status status = GS_OK;
    if (c.case_count == 0)
        status = gs_fail(&err, GS_UNSUPPORTED, "nothing to judge: every case was skipped");
    if (status == GS_OK) {
        fputc('\n', out);
        status = gs_print_verdicts(out, &c, true, &err);
    }
    if (status == GS_OK) status = gs_write_verdict_pages(pages, &c, &err);
    int code = status == GS_OK ? gs_exit_status_of(&c) : gs_report(status, &err);
    gs_comparison_free(&c);
    return code;
}
