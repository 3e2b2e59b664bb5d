#include "results/summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* A data frame saves 8 as 8.0. */
static int64_t size_of(const json_t *row, const char *key) {
    double size = gs_get_number(row, key);
    return size >= 0 && size < 0x1p63 ? (int64_t)size : 0;
}

static gs_case case_of(const json_t *row) {
    gs_case c = {.m = size_of(row, "m"),
                 .n = size_of(row, "n"),
                 .k = size_of(row, "k"),
                 .batch = size_of(row, "batch")};
    c.op = (gs_op)gs_max(0, gs_find_name(gs_get_text(row, "op"), gs_op_names, GS_OP_COUNT));
    gs_parse_layout(gs_get_text(row, "layout"), &c.layout);
    gs_parse_dtype(gs_get_text(row, "dtype"), &c.dtype);
    gs_parse_dtype(gs_get_text(row, "b_dtype"), &c.b_dtype);
    gs_parse_dtype(gs_get_text(row, "out_dtype"), &c.out_dtype);
    gs_parse_scaling(gs_get_text(row, "scaling"), &c.scaling);
    c.fast_accum = json_is_true(json_object_get(json_object_get(row, "settings"), "fast_accum"));
    return c;
}

gs_short_text gs_shape_of(const json_t *row) {
    gs_case problem = case_of(row);
    return gs_shape_text(&problem);
}

gs_short_text gs_types_of(const json_t *row) {
    gs_case problem = case_of(row);
    problem.m = problem.n = problem.k = 0; /* A file's sizes may overflow a stride. */
    return gs_case_types_text(&problem);
}

static void spread_add(gs_spread *spread, double value) {
    if (isnan(value)) return;
    spread->least = spread->count ? fmin(spread->least, value) : value;
    spread->most = fmax(spread->most, value);
    spread->total += value;
    spread->count++;
}

static gs_group *group_of(gs_summary *summary, const json_t *row) {
    gs_short_text types = gs_types_of(row);
    const char *math = gs_get_text(row, "math");
    const char *provider = gs_get_text(row, "provider");
    gs_short_text device_id;
    GS_FORMAT(device_id.text, "%s", gs_get_text(row, "device_id"));
    for (size_t i = 0; i < summary->group_count; i++) {
        gs_group *group = &summary->groups[i];
        if (strcmp(group->device_id.text, device_id.text) == 0 &&
            strcmp(group->types.text, types.text) == 0 && strcmp(group->math, math) == 0 &&
            strcmp(group->provider, provider) == 0)
            return group;
    }
    gs_group *groups = realloc(summary->groups, (summary->group_count + 1) * sizeof *groups);
    if (!groups) return NULL;
    summary->groups = groups;
    gs_group *group = &groups[summary->group_count++];
    *group = (gs_group){.device_id = device_id,
                        .types = types,
                        .dtype = strdup(gs_get_text(row, "dtype")),
                        .math = strdup(math),
                        .provider = strdup(provider)};
    return group->dtype && group->math && group->provider ? group : NULL;
}

gs_status gs_summary_add(gs_summary *summary, const json_t *row, gs_error *err) {
    const char *status = gs_get_text(row, "status");
    summary->wrong += strcasecmp(status, "wrong") == 0;
    summary->failed += strcasecmp(status, "failed") == 0;
    summary->skipped += strcasecmp(status, "skipped") == 0;
    if (strcasecmp(status, "ok") != 0) return GS_OK;
    summary->ok++;
    double tflops = gs_get_number(row, "tflops");
    if (isnan(tflops)) return GS_OK;
    gs_group *group = group_of(summary, row);
    if (!group) return gs_out_of_memory(err);
    if (tflops > group->tflops.most) group->best_shape = gs_shape_of(row);
    const char *source = gs_get_text(row, "peak_source");
    const char *basis = gs_get_text(row, "peak_basis");
    if (source[0] && strcmp(source, "measured") != 0)
        GS_FORMAT(group->peak, "%.5g TFLOPS (%s%s%s)", gs_get_number(row, "peak_tflops"), source,
                  basis[0] ? "; " : "", basis);
    spread_add(&group->tflops, tflops);
    spread_add(&group->mfu_percent, gs_get_number(row, "mfu_percent"));
    return GS_OK;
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
