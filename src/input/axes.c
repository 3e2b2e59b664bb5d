#include "input/axes.h"

#include <string.h>
#include <strings.h>

bool gs_is_ignored_key(const char *key) {
    return key[0] == '_' || strcasecmp(key, "arg_type") == 0;
}

static size_t length_of(const gs_axis *axis) {
    return axis->single ? 1 : json_array_size(axis->values);
}

static gs_axis *axis_with(gs_axes *axes, int field) {
    for (gs_axis *axis = axes->list; axis < axes->list + axes->count; axis++)
        for (int i = 0; i < axis->width; i++)
            if (axis->fields[i] == field) return axis;
    return NULL;
}

static gs_status add_axis(gs_axes *axes, const char *key, json_t *values, json_t *unknown,
                          gs_error *err) {
    gs_axis axis = {.key = key, .values = values};
    char names[256];
    GS_FORMAT(names, "%s", key);
    unsigned known = 0;
    for (char *rest = names; rest && axis.width < GS_MOST_TIED;) {
        const char *name = gs_trim(strsep(&rest, "."));
        int field = gs_find_name(name, gs_field_names, GS_FIELDS);
        axis.fields[axis.width++] = field;
        if (field < 0) {
            json_object_set_new_nocheck(unknown, name, json_null());
            continue;
        }
        if (axis_with(axes, field) || (known >> field & 1))
            return gs_fail(err, GS_INVALID, "%s is given twice", gs_field_names[field]);
        known |= 1U << field;
    }
    if (!known) return GS_OK;
    if (json_is_array(values) && json_array_size(values) == 0)
        return gs_unexpected(values, "at least one value", err);
    axis.single = !json_is_array(axis.width > 1 ? json_array_get(values, 0) : values);
    axes->list[axes->count++] = axis;
    return GS_OK;
}

static gs_status override(gs_axes *axes, int field, const struct gs_override *with, gs_error *err) {
    gs_axis *axis = axis_with(axes, field);
    if (axis && axis->width > 1)
        return gs_fail(err, GS_INVALID, "%s cannot replace %s, which \"%s\" ties to other keys",
                       with->flag, gs_field_names[field], axis->key);
    if (!axis) axis = &axes->list[axes->count++];
    *axis = (gs_axis){.key = with->flag, .width = 1, .fields = {field}, .values = with->values};
    return GS_OK;
}

/* An entry that `shapes` saved from a workload loses them to --dtype, as the workload would. */
static void drop_recorded_types(gs_axes *axes) {
    static const int fields[] = {GS_FIELD_B_DTYPE, GS_FIELD_OUT_DTYPE, GS_FIELD_SCALING};
    const gs_axis *step = axis_with(axes, GS_FIELD_WORKLOAD);
    if (!step || !json_is_object(step->values)) return;
    for (size_t i = 0; i < GS_COUNT(fields); i++) {
        gs_axis *axis = axis_with(axes, fields[i]);
        /* A flag's axis is never single. */
        if (axis && axis->single && axis->width == 1) axis->fields[0] = -1;
    }
}

gs_status gs_read_axes(json_t *entry, const gs_overrides *overrides, json_t *unknown, gs_axes *out,
                       gs_error *err) {
    *out = (gs_axes){0};
    if (!json_is_object(entry)) return gs_unexpected(entry, "an object with M, N and K", err);
    const char *key = NULL;
    json_t *values = NULL;
    json_object_foreach(entry, key, values) {
        if (gs_is_ignored_key(key) || add_axis(out, key, values, unknown, err) == GS_OK) continue;
        gs_add_context(err, "\"%.60s\"", key);
        return err->status;
    }
    for (int field = 0; field < GS_FIELDS; field++)
        if (overrides->fields[field].values)
            GS_TRY(override(out, field, &overrides->fields[field], err));
    if (overrides->fields[GS_FIELD_DTYPE].values) drop_recorded_types(out);
    bool routes = !axis_with(out, GS_FIELD_M) &&
                  (axis_with(out, GS_FIELD_TOKENS) || axis_with(out, GS_FIELD_EXPERTS) ||
                   axis_with(out, GS_FIELD_TOPK));
    for (int field = routes ? GS_FIELD_TOKENS : GS_FIELD_M;
         field <= (routes ? GS_FIELD_TOPK : GS_FIELD_K); field++)
        if (!axis_with(out, field))
            return gs_fail(err, GS_INVALID,
                           "expected a key \"%s\", alone or tied to others as in \"%s\"",
                           gs_field_names[field], routes ? "experts.topk" : "M.N.K");
    return GS_OK;
}

double gs_count_cases(const gs_axes *axes) {
    double count = 1;
    for (int i = 0; i < axes->count; i++)
        count *= (double)length_of(&axes->list[i]);
    return count;
}

static gs_status apply_value(const gs_axis *axis, json_t *value, gs_draft *draft, gs_sweep *sweep,
                             gs_error *err) {
    if (axis->width > 1 && json_array_size(value) != (size_t)axis->width) {
        char expectation[32];
        GS_FORMAT(expectation, "a list of %d values", axis->width);
        return gs_unexpected(value, expectation, err);
    }
    for (int i = 0; i < axis->width; i++) {
        json_t *part = axis->width > 1 ? json_array_get(value, (size_t)i) : value;
        if (axis->fields[i] >= 0) GS_TRY(gs_set_field(draft, axis->fields[i], part, err));
        bool has_text = axis->fields[i] == GS_FIELD_LABEL || axis->fields[i] == GS_FIELD_WORKLOAD;
        if (has_text && json_array_append(sweep->labels, part) != 0) return gs_out_of_memory(err);
    }
    return GS_OK;
}

static gs_status apply(const gs_axis *axis, size_t index, gs_draft *draft, gs_sweep *sweep,
                       gs_error *err) {
    json_t *value = axis->single ? axis->values : json_array_get(axis->values, index);
    if (apply_value(axis, value, draft, sweep, err) == GS_OK) return GS_OK;
    if (axis->single)
        gs_add_context(err, "\"%.60s\"", axis->key);
    else
        gs_add_context(err, "\"%.60s\"[%zu]", axis->key, index);
    return err->status;
}

gs_status gs_expand_axes(const gs_axes *axes, gs_sweep *sweep, gs_error *err) {
    gs_draft draft = {0};
    size_t positions[GS_FIELDS] = {0};
    /* An odometer: the axes from `changed` on have moved since the last case. */
    for (int changed = 0; changed >= 0;) {
        for (int i = changed; i < axes->count; i++)
            GS_TRY(apply(&axes->list[i], positions[i], &draft, sweep, err));
        GS_TRY(gs_finish_draft(&draft, &sweep->cases[sweep->count], err));
        sweep->count++;
        for (changed = axes->count - 1;
             changed >= 0 && ++positions[changed] == length_of(&axes->list[changed]); changed--)
            positions[changed] = 0;
    }
    return GS_OK;
}
