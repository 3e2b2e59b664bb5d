#include "results/predicted.h"

#include "backend/backend.h"
#include "base/intern_table.h"
#include "model/devices/device_spec.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define WARN(text, ...) gs_append(text, sizeof(text), "; ", __VA_ARGS__)

static void set_count(json_t *row, const char *key, int64_t count) {
    json_object_set_new(row, key, count > 0 ? json_integer(count) : json_null());
}

static void set_limits(json_t *row, const gs_device_spec *spec, const gs_case *problem,
                       const gs_prediction *p) {
    bool has_peak = !isnan(p->peak_tflops);
    gs_short_text basis = gs_chip_share(spec);
    gs_short_text tile = {""};
    if (p->arithmetic.passes > 1)
        gs_append(basis.text, sizeof basis.text, ", ", "over %d passes", p->arithmetic.passes);
    if (spec->given && spec->given->gbps > 0)
        gs_append(basis.text, sizeof basis.text, ", ", "the user's bandwidth");
    if (p->tile_m) GS_FORMAT(tile.text, "%" PRId64 "x%" PRId64, p->tile_m, p->tile_n);
    if (has_peak && spec->matrix_unit)
        GS_FORMAT(tile.text, "%dx%d", spec->matrix_unit, spec->matrix_unit);
    GS_SET(row, math, has_peak ? gs_dtype_name(p->arithmetic.math) : NULL);
    GS_SET(row, peak_tflops, p->peak_tflops);
    GS_SET(row, peak_gbps, p->peak_gbps);
    GS_SET(row, peak_source, has_peak ? gs_spec_peak_source(spec, p->arithmetic.math) : NULL);
    GS_SET(row, peak_basis, basis.text);
    GS_SET(row, ridge, p->ridge);
    GS_SET(row, intensity, p->roof.intensity);
    GS_SET(row, bound, p->roof.bound);
    GS_SET(row, floor_us, p->roof.floor_us);
    set_count(row, "compute_bound_from_m", p->compute_bound_from_m);
    GS_SET(row, tile, tile.text);
    GS_SET(row, waves, p->waves);
    GS_SET(row, padding_loss_percent, 100 * p->padding_loss);
    GS_SET(row, wave_loss_percent, 100 * p->wave_loss);
    const gs_published *best =
        has_peak ? gs_published_for(spec, problem, p->arithmetic.math) : NULL;
    GS_SET(row, published_best_tflops, best ? best->tflops : NAN);
}

static gs_collective set_collective(json_t *row, const gs_device_spec *spec, const gs_case *problem,
                                    const gs_deployment *deployment, bool applies) {
    gs_collective c = {.bytes = NAN, .gbps = NAN, .time_us = NAN};
    if (applies)
        c = gs_predict_collective(spec, problem, deployment->axis, deployment->shards,
                                  gs_tp_of(deployment), deployment->network_gbps);
    bool sends = c.bytes > 0;
    double total_us = GS_GET(row, floor_us) + c.time_us;
    double alone_us = gs_predict_floor_us(spec, problem, deployment->precision);
    GS_SET(row, shard, deployment->shards ? gs_shard_axis_names[deployment->axis] : NULL);
    set_count(row, "shards", deployment->shards);
    set_count(row, "domain_devices", gs_domain_devices(spec));
    GS_SET(row, collective, sends ? c.name : NULL);
    GS_SET(row, fabric,
           !sends || isnan(c.gbps) ? NULL
           : c.over_network        ? "network"
           : spec->fabric          ? spec->fabric
                                   : "its links");
    GS_SET(row, fabric_gbps, sends ? c.gbps : NAN);
    GS_SET(row, collective_bytes, c.bytes);
    GS_SET(row, collective_us, c.time_us);
    GS_SET(row, total_us, total_us);
    GS_SET(row, shard_speedup, alone_us / total_us);
    return c;
}

static const gs_expected nothing_expected = {NAN, NAN, NAN, NAN, NAN, {.calibrated = NULL}};

static void set_expected(json_t *row, const gs_device_spec *spec, const gs_case *share,
                         const gs_deployment *deployment, bool applies) {
    /* The rest of a step pushes a case's operands out of the cache. */
    gs_call_context context = {deployment->precision, (double)gs_case_groups_hit(share),
                               deployment->may_stay_in_cache && !share->step.workload,
                               share->step.tokens > 0};
    gs_expected e = applies ? gs_expect_under(spec, share, &context) : nothing_expected;
    GS_STRING(basis);
    if (!isnan(e.us)) gs_add_expected_basis(&basis, &e.source);
    if (applies && isnan(e.us) && spec->calibrated_peak_source)
        gs_add(&basis, "none, as the calibration has no such case");
    GS_SET(row, expected_us, e.us);
    GS_SET(row, expected_low_us, e.low_us);
    GS_SET(row, expected_high_us, e.high_us);
    GS_SET(row, expected_basis, gs_text(&basis));
    GS_SET(row, quantise_us, e.quantise_us);
    /* The peak of such a device is that of the type which its library multiplied in. */
    if (spec->calibrated_peak_source && e.source.calibrated && e.source.calibrated->math)
        GS_SET(row, math, e.source.calibrated->math);
}

static void set_expected_collective(json_t *row, const gs_device_spec *spec,
                                    const gs_collective *c) {
    gs_expected e = isnan(c->time_us) ? nothing_expected : gs_expect_collective(spec, c);
    GS_STRING(basis);
    GS_SET(row, expected_collective_us, e.us);
    GS_SET(row, expected_collective_low_us, e.low_us);
    GS_SET(row, expected_collective_high_us, e.high_us);
    GS_SET(row, expected_collective_basis,
           e.us > 0 ? gs_add_expected_basis(&basis, &e.source) : NULL);
    GS_SET(row, expected_total_us, GS_GET(row, expected_us) + e.us);
}

/* "" if there is a prediction. */
static gs_short_text skip_reason(const gs_case *c, const gs_prediction *p,
                                 const gs_deployment *deployment) {
    const int64_t sizes[] = {[GS_SHARD_M] = c->m, [GS_SHARD_N] = c->n, [GS_SHARD_K] = c->k};
    static const char *const units[] = {[GS_SHARD_M] = "tokens",
                                        [GS_SHARD_N] = "pairs of columns",
                                        [GS_SHARD_K] = "groups or blocks"};
    gs_short_text reason = {""};
    if (!gs_takes_its_scaling(c))
        GS_FORMAT(reason.text, "%s does not take this scaling%s",
                  gs_dtype_name(gs_is_weight_only(c->dtype, c->b_dtype) ? c->b_dtype : c->dtype),
                  gs_row_shows_axis(c, GS_AXIS_GROUP_SIZE) ? "; see --group-size" : "");
    else if (gs_is_gemm(c) && isnan(p->peak_tflops))
        GS_FORMAT(reason.text, "the table has no %s peak for it",
                  gs_dtype_name(p->arithmetic.math));
    else if (!gs_is_gemm(c) && deployment->shards > 1)
        GS_FORMAT(reason.text, "only a GEMM can be sharded");
    else if (deployment->shards > 1 && deployment->axis == GS_SHARD_M && c->routing.listed_rows)
        GS_FORMAT(reason.text, "group_rows fixes M, so only n or k can be split");
    else if (deployment->shards > sizes[deployment->axis])
        GS_FORMAT(reason.text, "%s = %" PRId64 " is too small for %" PRId64 " shards",
                  gs_shard_axis_names[deployment->axis], sizes[deployment->axis],
                  deployment->shards);
    else if (deployment->shards > gs_most_shards(c, deployment->axis))
        GS_FORMAT(reason.text, "%s = %" PRId64 " is too small for %" PRId64 " shards of whole %s",
                  gs_shard_axis_names[deployment->axis], sizes[deployment->axis],
                  deployment->shards, units[deployment->axis]);
    return reason;
}

/* Why one device cannot hold its share of the case, or of the case's model. */
static gs_fit_warning check_fit(const gs_device_spec *spec, const gs_case *problem,
                                const gs_deployment *deployment) {
    int64_t shards = gs_max(deployment->shards, 1);
    /* Splitting M leaves every device all of B. */
    gs_fit_warning warning = gs_check_weights_fit(spec, deployment->weights, deployment->main_case,
                                                  deployment->axis == GS_SHARD_M ? 1 : shards);
    gs_case share = gs_shard_of(problem, deployment->axis, shards);
    return warning.text[0] ? warning : gs_check_operands_fit(spec, &share);
}

json_t *gs_predicted_row(const gs_device_spec *spec, const gs_case *problem,
                         const gs_deployment *deployment, bool *never_compute_bound) {
    gs_case share = gs_shard_of(problem, deployment->axis, gs_max(deployment->shards, 1));
    gs_prediction p = gs_predict(spec, &share, deployment->precision);
    gs_short_text reason = skip_reason(problem, &p, deployment);
    bool ok = !reason.text[0];
    if (!ok) {
        p.roof = gs_roof_of(&share, NAN, NAN, NAN);
        p.waves = p.padding_loss = p.wave_loss = NAN;
    }
    *never_compute_bound = ok && p.compute_bound_from_m == GS_NEVER_COMPUTE_BOUND;
    /* compute_bound_from_m is given for the whole product, and not for one shard. */
    int64_t m_shares = deployment->axis == GS_SHARD_M ? gs_max(deployment->shards, 1) : 1;
    if (!ok || __builtin_mul_overflow(p.compute_bound_from_m, m_shares, &p.compute_bound_from_m))
        p.compute_bound_from_m = 0;

    json_t *row = json_object();
    GS_SET(row, kind, "prediction");
    GS_SET(row, target, spec->short_name);
    GS_SET(row, device, spec->name);
    gs_set_case(row, problem);
    GS_SET(row, status, gs_outcome_names[ok ? GS_OUTCOME_OK : GS_OUTCOME_SKIPPED]);
    GS_SET(row, reason, reason.text);
    set_limits(row, spec, problem, &p);
    gs_collective collective =
        set_collective(row, spec, problem, deployment, ok && deployment->shards > 0);

    char warnings[512];
    GS_FORMAT(warnings, "%s", check_fit(spec, problem, deployment).text);
    if (ok && isnan(p.peak_gbps)) WARN(warnings, "the table has no bandwidth for it");
    if (ok && deployment->shards > 1 && isnan(GS_GET(row, collective_us)))
        WARN(warnings, "the table lacks its link_gbps or domain_chips; see --device-table");
    GS_SET(row, warnings, warnings);
    set_count(row, "devices", gs_tp_of(deployment) * gs_max(deployment->shards, 1));
    set_expected(row, spec, &share, deployment, ok);
    set_expected_collective(row, spec, &collective);
    return row;
}

static void add_collective(gs_result *r, const json_t *row) {
    r->time_us += GS_GET(row, expected_collective_us);
    r->ci_low_us += GS_GET(row, expected_collective_low_us);
    r->ci_high_us += GS_GET(row, expected_collective_high_us);
    r->floor_us += GS_GET(row, collective_us);
    if (gs_is_borrowed_basis(GS_GET(row, expected_collective_basis)))
        r->borrowed_us += GS_GET(row, expected_collective_us);
}

void gs_keep_prediction(gs_predicted_steps *steps, const gs_device_spec *spec,
                        const gs_case *problem, const gs_deployment *deployment,
                        const json_t *row) {
    char name[300];
    double shards = GS_GET(row, shards);
    GS_FORMAT(name, "%.150s", spec->short_name);
    if (gs_chip_share(spec).text[0])
        gs_append(name, sizeof name, " ", "(%s)", gs_chip_share(spec).text);
    if (shards > 1)
        gs_append(name, sizeof name, ", ", "%s over %.0f, plus collectives", GS_GET(row, shard),
                  shards);
    if (shards > 1 && gs_tp_of(deployment) > 1)
        gs_append(name, sizeof name, ", ", "%.0f devices in all", GS_GET(row, devices));
    gs_fit_warning warning = check_fit(spec, problem, deployment);
    if (!steps->texts) steps->texts = json_object();
    gs_result r = {.problem = *problem,
                   .order = steps->count,
                   .spec = spec,
                   .device = spec->name,
                   .shards = gs_max(deployment->shards, 1),
                   .reason = gs_intern(steps->texts, warning.text),
                   .provider = gs_intern(steps->texts, name),
                   .math = gs_intern(steps->texts, GS_GET(row, math)),
                   .bound = gs_intern(steps->texts, GS_GET(row, bound)),
                   .time_us = GS_GET(row, expected_us),
                   .ci_low_us = GS_GET(row, expected_low_us),
                   .ci_high_us = GS_GET(row, expected_high_us),
                   .floor_us = GS_GET(row, floor_us)};
    if (gs_is_borrowed_basis(GS_GET(row, expected_basis))) r.borrowed_us = r.time_us;
    if (shards > 1) add_collective(&r, row);
    r.status = r.time_us > 0 ? GS_OUTCOME_OK : GS_OUTCOME_SKIPPED;
    GS_PUSH(steps->rows, steps->capacity, steps->count, r);
}

void gs_predicted_steps_free(gs_predicted_steps *steps) {
    free(steps->rows);
    json_decref(steps->texts);
    *steps = (gs_predicted_steps){0};
}
