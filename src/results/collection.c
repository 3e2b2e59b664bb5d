#include "results/collection.h"

#include "base/intern_table.h"
#include "formats/config/values.h"
#include "model/devices/roofline.h"
#include "results/soak_rows.h"
#include "results/summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A field that goes straight into the member of gs_result with its name. */
typedef struct copied_field {
    const char *name;
    bool is_text;
    size_t offset;
} copied_field;

/* clang-format off */
#define COPY(name) {#name, _Generic(GS_GET(NULL, name), double: false, default: true), offsetof(gs_result, name)}
static const copied_field copied_fields[] = {
    COPY(reason), COPY(warnings), COPY(host), COPY(device), COPY(device_id), COPY(provider),
    COPY(device_uuid), COPY(kernel), COPY(math), COPY(timer), COPY(cache), COPY(throttle_reasons),
    COPY(peak_source), COPY(peak_basis), COPY(handicap), COPY(time_us), COPY(ci_low_us),
    COPY(ci_high_us), COPY(samples), COPY(reference_us), COPY(launch_floor_us), COPY(peak_tflops),
    COPY(peak_gbps), COPY(sm_clock_mhz), COPY(error), COPY(math_bits), COPY(fastest_share),
    COPY(packing), COPY(grouping), COPY(run_id), COPY(baseline), COPY(speedup), COPY(speedup_low),
    COPY(speedup_high), COPY(loss_reason),
};
/* clang-format on */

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
    json_object_foreach(GS_GET(row, settings), key, value) {
        /* Other tools rewrite 2 as 2.0. */
        double number = json_number_value(value);
        bool whole = json_is_real(value) && number == floor(number) && fabs(number) < 0x1p53;
        json_object_set_new(settings, key,
                            whole ? json_integer((json_int_t)number) : json_incref(value));
    }
    for (const gs_axis_info *axis = gs_case_axes; axis < gs_case_axes + GS_AXES; axis++)
        if (axis->in_settings) json_object_del(settings, axis->field);
    return settings;
}

static json_t *intern_settings(gs_collection *all, const json_t *row) {
    json_t *settings = gs_method_settings(row);
    /* A device slows as it warms, so soaks of two lengths measure different things. */
    if (json_object_get(settings, "soak") && GS_GET(row, duration_s) > 0)
        gs_set_number(settings, "duration_s", GS_GET(row, duration_s));
    json_t *kept = intern_object(all, settings);
    json_decref(settings);
    return kept;
}

static gs_status copy_fields(gs_collection *all, const json_t *row, gs_result *out, gs_error *err) {
    for (const copied_field *f = copied_fields; f < copied_fields + GS_COUNT(copied_fields); f++) {
        const json_t *value = json_object_get(row, f->name);
        bool text = f->is_text;
        bool known = text ? json_is_string(value) : json_is_number(value);
        if (value && !json_is_null(value) && (!known || json_number_value(value) < 0))
            return gs_fail(err, GS_INVALID, "`%s`: expected %s", f->name,
                           text ? "text" : "a number that is not negative");
        if (text)
            *(const char **)((char *)out + f->offset) = intern(all, json_string_value(value));
        else
            *(double *)((char *)out + f->offset) = known ? json_number_value(value) : NAN;
    }
    return GS_OK;
}

/* The Python tool reused one set of operands, and left the bandwidth's peak out. */
static gs_status complete_legacy(gs_collection *all, const json_t *row, gs_result *r,
                                 gs_error *err) {
    static const char *const modes[] = {"trace", GS_LEGACY_TIMER};
    int mode = gs_find_name(GS_GET(row, timing_mode), modes, GS_COUNT(modes));
    if (mode < 0 && GS_GET(row, timing_mode)[0])
        return gs_fail(err, GS_INVALID, "`timing_mode`: expected trace or legacy, not \"%.60s\"",
                       GS_GET(row, timing_mode));
    if (!r->timer && mode >= 0) r->timer = intern(all, modes[mode]);
    if (!r->cache) r->cache = intern(all, "warm");
    if (isnan(r->peak_gbps) && r->spec && r->spec->gbps > 0) r->peak_gbps = r->spec->gbps;
    if (!r->peak_basis) r->peak_basis = intern(all, gs_chip_share(r->spec).text);
    /* Our own CSV, cut to its first columns, has an empty time for a case that did not run. */
    if (!isnan(r->time_us)) return GS_OK;
    r->status = GS_OUTCOME_SKIPPED;
    r->reason = intern(all, "the row has no time");
    return GS_OK;
}

/* Whether the row has an arithmetic peak but no memory peak, because its operands stayed in cache.
 */
static bool ran_from_cache(const gs_result *r) {
    return r->peak_tflops > 0 && isnan(r->peak_gbps) && r->cache && strcmp(r->cache, "cold") != 0;
}

/* Fills in only unknown peaks from --device-table: a row keeps those that it was graded against. */
static void add_users_peaks(gs_collection *all, gs_result *r) {
    gs_dtype math = r->problem.dtype;
    if (!r->spec || !r->spec->given || json_object_get(r->settings, "shards")) return;
    if (isnan(r->peak_gbps) && !ran_from_cache(r)) r->peak_gbps = r->spec->given->gbps;
    if (r->peak_tflops > 0 || (r->math && !gs_parse_dtype(r->math, &math))) return;
    r->peak_tflops = gs_spec_tflops(r->spec->given, math);
    r->peak_source = r->peak_tflops > 0 ? intern(all, "user") : NULL;
}

static void derive_rates(gs_collection *all, gs_result *r) {
    if (r->status != GS_OUTCOME_OK) r->time_us = NAN;
    if (r->peak_tflops == 0) r->peak_tflops = NAN;
    if (r->peak_gbps == 0) r->peak_gbps = NAN;
    if (r->reference_us == 0) r->reference_us = NAN;
    gs_rates rates = gs_rates_of(&r->problem, r->time_us);
    gs_roof roof = gs_roof_of(&r->problem, r->peak_tflops,
                              ran_from_cache(r) ? INFINITY : r->peak_gbps, r->launch_floor_us);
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
        return gs_fail(err, GS_INVALID,
                       "this row is from --single-launch or `check`, which time nothing");
    if (r->status == GS_OUTCOME_OK && gs_has_operands(&r->problem) && !(r->time_us > 0))
        return gs_fail(err, GS_INVALID, "expected a `time_us` above zero");
    for (size_t i = 0; i < GS_COUNT(figures); i++)
        if (figures[i] > most || (figures[i] > 0 && figures[i] < least))
            return gs_fail(err, GS_INVALID, "%g cannot be a time or a peak", figures[i]);
    return GS_OK;
}

static void warn_if_slow(gs_collection *all, const json_t *row, gs_result *r) {
    double sustained = GS_GET(row, sustained_tflops);
    char text[1200];
    if (sustained < GS_GET(row, min_tflops))
        GS_FORMAT(text, "slow: it sustained %s TFLOPS, under its floor of %g",
                  gs_figure(sustained).text, GS_GET(row, min_tflops));
    else if (gs_has_dipped(row))
        GS_FORMAT(text, "slow: %s", gs_dip_text(gs_dip_of_row(row)).text);
    else
        return;
    if (r->warnings) gs_append(text, sizeof text, "; ", "%s", r->warnings);
    r->warnings = intern(all, text);
}

static gs_status read_result(gs_collection *all, json_t *row, gs_result *r, gs_error *err) {
    if (!all->texts) all->texts = json_object();
    if (!all->objects) all->objects = json_object();
    const char *status = GS_GET(row, status);
    const char *timestamp = GS_GET(row, timestamp);
    const json_t *versions = GS_GET(row, versions);
    *r = (gs_result){.legacy = !status[0], .order = all->count};
    r->status = (gs_outcome)gs_max(0, gs_find_name(status, gs_outcome_names, GS_OUTCOMES));
    GS_TRY(copy_fields(all, row, r, err));
    GS_TRY(gs_read_case(row, &r->problem, err));
    r->problem.label = intern(all, r->problem.label);
    r->problem.step.workload = intern(all, r->problem.step.workload);
    if (strspn(timestamp, "0123456789-") == sizeof r->date - 1) GS_FORMAT(r->date, "%s", timestamp);
    r->contender = r->handicap ? intern(all, gs_row_provider_text(row).text) : r->provider;
    r->driver = intern(all, gs_get_text(versions, "driver"));
    r->library = intern(all, gs_get_text(versions, "library"));
    r->version = intern(all, gs_get_text(versions, "gemmscope"));
    if (!r->legacy) r->settings = intern_settings(all, row);
    json_t *code = GS_GET(row, code);
    if (json_is_object(code)) r->code = intern_object(all, code);
    const gs_result *last = all->count ? &all->rows[all->count - 1] : NULL;
    if (r->device)
        r->spec = last && last->device == r->device ? last->spec
                                                    : gs_catalog_find(all->catalog, r->device);
    if (r->legacy) GS_TRY(complete_legacy(all, row, r, err));
    if (r->status == GS_OUTCOME_OK && json_is_false(GS_GET(row, complete))) {
        r->status = GS_OUTCOME_FAILED;
        r->reason = intern(all, "it was stopped before its end");
    }
    warn_if_slow(all, row, r);
    add_users_peaks(all, r);
    GS_TRY(check_figures(r, err));
    derive_rates(all, r);
    return GS_OK;
}

gs_status gs_collect_row(gs_collection *all, json_t *row, gs_error *err) {
    gs_result r;
    GS_TRY(read_result(all, row, &r, err));
    if (all->count == GS_MOST_RESULTS)
        return gs_fail(err, GS_INVALID, "the limit is %d rows in all", GS_MOST_RESULTS);
    GS_PUSH(all->rows, all->capacity, all->count, r);
    return GS_OK;
}

void gs_collection_free(gs_collection *all) {
    free(all->rows);
    json_decref(all->texts);
    json_decref(all->objects);
    json_decref(all->shared_ids);
    *all = (gs_collection){0};
}
