/* The sections of a report that are tables. */
#include "base/intern_table.h"
#include "model/devices/device_spec.h"
#include "report/report.h"
#include "results/summary.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MOST_LINES = 10000, MOST_KERNELS = 200 };

typedef struct setup_column {
    const char *heading;
    size_t offset;
} setup_column;

static const setup_column setup_columns[] = {
    {"Host", offsetof(gs_result, host)},          {"Id", offsetof(gs_result, device_id)},
    {"Provider", offsetof(gs_result, contender)}, {"Timer", offsetof(gs_result, timer)},
    {"Cache", offsetof(gs_result, cache)},        {"Library", offsetof(gs_result, library)},
    {"Driver", offsetof(gs_result, driver)},
};

static const char *text_in(const gs_result *r, const setup_column *column) {
    return *(const char *const *)((const char *)r + column->offset);
}

static void write_method(gs_page *page, const gs_report_model *model) {
    size_t legacy = 0;
    bool has_soak = false, has_peak = false;
    for (const gs_setup *s = model->setups; s < model->setups + model->setup_count; s++) {
        legacy += s->first->legacy ? s->rows : 0;
        has_soak |= json_object_get(s->first->settings, "soak") != NULL;
        has_peak |= json_object_get(s->first->settings, "peak") != NULL;
    }
    if (legacy < model->all->count)
        gs_paragraph(
            page,
            "gemmscope times only products that it has proved right, on seeded random "
            "operands. A time is a median, and ± is the longer side of its 95%% interval "
            "within the run; separate runs differ by more. MFU is the rate divided by the "
            "dense peak of the type that the multiplication used. A case's limit is the least time "
            "that the peak, the memory's bandwidth and the launch allow. The time at stake in a "
            "finding is what would be saved without it, with each case counted as often as its "
            "workload calls it, or else once.");
    if (has_soak) gs_paragraph(page, "A soak's time is instead the mean of its second half.");
    if (has_peak)
        gs_paragraph(page,
                     "A row from gemmscope peak gives the burst rate, not the sustained rate.");
    if (legacy)
        gs_paragraph(page,
                     "%zu row%s only the Python tool's columns, which record no check of the "
                     "product, no samples and no compiler flags. They are read as cache warm and "
                     "layout NN; the memory's peak is from gemmscope's table.",
                     legacy, legacy == 1 ? " has" : "s have");
    if (model->repeats)
        gs_paragraph(page,
                     "%zu row%s a case of the same set-up. Charts, best points and findings about "
                     "speed use the median row of each case, or the slower of the middle two.",
                     model->repeats, model->repeats == 1 ? " repeats" : "s repeat");
}

void gs_write_setups(gs_page *page, const gs_report_model *model) {
    char headings[200] = "";
    unsigned known = 0;
    bool has_settings = false;
    gs_begin_fold(page, "Hardware and method", true);
    for (size_t i = 0; i < model->setup_count; i++) {
        has_settings |= json_object_size(model->setups[i].first->settings) > 0;
        for (size_t c = 0; c < GS_COUNT(setup_columns); c++)
            known |= (unsigned)(text_in(model->setups[i].first, &setup_columns[c]) != NULL) << c;
    }
    GS_FORMAT(headings, "%s<Device", model->setup_count > 1 ? "<Set-up|" : "");
    for (size_t c = 0; c < GS_COUNT(setup_columns); c++)
        if (known >> c & 1)
            gs_append(headings, sizeof headings, "|", "<%s", setup_columns[c].heading);
    gs_append(headings, sizeof headings, "|", "%sRows", has_settings ? "<Settings|" : "");
    gs_begin_table(page, headings, model->setup_count > GS_FEW_LINES);
    for (size_t i = 0; i < model->setup_count; i++) {
        const gs_result *r = model->setups[i].first;
        GS_STRING(settings);
        gs_add_settings(&settings, r->settings, NULL);
        if (model->setup_count > 1) gs_cell(page, "%s", gs_setup_name(model, r));
        gs_cell(page, "%s", gs_machine_name(model, r));
        for (size_t c = 0; c < GS_COUNT(setup_columns); c++)
            if (known >> c & 1) gs_cell(page, "%s", gs_text_or(text_in(r, &setup_columns[c]), "-"));
        if (has_settings) gs_cell(page, "%s", gs_text(&settings));
        gs_cell(page, "%zu", model->setups[i].rows);
    }
    gs_end_table(page);
    write_method(page, model);
    gs_end_fold(page);
}

void gs_add_setup_cell(gs_page *page, const gs_report_model *model, const gs_result *r) {
    if (model->setup_count > 1) gs_cell(page, "%s", gs_setup_name(model, r));
}

static const gs_published *published_for(const gs_result *r) {
    if (gs_has_other_math(r) || json_object_get(r->settings, "shards")) return NULL;
    return gs_published_for(r->spec, &r->problem, r->problem.dtype);
}

static void add_best(gs_page *page, const gs_report_model *model, const gs_result *r,
                     bool with_published) {
    const gs_published *published = published_for(r);
    GS_STRING(source);
    if (r->peak_tflops > 0) gs_add(&source, "%s", gs_text_or(r->peak_source, "as in the file"));
    if (r->peak_tflops > 0 && r->peak_basis) gs_add_item(&source, ": ", "%s", r->peak_basis);
    gs_add_setup_cell(page, model, r);
    gs_cell(page, "%s", gs_series_name(r).text);
    gs_cell(page, "%s", gs_figure(r->tflops).text);
    gs_cell(page, "%s", gs_percent(r->mfu_percent).text);
    gs_cell(page, "%s", gs_limit_text(r->bound, 100 * gs_share_of_limit(r)).text);
    if (with_published) {
        gs_cell(page, "%s", gs_figure(published ? published->tflops : NAN).text);
        gs_cell(page, "%s", gs_percent(published ? 100 * r->tflops / published->tflops : NAN).text);
    }
    gs_cell(page, "%s", gs_shape_as_run(r).text);
    gs_cell(page, "%s", gs_figure(r->peak_tflops).text);
    gs_cell(page, "%s", gs_text(&source));
}

void gs_write_bests(gs_page *page, const gs_report_model *model) {
    if (model->points.count == 0) return;
    const gs_result *cited[GS_FEW_LINES];
    size_t cited_count = 0, lines = 0;
    const unsigned keys = GS_BY_SERIES;
    for (gs_result_list group = {0}; gs_next_group(model, model->points, keys, &group); lines++) {
        const gs_result *best = gs_fastest_of(group);
        const gs_published *published = published_for(best);
        for (size_t i = 0; i < cited_count; i++)
            if (published_for(cited[i]) == published) published = NULL;
        if (published && cited_count < GS_FEW_LINES) cited[cited_count++] = best;
    }
    char headings[200];
    GS_FORMAT(headings, "%s<Type|TFLOPS|MFU|<Of its limit|%s<MxNxK|Peak|<Peak's source",
              model->setup_count > 1 ? "<Set-up|" : "",
              cited_count ? "Published best|Share of it|" : "");
    gs_heading(page, "Best points");
    gs_begin_table(page, headings, lines > GS_FEW_LINES);
    size_t shown = 0;
    for (gs_result_list group = {0};
         shown < MOST_LINES && gs_next_group(model, model->points, keys, &group); shown++)
        add_best(page, model, gs_fastest_of(group), cited_count > 0);
    gs_end_table(page);
    if (lines > shown) gs_paragraph(page, "These are the first %zu of %zu.", shown, lines);
    for (size_t i = 0; i < cited_count; i++) {
        const gs_published *p = published_for(cited[i]);
        gs_small_print(page, "Published best for %s on %s: %g TFLOPS%s%s with %s; %s. Source: %s.",
                       gs_dtype_name(p->type), cited[i]->spec->name, p->tflops,
                       p->shape ? " at " : "", gs_text_or(p->shape, ""), p->software, p->method,
                       p->source);
    }
}

static void add_row(gs_page *page, const gs_report_model *model, const gs_result *r) {
    const char *const parts[] = {r->problem.label, r->reason, r->warnings};
    GS_STRING(notes);
    gs_add(&notes, "%s", gs_fallbacks_text(r).text);
    if (r->problem.op == GS_OP_GROUPED_GEMM)
        gs_add_item(&notes, "; ", "%" PRId64 " of the groups hit", gs_case_groups_hit(&r->problem));
    for (size_t i = 0; i < GS_COUNT(parts); i++)
        if (parts[i]) gs_add_item(&notes, "; ", "%s", parts[i]);
    gs_cell(page, "%s", gs_outcome_names[r->status]);
    gs_add_setup_cell(page, model, r);
    gs_cell(page, "%s", gs_arithmetic_name(r).text);
    gs_cell(page, "%s", gs_shape_text(&r->problem).text);
    gs_cell(page, "%s", gs_figure(r->time_us).text);
    gs_cell(page, "%s", gs_percent(100 * gs_spread_of(r)).text);
    gs_cell(page, "%s", gs_figure(r->tflops).text);
    gs_cell(page, "%s", gs_figure(r->gbps).text);
    gs_cell(page, "%s", gs_percent(r->mfu_percent).text);
    gs_cell(page, "%s", gs_percent(100 * r->floor_us / r->time_us).text);
    gs_cell(page, "%s", gs_text_or(r->bound, "-"));
    gs_cell(page, "%s", gs_text(&notes));
}

void gs_write_all_rows(gs_page *page, const gs_report_model *model) {
    static const gs_outcome order[] = {GS_OUTCOME_WRONG, GS_OUTCOME_FAILED, GS_OUTCOME_SKIPPED,
                                       GS_OUTCOME_OK};
    const gs_collection *all = model->all;
    char headings[200];
    GS_FORMAT(headings,
              "<!Status|%s<Type|<MxNxK|Time, µs|±|TFLOPS|GB/s|MFU|Of the limit|<Bound|<Notes",
              model->setup_count > 1 ? "<Set-up|" : "");
    gs_begin_fold(page, "All rows", false);
    if (all->count > MOST_LINES)
        gs_paragraph(page,
                     "The table stops at %d of the %zu rows, with those that are not ok first. The "
                     "rest of the report covers them all.",
                     MOST_LINES, all->count);
    gs_begin_table(page, headings, all->count > GS_FEW_LINES);
    size_t shown = 0;
    for (size_t i = 0; i < GS_COUNT(order); i++)
        for (const gs_result *r = all->rows; r < all->rows + all->count; r++)
            if (r->status == order[i] && shown++ < MOST_LINES) add_row(page, model, r);
    gs_end_table(page);
    gs_end_fold(page);
}

static void add_kernel(const gs_report_model *model, gs_map *all, const gs_result *r) {
    const uintptr_t key[] = {gs_setup_number(model, r), (uintptr_t)r->kernel, (uintptr_t)r->code};
    const gs_result **largest = gs_map_value(all, key, sizeof key, sizeof(gs_result *));
    if (!*largest || gs_case_operations(&r->problem) > gs_case_operations(&(*largest)->problem))
        *largest = r;
}

/* A row may lack any of the facts. */
static void add_code_cell(gs_page *page, const json_t *code) {
    GS_STRING(facts);
    double products = gs_get_number(code, "matrix_count");
    double registers = gs_get_number(code, "registers");
    /* NaN if the dynamic size is unknown: most shared memory is dynamic, so the static size alone
     * would mislead. */
    double shared = gs_get_number(code, "shared_dynamic_bytes") +
                    fmax(0, gs_get_number(code, "shared_static_bytes"));
    gs_add(&facts, "%s %s", gs_get_text(code, "arch"), gs_get_text(code, "level"));
    if (products > 0) gs_add(&facts, ", %.15g %s", products, gs_get_text(code, "matrix_family"));
    if (registers > 0) gs_add(&facts, ", %.15g registers", registers);
    if (shared >= 0) gs_add(&facts, ", %s shared", gs_bytes_text(shared).text);
    gs_cell(page, "%s (%s)", gs_get_text(code, "findings"), gs_trim(facts.bytes));
}

static void add_kernel_line(gs_page *page, const gs_report_model *model, const gs_result *r) {
    gs_add_setup_cell(page, model, r);
    gs_cell(page, "%s", gs_text_or(r->kernel, "-"));
    gs_cell(page, "%s", gs_case_name(r).text);
    gs_cell(page, "%s", gs_figure(r->time_us).text);
    gs_cell(page, "%s", gs_figure(r->tflops).text);
    add_code_cell(page, r->code);
}

void gs_write_code_table(gs_page *page, const gs_report_model *model) {
    gs_map all = {0};
    for (size_t i = 0; i < model->points.count; i++)
        if (model->points.rows[i]->code) add_kernel(model, &all, model->points.rows[i]);
    size_t count = all.keys.count;
    const gs_result **largest = all.values;
    if (largest) {
        char headings[200];
        GS_FORMAT(headings, "%s<Kernel|<Its largest case|Time, µs|TFLOPS|<What it uses",
                  model->setup_count > 1 ? "<Set-up|" : "");
        gs_begin_fold(page, "Compiled code", true);
        gs_paragraph(
            page,
            "The kernels whose code was available. Instructions are counted in the code, not as "
            "they run, so their number says nothing of speed.");
        gs_begin_table(page, headings, count > GS_FEW_LINES);
        for (size_t i = 0; i < count && i < MOST_KERNELS; i++)
            add_kernel_line(page, model, largest[i]);
        gs_end_table(page);
        if (count > MOST_KERNELS)
            gs_paragraph(page, "These are the first %d of %zu.", MOST_KERNELS, count);
        gs_end_fold(page);
    }
    gs_map_free(&all);
}
