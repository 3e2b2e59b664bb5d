/* The section on where a recording loses time. */
#include "report/report.h"

void gs_write_lost_time(gs_page *page, const gs_account *account) {
    if (!account || !account->cells) return;
    gs_heading(page, gs_text(&account->title));
    for (size_t i = 0; i < json_array_size(account->sentences); i++)
        gs_paragraph(page, "%s", json_string_value(json_array_get(account->sentences, i)));
    gs_begin_table(page, gs_text(&account->headings), false);
    for (size_t i = 0; i < json_array_size(account->cells); i++)
        gs_cell(page, "%s", json_string_value(json_array_get(account->cells, i)));
    gs_end_table(page);
    gs_paragraph(page, "%s", gs_text(&account->legend));
    if (json_array_size(account->findings) == 0) return;
    gs_paragraph(page, GS_SAVINGS_LEAD);
    gs_begin_list(page);
    for (size_t i = 0; i < json_array_size(account->findings); i++) {
        const json_t *finding = json_array_get(account->findings, i);
        GS_STRING(text);
        gs_add(&text, "%s. Try %s.", gs_get_text(finding, "evidence"),
               gs_get_text(finding, "action"));
        gs_list_item(page, gs_get_text(finding, "lead"), gs_text(&text), false);
    }
    gs_end_list(page);
}
