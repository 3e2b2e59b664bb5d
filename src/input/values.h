/* Single values of a config, however a person or a spreadsheet wrote them. */
#pragma once

#include "core/case.h"

#include <jansson.h>

typedef enum gs_field {
    GS_FIELD_M,
    GS_FIELD_N,
    GS_FIELD_K,
    GS_FIELD_TOKENS,
    GS_FIELD_EXPERTS,
    GS_FIELD_TOPK,
    GS_FIELD_BATCH,
    GS_FIELD_COUNT,
    GS_FIELD_LAYOUT,
    GS_FIELD_DTYPE,
    GS_FIELD_B_DTYPE,
    GS_FIELD_OUT_DTYPE,
    GS_FIELD_SCALING,
    GS_FIELD_LABEL,
    GS_FIELD_OP,
    GS_FIELD_FAST_ACCUM,
    GS_FIELD_RENORMALIZE,
    GS_FIELD_WORKLOAD,
    GS_FIELDS
} gs_field;

extern const char *const gs_field_names[GS_FIELDS];

/* A case being put together. What is not given follows from dtype. */
typedef struct gs_draft {
    gs_case values;
    bool given[GS_FIELDS];
} gs_draft;

/* null leaves an optional field to its default. A label or a workload's name points into value. */
gs_status gs_set_field(gs_draft *draft, gs_field field, const json_t *value, gs_error *err);

gs_status gs_finish_draft(const gs_draft *draft, gs_case *out, gs_error *err);

gs_status gs_read_op(const json_t *value, gs_op *out, gs_error *err);

/* A case's `workload`, as gs_set_field reads it. */
json_t *gs_step_json(const gs_step *step);

/* Takes 4096, 4096.0 and "4096". */
gs_status gs_read_integer(const json_t *value, int64_t least, int64_t most, int64_t *out,
                          gs_error *err);

/* Fails with: expected <expectation>, not <value>. */
gs_status gs_unexpected(const json_t *value, const char *expectation, gs_error *err);
