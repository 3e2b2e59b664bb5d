#include "results/collection.h"

#include "core/keys.h"
#include "hardware/roofline.h"
#include "input/values.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct field {
    gs_column column;
    size_t offset;
} field;

/* These do not go straight into a member. */
enum { BY_HAND = sizeof(gs_result) };

/* clang-format off */
#define TEXT(name) {{#name, GS_TEXT}, offsetof(gs_result, name)}
#define NUMBER(name) {{#name, GS_NUMBER}, offsetof(gs_result, name)}
#define OTHER(name, kind) {{#name, kind}, BY_HAND}
static const field fields[] = {
    TEXT(reason), TEXT(warnings), TEXT(host), TEXT(device), TEXT(device_id), TEXT(provider),
    TEXT(device_uuid), TEXT(kernel), TEXT(math), TEXT(timer), TEXT(cache), TEXT(throttle_reasons),
    TEXT(peak_source), TEXT(peak_basis),
    NUMBER(time_us), NUMBER(ci_low_us), NUMBER(ci_high_us), NUMBER(samples), NUMBER(reference_us),
    NUMBER(launch_floor_us), NUMBER(peak_tflops), NUMBER(peak_gbps), NUMBER(sm_clock_mhz),
    NUMBER(error), NUMBER(math_bits),
    OTHER(schema, GS_INTEGER), OTHER(status, GS_TEXT), OTHER(kind, GS_TEXT),
    OTHER(timestamp, GS_TEXT), OTHER(timing_mode, GS_TEXT), OTHER(versions, GS_NESTED),
    OTHER(settings, GS_NESTED), OTHER(tflops, GS_NUMBER), OTHER(mfu_percent, GS_NUMBER),
    OTHER(op, GS_TEXT), OTHER(m, GS_INTEGER), OTHER(n, GS_INTEGER), OTHER(k, GS_INTEGER),
    OTHER(batch, GS_INTEGER), OTHER(count, GS_INTEGER), OTHER(label, GS_TEXT),
    OTHER(layout, GS_TEXT), OTHER(dtype, GS_TEXT), OTHER(b_dtype, GS_TEXT),
    OTHER(out_dtype, GS_TEXT), OTHER(scaling, GS_TEXT), OTHER(code, GS_NESTED),
    OTHER(workload, GS_NESTED), OTHER(complete, GS_NESTED), OTHER(duration_s, GS_NUMBER),
    OTHER(run_id, GS_TEXT), OTHER(sustained_tflops, GS_NUMBER), OTHER(min_tflops, GS_NUMBER),
};
/* clang-format on */

const gs_column *gs_collected_column(const char *name) {
    for (const field *f = fields; f < fields + GS_COUNT(fields); f++)
        if (name[0] == f->column.name[0] && strcmp(name, f->column.name) == 0) return &f->column;
    return NULL;
}

static const char *intern(gs_collection *all, const char *text) {
    return gs_intern(all->texts, text);
}

static json_t *intern_object(gs_collection *all, json_t *object) {
    char *text = json_dumps(object, JSON_COMPACT | JSON_SORT_KEYS);
    json_t *kept = text ? json_object_get(all->objects, text) : NULL;
    if (text && !kept && json_object_set(all->objects, text, object) == 0) kept = object;
    free(text);
    return kept;
}

json_t *gs_method_settings(const json_t *row) {
    json_t *settings = json_object();
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(json_object_get(row, "settings"), key, value) {
        if (strcmp(key, "fast_accum") == 0 || strcmp(key, "renormalize") == 0) continue;
        /* Other tools rewrite 2 as 2.0. */
        double number = json_number_value(value);
        bool whole = json_is_real(value) && number == floor(number) && fabs(number) < 0x1p53;
        json_object_set_new(settings, key,
                            whole ? json_integer((json_int_t)number) : json_incref(value));
    }
    return settings;
}

static json_t *intern_settings(gs_collection *all, const json_t *row) {
    json_t *settings = gs_method_settings(row);
    /* A device slows as it warms, so soaks of two lengths measure different things. */
    if (json_object_get(settings, "soak") && gs_get_number(row, "duration_s") > 0)
        gs_set_number(settings, "duration_s", gs_get_number(row, "duration_s"));
    json_t *kept = intern_object(all, settings);
    json_decref(settings);
    return kept;
}

static gs_status take_members(gs_collection *all, const json_t *row, gs_result *out,
                              gs_error *err) {
    for (const field *f = fields; f < fields + GS_COUNT(fields); f++) {
        if (f->offset == BY_HAND) continue;
        const json_t *value = json_object_get(row, f->column.name);
        bool text = f->column.kind == GS_TEXT;
        bool known = text ? json_is_string(value) : json_is_number(value);
        if (value && !json_is_null(value) && (!known || json_number_value(value) < 0))
            return gs_fail(err, GS_INVALID, "`%s`: expected %s", f->column.name,
                           text ? "text" : "a number that is not negative");
        if (text)
            *(const char **)((char *)out + f->offset) = intern(all, json_string_value(value));
        else
            *(double *)((char *)out + f->offset) = known ? json_number_value(value) : NAN;
    }
    return GS_OK;
}

gs_status gs_read_case(json_t *texts, const json_t *row, gs_case *out, gs_error *err) {
    static const char *const keys[GS_FIELDS] = {[GS_FIELD_M] = "m",
                                                [GS_FIELD_N] = "n",
                                                [GS_FIELD_K] = "k",
                                                [GS_FIELD_BATCH] = "batch",
                                                [GS_FIELD_COUNT] = "count",
                                                [GS_FIELD_LAYOUT] = "layout",
                                                [GS_FIELD_DTYPE] = "dtype",
                                                [GS_FIELD_B_DTYPE] = "b_dtype",
                                                [GS_FIELD_SCALING] = "scaling",
                                                [GS_FIELD_WORKLOAD] = "workload",
                                                [GS_FIELD_OUT_DTYPE] = "out_dtype"};
    const char *op_name = gs_get_text(row, "op");
    int op = op_name[0] ? gs_find_name(op_name, gs_op_names, GS_OP_COUNT) : GS_OP_GEMM;
    if (op < 0) return gs_fail(err, GS_INVALID, "`op`: \"%.60s\" is unknown", op_name);
    *out = gs_empty_case();
    if (op == GS_OP_EMPTY) return GS_OK;
    gs_draft draft = {0};
    for (gs_field f = 0; f < GS_FIELDS; f++) {
        const json_t *value = keys[f] ? json_object_get(row, keys[f]) : NULL;
        bool given = value && !json_is_null(value);
        if (!given && (f <= GS_FIELD_K || f == GS_FIELD_DTYPE))
            return gs_fail(err, GS_INVALID, "`%s` is empty", keys[f]);
        if (!given || gs_set_field(&draft, f, value, err) == GS_OK) continue;
        gs_add_context(err, "`%s`", keys[f]);
        return GS_INVALID;
    }
    GS_TRY(gs_finish_draft(&draft, out, err));
    const json_t *settings = json_object_get(row, "settings");
    /* In a row, no scaling is not the default one. */
    if (!draft.given[GS_FIELD_SCALING] && gs_get_text(row, "status")[0])
        out->scaling = GS_SCALING_NONE;
    out->op = (gs_op)op;
    out->fast_accum = json_is_true(json_object_get(settings, "fast_accum"));
    out->renormalize = json_is_true(json_object_get(settings, "renormalize"));
    out->label = gs_intern(texts, gs_get_text(row, "label"));
    out->step.workload = gs_intern(texts, out->step.workload);
    return GS_OK;
}

/* The Python tool reused one set of operands, and left the bandwidth's peak out. */
static gs_status complete_legacy(gs_collection *all, const json_t *row, gs_result *r,
                                 gs_error *err) {
    static const char *const modes[] = {"trace", GS_LEGACY_TIMER};
    int mode = gs_find_name(gs_get_text(row, "timing_mode"), modes, GS_COUNT(modes));
    if (mode < 0 && gs_get_text(row, "timing_mode")[0])
        return gs_fail(err, GS_INVALID, "`timing_mode`: expected trace or legacy, not \"%.60s\"",
                       gs_get_text(row, "timing_mode"));
    if (!r->timer && mode >= 0) r->timer = intern(all, modes[mode]);
    if (!r->cache) r->cache = intern(all, "warm");
    if (isnan(r->peak_gbps) && r->part && r->part->gbps > 0) r->peak_gbps = r->part->gbps;
    if (!r->peak_basis) r->peak_basis = intern(all, gs_chip_share(r->part).text);
    /* Our own CSV, cut to its first columns, has an empty time for a case that did not run. */
    if (!isnan(r->time_us)) return GS_OK;
    r->status = GS_OUTCOME_SKIPPED;
    r->reason = intern(all, "the row has no time");
    return GS_OK;
}

/* A row keeps the peaks that it was graded against. */
static void add_users_peaks(gs_collection *all, gs_result *r) {
    gs_dtype math = r->problem.dtype;
    if (!r->part || !r->part->given || json_object_get(r->settings, "shards")) return;
    if (isnan(r->peak_gbps)) r->peak_gbps = r->part->given->gbps;
    if (r->peak_tflops > 0 || (r->math && !gs_parse_dtype(r->math, &math))) return;
    r->peak_tflops = gs_part_tflops(r->part->given, math);
    r->peak_source = r->peak_tflops > 0 ? intern(all, "user") : NULL;
}

static void work_out_rates(gs_collection *all, gs_result *r) {
    if (r->status != GS_OUTCOME_OK) r->time_us = NAN;
    if (r->peak_tflops == 0) r->peak_tflops = NAN;
    if (r->peak_gbps == 0) r->peak_gbps = NAN;
    if (r->reference_us == 0) r->reference_us = NAN;
    gs_rates rates = gs_rates_of(&r->problem, r->time_us);
    gs_roof roof = gs_roof_of(&r->problem, r->peak_tflops, r->peak_gbps, r->launch_floor_us);
    r->tflops = rates.tflops;
    r->gbps = rates.gbps;
    r->mfu_percent = 100 * r->tflops / r->peak_tflops;
    r->intensity = roof.intensity;
    r->floor_us = roof.floor_us;
    r->bound = r->status == GS_OUTCOME_OK ? intern(all, roof.bound) : NULL;
}

static gs_status check_figures(const gs_result *r, gs_error *err) {
    const double least = 1e-9, most = 1e15;
    const double figures[] = {r->time_us, r->peak_tflops, r->peak_gbps, r->reference_us};
    if (json_object_get(r->settings, "single_launch"))
        return gs_fail(err, GS_INVALID, "this row is from --single-launch, which times nothing");
    if (r->status == GS_OUTCOME_OK && r->problem.op != GS_OP_EMPTY && !(r->time_us > 0))
        return gs_fail(err, GS_INVALID, "expected a `time_us` above zero");
    for (size_t i = 0; i < GS_COUNT(figures); i++)
        if (figures[i] > most || (figures[i] > 0 && figures[i] < least))
            return gs_fail(err, GS_INVALID, "%g cannot be a time or a peak", figures[i]);
    return GS_OK;
}

static void warn_of_floor(gs_collection *all, const json_t *row, gs_result *r) {
    double sustained = gs_get_number(row, "sustained_tflops");
    if (!(sustained < gs_get_number(row, "min_tflops"))) return;
    char text[1200];
    GS_FORMAT(text, "slow: it sustained %s TFLOPS, under its floor of %g",
              gs_figure(sustained).text, gs_get_number(row, "min_tflops"));
    if (r->warnings) gs_append(text, sizeof text, "; ", "%s", r->warnings);
    r->warnings = intern(all, text);
}

static gs_status read_result(gs_collection *all, json_t *row, gs_result *r, gs_error *err) {
    if (!all->texts) all->texts = json_object();
    if (!all->objects) all->objects = json_object();
    const char *status = gs_get_text(row, "status");
    const char *timestamp = gs_get_text(row, "timestamp");
    const json_t *versions = json_object_get(row, "versions");
    *r = (gs_result){.legacy = !status[0], .order = all->count};
    r->status = (gs_outcome)gs_max(0, gs_find_name(status, gs_outcome_names, GS_OUTCOMES));
    GS_TRY(take_members(all, row, r, err));
    GS_TRY(gs_read_case(all->texts, row, &r->problem, err));
    if (strspn(timestamp, "0123456789-") == sizeof r->date - 1) GS_FORMAT(r->date, "%s", timestamp);
    r->driver = intern(all, gs_get_text(versions, "driver"));
    r->library = intern(all, gs_get_text(versions, "library"));
    r->version = intern(all, gs_get_text(versions, "gemmscope"));
    if (!r->legacy && !(r->settings = intern_settings(all, row))) return gs_out_of_memory(err);
    json_t *code = json_object_get(row, "code");
    if (json_is_object(code)) r->code = intern_object(all, code);
    const gs_result *last = all->count ? &all->rows[all->count - 1] : NULL;
    if (r->device)
        r->part = last && last->device == r->device ? last->part
                                                    : gs_catalog_find(all->catalog, r->device);
    if (r->legacy) GS_TRY(complete_legacy(all, row, r, err));
    if (r->status == GS_OUTCOME_OK && json_is_false(json_object_get(row, "complete"))) {
        r->status = GS_OUTCOME_FAILED;
        r->reason = intern(all, "it was stopped before its end");
    }
    warn_of_floor(all, row, r);
    add_users_peaks(all, r);
    GS_TRY(check_figures(r, err));
    work_out_rates(all, r);
    return GS_OK;
}

gs_status gs_collect_row(gs_collection *all, json_t *row, gs_error *err) {
    gs_result r;
    GS_TRY(read_result(all, row, &r, err));
    if (all->count == GS_MOST_RESULTS)
        return gs_fail(err, GS_INVALID, "the limit is %d rows in all", GS_MOST_RESULTS);
    GS_TRY(GS_RESERVE(all->rows, all->capacity, all->count + 1, err));
    all->rows[all->count++] = r;
    return GS_OK;
}

void gs_collection_free(gs_collection *all) {
    free(all->rows);
    json_decref(all->texts);
    json_decref(all->objects);
    json_decref(all->shared_ids);
    *all = (gs_collection){0};
}
