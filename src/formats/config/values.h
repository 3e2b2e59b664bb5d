/* Single values of a config, however a person or a spreadsheet wrote them. */
#pragma once

#include "io/json.h"
#include "model/case.h"

/* As a group size: all of K. */
enum { GS_WHOLE_CHANNEL = -1 };

/* A case being put together. Axes that are not given get their defaults when it is finished.
 * Until then, `padding` holds the leading dimensions themselves. */
typedef struct gs_case_draft {
    gs_case values;
    bool given[GS_AXES];
} gs_case_draft;

/* null leaves an optional field to its default. A label or a workload's name points into value. */
gs_status gs_set_axis(gs_case_draft *draft, gs_axis field, const json_t *value, gs_error *err);

/* Refuses an axis that the op does not take. */
gs_status gs_finish_draft(const gs_case_draft *draft, gs_case *out, gs_error *err);

/* The case that a row is of. Its label and workload point into the row. */
gs_status gs_read_case(const json_t *row, gs_case *out, gs_error *err);

/* An axis's value as gs_set_axis reads it, as new JSON. */
json_t *gs_axis_config_value(const gs_case *c, gs_axis field);

/* Adds to a config's entry whichever recorded times the case has. */
void gs_set_recorded_times(json_t *entry, const gs_case *c);

gs_status gs_read_op(const json_t *value, gs_op *out, gs_error *err);

gs_status gs_read_microseconds(const json_t *value, double *out, gs_error *err);

/* Takes 4096, 4096.0 and "4096". */
gs_status gs_read_integer(const json_t *value, int64_t least, int64_t most, int64_t *out,
                          gs_error *err);
