#include "results/record.h"

#include "core/launcher.h"
#include "hardware/roofline.h"

#include <inttypes.h>
#include <sys/random.h>
#include <unistd.h>

gs_run gs_new_run(const gs_crew *crew, const gs_method *method) {
    gs_run run = {.crew = crew, .method = method};
    uint64_t id = 0;
    if (getentropy(&id, sizeof id) != 0) id = gs_random((uint64_t)gs_now_ns(), (uint64_t)getpid());
    /* The letter keeps a spreadsheet from reading an id such as 12e3 as a number. */
    GS_FORMAT(run.id, "r%015" PRIx64, id >> 4);
    GS_FORMAT(run.host, "%s", gs_own_host().text);
    run.rank = gs_own_rank().rank;
    return run;
}

static json_t *versions_of(const gs_crew *crew, int slot) {
    json_t *versions = json_object();
    gs_set_text(versions, "gemmscope", GS_VERSION);
    gs_set_text(versions, "driver", crew->device.driver);
    gs_set_text(versions, "library", crew->members[slot].info.version);
    return versions;
}

/* Only what applies: a key added later must not change the identity of rows that lack it. */
static json_t *settings_of(const gs_run *run, int slot) {
    const gs_crew *crew = run->crew;
    json_t *settings =
        crew->device.settings[0] ? json_loads(crew->device.settings, 0, NULL) : json_object();
    if (crew->options.shards > 1) {
        gs_set_integer(settings, "shards", crew->options.shards);
        gs_set_text(settings, "shard", gs_shard_axis_names[crew->options.shard_axis]);
    }
    if (crew->device.threads > 0) gs_set_integer(settings, "threads", crew->device.threads);
    const gs_provider_info *provider = &crew->members[slot].info;
    if (provider->isa[0]) gs_set_text(settings, "isa", provider->isa);
    if (provider->environment[0]) gs_set_text(settings, "environment", provider->environment);
    if (run->method->pins_candidate) gs_set_integer(settings, "candidate", run->method->candidate);
    if (run->method->single_launch) json_object_set_new(settings, "single_launch", json_true());
    return settings;
}

static json_t *device_row(const gs_run *run, const gs_case *problem) {
    const gs_device_info *device = &run->crew->device;
    json_t *row = gs_new_result();
    gs_set_case(row, problem);
    gs_set_text(row, "host", run->host);
    gs_set_text(row, "run_id", run->id);
    gs_set_text(row, "device", device->name);
    gs_set_text(row, "device_id", device->id);
    gs_set_text(row, "device_uuid", device->uuid);
    gs_set_text(row, "tpu_gen", device->tpu_gen);
    if (run->rank >= 0) gs_set_integer(row, "rank", run->rank);
    if (device->power_limit_w > 0) gs_set_number(row, "power_limit_w", device->power_limit_w);
    return row;
}

json_t *gs_pending_row(const gs_run *run, const gs_case *problem, int slot) {
    const gs_device_info *device = &run->crew->device;
    gs_timer timer = run->method->sampling.timer;
    json_t *row = device_row(run, problem);
    gs_set_text(row, "provider", run->crew->members[slot].name);
    if (!run->method->single_launch) {
        gs_set_text(row, "timer", gs_timer_names[timer]);
        gs_set_text(row, "timing_mode", timer == GS_TIMER_TRACE ? "trace" : "legacy");
    }
    gs_set_text(row, "cache", device->cache_bytes > 0 ? gs_cache_names[run->method->cache] : NULL);
    gs_set_integer(row, "seed", (int64_t)run->method->seed);
    json_object_set_new(row, "versions", versions_of(run->crew, slot));
    json_t *settings = settings_of(run, slot);
    json_object_update(json_object_get(row, "settings"), settings);
    json_decref(settings);
    return row;
}

static void set_timestamp(json_t *row) {
    struct timespec now;
    struct tm utc;
    char text[64];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));
    gs_append(text, sizeof text, ".", "%06ld+00:00", now.tv_nsec / 1000);
    gs_set_text(row, "timestamp", text);
}

static const char *status_name(gs_status status) {
    if (status == GS_OK) return "ok";
    if (status == GS_WRONG) return "wrong";
    return status == GS_UNSUPPORTED || status == GS_NO_MEMORY ? "skipped" : "failed";
}

static void set_findings(json_t *row, const gs_findings *findings) {
    gs_set_text(row, "kernel", findings->plan.kernel);
    if (findings->candidate >= 0) gs_set_integer(row, "candidate", findings->candidate);
    gs_set_text(row, "math", gs_dtype_name(findings->plan.math));
    if (findings->rotated_bytes >= 0) gs_set_integer(row, "rotated_bytes", findings->rotated_bytes);
    if (findings->threads_known)
        gs_set_text(row, "pinning", findings->threads_pinned ? "core" : "set");
    gs_set_number(row, "error", findings->error);
    gs_set_number(row, "math_bits", findings->math_bits);
    gs_set_number(row, "exact_coverage", findings->exact_coverage);
}

static void set_timing(json_t *row, const gs_measurement *result) {
    static const char *const bases[] = {NULL, "marker", "dot_general", "module", "kernels"};
    const gs_sampler *sampler = &result->sampler;
    gs_set_number(row, "time_us", result->time_us.median);
    gs_set_number(row, "ci_low_us", result->time_us.low);
    gs_set_number(row, "ci_high_us", result->time_us.high);
    gs_set_number(row, "reference_us", result->reference_us);
    gs_set_text(row, "trace_basis", bases[sampler->basis]);
    gs_set_number(row, "module_us",
                  gs_estimate_median(sampler->module_us.values, sampler->module_us.count).median);
    gs_set_number(row, "host_us",
                  gs_estimate_median(sampler->host_us.values, sampler->host_us.count).median);
    gs_set_number(row, "one_device_us", result->one_device_us);
    gs_set_number(row, "shard_speedup", result->shard_speedup.median);
    gs_set_number(row, "shard_speedup_low", result->shard_speedup.low);
    gs_set_number(row, "shard_speedup_high", result->shard_speedup.high);
    gs_set_integer(row, "warmup_launches", sampler->warmup_launches);
    gs_set_integer(row, "samples", (int64_t)sampler->samples_us.count);
    gs_set_integer(row, "launches_per_sample", sampler->launches_per_sample);
    gs_set_text(row, "stop_reason", result->stop_reason);
    json_t *samples = json_array();
    for (size_t i = 0; i < sampler->samples_us.count; i++)
        json_array_append_new(samples, json_real(sampler->samples_us.values[i]));
    json_object_set_new(row, "samples_us", samples);
}

void gs_set_conditions(json_t *row, const gs_conditions *seen) {
    gs_set_number(row, "sm_clock_mhz", seen->clock_mhz);
    gs_set_number(row, "power_w", seen->power_w);
    gs_set_number(row, "temperature_c", seen->temperature_c);
    gs_set_text(row, "throttle_reasons", seen->throttling);
    gs_set_number(row, "joules_per_tflop", seen->joules_per_tflop);
}

json_t *gs_finished_row(const gs_run *run, const gs_case *problem, int slot,
                        const gs_measurement *result) {
    json_t *row = gs_pending_row(run, problem, slot);
    gs_roof roof = gs_roof_of(problem, result->peak_tflops.rate, result->peak_gbps.rate,
                              result->launch_floor_us);
    set_timestamp(row);
    gs_set_text(row, "status", status_name(result->outcome.status));
    gs_set_text(row, "reason", result->outcome.text);
    gs_set_number(row, "intensity", roof.intensity);
    gs_set_number(row, "peak_tflops", result->peak_tflops.rate);
    gs_set_number(row, "peak_gbps", result->peak_gbps.rate);
    gs_set_text(row, "peak_source", result->peak_tflops.source);
    gs_set_text(row, "peak_basis", result->peak_tflops.basis);
    json_object_set_new(row, "samples_us", json_null());
    if (run->crew->seat.among_all && result->concurrent_devices > 0)
        gs_set_integer(row, "concurrent_devices", result->concurrent_devices);
    if (result->findings.planned) set_findings(row, &result->findings);
    if (problem->op == GS_OP_EMPTY) gs_set_text(row, "math", NULL);
    if (result->outcome.status != GS_OK || run->method->single_launch) return row;

    gs_rates rates = gs_rates_of(problem, result->time_us.median);
    set_timing(row, result);
    gs_conditions seen = gs_conditions_of(&result->telemetry, rates.tflops);
    gs_set_conditions(row, &seen);
    gs_set_number(row, "launch_floor_us", result->launch_floor_us);
    gs_set_text(row, "warnings", result->warnings);
    gs_set_number(row, "tflops", rates.tflops);
    gs_set_number(row, "tflops_per_device", rates.tflops / run->crew->members[slot].shards);
    gs_set_number(row, "bandwidth_gbps", rates.gbps);
    gs_set_number(row, "mfu_percent", 100 * rates.tflops / result->peak_tflops.rate);
    gs_set_text(row, "bound", roof.bound);
    gs_set_number(row, "roofline_percent", 100 * roof.floor_us / result->time_us.median);
    if (result->baseline < 0) return row;
    gs_set_text(row, "baseline", run->crew->members[result->baseline].name);
    gs_set_number(row, "speedup", result->speedup.median);
    gs_set_number(row, "speedup_low", result->speedup.low);
    gs_set_number(row, "speedup_high", result->speedup.high);
    return row;
}

json_t *gs_lost_row(const gs_run *run, const gs_case *problem, const gs_error *why) {
    json_t *row = device_row(run, problem);
    set_timestamp(row);
    gs_set_text(row, "status", "failed");
    gs_set_text(row, "reason", why->text);
    json_object_set_new(row, "samples_us", json_null());
    return row;
}
