#include "report/findings.h"

#include <string.h>

static const struct {
    const char *lead;
    bool alarming;
    gs_finder_fn *find;
} kinds[] = {
    {"Wrong", true, gs_find_wrong},
    {"Failed", true, gs_find_failed},
    {"Impossible", true, gs_find_impossible},
    {"Best", false, gs_find_best},
    {"Gap", false, gs_find_gaps},
    {"Cliff", false, gs_find_cliffs},
    {"Flat time at small M", false, gs_find_flat_time},
    {"Launch floor", false, gs_find_launch_floor},
    {"A type underperforms", false, gs_find_weak_types},
    {"Other math", false, gs_find_other_math},
    {"Throttling", false, gs_find_throttling},
    {"The machine drifted", false, gs_find_drift},
    {"Noise", false, gs_find_noise},
    {"Repeats disagree", false, gs_find_unrepeatable},
    {"Warnings", false, gs_find_warnings},
    {"Skipped", false, gs_find_skipped},
};

static size_t count_of(const gs_shortlist *list) {
    return list->offered < GS_MOST_OF_A_KIND ? list->offered : GS_MOST_OF_A_KIND;
}

struct gs_finding *gs_offer(gs_shortlist *list, double weight) {
    size_t place = count_of(list);
    list->offered++;
    while (place > 0 && list->findings[place - 1].weight < weight)
        place--;
    if (place == GS_MOST_OF_A_KIND) return NULL;
    struct gs_finding *finding = &list->findings[place];
    memmove(finding + 1, finding, (count_of(list) - 1 - place) * sizeof *finding);
    finding->weight = weight;
    finding->text[0] = '\0';
    return finding;
}

gs_status gs_write_findings(gs_page *page, const gs_study *study, gs_error *err) {
    gs_heading(page, "Findings");
    gs_begin_list(page);
    for (size_t kind = 0; kind < GS_COUNT(kinds); kind++) {
        gs_shortlist list = {0};
        GS_TRY(kinds[kind].find(study, &list, err));
        size_t count = count_of(&list);
        if (list.offered > count)
            GS_SAY(&list.findings[count - 1], "Not listed: %zu more of this kind.",
                   list.offered - count);
        for (size_t i = 0; i < count; i++)
            gs_list_item(page, kinds[kind].lead, list.findings[i].text, kinds[kind].alarming);
    }
    gs_end_list(page);
    return GS_OK;
}
