/* What `roofline` prints for one target: its peaks, the basis of its expected times, and a line for
 * each case. */
#pragma once

#include "cli/columns.h"
#include "formats/config/sweep.h"
#include "results/predicted.h"

typedef struct gs_roofline_table {
    gs_columns columns;
    bool sharded;
    json_t *bases; /* Its keys are the lines that say where expected times come from. */
} gs_roofline_table;

gs_roofline_table gs_start_roofline_table(bool sharded);

void gs_add_roofline_line(gs_roofline_table *table, const json_t *row, bool never_compute_bound,
                          const char *remark);

/* Prints the table under its headings, and frees it. */
void gs_print_roofline_table(gs_roofline_table *table, const gs_device_spec *spec,
                             const gs_sweep *sweep, const gs_deployment *deployment,
                             bool network_is_assumed);

void gs_print_roofline_legend(void);
