/* A fleet's verdicts as evidence for a supplier. */
#pragma once

#include "fleet/fleet.h"
#include "report/page.h"

/* As HTML, or without the charts as Markdown. */
gs_status gs_write_fleet(gs_page *page, const gs_fleet *fleet, gs_error *err);

/* Its sections that are pictures. */
gs_status gs_draw_host_maps(gs_page *page, const gs_fleet *fleet, gs_error *err);
gs_status gs_draw_distributions(gs_page *page, const gs_fleet *fleet, gs_error *err);
gs_status gs_draw_soaks(gs_page *page, const gs_fleet *fleet, gs_error *err);

/* For gs_begin_group. */
extern const int gs_ruling_colours[GS_RULINGS];
