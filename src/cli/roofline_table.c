#include "cli/roofline_table.h"

#include "base/intern_table.h"
#include "cli/cli.h"
#include "results/summary.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

gs_roofline_table gs_start_roofline_table(bool sharded) {
    const char *headings =
        sharded ? "<dtype|MxNxK|shards|total us|product us|collective us|?at GB/s|?floor us|<bound|"
                  "?compute from M|?padding|?waves|<"
                : "<dtype|MxNxK|expected us|80% band|floor us|<bound|?intensity|?compute from M|"
                  "?padding|?waves|<";
    return (gs_roofline_table){gs_start_columns(headings), sharded, json_object()};
}

/* A step's total says why the step does not fit, so its cases' lines need not each repeat that. */
static const char *warnings_of(const json_t *row) {
    const char *warnings = GS_GET(row, warnings);
    bool is_of_step = json_is_object(GS_GET(row, workload));
    return is_of_step && strstr(warnings, GS_DOES_NOT_FIT) ? GS_DOES_NOT_FIT : warnings;
}

/* What follows a semicolon is about one case. */
static void keep_basis(gs_roofline_table *table, const char *subject, const char *basis) {
    GS_STRING(line);
    gs_add(&line, "%s: %.*s", subject, (int)strcspn(basis, ";"), basis);
    if (basis[0]) json_object_set_new_nocheck(table->bases, gs_text(&line), json_true());
}

static void add_figure(gs_columns *columns, double value) {
    gs_add_cell(columns, "%s", gs_figure(value).text);
}

static void add_times(gs_roofline_table *table, const json_t *row) {
    gs_columns *columns = &table->columns;
    if (table->sharded) {
        gs_add_cell(columns, "%.0f", GS_GET(row, shards));
        add_figure(columns, GS_GET(row, expected_total_us));
        add_figure(columns, GS_GET(row, expected_us));
        add_figure(columns, GS_GET(row, expected_collective_us));
        add_figure(columns, GS_GET(row, fabric_gbps));
        add_figure(columns, GS_GET(row, total_us));
    } else {
        add_figure(columns, GS_GET(row, expected_us));
        gs_add_cell(columns, "%s",
                    gs_band_text(GS_GET(row, expected_low_us), GS_GET(row, expected_high_us)).text);
        add_figure(columns, GS_GET(row, floor_us));
    }
}

static void add_notes(gs_columns *columns, const json_t *row, const char *remark) {
    gs_short_text quantising = {""};
    if (GS_GET(row, quantise_us) > 0)
        GS_FORMAT(quantising.text, "%s us to quantise A", gs_figure(GS_GET(row, quantise_us)).text);
    const char *cache =
        strstr(GS_GET(row, expected_basis), GS_STAYS_IN_CACHE) ? GS_STAYS_IN_CACHE : "";
    const char *const parts[] = {GS_GET(row, label),  remark,          quantising.text, cache,
                                 GS_GET(row, reason), warnings_of(row)};
    char notes[1024] = "";
    for (size_t i = 0; i < GS_COUNT(parts); i++)
        if (parts[i][0]) gs_append(notes, sizeof notes, "; ", "%s", parts[i]);
    gs_add_cell(columns, "%s", notes);
}

void gs_add_roofline_line(gs_roofline_table *table, const json_t *row, bool never_compute_bound,
                          const char *remark) {
    gs_columns *columns = &table->columns;
    gs_add_cell(columns, "%s", gs_row_types_text(row).text);
    gs_add_cell(columns, "%s", gs_row_shape_text(row).text);
    add_times(table, row);
    gs_add_cell(columns, "%s", GS_GET(row, bound)[0] ? GS_GET(row, bound) : "-");
    if (!table->sharded) add_figure(columns, GS_GET(row, intensity));
    double from_m = GS_GET(row, compute_bound_from_m);
    if (isnan(from_m))
        gs_add_cell(columns, "%s", never_compute_bound ? "never" : "-");
    else
        gs_add_cell(columns, "%.0f", from_m);
    gs_add_cell(columns, "%s", gs_percent(GS_GET(row, padding_loss_percent)).text);
    gs_add_cell(columns, "%s", gs_percent(GS_GET(row, wave_loss_percent)).text);
    add_notes(columns, row, remark);
    keep_basis(table, gs_row_types_text(row).text, GS_GET(row, expected_basis));
    keep_basis(table, GS_GET(row, collective), GS_GET(row, expected_collective_basis));
}

static void print_peak(const gs_device_spec *part, const gs_case *c, const gs_prediction *p) {
    GS_STRING(line);
    gs_add(&line, "  %s", gs_dtype_name(c->dtype));
    if (c->b_dtype != c->dtype) gs_add(&line, " x %s", gs_dtype_name(c->b_dtype));
    if (p->arithmetic.math != c->dtype) gs_add(&line, ", as %s", gs_dtype_name(p->arithmetic.math));
    if (p->arithmetic.passes > 1) gs_add(&line, " in %d passes", p->arithmetic.passes);
    gs_add(&line, ": %.6g TFLOPS (%s)", p->peak_tflops,
           gs_spec_peak_source(part, p->arithmetic.math));
    if (!isnan(p->ridge))
        gs_add(&line, ", %.6g GB/s%s, ridge %.1f", p->peak_gbps,
               part->given && part->given->gbps > 0 ? " (user)" : "", p->ridge);
    const gs_published *best = gs_published_for(part, c, p->arithmetic.math);
    if (best) gs_add(&line, "; published best %.6g", best->tflops);
    gs_print_line(stdout, "%s", gs_text(&line));
}

/* A line for each pair of types and each type that they are multiplied in. A plain product stands
 * for the line if there is one, since only that has a published best. */
static void print_peaks(const gs_sweep *sweep, const gs_device_spec *part, int precision) {
    gs_map lines = {0};
    for (const gs_case *c = sweep->cases; c < sweep->cases + sweep->count; c++) {
        if (!gs_is_gemm(c)) continue;
        const gs_dtype key[] = {c->dtype, c->b_dtype, gs_arithmetic_of(part, c, precision).math};
        const gs_case **shown = gs_map_value(&lines, key, sizeof key, sizeof(gs_case *));
        if (!*shown || gs_published_for(part, c, key[2])) *shown = c;
    }
    const gs_case **shown = lines.values;
    for (uint32_t i = 0; shown && i < lines.keys.count; i++) {
        gs_prediction p = gs_predict(part, shown[i], precision);
        if (!isnan(p.peak_tflops)) print_peak(part, shown[i], &p);
    }
    gs_map_free(&lines);
}

static void print_fabric(const gs_device_spec *part, const gs_deployment *premises,
                         bool network_is_assumed) {
    int64_t domain = gs_domain_devices(part);
    printf("  splitting %s ends in an %s of C\n", gs_shard_axis_names[premises->axis],
           premises->axis == GS_SHARD_K ? "all-reduce" : "all-gather");
    if (domain > 1)
        gs_print_line(stdout, "  up to %" PRId64 " devices, the scale-up domain: over %s", domain,
                      part->fabric ? part->fabric : "their links");
    if (domain > 0)
        gs_print_line(stdout, "  from %" PRId64 " devices: over a network of %g GB/s each%s",
                      domain + 1, premises->network_gbps,
                      network_is_assumed ? " (assumed; see --network)" : "");
}

void gs_print_roofline_table(gs_roofline_table *table, const gs_device_spec *spec,
                             const gs_sweep *sweep, const gs_deployment *deployment,
                             bool network_is_assumed) {
    GS_STRING(name);
    gs_add(&name, "%s", spec->name);
    if (strcmp(spec->name, spec->short_name) != 0) gs_add(&name, " (%s)", spec->short_name);
    if (gs_chip_share(spec).text[0]) gs_add(&name, ", %s", gs_chip_share(spec).text);
    gs_print_line(stdout, "%s: predicted, not measured", gs_text(&name));
    print_peaks(sweep, spec, deployment->precision);
    if (table->sharded) print_fabric(spec, deployment, network_is_assumed);
    const char *basis = NULL;
    json_t *unused = NULL;
    json_object_foreach(table->bases, basis, unused) {
        gs_print_line(stdout, "  expected times for %s", basis);
    }
    json_decref(table->bases);
    putchar('\n');
    gs_print_columns(stdout, &table->columns);
    putchar('\n');
}

void gs_print_roofline_legend(void) {
    gs_print_wrapped(stdout, 0,
                     "Times are what a good library is expected to take. `floor us` is the least "
                     "that the peaks allow, with no launch cost. `padding` and `waves` are the "
                     "shares of the arithmetic that the largest tile would leave idle.");
}
