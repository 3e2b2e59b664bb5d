#include "report/report.h"

#include "report/charts.h"
#include "report/findings.h"

#include <string.h>

static void write_opening(gs_page *page, const gs_study *study) {
    const gs_collection *all = study->all;
    uint32_t machines = 0;
    for (size_t i = 0; i < study->setup_count; i++)
        machines = (uint32_t)gs_max(machines, study->setups[i].machine + 1);
    gs_details title;
    if (machines == 1)
        GS_FORMAT(title.text, "GEMM report: %s", gs_machine_name(all->rows).text);
    else
        GS_FORMAT(title.text, "GEMM report: %zu set-ups", study->setup_count);
    gs_begin_page(page, title.text);

    enum { MOST_FILES = 6 };
    char counts[200] = "", files[1200] = "", dates[64] = "";
    for (gs_outcome status = 0; status < GS_OUTCOMES; status++)
        if (study->counts[status])
            gs_append(counts, sizeof counts, ", ", "%zu %s", study->counts[status],
                      gs_outcome_names[status]);
    const char *first = "", *last = "";
    size_t file_count = 0;
    for (const gs_result *r = all->rows; r < all->rows + all->count; r++) {
        if (r->date[0] && (!first[0] || strcmp(r->date, first) < 0)) first = r->date;
        if (strcmp(r->date, last) > 0) last = r->date;
        if (r->file && (r == all->rows || r->file != r[-1].file) && file_count++ < MOST_FILES)
            gs_append(files, sizeof files, ", ", "%.180s", basename(r->file));
    }
    if (file_count > MOST_FILES)
        gs_append(files, sizeof files, " ", "and %zu more", file_count - MOST_FILES);
    if (first[0])
        GS_FORMAT(dates, " Measured %s%s%s.", first, strcmp(first, last) != 0 ? " to " : "",
                  strcmp(first, last) != 0 ? last : "");
    gs_paragraph(page, "%zu row%s%s%s: %s.%s", all->count, gs_plural((int64_t)all->count),
                 files[0] ? " from " : "", files, counts, dates);
}

gs_status gs_write_report(gs_page *page, const gs_study *study, gs_error *err) {
    if (page->markup == GS_SVG) return gs_draw_rooflines(page, study, err);
    write_opening(page, study);
    GS_TRY(gs_write_findings(page, study, err));
    gs_write_setups(page, study);
    GS_TRY(gs_write_workloads(page, study, err));
    gs_write_bests(page, study);
    if (page->markup == GS_HTML) {
        GS_TRY(gs_draw_rooflines(page, study, err));
        GS_TRY(gs_draw_curves(page, study, err));
        GS_TRY(gs_draw_heat_maps(page, study, err));
    }
    GS_TRY(gs_draw_side_by_side(page, study, err));
    GS_TRY(gs_write_losses(page, study, err));
    GS_TRY(gs_write_code_table(page, study, err));
    gs_write_all_rows(page, study);
    gs_end_page(page);
    return GS_OK;
}
