/* The page of `fleet`: the verdicts with their evidence, as a document to sign. */
#pragma once

#include "analysis/fleet/fleet.h"
#include "report/plot.h"

typedef struct gs_acceptance {
    const gs_fleet *fleet;
    const char *customer, *supplier, *order; /* NULL leaves a field blank. */
    const char *command;                     /* The one that writes the page. */
} gs_acceptance;

/* As HTML, or without the charts as Markdown. */
void gs_write_acceptance(gs_page *page, const gs_acceptance *acceptance);

/* The sections that make it a record: what was not tested, how to repeat it, and the hashes. */
void gs_write_untested(gs_page *page, const gs_fleet *fleet);
void gs_write_error_counters(gs_page *page, const gs_fleet *fleet);
void gs_write_commands(gs_page *page, const gs_acceptance *acceptance);
void gs_write_hashes(gs_page *page, const gs_fleet *fleet);

/* The page's charts. Their subject is a gs_fleet. */
gs_drawer_fn gs_draw_host_maps, gs_draw_distributions, gs_draw_soaks;

/* In these charts, colour stands for the verdict. */
static inline int gs_verdict_colour(gs_fleet_verdict verdict) {
    return verdict == GS_FLEET_OK        ? 0
           : verdict == GS_FLEET_MISSING ? GS_GREY
           : verdict == GS_FLEET_SLOW    ? GS_COLOUR_DOUBTFUL
                                         : GS_COLOUR_BAD;
}
