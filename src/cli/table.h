/* Results for people to read. Lines are printed as they finish, so widths come from the sweep. */
#pragma once

#include "engine/session.h"
#include "formats/config/sweep.h"
#include "io/row_writer.h"
#include "results/record.h"
#include "results/step_times.h"
#include "results/summary.h"

#include <stdio.h>

typedef struct gs_table {
    int id_width; /* 0 unless there are several devices. */
    int type_width, shape_width, provider_width;
    bool compares; /* Several providers take turns; otherwise there is no column for them. */
    bool untimed;
    const char *first; /* The provider listed first. */
    /* A repeat of this warning is shortened. */
    char last_warning[sizeof((gs_measurement){0}).warnings];
} gs_table;

/* A loaded provider's name, with its handicap. */
gs_provider_text gs_provider_label(const gs_provider_slot *provider);

gs_table gs_fit_table(const gs_run *run, const gs_sweep *sweep);

/* Prints a line for each device. */
void gs_print_devices(FILE *out, const gs_device_set *devices);

void gs_print_method(FILE *out, const gs_run *run);

void gs_print_table_header(FILE *out, const gs_table *table);
void gs_print_table_row(FILE *out, gs_table *table, const gs_case *problem, const json_t *row);
void gs_print_summary(FILE *out, const gs_table *table, const gs_summary *summary, double seconds);

/* Prints the total time of each step of a workload, with a line for each provider. */
void gs_print_step_times(FILE *out, const gs_result *rows, size_t count, bool predicted);

/* For --totals: prints a row for each step and provider on standard output, as CSV or JSONL. */
void gs_print_total_rows(gs_row_format format, const gs_result *rows, size_t count, bool predicted);
