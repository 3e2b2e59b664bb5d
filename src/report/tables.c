/* The sections of a report that are tables. */
#include "hardware/published.h"
#include "report/names.h"
#include "report/report.h"

#include <math.h>
#include <string.h>

enum { MOST_LINES = 10000, FEW_LINES = 30 };

typedef struct setup_column {
    const char *heading;
    size_t offset;
} setup_column;

static const setup_column setup_columns[] = {
    {"Host", offsetof(gs_result, host)},         {"Id", offsetof(gs_result, device_id)},
    {"Provider", offsetof(gs_result, provider)}, {"Timer", offsetof(gs_result, timer)},
    {"Cache", offsetof(gs_result, cache)},       {"Library", offsetof(gs_result, library)},
    {"Driver", offsetof(gs_result, driver)},
};

static const char *text_in(const gs_result *r, const setup_column *column) {
    return *(const char *const *)((const char *)r + column->offset);
}

static void write_method(gs_page *page, const gs_study *study) {
    size_t legacy = 0;
    bool has_soak = false, has_peak = false;
    for (const gs_setup *s = study->setups; s < study->setups + study->setup_count; s++) {
        legacy += s->first->legacy ? s->rows : 0;
        has_soak |= json_object_get(s->first->settings, "soak") != NULL;
        has_peak |= json_object_get(s->first->settings, "peak") != NULL;
    }
    if (legacy < study->all->count)
        gs_paragraph(
            page,
            "gemmscope times only products that it has proved right, on seeded random operands. A "
            "time is a median, and ± is the longer side of its 95%% interval within the run; runs "
            "differ by more. MFU is the rate over the dense peak of the type that was multiplied "
            "in. Roof is the least time that the peaks and the launch allow, over the time taken.");
    if (has_soak) gs_paragraph(page, "A soak's time is instead the mean of its second half.");
    if (has_peak)
        gs_paragraph(page,
                     "A row of gemmscope peak gives its burst, and not the rate it sustained.");
    if (legacy)
        gs_paragraph(page,
                     "%zu row%s only the Python tool's columns, which record no check of the "
                     "product, no samples and no compiler flags. They are read as cache warm and "
                     "layout NN; the memory's peak is from gemmscope's table.",
                     legacy, legacy == 1 ? " has" : "s have");
    if (study->repeats)
        gs_paragraph(page,
                     "%zu row%s a case of the same set-up. Charts, best points and findings about "
                     "speed use the median row of each case, or the slower of the middle two.",
                     study->repeats, study->repeats == 1 ? " repeats" : "s repeat");
}

void gs_write_setups(gs_page *page, const gs_study *study) {
    char headings[200] = "";
    unsigned known = 0;
    bool has_settings = false;
    gs_heading(page, "Hardware and method");
    for (size_t i = 0; i < study->setup_count; i++) {
        has_settings |= json_object_size(study->setups[i].first->settings) > 0;
        for (size_t c = 0; c < GS_COUNT(setup_columns); c++)
            known |= (unsigned)(text_in(study->setups[i].first, &setup_columns[c]) != NULL) << c;
    }
    GS_FORMAT(headings, "%s<Device", study->setup_count > 1 ? "<Set-up|" : "");
    for (size_t c = 0; c < GS_COUNT(setup_columns); c++)
        if (known >> c & 1)
            gs_append(headings, sizeof headings, "|", "<%s", setup_columns[c].heading);
    gs_append(headings, sizeof headings, "|", "%sRows", has_settings ? "<Settings|" : "");
    gs_begin_table(page, headings, study->setup_count > FEW_LINES);
    for (size_t i = 0; i < study->setup_count; i++) {
        const gs_result *r = study->setups[i].first;
        gs_details settings;
        gs_describe_settings(r->settings, NULL, settings.text, sizeof settings.text);
        if (study->setup_count > 1) gs_cell(page, "S%zu", i + 1);
        gs_cell(page, "%s", gs_machine_name(r).text);
        for (size_t c = 0; c < GS_COUNT(setup_columns); c++)
            if (known >> c & 1) gs_cell(page, "%s", gs_text_or(text_in(r, &setup_columns[c]), "-"));
        if (has_settings) gs_cell(page, "%s", settings.text);
        gs_cell(page, "%zu", study->setups[i].rows);
    }
    gs_end_table(page);
    write_method(page, study);
}

void gs_add_setup_cell(gs_page *page, const gs_study *study, const gs_result *r) {
    enum { LONGEST_NAME = 28 };
    const char *name = gs_setup_of(study, r)->name.text;
    size_t length = strlen(name);
    if (length > LONGEST_NAME) length = strcspn(name, ":"); /* A provider, less its folder. */
    if (length > LONGEST_NAME) length = strcspn(name, " ");
    if (study->setup_count > 1) gs_cell(page, "%.*s", (int)length, name);
}

static const gs_published *published_for(const gs_result *r) {
    if (gs_has_other_math(r) || json_object_get(r->settings, "shards")) return NULL;
    return gs_published_for(r->part, &r->problem, r->problem.dtype);
}

static void add_best(gs_page *page, const gs_study *study, const gs_result *r,
                     bool with_published) {
    const gs_published *published = published_for(r);
    char source[600] = "";
    if (r->peak_tflops > 0)
        GS_FORMAT(source, "%.200s", gs_text_or(r->peak_source, "as in the file"));
    if (r->peak_tflops > 0 && r->peak_basis)
        gs_append(source, sizeof source, ": ", "%s", r->peak_basis);
    gs_add_setup_cell(page, study, r);
    gs_cell(page, "%s", gs_arithmetic_name(r).text);
    gs_cell(page, "%s", gs_figure(r->tflops).text);
    gs_cell(page, "%s", gs_percent(r->mfu_percent).text);
    if (with_published) {
        gs_cell(page, "%s", gs_figure(published ? published->tflops : NAN).text);
        gs_cell(page, "%s", gs_percent(published ? 100 * r->tflops / published->tflops : NAN).text);
    }
    gs_cell(page, "%s", gs_shape_text(&r->problem).text);
    gs_cell(page, "%s", gs_figure(r->peak_tflops).text);
    gs_cell(page, "%s", source);
}

void gs_write_bests(gs_page *page, const gs_study *study) {
    if (study->points.count == 0) return;
    const gs_result *cited[FEW_LINES];
    size_t cited_count = 0, lines = 0;
    const unsigned keys = GS_BY_SERIES;
    for (gs_span group = {0}; gs_next_group(study, study->points, keys, &group); lines++) {
        const gs_published *published = published_for(group.rows[0]);
        for (size_t i = 0; i < cited_count; i++)
            if (published_for(cited[i]) == published) published = NULL;
        if (published && cited_count < FEW_LINES) cited[cited_count++] = group.rows[0];
    }
    char headings[200];
    GS_FORMAT(headings, "%s<Type|TFLOPS|MFU|%s<MxNxK|Peak|<Peak's source",
              study->setup_count > 1 ? "<Set-up|" : "",
              cited_count ? "Published best|Share of it|" : "");
    gs_heading(page, "Best points");
    gs_begin_table(page, headings, lines > FEW_LINES);
    size_t shown = 0;
    for (gs_span group = {0};
         shown < MOST_LINES && gs_next_group(study, study->points, keys, &group); shown++)
        add_best(page, study, gs_fastest_of(group), cited_count > 0);
    gs_end_table(page);
    if (lines > shown) gs_paragraph(page, "These are the first %zu of %zu.", shown, lines);
    for (size_t i = 0; i < cited_count; i++) {
        const gs_published *p = published_for(cited[i]);
        gs_paragraph(page, "Published best for %s on %s: %g TFLOPS%s%s with %s; %s. Source: %s.",
                     gs_dtype_name(p->type), cited[i]->part->name, p->tflops,
                     p->shape ? " at " : "", gs_text_or(p->shape, ""), p->software, p->method,
                     p->source);
    }
}

static void add_row(gs_page *page, const gs_study *study, const gs_result *r) {
    const char *const parts[] = {r->problem.label, r->reason, r->warnings};
    gs_details notes = {""};
    for (size_t i = 0; i < GS_COUNT(parts); i++)
        if (parts[i]) gs_append(notes.text, sizeof notes.text, "; ", "%s", parts[i]);
    page->row_class = r->status == GS_OUTCOME_OK        ? NULL
                      : r->status == GS_OUTCOME_SKIPPED ? "doubt"
                                                        : "bad";
    gs_cell(page, "%s", gs_outcome_names[r->status]);
    gs_add_setup_cell(page, study, r);
    gs_cell(page, "%s", gs_arithmetic_name(r).text);
    gs_cell(page, "%s", gs_shape_text(&r->problem).text);
    gs_cell(page, "%s", gs_figure(r->time_us).text);
    gs_cell(page, "%s", gs_percent(100 * gs_spread_of(r)).text);
    gs_cell(page, "%s", gs_figure(r->tflops).text);
    gs_cell(page, "%s", gs_figure(r->gbps).text);
    gs_cell(page, "%s", gs_percent(r->mfu_percent).text);
    gs_cell(page, "%s", gs_percent(100 * r->floor_us / r->time_us).text);
    gs_cell(page, "%s", gs_text_or(r->bound, "-"));
    gs_cell(page, "%s", notes.text);
}

void gs_write_all_rows(gs_page *page, const gs_study *study) {
    static const gs_outcome order[] = {GS_OUTCOME_WRONG, GS_OUTCOME_FAILED, GS_OUTCOME_SKIPPED,
                                       GS_OUTCOME_OK};
    const gs_collection *all = study->all;
    char headings[200];
    GS_FORMAT(headings, "<Status|%s<Type|<MxNxK|Time, µs|±|TFLOPS|GB/s|MFU|Roof|<Bound|<Notes",
              study->setup_count > 1 ? "<Set-up|" : "");
    gs_heading(page, "All rows");
    if (all->count > MOST_LINES)
        gs_paragraph(page,
                     "The table stops at %d of the %zu rows, with those that are not ok first. The "
                     "rest of the report covers them all.",
                     MOST_LINES, all->count);
    gs_begin_table(page, headings, all->count > FEW_LINES);
    size_t shown = 0;
    for (size_t i = 0; i < GS_COUNT(order); i++)
        for (const gs_result *r = all->rows; r < all->rows + all->count; r++)
            if (r->status == order[i] && shown++ < MOST_LINES) add_row(page, study, r);
    gs_end_table(page);
}
