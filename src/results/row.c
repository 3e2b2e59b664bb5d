#include "results/row.h"

#include "input/values.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const gs_kind_names[] = {"text in UTF-8", "a whole number", "a number", "JSON"};
const char *const gs_outcome_names[] = {"ok", "wrong", "failed", "skipped"};

/* clang-format off */
const gs_column gs_result_columns[] = {
    /* Scripts read these thirteen by position. */
    {"timestamp", GS_TEXT}, {"device", GS_TEXT}, {"tpu_gen", GS_TEXT}, {"timing_mode", GS_TEXT},
    {"dtype", GS_TEXT}, {"m", GS_INTEGER}, {"n", GS_INTEGER}, {"k", GS_INTEGER},
    {"time_us", GS_NUMBER}, {"tflops", GS_NUMBER}, {"bandwidth_gbps", GS_NUMBER},
    {"mfu_percent", GS_NUMBER}, {"peak_tflops", GS_NUMBER},

    {"status", GS_TEXT}, {"reason", GS_TEXT}, {"warnings", GS_TEXT},
    {"host", GS_TEXT}, {"device_id", GS_TEXT}, {"device_uuid", GS_TEXT}, {"run_id", GS_TEXT},
    {"rank", GS_INTEGER}, {"concurrent_devices", GS_INTEGER}, {"versions", GS_NESTED},

    {"op", GS_TEXT}, {"batch", GS_INTEGER}, {"layout", GS_TEXT}, {"b_dtype", GS_TEXT},
    {"out_dtype", GS_TEXT}, {"scaling", GS_TEXT}, {"label", GS_TEXT}, {"count", GS_INTEGER},
    {"tokens", GS_INTEGER}, {"experts", GS_INTEGER}, {"topk", GS_INTEGER},

    {"provider", GS_TEXT}, {"kernel", GS_TEXT}, {"math", GS_TEXT}, {"timer", GS_TEXT},
    {"cache", GS_TEXT}, {"settings", GS_NESTED}, {"seed", GS_INTEGER},
    {"rotated_bytes", GS_INTEGER}, {"pinning", GS_TEXT},

    {"warmup_launches", GS_INTEGER}, {"samples", GS_INTEGER}, {"launches_per_sample", GS_INTEGER},
    {"stop_reason", GS_TEXT}, {"ci_low_us", GS_NUMBER}, {"ci_high_us", GS_NUMBER},
    {"reference_us", GS_NUMBER},
    {"trace_basis", GS_TEXT}, {"module_us", GS_NUMBER}, {"host_us", GS_NUMBER},

    {"baseline", GS_TEXT}, {"speedup", GS_NUMBER}, {"speedup_low", GS_NUMBER},
    {"speedup_high", GS_NUMBER},

    {"tflops_per_device", GS_NUMBER}, {"one_device_us", GS_NUMBER}, {"shard_speedup", GS_NUMBER},
    {"shard_speedup_low", GS_NUMBER}, {"shard_speedup_high", GS_NUMBER},

    {"peak_gbps", GS_NUMBER}, {"peak_source", GS_TEXT}, {"peak_basis", GS_TEXT},
    {"intensity", GS_NUMBER}, {"bound", GS_TEXT}, {"roofline_percent", GS_NUMBER},
    {"launch_floor_us", GS_NUMBER},

    {"sm_clock_mhz", GS_NUMBER}, {"power_w", GS_NUMBER}, {"temperature_c", GS_NUMBER},
    {"throttle_reasons", GS_TEXT}, {"joules_per_tflop", GS_NUMBER}, {"power_limit_w", GS_NUMBER},

    {"error", GS_NUMBER}, {"math_bits", GS_NUMBER}, {"exact_coverage", GS_NUMBER},

    {"candidate", GS_INTEGER}, {"code", GS_NESTED}, {"workload", GS_NESTED},

    /* Last and never empty, so that a CSV line which has it is whole. */
    {"schema", GS_INTEGER},
    {0},
};

const gs_column gs_soak_columns[] = {
    {"kind", GS_TEXT}, {"verdict", GS_TEXT}, {"complete", GS_NESTED},
    {"elapsed_s", GS_NUMBER}, {"duration_s", GS_NUMBER},
    {"burst_tflops", GS_NUMBER}, {"sustained_tflops", GS_NUMBER}, {"min_tflops", GS_NUMBER},
    {"published_tflops", GS_NUMBER}, {"shapes_tried", GS_INTEGER},
    {"throttled", GS_NESTED}, {"throttled_percent", GS_NUMBER},
    {"launches", GS_INTEGER}, {"checked_launches", GS_INTEGER}, {"checked_percent", GS_NUMBER},
    {"check_time_percent", GS_NUMBER},
    {"wrong_launches", GS_INTEGER}, {"wrong_at_s", GS_NUMBER}, {"wrong_launch", GS_INTEGER},
    {"wrong_item", GS_INTEGER}, {"wrong_row", GS_INTEGER}, {"wrong_column", GS_INTEGER},
    {"wrong_elements", GS_INTEGER}, {"wrong_bits", GS_TEXT},
    {0},
};
/* clang-format on */

json_t *gs_keys_of(json_t *row) {
    json_t *names = json_array();
    for (void *field = json_object_iter(row); field; field = json_object_iter_next(row, field))
        json_array_append_new(names, json_string(json_object_iter_key(field)));
    return names;
}

json_t *gs_result_column_names(void) {
    json_t *row = gs_new_result();
    json_t *names = gs_keys_of(row);
    json_decref(row);
    return names;
}

json_t *gs_new_result(void) {
    json_t *row = json_object();
    for (const gs_column *column = gs_result_columns; column->name; column++)
        json_object_set_new(row, column->name, json_null());
    gs_set_integer(row, "schema", GS_SCHEMA);
    return row;
}

void gs_set_text(json_t *row, const char *key, const char *text) {
    if (!text) text = "";
    json_t *value = text[0] ? json_string(text) : json_null();
    if (!value) {
        /* A path need not be UTF-8, and a message may have been cut inside a character. */
        char *ascii = strdup(text);
        for (char *c = ascii; c && *c; c++)
            if ((unsigned char)*c > 127) *c = '?';
        value = json_string(ascii);
        free(ascii);
    }
    json_object_set_new(row, key, value);
}

void gs_set_number(json_t *row, const char *key, double number) {
    json_object_set_new(row, key, isfinite(number) ? json_real(number) : json_null());
}

void gs_set_integer(json_t *row, const char *key, int64_t number) {
    json_object_set_new(row, key, json_integer(number));
}

const char *gs_get_text(const json_t *row, const char *key) {
    const char *text = json_string_value(json_object_get(row, key));
    return text ? text : "";
}

double gs_get_number(const json_t *row, const char *key) {
    const json_t *value = json_object_get(row, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static void set_size(json_t *row, const char *key, bool applies, int64_t size) {
    json_object_set_new(row, key, applies ? json_integer(size) : json_null());
}

const char *gs_intern(json_t *texts, const char *text) {
    if (!text || !text[0]) return NULL;
    if (!json_object_get(texts, text))
        json_object_set_new_nocheck(texts, text, json_string_nocheck(text));
    return json_string_value(json_object_get(texts, text));
}

void gs_set_case(json_t *row, const gs_case *problem) {
    bool gemm = problem->op == GS_OP_GEMM;
    bool topk = problem->op == GS_OP_TOPK_SOFTMAX;
    gs_set_text(row, "op", gs_op_names[problem->op]);
    set_size(row, "m", gemm || topk, problem->m);
    set_size(row, "n", gemm || topk, problem->n);
    set_size(row, "k", gemm || topk, problem->k);
    gs_set_integer(row, "batch", problem->batch);
    gs_set_text(row, "layout", gemm ? gs_layout_name(problem->layout) : NULL);
    gs_set_text(row, "dtype", gemm || topk ? gs_dtype_name(problem->dtype) : NULL);
    gs_set_text(row, "b_dtype", gemm ? gs_dtype_name(problem->b_dtype) : NULL);
    gs_set_text(row, "out_dtype", gemm || topk ? gs_dtype_name(problem->out_dtype) : NULL);
    gs_set_text(row, "scaling", gs_scaling_name(problem->scaling));
    gs_set_text(row, "label", problem->label);
    gs_set_integer(row, "count", problem->count);
    set_size(row, "tokens", topk, problem->m);
    set_size(row, "experts", topk, problem->n);
    set_size(row, "topk", topk, problem->k);
    json_t *settings = json_object();
    if (gemm && gs_is_float8(problem->dtype))
        json_object_set_new(settings, "fast_accum", json_boolean(problem->fast_accum));
    if (topk) json_object_set_new(settings, "renormalize", json_boolean(problem->renormalize));
    json_object_set_new(row, "settings", settings);
    json_object_set_new(row, "workload", gs_step_json(&problem->step));
}

json_t *gs_row_identity(const json_t *row) {
    static const char *const keys[] = {"op",       "m",     "n",       "k",         "batch",
                                       "layout",   "dtype", "b_dtype", "out_dtype", "scaling",
                                       "provider", "timer", "cache",   "settings"};
    json_t *identity = json_object();
    for (size_t i = 0; i < GS_COUNT(keys); i++) {
        json_t *value = json_object_get(row, keys[i]);
        json_object_set(identity, keys[i], value ? value : json_null());
    }
    return identity;
}
