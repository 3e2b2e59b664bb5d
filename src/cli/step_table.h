/* Prints the total time of each step of a workload. */
#pragma once

#include "io/row_writer.h"
#include "report/report_model.h"
#include "results/step_times.h"

typedef struct gs_step_source {
    const gs_result *rows;
    size_t count;
    bool predicted;
    const gs_report_model *setups; /* Names the contenders. If NULL, they are the providers. */
} gs_step_source;

/* A table for each step, with a line for each contender. */
void gs_print_step_times(FILE *out, const gs_step_source *source);

/* For --totals: a row for each step and contender on standard output, as CSV or JSONL. */
void gs_print_total_rows(gs_row_format format, const gs_step_source *source);
