#include "formats/config/profile_json.h"

#include "formats/config/values.h"

static void set_time(json_t *object, const char *key, double time_us) {
    if (time_us > 0) gs_set_number(object, key, time_us);
}

static void set_libraries(json_t *object, const char *key, unsigned libraries) {
    if (!libraries) return;
    json_t *list = json_array();
    for (gs_library i = 0; i < GS_LIBRARIES; i++)
        if (libraries >> i & 1) json_array_append_new(list, json_string(gs_libraries[i].provider));
    json_object_set_new(object, key, list);
}

static void set_op_times(json_t *object, const char *key, const gs_op_times *times) {
    if (!times->count) return;
    json_t *list = json_array();
    for (const struct gs_op_time *op = times->longest; op < times->longest + times->count; op++)
        json_array_append_new(list,
                              json_pack("{s:o, s:I, s:f}", "name", gs_text_json(op->name), "calls",
                                        (json_int_t)op->calls, "total_us", op->total_us));
    json_object_set_new(object, key,
                        json_pack("{s:f, s:o}", "total_us", times->total_us, "longest", list));
}

json_t *gs_profile_json(const gs_profile *profile) {
    json_t *object = json_object();
    if (profile->kind) gs_set_text(object, "kind", gs_device_kind_names[profile->kind]);
    if (profile->device[0]) gs_set_text(object, "device", profile->device);
    if (profile->host[0]) gs_set_text(object, "host", profile->host);
    if (profile->is_pytorch) json_object_set_new(object, "pytorch", json_true());
    set_libraries(object, "libraries", profile->libraries);
    set_libraries(object, "possible_libraries", profile->possible_libraries);
    set_time(object, "elapsed_us", profile->elapsed_us);
    set_time(object, "idle_us", profile->idle_us);
    set_time(object, "cases_us", profile->cases_us);
    set_op_times(object, "other_gemms", &profile->other_gemms);
    set_op_times(object, "other_ops", &profile->other_ops);
    if (json_object_size(object) > 0) return object;
    json_decref(object);
    return NULL;
}

static gs_status read_time(const json_t *object, const char *key, double *out, gs_error *err) {
    const json_t *value = json_object_get(object, key);
    if (!value || json_is_null(value) || gs_read_microseconds(value, out, err) == GS_OK)
        return GS_OK;
    gs_add_context(err, "\"%s\"", key);
    return GS_INVALID;
}

static gs_status read_libraries(const json_t *list, unsigned *out, gs_error *err) {
    const char *names[GS_LIBRARIES];
    for (gs_library i = 0; i < GS_LIBRARIES; i++)
        names[i] = gs_libraries[i].provider;
    if (list && !json_is_array(list)) return gs_unexpected(list, "a list of libraries", err);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        int found = gs_find_name(gs_text_or(json_string_value(item), ""), names, GS_LIBRARIES);
        if (found < 0) return gs_unexpected(item, gs_choices(names, GS_LIBRARIES).text, err);
        *out |= 1U << found;
    }
    return GS_OK;
}

static gs_status read_op_times(const json_t *object, gs_op_times *out, gs_error *err) {
    const json_t *list = json_object_get(object, "longest");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *op = json_array_get(list, i);
        int64_t calls = 0;
        double total_us = 0;
        if (!json_object_get(op, "calls"))
            return gs_unexpected(op, "an op with its name, calls and total_us", err);
        GS_TRY(gs_read_integer(json_object_get(op, "calls"), 0, INT64_MAX, &calls, err));
        GS_TRY(read_time(op, "total_us", &total_us, err));
        gs_add_op_time(out, gs_get_text(op, "name"), calls, total_us);
    }
    return read_time(object, "total_us", &out->total_us, err);
}

gs_status gs_read_profile_json(const json_t *object, gs_profile *out, gs_error *err) {
    if (!json_is_object(object)) return gs_unexpected(object, "an object", err);
    const json_t *kind = json_object_get(object, "kind");
    int found =
        kind ? gs_find_name(gs_get_text(object, "kind"), gs_device_kind_names, GS_DEVICE_KINDS) : 0;
    if (found < 0) return gs_unexpected(kind, "a \"kind\" of CPU, GPU or TPU", err);
    *out = (gs_profile){.kind = (gs_device_kind)found};
    GS_FORMAT(out->device, "%s", gs_get_text(object, "device"));
    GS_FORMAT(out->host, "%s", gs_get_text(object, "host"));
    out->is_pytorch = json_is_true(json_object_get(object, "pytorch"));
    GS_TRY(read_libraries(json_object_get(object, "libraries"), &out->libraries, err));
    GS_TRY(read_libraries(json_object_get(object, "possible_libraries"), &out->possible_libraries,
                          err));
    GS_TRY(read_time(object, "elapsed_us", &out->elapsed_us, err));
    GS_TRY(read_time(object, "idle_us", &out->idle_us, err));
    GS_TRY(read_time(object, "cases_us", &out->cases_us, err));
    GS_TRY(read_op_times(json_object_get(object, "other_gemms"), &out->other_gemms, err));
    return read_op_times(json_object_get(object, "other_ops"), &out->other_ops, err);
}
