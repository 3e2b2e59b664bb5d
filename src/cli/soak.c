/* gemmscope soak */
#include "cli/cli.h"
#include "cli/load_test.h"
#include "cli/table.h"
#include "results/soak_rows.h"

#include <math.h>
#include <string.h>

static const double default_duration_s = 60, shortest_interval_s = 0.05;

typedef struct soak_state {
    gs_load_test load_test;
    double duration_s, interval_s;
    json_t *summaries[GS_MAX_DEVICES];
} soak_state;

typedef struct interval_context {
    gs_load_test *load_test;
    int dev;
} interval_context;

#define FIGURES " %8s %6s %5s %5s %4s %8s  %s"

static gs_short_text whole_number(double value) {
    gs_short_text out = {"-"};
    if (!isnan(value)) GS_FORMAT(out.text, "%.0f", value);
    return out;
}

static void print_interval(FILE *out, int id_width, const json_t *row) {
    double checked = GS_GET(row, checked_percent);
    fprintf(out, "%-*s%8.1f", id_width, id_width ? GS_GET(row, device_id) : "",
            GS_GET(row, elapsed_s));
    if (gs_print_failure(out, row)) return;
    gs_print_line(
        out, FIGURES, gs_figure(GS_GET(row, tflops)).text,
        gs_percent(GS_GET(row, mfu_percent)).text, whole_number(GS_GET(row, sm_clock_mhz)).text,
        whole_number(GS_GET(row, power_w)).text, whole_number(GS_GET(row, temperature_c)).text,
        gs_share_text(checked / 100, checked == 100).text,
        json_is_true(GS_GET(row, throttled)) ? GS_GET(row, throttle_reasons) : "");
}

static void print_summary(FILE *out, int id_width, const json_t *row) {
    (void)id_width;
    fputc('\n', out);
    gs_print_line(out, "%s on %s", GS_GET(row, device_id), GS_GET(row, host));
    gs_print_verdict(out, row);
}

static bool publish_interval(const gs_soak_result *interval, void *context) {
    const interval_context *where = context;
    gs_load_test *test = where->load_test;
    json_t *row = gs_interval_row(&test->runs[where->dev], test->sweep.cases, interval);
    return gs_load_test_publish(test, where->dev, row, print_interval);
}

static void soak_device(gs_device_context *dev, void *context) {
    soak_state *state = context;
    gs_load_test *test = &state->load_test;
    const gs_run *run = &test->runs[dev->number];
    interval_context where = {test, dev->number};
    gs_soak_plan plan = {.method = run->method,
                         .problem = test->sweep.cases,
                         .duration_s = state->duration_s,
                         .interval_s = state->interval_s,
                         .on_interval = publish_interval,
                         .context = &where,
                         .fills_memory = gs_fills_memory(test->options, &dev->workers)};
    gs_soak_result whole;
    gs_soak(&dev->workers, &plan, &whole);
    state->summaries[dev->number] =
        gs_soak_summary_row(run, &plan, &whole, test->options->min_tflops);
    gs_measurements_free(&whole.measured, 1);
}

static void print_plan(const soak_state *state) {
    const gs_load_test *test = &state->load_test;
    const gs_device_context *first = gs_first_working_device(&test->session.devices);
    if (!first) return;
    const gs_method *method = &test->session.methods[first->number];
    int id_width = gs_session_id_width(&test->session);
    gs_print_line(test->prose, "%s, %s %s for %g s; %s timer, mean rates",
                  gs_provider_label(first->workers.providers).text,
                  gs_case_types_text(test->sweep.cases).text, gs_shape_text(test->sweep.cases).text,
                  state->duration_s, gs_timer_names[method->sampling.timer]);
    if (test->prose == stdout)
        printf("\n%-*s%8s" FIGURES "\n", id_width, id_width ? "device" : "", "seconds", "TFLOPS",
               "MFU", "MHz", "W", "C", "checked", "throttled by");
    fflush(stdout);
}

static gs_status run_soak(soak_state *state, const gs_load_test_options *options, gs_error *err) {
    gs_load_test *test = &state->load_test;
    gs_device_set *devices = &test->session.devices;
    if (!gs_ops[options->cases.op].is_gemm)
        return gs_fail(err, GS_INVALID, "--op: a soak runs gemm or grouped-gemm");
    GS_TRY(gs_load_test_open(test, options, err));
    if (test->sweep.count > 1)
        return gs_fail(err, GS_INVALID, "a soak runs one GEMM, and these options make %zu",
                       test->sweep.count);
    if (state->interval_s < shortest_interval_s)
        return gs_fail(err, GS_INVALID, "--interval: the shortest is %g s", shortest_interval_s);
    GS_TRY(gs_load_test_begin(test, err));
    print_plan(state);
    gs_run_on_each_device(devices, soak_device, state);
    for (int i = 0; i < devices->count; i++) {
        json_t *row = state->summaries[i];
        if (!row)
            row = gs_lost_verdict_row(&test->runs[i], test->sweep.cases, &devices->contexts[i].lost,
                                      "soak", "summary", options->min_tflops);
        gs_load_test_publish(test, i, row, print_summary);
    }
    return GS_OK;
}

static int soak_main(const void *given) {
    const gs_load_test_options *options = given;
    static soak_state state;
    state.duration_s = options->duration_s > 0 ? options->duration_s : default_duration_s;
    state.interval_s = options->interval_s > 0 ? options->interval_s
                                               : fmin(10, fmax(1, floor(state.duration_s / 10)));
    gs_error err;
    gs_status status = run_soak(&state, options, &err);
    return gs_load_test_finish(&state.load_test, status, &err);
}

/* clang-format off */
const gs_command gs_soak_command = {
    "soak", "", "hold a device at full load, and check its outputs",
    sizeof(gs_load_test_options),
    {{.set = &gs_load_test_set},
     GS_USE(gs_case_set, gs_load_test_options, cases, .except = GS_NOT_FOR_LOAD_TESTS),
     GS_USE(gs_device_choice_set, gs_load_test_options, devices),
     GS_USE(gs_backend_set, gs_load_test_options, devices, .except = GS_NOT_FOR_LOAD_TESTS),
     GS_USE(gs_method_set, gs_load_test_options, method, .except = GS_NOT_FOR_LOAD_TESTS),
     {.set = &gs_output_set}},
    {GS_LOAD_TEST_HELP, {"--shape", "the one GEMM (default: a cube sized for the device)"},
     {"--op", "gemm (default) or grouped-gemm"},
     {"--cache", "warm, cold, or weights (only B is cold). The default is warm, except on CUDA, "
                 "where it is cold and cycles through most of the GPU's memory"}},
    .extensions = "jsonl csv", .measures = true, .takes_many_devices = true, .run = soak_main,
    .examples = {"--duration 30m",
                 "--device all --min-tflops 600 -o 'results/{host}.jsonl'"}};
/* clang-format on */
