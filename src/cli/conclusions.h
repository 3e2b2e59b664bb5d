/* The end of a run's output: which provider won, and how the speed scales. */
#pragma once

#include "report/report_model.h"

#include <stdio.h>

/* Prints nothing unless the rows are of several providers. */
void gs_print_winner(FILE *out, const gs_collection *rows);

/* For each provider, the likely reason in the case where it is furthest behind. */
void gs_print_loss_reasons(FILE *out, const gs_collection *rows);

/* For a run over several counts of threads or several cache modes. */
void gs_print_scaling_tables(FILE *out, const gs_report_model *model);
void gs_print_scaling_conclusions(FILE *out, const gs_report_model *model);
