#include "results/predicted.h"

#include "backend/backend.h"
#include "hardware/published.h"

#include <inttypes.h>
#include <math.h>

#define WARN(text, ...) gs_append(text, sizeof(text), "; ", __VA_ARGS__)

static void set_count(json_t *row, const char *key, int64_t count) {
    json_object_set_new(row, key, count > 0 ? json_integer(count) : json_null());
}

static void set_limits(json_t *row, const gs_part *part, const gs_case *share,
                       const gs_prediction *p) {
    bool has_peak = !isnan(p->peak_tflops);
    gs_short_text basis = gs_chip_share(part);
    gs_short_text tile = {""};
    if (p->arithmetic.passes > 1)
        gs_append(basis.text, sizeof basis.text, ", ", "over %d passes", p->arithmetic.passes);
    if (part->given && part->given->gbps > 0)
        gs_append(basis.text, sizeof basis.text, ", ", "the user's bandwidth");
    if (p->tile_m) GS_FORMAT(tile.text, "%" PRId64 "x%" PRId64, p->tile_m, p->tile_n);
    if (has_peak && part->matrix_unit)
        GS_FORMAT(tile.text, "%dx%d", part->matrix_unit, part->matrix_unit);
    gs_set_text(row, "math", has_peak ? gs_dtype_name(p->arithmetic.math) : NULL);
    gs_set_number(row, "peak_tflops", p->peak_tflops);
    gs_set_number(row, "peak_gbps", p->peak_gbps);
    gs_set_text(row, "peak_source",
                has_peak ? gs_part_peak_source(part, p->arithmetic.math) : NULL);
    gs_set_text(row, "peak_basis", basis.text);
    gs_set_number(row, "ridge", p->ridge);
    gs_set_number(row, "intensity", p->roof.intensity);
    gs_set_text(row, "bound", p->roof.bound);
    gs_set_number(row, "floor_us", p->roof.floor_us);
    set_count(row, "compute_bound_from_m", p->compute_bound_from_m);
    gs_set_text(row, "tile", tile.text);
    gs_set_number(row, "waves", p->waves);
    gs_set_number(row, "padding_loss_percent", 100 * p->padding_loss);
    gs_set_number(row, "wave_loss_percent", 100 * p->wave_loss);
    const gs_published *best = has_peak ? gs_published_for(part, share, p->arithmetic.math) : NULL;
    gs_set_number(row, "published_best_tflops", best ? best->tflops : NAN);
}

static void set_collective(json_t *row, const gs_part *part, const gs_case *problem,
                           const gs_premises *premises, bool applies) {
    gs_collective c = {.bytes = NAN, .gbps = NAN, .time_us = NAN};
    if (applies)
        c = gs_predict_collective(part, problem, premises->axis, premises->shards,
                                  premises->network_gbps);
    bool sends = c.bytes > 0;
    double total_us = gs_get_number(row, "floor_us") + c.time_us;
    double alone_us = gs_predict(part, problem, premises->precision).roof.floor_us;
    gs_set_text(row, "shard", premises->shards ? gs_shard_axis_names[premises->axis] : NULL);
    set_count(row, "shards", premises->shards);
    set_count(row, "domain_devices", gs_domain_devices(part));
    gs_set_text(row, "collective", sends ? c.name : NULL);
    gs_set_text(row, "fabric",
                !sends || isnan(c.gbps) ? NULL
                : c.over_network        ? "network"
                : part->fabric          ? part->fabric
                                        : "its links");
    gs_set_number(row, "fabric_gbps", sends ? c.gbps : NAN);
    gs_set_number(row, "collective_bytes", c.bytes);
    gs_set_number(row, "collective_us", c.time_us);
    gs_set_number(row, "total_us", total_us);
    gs_set_number(row, "shard_speedup", alone_us / total_us);
}

/* "" if there is a prediction. */
static gs_short_text obstacle_of(const gs_case *c, const gs_prediction *p,
                                 const gs_premises *premises) {
    const int64_t sizes[] = {[GS_SHARD_M] = c->m, [GS_SHARD_N] = c->n, [GS_SHARD_K] = c->k};
    gs_short_text reason = {""};
    if (!gs_takes_scaling(c->dtype, c->scaling))
        GS_FORMAT(reason.text, "%s does not take this scaling", gs_dtype_name(c->dtype));
    else if (c->op == GS_OP_GEMM && isnan(p->peak_tflops))
        GS_FORMAT(reason.text, "the table has no %s peak for it",
                  gs_dtype_name(p->arithmetic.math));
    else if (c->op != GS_OP_GEMM && premises->shards > 1)
        GS_FORMAT(reason.text, "only a GEMM can be sharded");
    else if (premises->shards > sizes[premises->axis])
        GS_FORMAT(reason.text, "%s = %" PRId64 " is too small for %" PRId64 " shards",
                  gs_shard_axis_names[premises->axis], sizes[premises->axis], premises->shards);
    return reason;
}

json_t *gs_predicted_row(const gs_part *part, const gs_case *problem, const gs_premises *premises) {
    gs_case share = gs_shard_of(problem, premises->axis, gs_max(premises->shards, 1));
    gs_prediction p = gs_predict(part, &share, premises->precision);
    gs_short_text obstacle = obstacle_of(problem, &p, premises);
    bool ok = !obstacle.text[0];
    if (!ok) {
        p.roof = gs_roof_of(&share, NAN, NAN, NAN);
        p.waves = p.padding_loss = p.wave_loss = NAN;
    }
    /* M is the whole product's. */
    int64_t m_shares = premises->axis == GS_SHARD_M ? gs_max(premises->shards, 1) : 1;
    if (!ok || __builtin_mul_overflow(p.compute_bound_from_m, m_shares, &p.compute_bound_from_m))
        p.compute_bound_from_m = 0;

    json_t *row = json_object();
    gs_set_text(row, "kind", "prediction");
    gs_set_text(row, "target", part->short_name);
    gs_set_text(row, "device", part->name);
    gs_set_case(row, problem);
    gs_set_text(row, "status", gs_outcome_names[ok ? GS_OUTCOME_OK : GS_OUTCOME_SKIPPED]);
    gs_set_text(row, "reason", obstacle.text);
    set_limits(row, part, &share, &p);
    set_collective(row, part, problem, premises, ok && premises->shards > 0);

    char warnings[256] = "";
    double bytes = (double)gs_case_bytes(&share);
    if (ok && isnan(p.peak_gbps)) WARN(warnings, "the table has no bandwidth for it");
    if (ok && part->memory_gb > 0 && bytes > part->memory_gb * 0x1p30)
        WARN(warnings, "its %s do not fit the device's %g GB", gs_bytes_text(bytes).text,
             part->memory_gb);
    if (ok && premises->shards > 1 && isnan(gs_get_number(row, "collective_us")))
        WARN(warnings, "the table lacks its link_gbps or domain_chips; see --device-table");
    gs_set_text(row, "warnings", warnings);
    return row;
}
