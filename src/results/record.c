#include "results/record.h"

#include "base/launcher.h"
#include "model/devices/roofline.h"

#include <inttypes.h>
#include <math.h>
#include <sys/random.h>
#include <unistd.h>

gs_run gs_new_run(const gs_worker_group *workers, const gs_method *method) {
    gs_run run = {.workers = workers, .method = method};
    uint64_t id = 0;
    if (getentropy(&id, sizeof id) != 0) id = gs_random((uint64_t)gs_now_ns(), (uint64_t)getpid());
    /* The letter keeps a spreadsheet from reading an id such as 12e3 as a number. */
    GS_FORMAT(run.id, "r%015" PRIx64, id >> 4);
    GS_FORMAT(run.host, "%s", gs_own_host().text);
    run.rank = gs_own_rank().rank;
    return run;
}

json_t *gs_versions_of(const gs_worker_group *workers, int slot) {
    json_t *versions = json_object();
    gs_set_text(versions, "gemmscope", GS_VERSION);
    gs_set_text(versions, "driver", workers->device.driver);
    gs_set_text(versions, "library", workers->providers[slot].info.version);
    if (workers->providers[slot].checksum.text[0])
        gs_set_text(versions, "library_checksum", workers->providers[slot].checksum.text);
    return versions;
}

/* The sampling options of the run. An automatic count is null. */
static json_t *sampling_of(const gs_sampling *rules) {
    json_t *sampling = json_pack("{snsnsnsn}", "warmup", "prof_iter", "min_time_s", "max_time_s");
    if (rules->warmup != GS_AUTOMATIC) gs_set_integer(sampling, "warmup", rules->warmup);
    if (rules->samples != GS_AUTOMATIC) {
        gs_set_integer(sampling, "prof_iter", rules->samples);
    } else {
        gs_set_number(sampling, "min_time_s", rules->min_time_s);
        gs_set_number(sampling, "max_time_s", rules->max_time_s);
    }
    return sampling;
}

/* Holds only the settings that apply: a key added later must not change the identity of rows that
 * lack it. */
static json_t *settings_of(const gs_run *run, int slot) {
    const gs_worker_group *workers = run->workers;
    json_t *settings =
        workers->device.settings[0] ? json_loads(workers->device.settings, 0, NULL) : json_object();
    if (workers->options.shards > 1) {
        gs_set_integer(settings, "shards", workers->options.shards);
        gs_set_text(settings, "shard", gs_shard_axis_names[workers->options.shard_axis]);
    }
    if (workers->device.threads > 0) gs_set_integer(settings, "threads", workers->device.threads);
    const gs_provider_info *provider = &workers->providers[slot].info;
    if (provider->isa[0]) gs_set_text(settings, "isa", provider->isa);
    if (provider->environment[0]) gs_set_text(settings, "environment", provider->environment);
    const char *load = gs_load_names[run->method->sampling.load];
    if (load) gs_set_text(settings, "load", load);
    if (run->method->pins_candidate) gs_set_integer(settings, "candidate", run->method->candidate);
    if (run->method->single_launch) json_object_set_new(settings, "single_launch", json_true());
    return settings;
}

static json_t *device_row(const gs_run *run, const gs_case *problem) {
    const gs_device_info *device = &run->workers->device;
    json_t *row = gs_new_result();
    gs_set_case(row, problem);
    GS_SET(row, host, run->host);
    GS_SET(row, run_id, run->id);
    GS_SET(row, device, device->name);
    GS_SET(row, device_id, device->id);
    GS_SET(row, device_uuid, device->uuid);
    GS_SET(row, tpu_gen, device->tpu_gen);
    if (run->rank >= 0) GS_SET(row, rank, run->rank);
    if (device->power_limit_w > 0) GS_SET(row, power_limit_w, device->power_limit_w);
    return row;
}

json_t *gs_pending_row(const gs_run *run, const gs_case *problem, int slot) {
    const gs_device_info *device = &run->workers->device;
    gs_timer timer = run->method->sampling.timer;
    json_t *row = device_row(run, problem);
    GS_SET(row, provider, run->workers->providers[slot].name);
    GS_SET(row, handicap, run->workers->providers[slot].info.handicap);
    if (!run->method->single_launch) {
        GS_SET(row, timer, gs_timer_names[timer]);
        GS_SET(row, timing_mode, timer == GS_TIMER_TRACE ? "trace" : "legacy");
    }
    GS_SET(row, cache, device->cache_bytes > 0 ? gs_cache_names[run->method->cache] : NULL);
    GS_SET(row, seed, (int64_t)run->method->seed);
    GS_SET(row, versions, gs_versions_of(run->workers, slot));
    json_t *settings = settings_of(run, slot);
    json_object_update(GS_GET(row, settings), settings);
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
    GS_SET(row, timestamp, text);
}

static const char *status_name(gs_status status) {
    if (status == GS_OK) return "ok";
    if (status == GS_WRONG) return "wrong";
    return status == GS_UNSUPPORTED || status == GS_NO_MEMORY ? "skipped" : "failed";
}

static void set_details(json_t *row, const gs_case *problem, const gs_benchmark_details *details) {
    int64_t packed_bytes = (int64_t)details->plan.packed_bytes;
    if (problem->packed) GS_SET(row, packing, packed_bytes > 0 ? "packed" : "as stored");
    if (packed_bytes > 0) GS_SET(row, packed_bytes, packed_bytes);
    GS_SET(row, pack_us, details->pack_us);
    GS_SET(row, empty_call_us, details->empty_call_us);
    if (problem->op == GS_OP_GROUPED_GEMM)
        GS_SET(row, grouping, details->plan.loops_over_groups ? "loop" : "grouped");
    GS_SET(row, kernel, details->plan.kernel);
    GS_SET(row, algorithm, details->algorithm);
    if (details->candidate >= 0) GS_SET(row, candidate, details->candidate);
    GS_SET(row, math, gs_dtype_name(details->plan.math));
    if (details->rotated_bytes >= 0) GS_SET(row, rotated_bytes, details->rotated_bytes);
    if (details->threads_known) GS_SET(row, pinning, details->threads_pinned ? "core" : "set");
    GS_SET(row, error, details->error);
    GS_SET(row, math_bits, details->math_bits);
    GS_SET(row, exact_coverage, details->exact_coverage);
}

static void set_timing(json_t *row, const gs_measurement *result) {
    static const char *const bases[] = {NULL, "marker", "dot_general", "module", "kernels"};
    const gs_sampler *sampler = &result->sampler;
    GS_SET(row, time_us, result->time_us.median);
    GS_SET(row, ci_low_us, result->time_us.low);
    GS_SET(row, ci_high_us, result->time_us.high);
    GS_SET(row, reference_us, result->reference_us);
    GS_SET(row, trace_basis, bases[sampler->basis]);
    GS_SET(row, module_us,
           gs_estimate_median(sampler->module_us.values, sampler->module_us.count).median);
    GS_SET(row, host_us,
           gs_estimate_median(sampler->host_us.values, sampler->host_us.count).median);
    GS_SET(row, one_device_us, result->one_device_us);
    GS_SET(row, shard_speedup, result->shard_speedup.median);
    GS_SET(row, shard_speedup_low, result->shard_speedup.low);
    GS_SET(row, shard_speedup_high, result->shard_speedup.high);
    GS_SET(row, warmup_launches, sampler->warmup_launches);
    GS_SET(row, samples, (int64_t)sampler->samples_us.count);
    GS_SET(row, launches_per_sample, sampler->launches_per_sample);
    GS_SET(row, stop_reason, result->stop_reason);
    json_t *samples = json_array();
    double fastest_us = NAN;
    for (size_t i = 0; i < sampler->samples_us.count; i++) {
        json_array_append_new(samples, json_real(sampler->samples_us.values[i]));
        fastest_us = fmin(fastest_us, sampler->samples_us.values[i]);
    }
    GS_SET(row, fastest_share, fastest_us / result->time_us.median);
    GS_SET(row, samples_us, samples);
}

static void set_cpu_events(json_t *row, const gs_cpu_events *events) {
    GS_SET(row, cores_busy, events->cores_busy);
    GS_SET(row, cycles, events->counts[GS_CYCLES]);
    GS_SET(row, instructions, events->counts[GS_INSTRUCTIONS]);
    GS_SET(row, cache_misses, events->counts[GS_CACHE_MISSES]);
}

void gs_set_conditions(json_t *row, const gs_conditions *seen) {
    GS_SET(row, sm_clock_mhz, seen->clock_mhz);
    GS_SET(row, power_w, seen->power_w);
    GS_SET(row, temperature_c, seen->temperature_c);
    GS_SET(row, throttle_reasons, seen->throttling);
    GS_SET(row, joules_per_tflop, seen->joules_per_tflop);
}

json_t *gs_finished_row(const gs_run *run, const gs_case *problem, int slot,
                        const gs_measurement *result) {
    json_t *row = gs_pending_row(run, problem, slot);
    bool from_cache = gs_runs_from_cache(problem, run->method->cache, &run->workers->device);
    gs_roof roof =
        gs_roof_of(problem, result->peak_tflops.rate,
                   from_cache ? INFINITY : result->peak_gbps.rate, result->launch_floor_us);
    set_timestamp(row);
    GS_SET(row, status, status_name(result->outcome.status));
    GS_SET(row, reason, result->outcome.text);
    GS_SET(row, intensity, roof.intensity);
    GS_SET(row, peak_tflops, result->peak_tflops.rate);
    GS_SET(row, peak_gbps, result->peak_gbps.rate);
    GS_SET(row, peak_source, result->peak_tflops.source);
    GS_SET(row, peak_basis, result->peak_tflops.basis);
    GS_SET(row, samples_us, json_null());
    if (run->workers->barrier_slot.all_devices && result->concurrent_devices > 0)
        GS_SET(row, concurrent_devices, result->concurrent_devices);
    if (result->details.planned) set_details(row, problem, &result->details);
    if (!gs_has_operands(problem)) GS_SET(row, math, NULL);
    if (result->outcome.status != GS_OK || run->method->single_launch) return row;

    gs_rates rates = gs_rates_of(problem, result->time_us.median);
    set_timing(row, result);
    GS_SET(row, sampling, sampling_of(&run->method->sampling));
    gs_conditions seen = gs_conditions_of(&result->telemetry, rates.tflops);
    gs_set_conditions(row, &seen);
    GS_SET(row, launch_floor_us, result->launch_floor_us);
    GS_SET(row, warnings, result->warnings);
    GS_SET(row, loss_reason, result->loss_reason);
    set_cpu_events(row, &result->details.cpu);
    GS_SET(row, tflops, rates.tflops);
    GS_SET(row, tflops_per_device, rates.tflops / run->workers->providers[slot].shards);
    GS_SET(row, bandwidth_gbps, rates.gbps);
    GS_SET(row, mfu_percent, 100 * rates.tflops / result->peak_tflops.rate);
    GS_SET(row, bound, roof.bound);
    GS_SET(row, roofline_percent, 100 * roof.floor_us / result->time_us.median);
    if (result->baseline < 0) return row;
    GS_SET(row, baseline, run->workers->providers[result->baseline].name);
    GS_SET(row, baseline_handicap, run->workers->providers[result->baseline].info.handicap);
    GS_SET(row, speedup, result->speedup.median);
    GS_SET(row, speedup_low, result->speedup.low);
    GS_SET(row, speedup_high, result->speedup.high);
    return row;
}

json_t *gs_lost_row(const gs_run *run, const gs_case *problem, const gs_error *why) {
    json_t *row = device_row(run, problem);
    set_timestamp(row);
    GS_SET(row, status, "failed");
    GS_SET(row, reason, why->text);
    GS_SET(row, samples_us, json_null());
    return row;
}
