/* Reads result files into attempts. Rows are not kept. */
#include "fleet/attempts.h"
#include "fleet/stages.h"
#include "fleet/tasks.h"
#include "results/likeness.h"
#include "results/reader.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ATTEMPTS = 2000000 };

/* clang-format off */
static const gs_column columns[] = { /* In the order of strcmp. */
    {"b_dtype", GS_TEXT}, {"batch", GS_INTEGER}, {"cache", GS_TEXT}, {"checked_percent", GS_NUMBER},
    {"ci_low_us", GS_NUMBER}, {"complete", GS_NESTED}, {"concurrent_devices", GS_INTEGER},
    {"device", GS_TEXT}, {"device_id", GS_TEXT}, {"device_uuid", GS_TEXT}, {"dtype", GS_TEXT},
    {"duration_s", GS_NUMBER}, {"elapsed_s", GS_NUMBER}, {"host", GS_TEXT}, {"k", GS_INTEGER},
    {"kernel", GS_TEXT}, {"kind", GS_TEXT}, {"label", GS_TEXT}, {"layout", GS_TEXT},
    {"m", GS_INTEGER}, {"math", GS_TEXT}, {"min_tflops", GS_NUMBER}, {"n", GS_INTEGER},
    {"op", GS_TEXT}, {"out_dtype", GS_TEXT}, {"power_limit_w", GS_NUMBER}, {"power_w", GS_NUMBER},
    {"provider", GS_TEXT}, {"rank", GS_INTEGER}, {"reason", GS_TEXT}, {"run_id", GS_TEXT},
    {"scaling", GS_TEXT}, {"schema", GS_INTEGER}, {"settings", GS_NESTED},
    {"sm_clock_mhz", GS_NUMBER}, {"status", GS_TEXT}, {"sustained_tflops", GS_NUMBER},
    {"temperature_c", GS_NUMBER}, {"tflops", GS_NUMBER}, {"throttle_reasons", GS_TEXT},
    {"throttled", GS_NESTED}, {"throttled_percent", GS_NUMBER}, {"time_us", GS_NUMBER},
    {"timer", GS_TEXT}, {"timestamp", GS_TEXT}, {"verdict", GS_TEXT}, {"versions", GS_NESTED},
    {"warnings", GS_TEXT}, {"wrong_at_s", GS_NUMBER}, {"wrong_launches", GS_INTEGER},
};
/* clang-format on */

static int by_name(const void *name, const void *column) {
    return strcmp(name, ((const gs_column *)column)->name);
}

static const gs_column *find_column(const char *name) {
    return bsearch(name, columns, GS_COUNT(columns), sizeof *columns, by_name);
}

static gs_status check_header(const json_t *present, gs_error *err) {
    /* Without any one of these, unlike rows could be taken for the same. */
    static const char *const needed[] = {
        "host",  "device_id", "device_uuid", "device", "run_id",  "schema",    "status",  "time_us",
        "op",    "m",         "n",           "k",      "batch",   "layout",    "dtype",   "b_dtype",
        "timer", "provider",  "math",        "cache",  "scaling", "out_dtype", "settings"};
    bool is_our_own = json_object_get(present, "kind") && json_object_get(present, "verdict") &&
                      !json_object_get(present, "status");
    for (size_t i = 0; i < GS_COUNT(needed) && !is_our_own; i++)
        if (!json_object_get(present, needed[i]))
            return gs_fail(err, GS_INVALID, "expected a column `%s`", needed[i]);
    return GS_OK;
}

typedef struct intake {
    gs_fleet *fleet;
    gs_task_index tasks;
    gs_keys attempts; /* Numbered as fleet->attempts is. */
    const char *file;
    const char *host; /* Of the file's latest row. */
    size_t rows, own_rows, first_fault;
} intake;

static gs_status keep(intake *in, const json_t *row, gs_attempt *t, gs_error *err) {
    gs_fleet *fleet = in->fleet;
    const char *label = gs_intern(fleet->texts, gs_get_text(row, "label"));
    const void *const key[] = {t->host, t->device_id, t->uuid, t->run, t->task, label};
    uint32_t id = 0;
    GS_TRY(gs_add_key(&in->attempts, key, sizeof key, &id, err));
    if (id == MOST_ATTEMPTS)
        return gs_fail(err, GS_UNSUPPORTED, "the limit is %d measurements", MOST_ATTEMPTS);
    bool is_interval = !t->concluded;
    if (id < fleet->attempt_count) {
        gs_merge_attempt(&fleet->attempts[id], t);
    } else {
        GS_TRY(GS_RESERVE(fleet->attempts, fleet->attempt_capacity, (size_t)id + 1, err));
        t->file = in->file;
        t->order = id;
        fleet->attempts[fleet->attempt_count++] = *t;
    }
    return is_interval ? gs_add_moment(&fleet->attempts[id], row, err) : GS_OK;
}

static gs_status take_row(void *context, json_t *row, gs_error *err) {
    intake *in = context;
    if (strcmp(gs_get_text(row, "kind"), "fleet") == 0) {
        in->own_rows++;
        return GS_OK;
    }
    const char *host = gs_intern(in->fleet->texts, gs_get_text(row, "host"));
    if (host) in->host = host;
    GS_TRY(gs_check_result(row, err));
    if (!host) return gs_fail(err, GS_INVALID, "`host` is empty");
    /* A fault before any row belongs to the rows that follow it. */
    if (in->fleet->unit_count > in->first_fault && !in->fleet->units[in->first_fault].host)
        in->fleet->units[in->first_fault].host = in->host;
    bool is_ok = gs_find_name(gs_get_text(row, "status"), gs_outcome_names, 1) == GS_OUTCOME_OK;
    if (is_ok && !(gs_get_text(row, "device_id")[0] && gs_get_text(row, "device")[0]))
        return gs_fail(err, GS_INVALID, "`device` or `device_id` is empty");
    const gs_task *task = NULL;
    /* A device that would not open has no task, or only part of one. */
    if (is_ok || (gs_get_text(row, "device")[0] && gs_get_text(row, "provider")[0])) {
        gs_status status = gs_find_task(in->fleet, &in->tasks, row, gs_test_of(row), &task, err);
        if (status != GS_OK && (is_ok || status != GS_INVALID)) return status;
    }
    gs_attempt t;
    GS_TRY(gs_attempt_of(in->fleet, row, task, &t, err));
    in->rows++;
    return keep(in, row, &t, err);
}

/* The host that a broken line of JSON still names. */
static const char *host_in(gs_fleet *fleet, const char *text) {
    static const char key[] = "\"host\":";
    const char *at = strstr(text, key);
    json_t *name =
        at ? json_loads(at + strlen(key), JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    const char *host = gs_intern(fleet->texts, json_string_value(name));
    json_decref(name);
    return host;
}

static gs_status take_fault(void *context, const char *text, const char *cause, gs_error *err) {
    intake *in = context;
    gs_fleet *fleet = in->fleet;
    const char *host = gs_text_or(host_in(fleet, text), in->host);
    /* One line of the result for each stretch of a host's rows is enough. */
    if (fleet->unit_count > in->first_fault) {
        gs_unit *last = &fleet->units[fleet->unit_count - 1];
        if (!last->host) last->host = host;
        if (last->host == host || !host) return GS_OK;
    }
    gs_unit fault = {.presence = GS_UNREADABLE,
                     .host = host,
                     .file = in->file,
                     .ruling = GS_RULED_FAILED,
                     .reason = gs_fleet_text(fleet, "%.400s: %s", in->file, cause)};
    return gs_add_unit(fleet, fault, err);
}

static gs_status read_file(intake *in, json_t *path, gs_error *err) {
    static const gs_file_kind kind = {.what = "results from gemmscope, as JSONL or CSV",
                                      .find_column = find_column,
                                      .check_header = check_header};
    gs_fleet *fleet = in->fleet;
    in->file = gs_text_or(gs_fleet_text(fleet, "%s", json_string_value(path)), "\"\"");
    in->host = NULL;
    in->rows = in->own_rows = 0;
    in->first_fault = fleet->unit_count;
    GS_TRY(gs_salvage_rows(json_string_value(path), &kind, take_row, take_fault, in, err));
    bool has_fault = fleet->unit_count > in->first_fault;
    if (in->own_rows && !in->rows && !has_fault) return GS_OK;
    if (!in->rows && !has_fault) GS_TRY(take_fault(in, "", "it has no rows", err));
    return json_array_append(fleet->files, path) == 0 ? GS_OK : gs_out_of_memory(err);
}

gs_status gs_read_attempts(gs_fleet *fleet, const json_t *paths, gs_error *err) {
    intake in = {.fleet = fleet};
    gs_status status = GS_OK;
    for (size_t i = 0; i < json_array_size(paths) && status == GS_OK; i++)
        status = read_file(&in, json_array_get(paths, i), err);
    gs_task_index_free(&in.tasks);
    gs_keys_free(&in.attempts);
    for (size_t i = 0; i < fleet->attempt_count; i++)
        gs_conclude_attempt(fleet, &fleet->attempts[i]);
    return status;
}
