#include "formats/config/values.h"
#include "model/row.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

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

static bool can_have_type(gs_axis field, gs_dtype type) {
    return (type != GS_INT32 || field == GS_AXIS_OUT_DTYPE) &&
           (!gs_is_weight_type(type) || field == GS_AXIS_B_DTYPE);
}

static gs_status read_dtype(const json_t *value, gs_axis field, gs_dtype *out, gs_error *err) {
    bool is_known = gs_parse_dtype(word_of(value).text, out);
    if (is_known && can_have_type(field, *out)) return GS_OK;
    if (is_known && gs_is_weight_type(*out))
        return gs_fail(
            err, GS_INVALID,
            "%s is a type for weights alone; give it as B's type, with --b-dtype or \"b_dtype\"",
            gs_dtype_name(*out));
    char expectation[256] = "one of";
    for (gs_dtype type = 0; (int)type < GS_DTYPE_COUNT; type++)
        if (can_have_type(field, type))
            gs_append(expectation, sizeof expectation, type ? ", " : " ", "%s",
                      gs_dtypes[type].name);
    return gs_unexpected(value, expectation, err);
}

/* Keeps 12 digits, so that a stored row, which has 14, gives the same case again. */
static gs_status read_real(const json_t *value, double *out, gs_error *err) {
    gs_short_text word = word_of(value);
    char *end = NULL;
    double number = json_is_number(value) ? json_number_value(value) : strtod(word.text, &end);
    if ((end && (*end || end == word.text)) || !isfinite(number))
        return gs_unexpected(value, "a number, such as 1 or -0.5", err);
    GS_FORMAT(word.text, "%.12g", number);
    *out = number == 0 ? 0 : strtod(word.text, NULL);
    return GS_OK;
}

gs_status gs_read_microseconds(const json_t *value, double *out, gs_error *err) {
    if (read_real(value, out, err) == GS_OK && *out >= 0 && *out <= GS_LONGEST_RECORDED_US)
        return GS_OK;
    return gs_unexpected(value, "a time in microseconds", err);
}

/* GPTQ's configs give -1 for a whole channel. */
static gs_status read_group_size(const json_t *value, int64_t *out, gs_error *err) {
    static const char *const names[] = {"none", "channel"};
    int found = gs_find_name(word_of(value).text, names, GS_COUNT(names));
    *out = found == 1 ? GS_WHOLE_CHANNEL : 0;
    if (found >= 0 || gs_read_integer(value, GS_WHOLE_CHANNEL, INT64_MAX, out, err) == GS_OK)
        return GS_OK;
    return gs_unexpected(value, "a whole number such as 128, channel or none", err);
}

static gs_status read_row_counts(const json_t *list, int64_t *out, gs_error *err) {
    int64_t rows[GS_MAX_GROUPS];
    int64_t count = (int64_t)json_array_size(list);
    if (count > GS_MAX_GROUPS)
        return gs_fail(err, GS_INVALID, "the limit is %d groups", GS_MAX_GROUPS);
    for (int64_t i = 0; i < count; i++)
        GS_TRY(gs_read_integer(json_array_get(list, (size_t)i), 0, INT32_MAX, &rows[i], err));
    *out = gs_keep_group_rows((gs_group_rows){rows, count});
    return GS_OK;
}

/* Takes a list, or text such as "5,0,3" or "[5, 0, 3]". */
static gs_status read_group_rows(const json_t *value, int64_t *out, gs_error *err) {
    json_t *list = json_is_array(value) ? json_copy((json_t *)value) : json_array();
    if (json_is_number(value)) json_array_append(list, (json_t *)value);
    GS_STRING(text);
    gs_add(&text, "%s", gs_text_or(json_string_value(value), ""));
    for (char *rest = text.bytes; rest;) {
        char *item = strsep(&rest, ",; []");
        if (item[0]) json_array_append_new(list, gs_text_json(item));
    }
    gs_status status = json_array_size(list)
                           ? read_row_counts(list, out, err)
                           : gs_unexpected(value, "each group's rows, such as [5, 0, 3]", err);
    json_decref(list);
    return status;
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
    if (gs_parse_op(word.text, out) && gs_ops[*out].has_operands) return GS_OK;
    const char *names[GS_OP_COUNT];
    size_t count = 0;
    for (gs_op op = 0; op < GS_OP_COUNT; op++)
        if (gs_ops[op].has_operands) names[count++] = gs_ops[op].name;
    return gs_unexpected(value, gs_choices(names, count).text, err);
}

static gs_status read_choice(const json_t *value, const char *const *names, int *out,
                             gs_error *err) {
    size_t count = 0;
    while (names[count])
        count++;
    *out = gs_find_name(word_of(value).text, names, count);
    return *out >= 0 ? GS_OK : gs_unexpected(value, gs_choices(names, count).text, err);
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

gs_status gs_set_axis(gs_case_draft *draft, gs_axis field, const json_t *value, gs_error *err) {
    const gs_axis_info *axis = &gs_case_axes[field];
    gs_case *c = &draft->values;
    void *member = (char *)c + axis->offset;
    draft->given[field] = axis->required || field == GS_AXIS_DTYPE || !json_is_null(value);
    if (!draft->given[field]) return GS_OK;
    switch (axis->type) {
    case GS_HOLDS_SIZE:
    case GS_HOLDS_STRIDE:
        return gs_read_integer(value, 1, INT64_MAX, member, err);
    case GS_HOLDS_COUNT:
        return field == GS_AXIS_GROUP_SIZE ? read_group_size(value, member, err)
                                           : gs_read_integer(value, 0, INT64_MAX, member, err);
    case GS_HOLDS_ROWS:
        return read_group_rows(value, member, err);
    case GS_HOLDS_REAL:
        return axis->role ? read_real(value, member, err)
                          : gs_read_microseconds(value, member, err);
    case GS_HOLDS_BOOL:
        return read_switch(value, member, err);
    case GS_HOLDS_CHOICE:
        return read_choice(value, axis->choices, member, err);
    case GS_HOLDS_OP:
        return gs_read_op(value, member, err);
    case GS_HOLDS_DTYPE:
        return read_dtype(value, field, member, err);
    case GS_HOLDS_SCALING:
        if (gs_parse_scaling(word_of(value).text, member)) return GS_OK;
        return gs_unexpected(value, "tensor, row, block128, block32, block16 or none", err);
    case GS_HOLDS_LABEL:
        c->label = json_string_value(value);
        return c->label ? GS_OK : gs_unexpected(value, "text in quotes", err);
    default:
        return read_step(value, &c->step, err);
    }
}

json_t *gs_axis_config_value(const gs_case *c, gs_axis field) {
    /* In a config, null would ask for the default. */
    if (field == GS_AXIS_SCALING && c->scaling == GS_SCALING_NONE) return json_string("none");
    return gs_axis_json(c, field);
}

void gs_set_recorded_times(json_t *entry, const gs_case *c) {
    for (gs_axis field = GS_AXIS_RECORDED_US; field <= GS_AXIS_RECORDED_TOTAL_US; field++)
        if (gs_row_shows_axis(c, field))
            json_object_set_new(entry, gs_case_axes[field].key, gs_axis_json(c, field));
}

/* A draft holds each leading dimension itself, where a case holds the padding. */
static gs_status find_padding(const gs_case_draft *draft, gs_case *out, gs_error *err) {
    for (gs_operand operand = GS_A; operand <= GS_C; operand++) {
        gs_axis field = (gs_axis)(GS_AXIS_LDA + operand);
        int64_t length = gs_row_length(out, operand);
        int64_t stride = draft->values.padding[operand];
        out->padding[operand] = draft->given[field] ? stride - length : out->pad;
        if (out->padding[operand] < 0)
            return gs_fail(err, GS_INVALID,
                           "%s is %" PRId64 ", but must be at least %" PRId64
                           ", the length of a stored row of %c in layout %s",
                           gs_case_axes[field].key, stride, length, "ABC"[operand],
                           gs_layout_name(out->layout));
    }
    return GS_OK;
}

/* The defaults that depend on whether another axis was given. */
static gs_status finish_gemm(const gs_case_draft *draft, gs_case *out, gs_error *err) {
    if (gs_is_gguf(out->b_dtype) && !out->layout_named) out->layout = GS_NT;
    /* Weights in a block format always have its scales, so naming those makes no other case. */
    if (gs_is_weight_only(out->dtype, out->b_dtype) && out->scaling > GS_SCALING_TENSOR &&
        out->scaling == gs_dtypes[out->b_dtype].scaling)
        out->scaling = GS_SCALING_NONE;
    /* int8 weights may have any K, as they could before they had scales. */
    if (out->group_size == GS_WHOLE_CHANNEL ||
        (out->b_dtype == GS_INT8 && gs_row_shows_axis(out, GS_AXIS_GROUP_SIZE) &&
         !draft->given[GS_AXIS_GROUP_SIZE] && out->k % out->group_size != 0))
        out->group_size = out->k;
    out->seed_named = draft->given[GS_AXIS_ROUTING_SEED];
    bool has_rows = out->routing.listed_rows != 0;
    if (has_rows && draft->given[GS_AXIS_ROUTING])
        return gs_fail(err, GS_INVALID, "give group_rows or a routing, but not both");
    if (has_rows && !draft->given[GS_AXIS_GROUPS])
        out->routing.groups = gs_find_group_rows(out->routing.listed_rows).count;
    if (out->op == GS_OP_GROUPED_GEMM && !has_rows && !draft->given[GS_AXIS_GROUPS])
        return gs_fail(err, GS_INVALID, "a grouped GEMM needs groups (--groups N) or group_rows");
    return find_padding(draft, out, err);
}

static gs_status fill_in_defaults(const gs_case_draft *draft, gs_case *out, gs_error *err) {
    *out = draft->values;
    for (gs_axis field = 0; field < GS_AXES; field++) {
        const gs_axis_info *axis = &gs_case_axes[field];
        if (axis->required || (draft->given[field] && (!axis->applies || axis->applies(out))))
            continue;
        if (axis->type == GS_HOLDS_LABEL)
            out->label = NULL;
        else if (axis->type == GS_HOLDS_STEP)
            out->step = (gs_step){0};
        else
            gs_set_axis_value(out, field, gs_axis_default(out, field));
    }
    out->layout_named = draft->given[GS_AXIS_LAYOUT];
    if (gs_is_gemm(out)) GS_TRY(finish_gemm(draft, out, err));
    if (gs_ops[out->op].complete) GS_TRY(gs_ops[out->op].complete(out, err));
    return gs_case_check(out, err);
}

static gs_status refuse_axis(gs_axis field, gs_op op, gs_error *err) {
    const gs_axis_info *axis = &gs_case_axes[field];
    gs_set_error(err, GS_INVALID, "%s is for op %s, not %s", axis->key,
                 gs_ops[__builtin_ctz(axis->ops)].name, gs_ops[op].name);
    if (op == GS_OP_GROUPED_GEMM && (field == GS_AXIS_EXPERTS || field == GS_AXIS_TOPK))
        gs_append(
            err->text, sizeof err->text, "; ", "try %s",
            gs_case_axes[field == GS_AXIS_TOPK ? GS_AXIS_EXPERTS_PER_TOKEN : GS_AXIS_GROUPS].flag);
    return GS_INVALID;
}

gs_status gs_finish_draft(const gs_case_draft *draft, gs_case *out, gs_error *err) {
    gs_op op = draft->given[GS_AXIS_OP] ? draft->values.op : GS_OP_GEMM;
    for (gs_axis field = 0; field < GS_AXES; field++) {
        const gs_axis_info *axis = &gs_case_axes[field];
        /* The rows of any GEMM have a batch and groups, if only of 1, and may be read as a list of
         * shapes. */
        bool is_only_shown = axis->shown_for >> op & 1 && gs_ops[op].is_gemm &&
                             gs_axis_value(&draft->values, field) == 1;
        if (draft->given[field] && !(axis->ops >> op & 1) && !is_only_shown)
            return refuse_axis(field, op, err);
    }
    return fill_in_defaults(draft, out, err);
}

gs_status gs_read_case(const json_t *row, gs_case *out, gs_error *err) {
    *out = gs_empty_case();
    gs_case_draft draft = {.given[GS_AXIS_OP] = true};
    if (GS_GET(row, op)[0] && !gs_parse_op(GS_GET(row, op), &draft.values.op))
        return gs_fail(err, GS_INVALID, "`op`: \"%.60s\" is unknown", GS_GET(row, op));
    if (!gs_has_operands(&draft.values)) return GS_OK;
    for (gs_axis field = GS_AXIS_OP + 1; field < GS_AXES; field++) {
        const gs_axis_info *axis = &gs_case_axes[field];
        /* A row has every op's sizes as m, n and k. The label is taken as it comes, below. */
        if ((axis->required && !axis->role) || field == GS_AXIS_LABEL || !axis->field) continue;
        const json_t *value =
            json_object_get(axis->in_settings ? GS_GET(row, settings) : row, axis->field);
        bool given = value && !json_is_null(value);
        if (!given && (axis->required || field == GS_AXIS_DTYPE))
            return gs_fail(err, GS_INVALID, "`%s` is empty", axis->field);
        if (!given || gs_set_axis(&draft, field, value, err) == GS_OK) continue;
        gs_add_context(err, "`%s`", axis->field);
        return GS_INVALID;
    }
    /* In a row of ours, a null `scaling` means none, and not the type's usual one. */
    draft.given[GS_AXIS_SCALING] |= GS_GET(row, status)[0] != '\0';
    /* In a row without a group size, int8 weights had no scales. */
    draft.given[GS_AXIS_GROUP_SIZE] = true;
    GS_TRY(fill_in_defaults(&draft, out, err));
    out->label = GS_GET(row, label)[0] ? GS_GET(row, label) : NULL;
    return GS_OK;
}
