/* The compiled kernels behind the timings. */
#include "core/keys.h"
#include "report/names.h"
#include "report/report.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_LINES = 200, FEW_LINES = 30 };

typedef struct uses {
    gs_keys keys;
    const gs_result **largest; /* For each kernel. */
    size_t capacity;
} uses;

static gs_status note_use(const gs_study *study, uses *all, const gs_result *r, gs_error *err) {
    const uintptr_t key[] = {gs_setup_number(study, r), (uintptr_t)r->kernel, (uintptr_t)r->code};
    uint32_t known = all->keys.count, id = 0;
    GS_TRY(gs_reserve(&all->largest, &all->capacity, (size_t)known + 1, sizeof(gs_result *), err));
    GS_TRY(gs_add_key(&all->keys, key, sizeof key, &id, err));
    if (id == known ||
        gs_case_operations(&r->problem) > gs_case_operations(&all->largest[id]->problem))
        all->largest[id] = r;
    return GS_OK;
}

/* Any fact may be untold. */
static gs_details describe(const json_t *code) {
    gs_details facts = {""};
    gs_details text;
    double products = gs_get_number(code, "matrix_count");
    double registers = gs_get_number(code, "registers");
    /* Without the dynamic part, which is most of it, the static would mislead. */
    double shared = gs_get_number(code, "shared_dynamic_bytes") +
                    fmax(0, gs_get_number(code, "shared_static_bytes"));
#define ADD(...) gs_append(facts.text, sizeof facts.text, ", ", __VA_ARGS__)
    ADD("%.24s %.24s", gs_get_text(code, "arch"), gs_get_text(code, "level"));
    if (products > 0) ADD("%.15g %.128s", products, gs_get_text(code, "matrix_family"));
    if (registers > 0) ADD("%.15g registers", registers);
    if (shared >= 0) ADD("%s shared", gs_bytes_text(shared).text);
    GS_FORMAT(text.text, "%s (%s)", gs_get_text(code, "findings"), gs_trim(facts.text));
    return text;
}

static void add_line(gs_page *page, const gs_study *study, const gs_result *r) {
    gs_add_setup_cell(page, study, r);
    gs_cell(page, "%s", gs_text_or(r->kernel, "-"));
    gs_cell(page, "%s", gs_case_name(r).text);
    gs_cell(page, "%s", gs_figure(r->time_us).text);
    gs_cell(page, "%s", gs_figure(r->tflops).text);
    gs_cell(page, "%s", describe(r->code).text);
}

gs_status gs_write_code_table(gs_page *page, const gs_study *study, gs_error *err) {
    uses all = {0};
    gs_status status = GS_OK;
    for (size_t i = 0; i < study->points.count && status == GS_OK; i++)
        if (study->points.rows[i]->code) status = note_use(study, &all, study->points.rows[i], err);
    size_t count = all.keys.count;
    if (status == GS_OK && all.largest) {
        char headings[200];
        GS_FORMAT(headings, "%s<Kernel|<Its largest case|Time, µs|TFLOPS|<What it uses",
                  study->setup_count > 1 ? "<Set-up|" : "");
        gs_heading(page, "Compiled code");
        gs_paragraph(
            page,
            "The kernels whose code was at hand. Instructions are counted in the code, not as "
            "they run, so their number says nothing of speed.");
        gs_begin_table(page, headings, count > FEW_LINES);
        for (size_t i = 0; i < count && i < MOST_LINES; i++)
            add_line(page, study, all.largest[i]);
        gs_end_table(page);
        if (count > MOST_LINES)
            gs_paragraph(page, "These are the first %d of %zu.", MOST_LINES, count);
    }
    gs_keys_free(&all.keys);
    free(all.largest);
    return status;
}
