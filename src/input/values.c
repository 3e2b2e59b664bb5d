#include "input/values.h"

#include "results/row.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const gs_field_names[GS_FIELDS] = {
    "M",       "N",     "K",      "tokens",     "experts",     "topk",
    "batch",   "count", "layout", "dtype",      "b_dtype",     "out_dtype",
    "scaling", "label", "op",     "fast_accum", "renormalize", "workload"};

gs_status gs_unexpected(const json_t *value, const char *expectation, gs_error *err) {
    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    gs_set_error(err, GS_INVALID, "expected %s, not %.60s", expectation, text ? text : "that");
    free(text);
    return GS_INVALID;
}

/* A string without the space around it; "" for any other value. */
static gs_short_text word_of(const json_t *value) {
    gs_short_text copy = {""};
    gs_short_text out;
    if (json_is_string(value) && json_string_length(value) < sizeof copy.text)
        GS_FORMAT(copy.text, "%s", json_string_value(value));
    GS_FORMAT(out.text, "%s", gs_trim(copy.text));
    return out;
}

gs_status gs_read_integer(const json_t *value, int64_t least, int64_t most, int64_t *out,
                          gs_error *err) {
    bool whole = json_is_integer(value);
    *out = json_integer_value(value);
    if (json_is_real(value)) {
        double number = json_real_value(value);
        whole = number == floor(number) && fabs(number) <= 0x1p53;
        if (whole) *out = (int64_t)number;
    } else if (json_is_string(value)) {
        whole = gs_parse_integer(word_of(value).text, out);
    }
    if (whole && *out >= least && *out <= most) return GS_OK;
    char expectation[96];
    GS_FORMAT(expectation, "a whole number from %" PRId64, least);
    if (most < INT64_MAX || *out == INT64_MAX)
        gs_append(expectation, sizeof expectation, " to ", "%" PRId64, most);
    if (strpbrk(word_of(value).text, ".,' "))
        gs_append(expectation, sizeof expectation, " ", "with no separators");
    return gs_unexpected(value, expectation, err);
}

static gs_status read_dtype(const json_t *value, bool for_output, gs_dtype *out, gs_error *err) {
    if (gs_parse_dtype(word_of(value).text, out) && (for_output || *out != GS_INT32)) return GS_OK;
    char expectation[256] = "one of";
    for (int type = 0; type < GS_DTYPE_COUNT; type++)
        if (for_output || type != GS_INT32)
            gs_append(expectation, sizeof expectation, type ? ", " : " ", "%s",
                      gs_dtypes[type].name);
    return gs_unexpected(value, expectation, err);
}

static gs_status read_switch(const json_t *value, bool *out, gs_error *err) {
    static const char *const names[] = {"false", "true"};
    int found = json_is_boolean(value) ? json_is_true(value)
                                       : gs_find_name(word_of(value).text, names, GS_COUNT(names));
    *out = found == 1;
    return found >= 0 ? GS_OK : gs_unexpected(value, "true or false", err);
}

gs_status gs_read_op(const json_t *value, gs_op *out, gs_error *err) {
    gs_short_text word = word_of(value);
    for (char *c = word.text; (c = strchr(c, '_'));)
        *c = '-';
    int found = gs_find_name(word.text, gs_op_names, GS_OP_EMPTY);
    if (found < 0) return gs_unexpected(value, "gemm or topk-softmax", err);
    *out = (gs_op)found;
    return GS_OK;
}

json_t *gs_step_json(const gs_step *step) {
    if (!step->workload) return json_null();
    json_t *object = json_object();
    gs_set_text(object, "name", step->workload);
    if (step->tokens) gs_set_integer(object, "tokens", step->tokens);
    if (step->cases) gs_set_integer(object, "cases", step->cases);
    if (step->unread) gs_set_integer(object, "unread", step->unread);
    if (step->flop_share < 1) gs_set_number(object, "flop_share", step->flop_share);
    return object;
}

static gs_status read_step(const json_t *value, gs_step *out, gs_error *err) {
    static const char *const keys[] = {"tokens", "cases", "unread"};
    int64_t *const counts[] = {&out->tokens, &out->cases, &out->unread};
    const json_t *share = json_object_get(value, "flop_share");
    *out = (gs_step){.workload = json_string_value(
                         json_is_object(value) ? json_object_get(value, "name") : value),
                     .flop_share = share ? json_number_value(share) : 1};
    if (!out->workload || !out->workload[0] || !(out->flop_share > 0 && out->flop_share <= 1))
        return gs_unexpected(
            value, "a name, or an object with a \"name\" and any \"flop_share\" from 0 to 1", err);
    for (size_t i = 0; i < GS_COUNT(keys); i++) {
        const json_t *count = json_object_get(value, keys[i]);
        if (!count || gs_read_integer(count, 0, INT64_MAX, counts[i], err) == GS_OK) continue;
        gs_add_context(err, "\"%s\"", keys[i]);
        return GS_INVALID;
    }
    return GS_OK;
}

gs_status gs_set_field(gs_draft *draft, gs_field field, const json_t *value, gs_error *err) {
    gs_case *c = &draft->values;
    int64_t *const sizes[] = {&c->m, &c->n, &c->k, &c->m, &c->n, &c->k, &c->batch, &c->count};
    draft->given[field] = field <= GS_FIELD_TOPK || field == GS_FIELD_DTYPE || !json_is_null(value);
    if (!draft->given[field]) return GS_OK;
    switch (field) {
    case GS_FIELD_LAYOUT:
        if (gs_parse_layout(word_of(value).text, &c->layout)) return GS_OK;
        return gs_unexpected(value, "NN, NT, TN or TT", err);
    case GS_FIELD_DTYPE:
        return read_dtype(value, false, &c->dtype, err);
    case GS_FIELD_B_DTYPE:
        return read_dtype(value, false, &c->b_dtype, err);
    case GS_FIELD_OUT_DTYPE:
        return read_dtype(value, true, &c->out_dtype, err);
    case GS_FIELD_SCALING:
        if (gs_parse_scaling(word_of(value).text, &c->scaling)) return GS_OK;
        return gs_unexpected(value, "tensor, row, block128, block32, block16 or none", err);
    case GS_FIELD_LABEL:
        c->label = json_string_value(value);
        return c->label ? GS_OK : gs_unexpected(value, "text in quotes", err);
    case GS_FIELD_WORKLOAD:
        return read_step(value, &c->step, err);
    case GS_FIELD_OP:
        return gs_read_op(value, &c->op, err);
    case GS_FIELD_FAST_ACCUM:
        return read_switch(value, &c->fast_accum, err);
    case GS_FIELD_RENORMALIZE:
        return read_switch(value, &c->renormalize, err);
    default:
        return gs_read_integer(value, 1, INT64_MAX, sizes[field], err);
    }
}

static gs_status check_fields_of_op(const bool *given, gs_op op, gs_error *err) {
    const unsigned gemm_only = 1U << GS_FIELD_M | 1U << GS_FIELD_N | 1U << GS_FIELD_K |
                               1U << GS_FIELD_BATCH | 1U << GS_FIELD_LAYOUT |
                               1U << GS_FIELD_B_DTYPE | 1U << GS_FIELD_OUT_DTYPE |
                               1U << GS_FIELD_SCALING;
    const unsigned topk_only = 1U << GS_FIELD_TOKENS | 1U << GS_FIELD_EXPERTS |
                               1U << GS_FIELD_TOPK | 1U << GS_FIELD_RENORMALIZE;
    for (int field = 0; field < GS_FIELDS; field++)
        if (given[field] && (op == GS_OP_GEMM ? topk_only : gemm_only) >> field & 1)
            return gs_fail(err, GS_INVALID, "%s is for op %s, not %s", gs_field_names[field],
                           gs_op_names[op == GS_OP_GEMM ? GS_OP_TOPK_SOFTMAX : GS_OP_GEMM],
                           gs_op_names[op]);
    return GS_OK;
}

static gs_status finish_topk(gs_case *c, gs_error *err) {
    c->out_dtype = GS_FLOAT32;
    c->scaling = GS_SCALING_NONE;
    if (c->k <= c->n) return GS_OK;
    return gs_fail(err, GS_INVALID, "topk is %" PRId64 ", but there are only %" PRId64 " experts",
                   c->k, c->n);
}

gs_status gs_finish_draft(const gs_draft *draft, gs_case *out, gs_error *err) {
    const bool *given = draft->given;
    *out = draft->values;
    if (!given[GS_FIELD_OP]) out->op = GS_OP_GEMM;
    GS_TRY(check_fields_of_op(given, out->op, err));
    if (!given[GS_FIELD_BATCH]) out->batch = 1;
    if (!given[GS_FIELD_COUNT]) out->count = 1;
    if (!given[GS_FIELD_LABEL]) out->label = NULL;
    if (!given[GS_FIELD_WORKLOAD]) out->step = (gs_step){0};
    if (!given[GS_FIELD_LAYOUT]) out->layout = GS_NN;
    if (!given[GS_FIELD_DTYPE]) out->dtype = GS_FLOAT32;
    if (!given[GS_FIELD_B_DTYPE]) out->b_dtype = out->dtype;
    if (!given[GS_FIELD_OUT_DTYPE]) out->out_dtype = gs_dtypes[out->dtype].output;
    if (!given[GS_FIELD_SCALING]) out->scaling = gs_dtypes[out->dtype].scaling;
    out->layout_named = given[GS_FIELD_LAYOUT];
    out->renormalize &= given[GS_FIELD_RENORMALIZE];
    out->fast_accum &= given[GS_FIELD_FAST_ACCUM] && gs_is_float8(out->dtype);
    if (out->op == GS_OP_TOPK_SOFTMAX) GS_TRY(finish_topk(out, err));
    return gs_case_check(out, err);
}
