#include "results/total_rows.h"

#include <math.h>

json_t *gs_total_row(const gs_step *step, const gs_step_time *time, bool predicted) {
    const gs_result *first = time->first;
    /* A sum that lacks some cases would pass for a faster step. */
    double scale = gs_timed_all(step, time) ? 1e-3 : NAN;
    GS_STRING(remarks);
    gs_add_step_remarks(&remarks, step, time);
    json_t *row = json_object();
    GS_SET(row, kind, predicted ? "predicted total" : "total");
    GS_SET(row, workload, gs_step_json(step));
    json_object_set_new(row, "tokens", step->tokens ? json_integer(step->tokens) : json_null());
    GS_SET(row, device, first->device);
    if (predicted) {
        GS_SET(row, target, first->spec->short_name);
        GS_SET(row, shards, first->shards);
    } else {
        GS_SET(row, provider, first->provider);
        GS_SET(row, handicap, first->handicap);
        GS_SET(row, cache, first->cache);
        json_t *threads = json_object_get(first->settings, "threads");
        json_object_set(row, "threads", threads ? threads : json_null());
    }
    gs_set_number(row, "step_ms", time->time_us * scale);
    gs_set_number(row, "step_low_ms", time->low_us * scale);
    gs_set_number(row, "step_high_ms", time->high_us * scale);
    if (predicted) {
        gs_set_number(row, "floor_ms", time->floor_us * scale);
        gs_set_number(row, "borrowed_percent",
                      isnan(scale) ? NAN : 100 * time->borrowed_us / time->time_us);
    }
    gs_set_number(row, "tokens_per_s",
                  step->tokens ? 1e3 * (double)step->tokens / (time->time_us * scale) : NAN);
    gs_set_number(row, "recorded_ms", time->recorded_us * 1e-3);
    gs_set_number(row, "over_best", time->over_best);
    gs_set_number(row, "memory_bound_percent",
                  isnan(scale) ? NAN : 100 * time->memory_bound_us / time->time_us);
    GS_SET(row, complete, json_boolean(gs_is_whole_step(step, time)));
    GS_SET(row, warnings, gs_text(&remarks));
    return row;
}
