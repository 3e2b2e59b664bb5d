/* gemmscope soak */
#include "cli/cli.h"
#include "cli/endurance.h"
#include "results/soak_rows.h"

#include <math.h>
#include <string.h>

static const double default_duration_s = 60, shortest_interval_s = 0.05;

typedef struct soak_state {
    gs_endurance endurance;
    double duration_s, interval_s;
    json_t *summaries[GS_MAX_DEVICES];
} soak_state;

typedef struct watcher {
    gs_endurance *endurance;
    int post;
} watcher;

#define FIGURES " %8s %6s %5s %5s %4s %8s  %s"

static gs_short_text whole_number(double value) {
    gs_short_text out = {"-"};
    if (!isnan(value)) GS_FORMAT(out.text, "%.0f", value);
    return out;
}

static void print_interval(FILE *out, int id_width, const json_t *row) {
    double checked = gs_get_number(row, "checked_percent");
    fprintf(out, "%-*s%8.1f", id_width, id_width ? gs_get_text(row, "device_id") : "",
            gs_get_number(row, "elapsed_s"));
    if (gs_print_trouble(out, row)) return;
    gs_print_line(out, FIGURES, gs_figure(gs_get_number(row, "tflops")).text,
                  gs_percent(gs_get_number(row, "mfu_percent")).text,
                  whole_number(gs_get_number(row, "sm_clock_mhz")).text,
                  whole_number(gs_get_number(row, "power_w")).text,
                  whole_number(gs_get_number(row, "temperature_c")).text,
                  gs_share_text(checked / 100, checked == 100).text,
                  json_is_true(json_object_get(row, "throttled"))
                      ? gs_get_text(row, "throttle_reasons")
                      : "");
}

static void print_summary(FILE *out, int id_width, const json_t *row) {
    (void)id_width;
    fputc('\n', out);
    gs_print_line(out, "%s on %s", gs_get_text(row, "device_id"), gs_get_text(row, "host"));
    gs_print_evidence(out, row);
}

static bool publish_interval(const gs_period *interval, void *context) {
    const watcher *w = context;
    gs_endurance *e = w->endurance;
    json_t *row = gs_interval_row(&e->rig.runs[w->post], e->sweep.cases, interval);
    return gs_endurance_publish(e, w->post, row, print_interval);
}

static void soak_device(gs_post *post, void *context) {
    soak_state *state = context;
    gs_endurance *e = &state->endurance;
    const gs_run *run = &e->rig.runs[post->number];
    watcher w = {e, post->number};
    gs_soak_plan plan = {
        run->method, e->sweep.cases, state->duration_s, state->interval_s, 0, publish_interval, &w};
    gs_period whole;
    gs_soak(&post->crew, &plan, &whole);
    state->summaries[post->number] =
        gs_soak_summary_row(run, &plan, &whole, e->rig.options->acceptance.min_tflops);
    gs_measurements_free(&whole.measured, 1);
}

static void print_plan(const soak_state *state) {
    const gs_endurance *e = &state->endurance;
    const gs_post *first = gs_node_first(&e->rig.node);
    if (!first) return;
    const gs_method *method = &e->rig.methods[first->number];
    int id_width = gs_rig_id_width(&e->rig);
    gs_print_line(e->prose, "%s, %s %s for %g s; %s timer, mean rates", first->crew.members->name,
                  gs_case_types_text(e->sweep.cases).text, gs_shape_text(e->sweep.cases).text,
                  state->duration_s, gs_timer_names[method->sampling.timer]);
    if (e->prose == stdout)
        printf("\n%-*s%8s" FIGURES "\n", id_width, id_width ? "device" : "", "seconds", "TFLOPS",
               "MFU", "MHz", "W", "C", "checked", "throttled by");
    fflush(stdout);
}

static gs_status run_soak(soak_state *state, const gs_options *options, gs_error *err) {
    gs_endurance *e = &state->endurance;
    gs_node *node = &e->rig.node;
    GS_TRY(gs_endurance_open(e, options, err));
    if (e->sweep.count > 1)
        return gs_fail(err, GS_INVALID, "a soak holds one GEMM, and these options make %zu",
                       e->sweep.count);
    if (state->interval_s < shortest_interval_s)
        return gs_fail(err, GS_INVALID, "--interval: the shortest is %g s", shortest_interval_s);
    GS_TRY(gs_endurance_begin(e, err));
    print_plan(state);
    gs_node_each(node, soak_device, state);
    for (int i = 0; i < node->count; i++) {
        json_t *row = state->summaries[i];
        if (!row)
            row = gs_lost_verdict_row(&e->rig.runs[i], e->sweep.cases, &node->posts[i].lost, "soak",
                                      "summary", options->acceptance.min_tflops);
        gs_endurance_publish(e, i, row, print_summary);
    }
    return GS_OK;
}

int gs_soak_command(const gs_options *options) {
    const gs_acceptance *given = &options->acceptance;
    static soak_state state;
    state.duration_s = given->duration_s > 0 ? given->duration_s : default_duration_s;
    state.interval_s =
        given->interval_s > 0 ? given->interval_s : fmin(10, fmax(1, floor(state.duration_s / 10)));
    gs_error err;
    gs_status status = run_soak(&state, options, &err);
    return gs_endurance_finish(&state.endurance, status, &err);
}
