/* gemmscope peak */
#include "cli/cli.h"
#include "cli/load_test.h"
#include "cli/table.h"
#include "engine/peak_search.h"
#include "results/soak_rows.h"

#include <math.h>

static const double default_duration_s = 60;

typedef struct peak_state {
    gs_load_test load_test;
    gs_peak_search peaks[GS_MAX_DEVICES];
} peak_state;

static void print_peak(FILE *out, int id_width, const json_t *row) {
    (void)id_width;
    double tried = GS_GET(row, shapes_tried);
    fputc('\n', out);
    gs_print_line(out, "%s on %s, %s", GS_GET(row, device_id), GS_GET(row, host),
                  gs_row_types_text(row).text);
    if (GS_GET(row, tflops) > 0)
        gs_print_line(out, "  shape      %s, the fastest of %.0f", gs_row_shape_text(row).text,
                      tried);
    gs_print_verdict(out, row);
}

static json_t *row_of(const gs_load_test *test, const gs_device_context *dev,
                      const gs_peak_search *peak, double duration_s) {
    const gs_run *run = &test->runs[dev->number];
    double floor_tflops = test->options->min_tflops;
    if (dev->lost.status != GS_OK)
        return gs_lost_verdict_row(run, &peak->problem, &dev->lost, "peak", "peak", floor_tflops);
    json_t *row = gs_peak_row(run, &peak->problem, &peak->burst,
                              peak->was_sustained ? &peak->sustained : NULL, floor_tflops);
    GS_SET(row, shapes_tried, peak->winner.shapes_tried);
    GS_SET(row, duration_s, duration_s);
    return row;
}

static bool find_peaks(peak_state *state, const gs_case *problem, double duration_s,
                       int64_t deadline_ns) {
    gs_session *session = &state->load_test.session;
    bool written = true;
    for (int i = 0; i < session->devices.count; i++)
        state->peaks[i] = (gs_peak_search){
            .problem = *problem, .method = &session->methods[i], .deadline_ns = deadline_ns};
    gs_search_peaks(&session->devices, state->peaks);
    for (int i = 0; i < session->devices.count; i++) {
        json_t *row =
            row_of(&state->load_test, &session->devices.contexts[i], &state->peaks[i], duration_s);
        written &= gs_load_test_publish(&state->load_test, i, row, print_peak);
        gs_peak_search_free(&state->peaks[i]);
    }
    return written;
}

static void print_plan(const gs_load_test *test, double duration_s) {
    const gs_device_context *first = gs_first_working_device(&test->session.devices);
    if (!first) return;
    const gs_method *method = &test->session.methods[first->number];
    gs_print_line(
        test->prose, "%s, %s timer%s%s; searching for %g s",
        gs_provider_label(first->workers.providers).text, gs_timer_names[method->sampling.timer],
        first->workers.device.cache_bytes > 0 ? ", cache " : "",
        first->workers.device.cache_bytes > 0 ? gs_cache_names[method->cache] : "", duration_s);
    fflush(stdout);
}

static gs_status run_search(peak_state *state, const gs_load_test_options *options, gs_error *err) {
    gs_load_test *test = &state->load_test;
    double duration_s = options->duration_s > 0 ? options->duration_s : default_duration_s;
    GS_TRY(gs_load_test_open(test, options, err));
    if (options->min_tflops > 0 && test->sweep.count > 1)
        return gs_fail(err, GS_INVALID,
                       "--min-tflops: one floor cannot suit several types or layouts; choose one "
                       "with --dtype and --layout");
    GS_TRY(gs_load_test_begin(test, err));
    print_plan(test, duration_s);
    int64_t start_ns = gs_now_ns();
    double each_s = duration_s / (double)test->sweep.count;
    /* The first case always runs, so that its rows record even an early interrupt. */
    for (size_t i = 0; i < test->sweep.count && (i == 0 || !gs_was_interrupted()); i++) {
        /* A case that overruns takes no more than half of the next case's time. */
        double left_s =
            fmax(each_s / 2, fmin(each_s, each_s * (double)(i + 1) - gs_seconds_since(start_ns)));
        if (!find_peaks(state, &test->sweep.cases[i], each_s,
                        gs_now_ns() + (int64_t)(1e9 * left_s)))
            break;
    }
    return GS_OK;
}

static int peak_main(const void *given) {
    const gs_load_test_options *options = given;
    static peak_state state;
    gs_error err;
    gs_status status = run_search(&state, options, &err);
    return gs_load_test_finish(&state.load_test, status, &err);
}

/* clang-format off */
const gs_command gs_peak_command = {
    "peak", "", "search for the highest rate that a device really reaches",
    sizeof(gs_load_test_options),
    {{.set = &gs_load_test_set, .except = "--interval"},
     GS_USE(gs_case_set, gs_load_test_options, cases, .except = GS_NOT_FOR_LOAD_TESTS
         " --shape --batch --lda --ldb --ldc " GS_GROUPED_GEMM_FLAGS),
     GS_USE(gs_device_choice_set, gs_load_test_options, devices),
     GS_USE(gs_backend_set, gs_load_test_options, devices, .except = GS_NOT_FOR_LOAD_TESTS),
     GS_USE(gs_method_set, gs_load_test_options, method, .except = GS_NOT_FOR_LOAD_TESTS " --candidate"),
     {.set = &gs_output_set}},
    {GS_LOAD_TEST_HELP, {"--cache", "warm (default), cold, or weights (only B is cold)"},
     {"--duration", "how long the whole search lasts, shared among the types (default 1m)"}},
    .extensions = "jsonl csv", .measures = true, .takes_many_devices = true, .run = peak_main,
    .examples = {"--dtype bf16,fp8 --duration 5m"}};
/* clang-format on */
