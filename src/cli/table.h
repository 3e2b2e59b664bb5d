/* Results for people to read. Lines are printed as they finish, so widths come from the sweep. */
#pragma once

#include "engine/session.h"
#include "formats/config/sweep.h"
#include "results/record.h"
#include "results/summary.h"

#include <stdio.h>

typedef struct gs_table {
    int screen;   /* Its width, or 0 if lines have no limit. */
    int id_width; /* 0 unless there are several devices. */
    int type_width, shape_width, provider_width;
    bool compares; /* Several providers take turns; otherwise there is no column for them. */
    bool untimed;
    /* What a narrow screen has no room for beside the figures gets a line of its own. */
    bool has_case_lines, has_provider_lines;
    int extra_figures;        /* Of GB/s and MFU, how many there is room for. */
    const char *first;        /* The provider listed first. */
    const gs_case *last_case; /* The case that was last given a line. */
    /* A repeat of this warning is shortened. */
    char last_warning[sizeof((gs_measurement){0}).warnings];
} gs_table;

/* A loaded provider's name, with its handicap. */
gs_provider_text gs_provider_label(const gs_provider_slot *provider);

gs_table gs_fit_table(FILE *out, const gs_run *run, const gs_sweep *sweep, int id_width);

/* Prints a line for each device. */
void gs_print_devices(FILE *out, const gs_device_set *devices);

void gs_print_method(FILE *out, const gs_run *run);

void gs_print_table_header(FILE *out, const gs_table *table);
void gs_print_table_row(FILE *out, gs_table *table, const gs_case *problem, const json_t *row);

/* Prints the spread of the rates of each type and provider, and what the peaks are. */
void gs_print_summary(FILE *out, const gs_table *table, const gs_summary *summary,
                      bool with_spreads);

/* "18 verified, 0 wrong, 0 failed, 0 skipped, in 16.1 s" */
void gs_print_counts(FILE *out, const gs_summary *summary, double seconds);
