/* The parts of a page that say where a recording loses time. */
#include "report/report.h"

bool gs_write_account_answer(gs_page *page, const gs_account *account) {
    if (!gs_is_account(account)) return false;
    gs_verdict(page, GS_NEUTRAL, json_string_value(json_array_get(account->sentences, 0)));
    gs_begin_figures(page);
    gs_headline_figure(page, GS_NEUTRAL, gs_time_text(account->recorded_us).text, "",
                       "in GEMMs, as recorded");
    if (account->lost_us > 0)
        gs_headline_figure(page, GS_NEUTRAL, gs_time_text(account->lost_us).text, "",
                           "of that is beyond the hardware's limit");
    gs_end_figures(page);
    return true;
}

void gs_draw_account(gs_gallery *gallery, const gs_account *account) {
    gallery->caption = "The time of all the recorded calls of each case. The pale part of a bar is "
                       "the time beyond the hardware's limit.";
    if (!gs_is_account(account) || !gs_begin_chart(gallery, "The GEMMs that lose most", "")) return;
    const gs_account_bar *end = account->bars + account->bar_count;
    double longest_us = 0;
    for (const gs_account_bar *b = account->bars; b < end; b++)
        longest_us = fmax(longest_us, b->recorded_us);
    gs_begin_bars(gallery);
    for (const gs_account_bar *b = account->bars; b < end; b++) {
        gs_bar bar = {GS_INK, .to = b->recorded_us / longest_us,
                      .solid_to = b->floor_us / longest_us};
        gs_short_text lost = {""};
        if (b->recorded_us > b->floor_us)
            GS_FORMAT(lost.text, ", %s lost", gs_time_text(b->recorded_us - b->floor_us).text);
        gs_bar_line(gallery, gs_text(&b->name), &bar, 1, "%s%s", gs_time_text(b->recorded_us).text,
                    lost.text);
    }
    gs_end_bars(gallery);
    gs_end_chart(gallery);
}

void gs_draw_lost_time(gs_gallery *gallery, const void *model) {
    gs_draw_account(gallery, ((const gs_report_model *)model)->account);
}

static void write_savings(gs_page *page, const gs_account *account) {
    if (json_array_size(account->findings) == 0) return;
    gs_heading(page, "What to try");
    gs_small_print(page, GS_SAVINGS_OVERLAP);
    gs_begin_list(page);
    for (size_t i = 0; i < json_array_size(account->findings); i++) {
        const json_t *finding = json_array_get(account->findings, i);
        GS_STRING(text);
        gs_add(&text, "%s. Try %s.", gs_get_text(finding, "evidence"),
               gs_get_text(finding, "action"));
        gs_list_item(page, GS_NEUTRAL, gs_get_text(finding, "lead"), gs_text(&text), NULL);
    }
    gs_end_list(page);
}

void gs_write_lost_time(gs_page *page, const gs_account *account) {
    if (!gs_is_account(account)) return;
    write_savings(page, account);
    gs_heading(page, gs_text(&account->title));
    for (size_t i = 1; i < json_array_size(account->sentences); i++)
        gs_paragraph(page, "%s", json_string_value(json_array_get(account->sentences, i)));
    gs_begin_table(page, gs_text(&account->headings), false);
    for (size_t i = 0; i < json_array_size(account->cells); i++)
        gs_cell(page, "%s", json_string_value(json_array_get(account->cells, i)));
    gs_end_table(page);
    gs_small_print(page, "%s", gs_text(&account->legend));
}
