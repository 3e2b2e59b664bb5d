#include "cli/endurance.h"

#include "cli/cli.h"
#include "cli/table.h"
#include "input/config.h"
#include "results/soak_rows.h"

#include <math.h>
#include <signal.h>
#include <string.h>

static gs_status make_cases(gs_endurance *e, const gs_crew *crew, gs_error *err) {
    const gs_options *options = e->rig.options;
    enum { UNOPENED_SIDE = 8192 }; /* For the row of a device that could not say. */
    json_int_t side = crew->device.quick_size ? crew->device.quick_size : UNOPENED_SIDE;
    json_t *shapes =
        options->shapes ? json_incref(options->shapes) : json_pack("[[III]]", side, side, side);
    /* float32 would leave a GPU's tensor cores idle. */
    json_t *types =
        json_pack("[s]", strcmp(crew->options.kind, "cpu") == 0 ? "float32" : "bfloat16");
    gs_overrides overrides = options->overrides;
    if (!overrides.fields[GS_FIELD_DTYPE].values)
        overrides.fields[GS_FIELD_DTYPE] = (struct gs_override){"--dtype", types};
    gs_status status = shapes && types ? gs_sweep_of_shapes(shapes, &overrides, &e->sweep, err)
                                       : gs_out_of_memory(err);
    json_decref(shapes);
    json_decref(types);
    if (status == GS_OK) gs_choose_layouts(&crew->device, &e->sweep);
    return status;
}

static gs_status equip(const gs_options *options, gs_crew *crew, gs_method *method, gs_error *err) {
    *method = (gs_method){.sampling = {.warmup = GS_AUTOMATIC,
                                       .samples = GS_AUTOMATIC,
                                       .most_batched = crew->device.most_batched},
                          .seed = (uint64_t)options->seed,
                          .timeout_s = options->timeout_s,
                          .cache = options->cache == GS_AUTOMATIC ? GS_CACHE_WARM
                                                                  : (gs_cache)options->cache,
                          .pins_candidate = options->candidate != GS_AUTOMATIC,
                          .candidate = (int)options->candidate};
    if (options->timer == GS_TIMER_TRACE || options->timer == GS_TIMER_NAIVE)
        return gs_fail(err, GS_INVALID, "--timer: %s pauses the load; use event or host",
                       gs_timer_names[options->timer]);
    GS_TRY(gs_choose_timer(options, crew, &method->sampling.timer, err));
    if (method->sampling.timer == GS_TIMER_TRACE) method->sampling.timer = GS_TIMER_HOST;
    const char *named = json_string_value(json_array_get(options->providers, 0));
    return gs_crew_enlist(crew, named ? named : crew->backend->providers->name, err);
}

gs_status gs_endurance_open(gs_endurance *e, const gs_options *options, gs_error *err) {
    pthread_mutex_init(&e->lock, NULL);
    e->prose = options->format == GS_TABLE ? stdout : stderr;
    e->rig.options = options;
    /* With no file, an earlier pass would stand for a node that has since lost its devices. */
    e->rig.may_lose_all = options->output_count > 0;
    if (json_array_size(options->providers) > 1)
        return gs_fail(err, GS_INVALID,
                       "--provider: this command takes one; `run` compares several");
    GS_TRY(gs_rig_open(&e->rig, options, err));
    gs_node *node = &e->rig.node;
    for (int i = 0; i < node->count; i++)
        if (node->posts[i].lost.status == GS_OK)
            GS_TRY(equip(options, &node->posts[i].crew, &e->rig.methods[i], err));
    const gs_post *first = gs_node_first(node);
    return make_cases(e, &(first ? first : node->posts)->crew, err);
}

gs_status gs_endurance_begin(gs_endurance *e, gs_error *err) {
    const gs_options *options = e->rig.options;
    GS_TRY(gs_rig_load_providers(&e->rig, err));
    json_t *blank = gs_extend_row(gs_new_result(), "soak", NULL);
    e->columns = gs_keys_of(blank);
    json_decref(blank);
    /* With rows at stake, a reader that goes away must not end the run unannounced. */
    if (options->output_count > 0) signal(SIGPIPE, SIG_IGN);
    for (int i = 0; i < options->output_count; i++)
        GS_TRY(gs_output_open(&e->outputs[i], options->outputs[i], err));
    for (int i = 0; i < options->output_count; i++)
        GS_TRY(gs_output_begin_with(&e->outputs[i], e->columns, err));
    gs_print_devices(e->prose, &e->rig.node);
    gs_write_header(stdout, options->format, e->columns);
    return GS_OK;
}

static gs_status write_row(gs_endurance *e, const json_t *row, gs_print_fn *print, gs_error *err) {
    const gs_options *options = e->rig.options;
    gs_status status = GS_OK;
    for (int i = 0; i < options->output_count && status == GS_OK; i++) {
        status = gs_output_write(&e->outputs[i], row, err);
        if (status == GS_OK) status = gs_output_sync(&e->outputs[i], err);
    }
    if (options->format != GS_TABLE) gs_write_row(stdout, options->format, e->columns, row);
    if (options->format == GS_TABLE || gs_get_text(row, "verdict")[0] ||
        gs_get_text(row, "reason")[0])
        print(e->prose, gs_rig_id_width(&e->rig), row);
    return status == GS_OK ? gs_flush_output(err) : status;
}

bool gs_endurance_publish(gs_endurance *e, int post, json_t *row, gs_print_fn *print) {
    /* A type that the device lacks is no failure, if it does other work. */
    if (strcmp(gs_get_text(row, "status"), "skipped") == 0 && e->sweep.count > 1)
        json_object_set_new(row, "verdict", json_null());
    const char *verdict = gs_get_text(row, "verdict");
    gs_error err;
    pthread_mutex_lock(&e->lock);
    e->wrong += strcmp(verdict, "wrong") == 0;
    e->slow += strcmp(verdict, "slow") == 0;
    e->failed += strcmp(verdict, "failed") == 0;
    e->judged[post] |= verdict[0] != 0;
    if (write_row(e, row, print, &err) != GS_OK && e->unwritten.status == GS_OK) e->unwritten = err;
    bool written = e->unwritten.status == GS_OK;
    pthread_mutex_unlock(&e->lock);
    json_decref(row);
    return written;
}

static bool has_idle_devices(const gs_endurance *e) {
    bool found = false;
    for (int i = 0; i < e->rig.node.count; i++) {
        if (e->judged[i]) continue;
        gs_print_line(stderr, "gemmscope: failed: %s did no work",
                      e->rig.node.posts[i].crew.device.id);
        found = true;
    }
    return found;
}

static int exit_status(gs_endurance *e) {
    int code = gs_report(e->unwritten.status, &e->unwritten);
    bool lacks_devices = gs_rig_lacks_devices(&e->rig);
    if (e->wrong > 0) return GS_EXIT_WRONG;
    if (gs_was_interrupted()) return gs_report(GS_INTERRUPTED, &(gs_error){.text = "interrupted"});
    if (code != GS_EXIT_OK) return code;
    if (has_idle_devices(e) || e->failed > 0 || lacks_devices) return GS_EXIT_DEVICE;
    return e->slow > 0 ? GS_EXIT_GATE : GS_EXIT_OK;
}

int gs_endurance_finish(gs_endurance *e, gs_status status, const gs_error *err) {
    int code = status == GS_OK ? exit_status(e) : gs_report(status, err);
    for (int i = 0; i < e->rig.options->output_count; i++)
        gs_output_close(&e->outputs[i]);
    gs_rig_close(&e->rig);
    gs_sweep_free(&e->sweep);
    json_decref(e->columns);
    return code;
}

bool gs_print_trouble(FILE *out, const json_t *row) {
    if (strcmp(gs_get_text(row, "status"), "ok") == 0) return false;
    gs_print_line(out, "  %s: %s", gs_get_text(row, "status"), gs_get_text(row, "reason"));
    return true;
}

static void print_sensors(FILE *out, const json_t *row) {
    static const char *const sensors[][2] = {
        {"sm_clock_mhz", "MHz"}, {"power_w", "W"}, {"temperature_c", "C at most"}};
    char text[512] = "";
    for (size_t i = 0; i < GS_COUNT(sensors); i++)
        if (!isnan(gs_get_number(row, sensors[i][0])))
            gs_append(text, sizeof text, ", ", "%.0f %s", gs_get_number(row, sensors[i][0]),
                      sensors[i][1]);
    if (json_is_true(json_object_get(row, "throttled")))
        gs_append(text, sizeof text, "; ", "throttled in %s of the readings (%s)",
                  gs_percent(gs_get_number(row, "throttled_percent")).text,
                  gs_get_text(row, "throttle_reasons"));
    if (text[0]) gs_print_line(out, "  sensors    %s", text);
}

static void print_rate(FILE *out, const char *name, double tflops, const json_t *row) {
    char text[256] = "";
    if (isnan(tflops)) return;
    if (gs_get_number(row, "peak_tflops") > 0)
        GS_FORMAT(text, ", %s of the peak",
                  gs_percent(100 * tflops / gs_get_number(row, "peak_tflops")).text);
    if (strcmp(name, "sustained") == 0)
        gs_append(text, sizeof text, "", ", %s of the burst",
                  gs_percent(100 * tflops / gs_get_number(row, "burst_tflops")).text);
    gs_print_line(out, "  %-11s%s TFLOPS%s", name, gs_figure(tflops).text, text);
}

static void print_limits(FILE *out, const json_t *row) {
    const char *basis = gs_get_text(row, "peak_basis");
    if (gs_get_number(row, "peak_tflops") > 0)
        gs_print_line(out, "  peak       %s TFLOPS in %s (%s%s%s)",
                      gs_figure(gs_get_number(row, "peak_tflops")).text, gs_get_text(row, "math"),
                      gs_get_text(row, "peak_source"), basis[0] ? ": " : "", basis);
    if (gs_get_number(row, "published_tflops") > 0)
        gs_print_line(out, "  published  %s TFLOPS, the best that others report",
                      gs_figure(gs_get_number(row, "published_tflops")).text);
}

void gs_print_evidence(FILE *out, const json_t *row) {
    double launches = gs_get_number(row, "launches");
    double checked = gs_get_number(row, "checked_launches");
    if (!gs_print_trouble(out, row)) {
        print_rate(out, "burst", gs_get_number(row, "burst_tflops"), row);
        print_rate(out, "sustained", gs_get_number(row, "sustained_tflops"), row);
        print_limits(out, row);
    }
    if (launches > 0)
        gs_print_line(
            out,
            "  checked    %.0f of %.0f launches (%s) in full, in %s of the time; %.1f s in all",
            checked, launches, gs_share_text(checked / launches, checked == launches).text,
            gs_percent(gs_get_number(row, "check_time_percent")).text,
            gs_get_number(row, "elapsed_s"));
    print_sensors(out, row);
    if (gs_get_text(row, "warnings")[0])
        gs_print_line(out, "  warning    %s", gs_get_text(row, "warnings"));
    const char *verdict = gs_get_text(row, "verdict");
    if (!verdict[0]) return;
    char detail[96] = "";
    if (strcmp(verdict, "slow") == 0)
        GS_FORMAT(detail, ": below the floor of %g TFLOPS", gs_get_number(row, "min_tflops"));
    else if (strcmp(verdict, "incomplete") != 0 && !json_is_true(json_object_get(row, "complete")))
        GS_FORMAT(detail, ", and incomplete");
    gs_print_line(out, "  verdict    %s%s", verdict, detail);
}
