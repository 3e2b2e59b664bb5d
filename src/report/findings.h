/* What the rows show, in sentences. docs/report.md gives the rules. */
#pragma once

#include "report/page.h"
#include "report/report_model.h"

enum { GS_MOST_FINDINGS_PER_KIND = 8 };

typedef struct gs_report_finding {
    double
        weight; /* Its rank among its kind. For a cost or a caution, the microseconds at stake. */
    const gs_result *example;
    gs_string text;
} gs_report_finding;

/* The findings of one kind that have the highest weights, highest first. */
typedef struct gs_finding_list {
    gs_report_finding findings[GS_MOST_FINDINGS_PER_KIND];
    size_t candidates; /* Includes the findings that were dropped. */
} gs_finding_list;

/* Returns an empty text to write into, or NULL if the weight is too low to be shown. */
gs_string *gs_new_finding(gs_finding_list *list, double weight, const gs_result *example);

/* gs_time_text, with the micro sign that pages use. */
gs_short_text gs_page_time(double time_us);

#define GS_ADD_SENTENCE(text, ...) gs_add_item(text, " ", __VA_ARGS__)

typedef void gs_finder_fn(const gs_report_model *model, gs_finding_list *list);

/* From curves over M. */
gs_finder_fn gs_find_flat_time, gs_find_cliffs;
/* From comparing set-ups, types, and times with their limits. */
gs_finder_fn gs_find_gaps, gs_find_weak_types, gs_find_low_shares, gs_find_other_math;
/* From what others measured on that model of GPU. */
gs_finder_fn gs_find_slower_than_usual;

/* All of a report's findings, ranked. */
typedef struct gs_findings gs_findings;

gs_findings *gs_find_all(const gs_report_model *model);
void gs_findings_free(gs_findings *all);

typedef enum gs_finding_section {
    GS_MAIN_FINDINGS,
    GS_CAUTIONS,
    GS_OTHER_FINDINGS
} gs_finding_section;

/* Writes nothing if the section has no findings. */
void gs_write_findings(gs_page *page, const gs_findings *all, gs_finding_section section);
