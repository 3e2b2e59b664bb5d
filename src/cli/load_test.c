#include "cli/load_test.h"

#include "cli/cli.h"
#include "cli/table.h"
#include "formats/config/config.h"
#include "results/device_spec_rows.h"
#include "results/soak_rows.h"

#include <math.h>
#include <signal.h>
#include <string.h>

static gs_status make_cases(gs_load_test *test, const gs_worker_group *workers, gs_error *err) {
    const gs_load_test_options *options = test->options;
    enum { UNOPENED_SIDE = 8192 }; /* For the row of a device that did not open. */
    json_int_t side =
        workers->device.default_sweep_size ? workers->device.default_sweep_size : UNOPENED_SIDE;
    json_t *shapes = options->cases.shapes ? json_incref(options->cases.shapes)
                                           : json_pack("[[III]]", side, side, side);
    /* float32 would leave a GPU's tensor cores idle. */
    json_t *types =
        json_pack("[s]", strcmp(workers->options.kind, "cpu") == 0 ? "float32" : "bfloat16");
    gs_overrides overrides = options->cases.overrides;
    if (!overrides.values[GS_AXIS_DTYPE]) overrides.values[GS_AXIS_DTYPE] = types;
    gs_status status = gs_sweep_of_shapes(shapes, &overrides, &test->sweep, err);
    json_decref(shapes);
    json_decref(types);
    if (status == GS_OK) gs_choose_layouts(&workers->device, &test->sweep);
    gs_seed_routing(&test->sweep, options->method.seed);
    return status;
}

/* `peak` sustains its best shape with the same cache mode as it measured it. */
bool gs_fills_memory(const gs_load_test_options *options, const gs_worker_group *workers) {
    return options->io.command == &gs_soak_command && workers->device.soaks_memory;
}

static gs_status configure_device(const gs_load_test_options *options, gs_worker_group *workers,
                                  gs_method *method, gs_error *err) {
    gs_cache usual_cache = gs_fills_memory(options, workers) ? GS_CACHE_COLD : GS_CACHE_WARM;
    *method = (gs_method){.sampling = {.warmup = GS_AUTOMATIC,
                                       .samples = GS_AUTOMATIC,
                                       .max_sample_launches = workers->device.max_sample_launches},
                          .seed = (uint64_t)options->method.seed,
                          .timeout_s = options->devices.timeout_s,
                          .cache = options->method.cache == GS_AUTOMATIC
                                       ? usual_cache
                                       : (gs_cache)options->method.cache,
                          .pins_candidate = options->method.candidate != GS_AUTOMATIC,
                          .candidate = (int)options->method.candidate};
    if (options->method.timer == GS_TIMER_TRACE || options->method.timer == GS_TIMER_NAIVE)
        return gs_fail(err, GS_INVALID, "--timer: %s pauses the load; use event or host",
                       gs_timer_names[options->method.timer]);
    GS_TRY(gs_choose_timer(options->method.timer, workers, &method->sampling.timer, err));
    if (method->sampling.timer == GS_TIMER_TRACE) method->sampling.timer = GS_TIMER_HOST;
    const char *named = json_string_value(json_array_get(options->devices.providers, 0));
    return gs_add_provider(workers, named ? named : workers->backend->providers->name, err);
}

gs_status gs_load_test_open(gs_load_test *test, const gs_load_test_options *options,
                            gs_error *err) {
    pthread_mutex_init(&test->lock, NULL);
    test->prose = options->io.format == GS_TABLE ? stdout : stderr;
    test->options = options;
    /* Without a failure row, an earlier pass would stand for a host that has lost its devices. */
    test->session.may_lose_all = options->io.output_count > 0;
    if (json_array_size(options->devices.providers) > 1)
        return gs_fail(err, GS_INVALID,
                       "--provider: this command takes one; `run` compares several");
    GS_TRY(gs_load_catalog(options->devices.device_table, gs_warn, &test->catalog, err));
    GS_TRY(gs_open_session(&options->devices, &test->progress, &test->catalog, &test->session,
                           test->runs, err));
    gs_device_set *devices = &test->session.devices;
    for (int i = 0; i < devices->count; i++)
        if (devices->contexts[i].lost.status == GS_OK)
            GS_TRY(configure_device(options, &devices->contexts[i].workers,
                                    &test->session.methods[i], err));
    const gs_device_context *first = gs_first_working_device(devices);
    return make_cases(test, &(first ? first : devices->contexts)->workers, err);
}

gs_status gs_load_test_begin(gs_load_test *test, gs_error *err) {
    const gs_load_test_options *options = test->options;
    GS_TRY(gs_open_outputs(&options->io, &test->outputs, err));
    /* A --provider that no open device can load is more likely mistyped than a fault of the host,
     * so its failure does not replace earlier results. */
    if (options->devices.providers && gs_first_working_device(&test->session.devices) &&
        gs_outputs_have_rows(&test->outputs))
        test->session.may_lose_all = false;
    GS_TRY(gs_session_load_providers(&test->session, err));
    if (options->method.timer == GS_AUTOMATIC) gs_suit_timers_to_providers(&test->session);
    gs_report_missing_devices(&options->devices, &test->session, test->runs->host);
    json_t *blank = gs_extend_row(gs_new_result(), "soak", NULL);
    test->columns = gs_keys_of(blank);
    json_decref(blank);
    /* When rows go to a file, a closed pipe must end the run with a message, not a signal. */
    if (options->io.output_count > 0) signal(SIGPIPE, SIG_IGN);
    gs_print_devices(test->prose, &test->session.devices);
    gs_write_header(stdout, options->io.format, test->columns);
    return GS_OK;
}

static gs_status write_row(gs_load_test *test, const json_t *row, gs_print_row_fn *print,
                           gs_error *err) {
    const gs_load_test_options *options = test->options;
    gs_status status = gs_save_row(&test->outputs, test->columns, row, err);
    if (status == GS_OK) status = gs_sync_outputs(&test->outputs, err);
    if (options->io.format != GS_TABLE)
        gs_write_row(stdout, options->io.format, test->columns, row);
    if (options->io.format == GS_TABLE || GS_GET(row, verdict)[0] || GS_GET(row, reason)[0])
        print(test->prose, gs_session_id_width(&test->session), row);
    return status == GS_OK ? gs_flush_output(err) : status;
}

bool gs_load_test_publish(gs_load_test *test, int dev, json_t *row, gs_print_row_fn *print) {
    /* A type that the device lacks is no failure if there are other cases. */
    if (strcmp(GS_GET(row, status), "skipped") == 0 && test->sweep.count > 1)
        json_object_set_new(row, "verdict", json_null());
    const char *verdict = GS_GET(row, verdict);
    if (verdict[0]) {
        GS_SET(row, device_serial, test->runs[dev].workers->device.serial);
        GS_SET(row, command, gs_text(&test->options->io.command_line));
    }
    gs_error err;
    pthread_mutex_lock(&test->lock);
    test->wrong += strcmp(verdict, "wrong") == 0;
    test->slow += strcmp(verdict, "slow") == 0;
    test->failed += strcmp(verdict, "failed") == 0;
    test->has_verdict[dev] |= verdict[0] != 0;
    if (write_row(test, row, print, &err) != GS_OK && test->write_error.status == GS_OK)
        test->write_error = err;
    bool written = test->write_error.status == GS_OK;
    pthread_mutex_unlock(&test->lock);
    json_decref(row);
    return written;
}

static bool has_idle_devices(const gs_load_test *test) {
    bool found = false;
    for (int i = 0; i < test->session.devices.count; i++) {
        if (test->has_verdict[i]) continue;
        gs_print_line(stderr, "gemmscope: failed: %s did no work",
                      test->session.devices.contexts[i].workers.device.id);
        found = true;
    }
    return found;
}

static int exit_status(gs_load_test *test) {
    int code = gs_report(test->write_error.status, &test->write_error);
    bool lacks_devices =
        gs_report_missing_devices(&test->options->devices, &test->session, test->runs->host);
    if (test->wrong > 0) return GS_EXIT_WRONG;
    if (gs_was_interrupted()) return gs_report(GS_INTERRUPTED, &(gs_error){.text = "interrupted"});
    if (code != GS_EXIT_OK) return code;
    if (has_idle_devices(test) || test->failed > 0 || lacks_devices) return GS_EXIT_DEVICE;
    return test->slow > 0 ? GS_EXIT_GATE : GS_EXIT_OK;
}

int gs_load_test_finish(gs_load_test *test, gs_status status, const gs_error *err) {
    int code = status == GS_OK ? exit_status(test) : gs_report(status, err);
    gs_close_outputs(&test->outputs);
    gs_device_set_close(&test->session.devices);
    gs_catalog_free(&test->catalog);
    gs_sweep_free(&test->sweep);
    json_decref(test->columns);
    return code;
}

bool gs_print_failure(FILE *out, const json_t *row) {
    if (strcmp(GS_GET(row, status), "ok") == 0) return false;
    gs_print_conclusion(out, gs_tone_of(GS_GET(row, status)), "  %s: %s", GS_GET(row, status),
                        GS_GET(row, reason));
    return true;
}

static void print_sensors(FILE *out, const json_t *row) {
    static const char *const sensors[][2] = {
        {"sm_clock_mhz", "MHz"}, {"power_w", "W"}, {"temperature_c", "C at most"}};
    GS_STRING(text);
    for (size_t i = 0; i < GS_COUNT(sensors); i++)
        if (!isnan(gs_get_number(row, sensors[i][0])))
            gs_add_item(&text, ", ", "%.0f %s", gs_get_number(row, sensors[i][0]), sensors[i][1]);
    if (json_is_true(GS_GET(row, throttled)))
        gs_add_item(&text, "; ", "throttled in %s of the readings (%s)",
                    gs_percent(GS_GET(row, throttled_percent)).text, GS_GET(row, throttle_reasons));
    if (text.length) gs_print_line(out, "  sensors    %s", gs_text(&text));
}

static void print_health(FILE *out, const json_t *row) {
    gs_health before = gs_read_health(GS_GET(row, health_before)),
              after = gs_read_health(GS_GET(row, health_after));
    GS_STRING(text);
    gs_add_health(&text, &before, &after);
    if (text.length) gs_print_line(out, "  counters   %s", gs_text(&text));
}

static void print_rate(FILE *out, const char *name, double tflops, const json_t *row) {
    char text[256] = "";
    if (isnan(tflops)) return;
    if (GS_GET(row, peak_tflops) > 0)
        GS_FORMAT(text, ", %s of the peak",
                  gs_percent(100 * tflops / GS_GET(row, peak_tflops)).text);
    if (strcmp(name, "sustained") == 0)
        gs_append(text, sizeof text, "", ", %s of the burst",
                  gs_percent(100 * tflops / GS_GET(row, burst_tflops)).text);
    gs_print_line(out, "  %-11s%s TFLOPS%s", name, gs_figure(tflops).text, text);
}

static void print_limits(FILE *out, const json_t *row) {
    const char *basis = GS_GET(row, peak_basis);
    if (GS_GET(row, peak_tflops) > 0)
        gs_print_line(out, "  peak       %s TFLOPS in %s (%s%s%s)",
                      gs_figure(GS_GET(row, peak_tflops)).text, GS_GET(row, math),
                      GS_GET(row, peak_source), basis[0] ? ": " : "", basis);
    if (GS_GET(row, published_tflops) > 0)
        gs_print_line(out, "  published  %s TFLOPS, the best that others report",
                      gs_figure(GS_GET(row, published_tflops)).text);
}

void gs_print_verdict(FILE *out, const json_t *row) {
    double launches = GS_GET(row, launches);
    double checked = GS_GET(row, checked_launches);
    if (!gs_print_failure(out, row)) {
        print_rate(out, "burst", GS_GET(row, burst_tflops), row);
        print_rate(out, "sustained", GS_GET(row, sustained_tflops), row);
        gs_dip dip = gs_dip_of_row(row);
        if (dip.share > 0)
            gs_print_line(out, "  lowest     %s TFLOPS after %.1f s, %s of the fastest tenth",
                          gs_figure(dip.tflops).text, dip.at_s, gs_percent(100 * dip.share).text);
        print_limits(out, row);
    }
    if (strcmp(GS_GET(row, packing), "as stored") == 0)
        gs_print_line(out, "  packing    none: the provider takes B as stored");
    if (strcmp(GS_GET(row, grouping), "loop") == 0)
        gs_print_line(out, "  grouping   a loop over the groups");
    if (launches > 0)
        gs_print_line(
            out,
            "  checked    %.0f of %.0f launches (%s) in full, in %s of the time; %.1f s in all",
            checked, launches, gs_share_text(checked / launches, checked == launches).text,
            gs_percent(GS_GET(row, check_time_percent)).text, GS_GET(row, elapsed_s));
    if (GS_GET(row, rotated_bytes) > 0)
        gs_print_line(out, "  memory     the operands cycled through %s",
                      gs_bytes_text(GS_GET(row, rotated_bytes)).text);
    print_sensors(out, row);
    print_health(out, row);
    if (GS_GET(row, warnings)[0]) gs_print_line(out, "  warning    %s", GS_GET(row, warnings));
    const char *verdict = GS_GET(row, verdict);
    if (!verdict[0]) return;
    char detail[256] = "";
    bool is_slow = strcmp(verdict, "slow") == 0;
    if (is_slow && GS_GET(row, sustained_tflops) < GS_GET(row, min_tflops))
        GS_FORMAT(detail, ": below the floor of %g TFLOPS", GS_GET(row, min_tflops));
    else if (is_slow)
        GS_FORMAT(detail, ": %s", gs_dip_text(gs_dip_of_row(row)).text);
    else if (strcmp(verdict, "incomplete") != 0 && !json_is_true(GS_GET(row, complete)))
        GS_FORMAT(detail, ", and incomplete");
    gs_print_conclusion(out, gs_tone_of(verdict), "  verdict    %s%s", verdict, detail);
}

/* clang-format off */
#define OWN(member) GS_MEMBER(gs_load_test_options, member)
static const gs_option load_options[] = {
    {"--duration", "TIME", "how long the load lasts (default 1m)", gs_duration_option, OWN(duration_s)},
    {"--interval", "TIME", "the time between rows (default: a tenth of the duration, from 1s to 10s)",
        gs_duration_option, OWN(interval_s)},
    {"--min-tflops", "RATE", "a device that sustains less is slow", gs_rate_option, OWN(min_tflops)},
    {0},
};

const gs_option_set gs_load_test_set = {.heading = "Load", .options = load_options};
/* clang-format on */
