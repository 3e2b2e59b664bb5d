/* Results for people to read. Lines are printed as they finish, so widths come from the sweep. */
#pragma once

#include "input/sweep.h"
#include "measure/node.h"
#include "results/record.h"
#include "results/summary.h"

#include <stdio.h>

typedef struct gs_table {
    int id_width; /* 0 unless there are several devices. */
    int type_width, shape_width, provider_width;
    bool compares; /* Several providers take turns; otherwise there is no column for them. */
    bool untimed;
    const char *first;                                       /* The provider listed first. */
    char last_warning[sizeof((gs_measurement){0}).warnings]; /* Not printed again at once. */
} gs_table;

gs_table gs_fit_table(const gs_run *run, const gs_sweep *sweep);

/* A line for each. */
void gs_print_devices(FILE *out, const gs_node *node);

void gs_print_method(FILE *out, const gs_run *run);

void gs_print_table_header(FILE *out, const gs_table *table);
void gs_print_table_row(FILE *out, gs_table *table, const gs_case *problem, const json_t *row);
void gs_print_summary(FILE *out, const gs_table *table, const gs_summary *summary, double seconds);
