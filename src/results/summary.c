#include "results/summary.h"

#include "base/text.h"
#include "formats/config/values.h"
#include "results/result_order.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

gs_provider_text gs_provider_with_handicap(const char *provider, const char *handicap) {
    gs_provider_text name;
    GS_FORMAT(name.text, "%s", provider);
    if (handicap[0]) gs_append(name.text, sizeof name.text, " ", "(%s)", handicap);
    return name;
}

gs_provider_text gs_row_provider_text(const json_t *row) {
    return gs_provider_with_handicap(GS_GET(row, provider), GS_GET(row, handicap));
}

gs_short_text gs_limit_text(const char *bound, double percent) {
    gs_short_text out = {"-"};
    if (!bound || !bound[0] || isnan(percent)) return out;
    GS_FORMAT(out.text, "%s%.*f%% %s", percent < 0.05 ? "<" : "", percent < 9.95,
              fmax(percent, 0.1),
              strcmp(bound, "memory") == 0   ? "of bandwidth"
              : strcmp(bound, "launch") == 0 ? "is launch"
                                             : "of peak");
    return out;
}

/* The row has already been checked or was made by us, so reading its case cannot fail. */
static gs_case case_of(const json_t *row) {
    gs_case problem;
    gs_read_case(row, &problem, &(gs_error){0});
    return problem;
}

gs_short_text gs_row_shape_text(const json_t *row) {
    gs_case problem = case_of(row);
    return gs_shape_text(&problem);
}

gs_short_text gs_row_types_text(const json_t *row) {
    gs_case problem = case_of(row);
    return gs_case_types_text(&problem);
}

static void extend_range(gs_value_range *range, double value) {
    if (isnan(value)) return;
    range->least = range->count ? fmin(range->least, value) : value;
    range->most = fmax(range->most, value);
    range->total += value;
    range->count++;
}

static gs_summary_group *group_of(gs_summary *summary, const json_t *row) {
    gs_case problem = case_of(row);
    gs_short_text types = gs_series_types_text(&problem);
    const char *math = GS_GET(row, math);
    gs_provider_text label = gs_row_provider_text(row);
    const char *provider = label.text;
    gs_short_text device_id;
    GS_FORMAT(device_id.text, "%s", GS_GET(row, device_id));
    for (size_t i = 0; i < summary->group_count; i++) {
        gs_summary_group *group = &summary->groups[i];
        if (strcmp(group->device_id.text, device_id.text) == 0 &&
            strcmp(group->types.text, types.text) == 0 && strcmp(group->math, math) == 0 &&
            strcmp(group->provider, provider) == 0)
            return group;
    }
    gs_summary_group group = {.device_id = device_id,
                              .types = types,
                              .dtype = gs_allocated(strdup(GS_GET(row, dtype))),
                              .math = gs_allocated(strdup(math)),
                              .provider = gs_allocated(strdup(provider))};
    GS_PUSH(summary->groups, summary->group_capacity, summary->group_count, group);
    return &summary->groups[summary->group_count - 1];
}

/* Such a peak may be higher than the one that `devices` lists for the row's math. */
static bool has_peak_of_its_own(const json_t *row) {
    gs_dtype math = GS_FLOAT32, b = GS_FLOAT32;
    return GS_GET(row, peak_tflops) > 0 && gs_parse_dtype(GS_GET(row, math), &math) &&
           gs_parse_dtype(GS_GET(row, b_dtype), &b) && gs_multiplies_narrow_codes(math, b);
}

void gs_summary_add(gs_summary *summary, const json_t *row) {
    const char *status = GS_GET(row, status);
    summary->wrong += strcasecmp(status, "wrong") == 0;
    summary->failed += strcasecmp(status, "failed") == 0;
    summary->skipped += strcasecmp(status, "skipped") == 0;
    if (strcasecmp(status, "ok") != 0) return;
    summary->ok++;
    double tflops = GS_GET(row, tflops);
    if (isnan(tflops)) return;
    gs_summary_group *group = group_of(summary, row);
    if (tflops > group->tflops.most) group->best_shape = gs_row_shape_text(row);
    const char *source = GS_GET(row, peak_source);
    const char *basis = GS_GET(row, peak_basis);
    if (source[0] && (strcmp(source, "measured") != 0 || has_peak_of_its_own(row)))
        GS_FORMAT(group->peak, "%.5g TFLOPS (%s%s%s)", GS_GET(row, peak_tflops), source,
                  basis[0] ? "; " : "", basis);
    extend_range(&group->tflops, tflops);
    extend_range(&group->mfu_percent, GS_GET(row, mfu_percent));
    extend_range(&group->roofline_percent, GS_GET(row, roofline_percent));
}

void gs_summary_free(gs_summary *summary) {
    for (size_t i = 0; i < summary->group_count; i++) {
        free(summary->groups[i].dtype);
        free(summary->groups[i].math);
        free(summary->groups[i].provider);
    }
    free(summary->groups);
    *summary = (gs_summary){0};
}
