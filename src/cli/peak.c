/* gemmscope peak */
#include "cli/cli.h"
#include "cli/endurance.h"
#include "measure/summit.h"
#include "results/soak_rows.h"

#include <math.h>

static const double default_duration_s = 60;

typedef struct peak_state {
    gs_endurance endurance;
    gs_summit summits[GS_MAX_DEVICES];
} peak_state;

static void print_peak(FILE *out, int id_width, const json_t *row) {
    (void)id_width;
    double tried = gs_get_number(row, "shapes_tried");
    fputc('\n', out);
    gs_print_line(out, "%s on %s, %s", gs_get_text(row, "device_id"), gs_get_text(row, "host"),
                  gs_types_of(row).text);
    if (gs_get_number(row, "tflops") > 0)
        gs_print_line(out, "  shape      %s, the fastest of %.0f", gs_shape_of(row).text, tried);
    gs_print_evidence(out, row);
}

static void search(gs_post *post, void *state) {
    gs_search_summit(&post->crew, &((peak_state *)state)->summits[post->number]);
}

static void measure(gs_post *post, void *state) {
    gs_measure_summit(&post->crew, &((peak_state *)state)->summits[post->number]);
}

static void hold(gs_post *post, void *state) {
    gs_hold_summit(&post->crew, &((peak_state *)state)->summits[post->number]);
}

static json_t *row_of(const gs_rig *rig, const gs_post *post, const gs_summit *summit,
                      double duration_s) {
    const gs_run *run = &rig->runs[post->number];
    double floor_tflops = rig->options->acceptance.min_tflops;
    if (post->lost.status != GS_OK)
        return gs_lost_verdict_row(run, &summit->problem, &post->lost, "peak", "peak",
                                   floor_tflops);
    json_t *row = gs_peak_row(run, &summit->problem, &summit->burst,
                              summit->was_held ? &summit->held : NULL, floor_tflops);
    gs_set_integer(row, "shapes_tried", summit->winner.shapes_tried);
    gs_set_number(row, "duration_s", duration_s);
    return row;
}

static bool find_peaks(peak_state *state, const gs_case *problem, double duration_s,
                       int64_t deadline_ns) {
    gs_rig *rig = &state->endurance.rig;
    bool written = true;
    for (int i = 0; i < rig->node.count; i++)
        state->summits[i] = (gs_summit){
            .problem = *problem, .method = &rig->methods[i], .deadline_ns = deadline_ns};
    gs_node_each(&rig->node, search, state);
    gs_node_each(&rig->node, measure, state);
    gs_node_each(&rig->node, hold, state);
    for (int i = 0; i < rig->node.count; i++) {
        json_t *row = row_of(rig, &rig->node.posts[i], &state->summits[i], duration_s);
        written &= gs_endurance_publish(&state->endurance, i, row, print_peak);
        gs_summit_free(&state->summits[i]);
    }
    return written;
}

static void print_plan(const gs_endurance *e, double duration_s) {
    const gs_post *first = gs_node_first(&e->rig.node);
    if (!first) return;
    const gs_method *method = &e->rig.methods[first->number];
    gs_print_line(e->prose, "%s, %s timer%s%s; searching for %g s", first->crew.members->name,
                  gs_timer_names[method->sampling.timer],
                  first->crew.device.cache_bytes > 0 ? ", cache " : "",
                  first->crew.device.cache_bytes > 0 ? gs_cache_names[method->cache] : "",
                  duration_s);
    fflush(stdout);
}

static gs_status run_search(peak_state *state, const gs_options *options, gs_error *err) {
    gs_endurance *e = &state->endurance;
    double duration_s =
        options->acceptance.duration_s > 0 ? options->acceptance.duration_s : default_duration_s;
    GS_TRY(gs_endurance_open(e, options, err));
    if (options->acceptance.min_tflops > 0 && e->sweep.count > 1)
        return gs_fail(err, GS_INVALID,
                       "--min-tflops: one floor cannot suit several types or layouts");
    GS_TRY(gs_endurance_begin(e, err));
    print_plan(e, duration_s);
    int64_t start_ns = gs_now_ns();
    double each_s = duration_s / (double)e->sweep.count;
    /* However early an interrupt comes, the first rows say so. */
    for (size_t i = 0; i < e->sweep.count && (i == 0 || !gs_was_interrupted()); i++) {
        /* One that overruns takes no more than half of the next one's time. */
        double left_s =
            fmax(each_s / 2, fmin(each_s, each_s * (double)(i + 1) - gs_seconds_since(start_ns)));
        if (!find_peaks(state, &e->sweep.cases[i], each_s, gs_now_ns() + (int64_t)(1e9 * left_s)))
            break;
    }
    return GS_OK;
}

int gs_peak_command(const gs_options *options) {
    static peak_state state;
    gs_error err;
    gs_status status = run_search(&state, options, &err);
    return gs_endurance_finish(&state.endurance, status, &err);
}
