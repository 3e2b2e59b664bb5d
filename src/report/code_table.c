/* The compiled kernels behind the timings. */
#include "core/keys.h"
#include "report/names.h"
#include "report/report.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_LINES = 200, FEW_LINES = 30 };

/* Where a kernel did its most work, and how often it ran. */
typedef struct use {
    const gs_result *largest;
    size_t cases;
} use;

typedef struct uses {
    gs_keys keys;
    use *list;
    size_t capacity;
} uses;

static gs_status note_use(const gs_study *study, uses *all, const gs_result *r, gs_error *err) {
    const uintptr_t key[] = {gs_setup_number(study, r), (uintptr_t)r->kernel, (uintptr_t)r->code};
    uint32_t known = all->keys.count, id = 0;
    GS_TRY(GS_RESERVE(all->list, all->capacity, (size_t)known + 1, err));
    GS_TRY(gs_add_key(&all->keys, key, sizeof key, &id, err));
    use *u = &all->list[id];
    if (id == known) *u = (use){r, 0};
    if (gs_case_operations(&r->problem) > gs_case_operations(&u->largest->problem)) u->largest = r;
    u->cases++;
    return GS_OK;
}

/* A count may be untold, or from a file that was edited. */
static gs_short_text count_in(const json_t *code, const char *key) {
    gs_short_text text = {"-"};
    if (gs_get_number(code, key) >= 0) GS_FORMAT(text.text, "%.15g", gs_get_number(code, key));
    return text;
}

static void add_line(gs_page *page, const gs_study *study, const use *u) {
    const gs_result *r = u->largest;
    const char *family = gs_get_text(r->code, "matrix_family");
    /* A cubin does not hold the dynamic part, and PTX does not hold what the assembler adds. */
    double shared = gs_get_number(r->code, "shared_dynamic_bytes") +
                    fmax(0, gs_get_number(r->code, "shared_static_bytes"));
    gs_add_setup_cell(page, study, r);
    gs_cell(page, "%s", gs_text_or(r->kernel, "-"));
    gs_cell(page, "%zu", u->cases);
    gs_cell(page, "%s", gs_case_name(r).text);
    gs_cell(page, "%s", gs_figure(r->time_us).text);
    gs_cell(page, "%s", gs_figure(r->tflops).text);
    gs_cell(page, "%s %s", gs_get_text(r->code, "arch"), gs_get_text(r->code, "level"));
    if (gs_get_number(r->code, "matrix_count") > 0)
        gs_cell(page, "%s %s", count_in(r->code, "matrix_count").text, family);
    else
        gs_cell(page, "%s", family[0] ? family : "-");
    gs_cell(page, "%s", count_in(r->code, "registers").text);
    gs_cell(page, "%s", shared >= 0 ? gs_bytes_text(shared).text : "-");
    gs_cell(page, "%s", gs_get_text(r->code, "findings"));
}

gs_status gs_write_code_table(gs_page *page, const gs_study *study, gs_error *err) {
    uses all = {0};
    gs_status status = GS_OK;
    for (size_t i = 0; i < study->points.count && status == GS_OK; i++)
        if (study->points.rows[i]->code) status = note_use(study, &all, study->points.rows[i], err);
    size_t count = all.keys.count;
    if (status == GS_OK && all.list) {
        char headings[200];
        GS_FORMAT(headings,
                  "%s<Kernel|Cases|<Its largest|Time, µs|TFLOPS|<Read from|<Matrix "
                  "instructions|Registers|Shared|<Findings",
                  study->setup_count > 1 ? "<Set-up|" : "");
        gs_heading(page, "Compiled code");
        gs_paragraph(
            page,
            "The kernels whose code was at hand. Instructions are counted in the code, not as "
            "they run, so their number says nothing of speed.");
        gs_begin_table(page, headings, count > FEW_LINES);
        for (size_t i = 0; i < count && i < MOST_LINES; i++)
            add_line(page, study, &all.list[i]);
        gs_end_table(page);
        if (count > MOST_LINES)
            gs_paragraph(page, "These are the first %d of %zu.", MOST_LINES, count);
    }
    gs_keys_free(&all.keys);
    free(all.list);
    return status;
}
