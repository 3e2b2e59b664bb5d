/* The options of `run`, which of them go together, and the method that they ask for. */
#include "cli/run.h"

#include "cli/cli.h"
#include "cli/measuring.h"

#include <inttypes.h>
#include <math.h>

static const double default_max_time_s = 1, quick_max_time_s = 0.4;

/* Under --gate, the limit for each provider in one attempt. Only a noisy case, or one near the
 * threshold, reaches it. */
static const double gate_max_time_s = 2;

/* Exact counts of launches run back to back, unless a load is named too. */
static gs_status choose_load(const gs_run_options *options, const gs_device_info *device,
                             gs_sampling *sampling, gs_error *err) {
    const double least_sustained_s = 1; /* A power limit swings the clock within this time. */
    bool counted = sampling->warmup != GS_AUTOMATIC || sampling->samples != GS_AUTOMATIC;
    sampling->load = options->load;
    if (options->load && !device->power_limited)
        return gs_fail(err, GS_INVALID,
                       "--load is for --device cuda; `gemmscope soak` loads any device");
    if (!options->load && device->power_limited && !counted && !options->single_launch)
        sampling->load = GS_LOAD_BURST;
    if (options->load != GS_LOAD_SUSTAINED) return GS_OK;
    if (options->warmup != GS_AUTOMATIC)
        return gs_fail(
            err, GS_INVALID,
            "--warmup does not apply: --load sustained warms up until the clock has settled");
    sampling->warmup = GS_AUTOMATIC;
    if (!sampling->strict_time)
        sampling->min_time_s = fmax(sampling->min_time_s, least_sustained_s);
    return GS_OK;
}

static void sample_for_gate(const gs_run_options *options, gs_sampling *sampling) {
    sampling->gated = true;
    sampling->gate_threshold = options->threshold;
    sampling->samples = GS_AUTOMATIC; /* Like any flag, --gate overrides a config's count. */
    sampling->max_time_s = gate_max_time_s;
}

gs_status gs_choose_run_method(const gs_run_options *options, const gs_sweep *sweep, bool quick,
                               const gs_device_context *dev, gs_method *out, gs_error *err) {
    const gs_device_info *device = &dev->workers.device;
    gs_sampling sampling = {
        .warmup = options->warmup == GS_AUTOMATIC ? sweep->warmup : options->warmup,
        .samples = options->prof_iter == GS_AUTOMATIC ? sweep->prof_iter : options->prof_iter,
        .max_time_s = quick ? quick_max_time_s : default_max_time_s,
        .strict_time = options->method.max_time_s > 0,
        .max_sample_launches = device->max_sample_launches,
        .min_time_s = options->min_time_s,
    };
    GS_TRY(gs_choose_timer(options->method.timer, &dev->workers, &sampling.timer, err));
    if (options->gate) sample_for_gate(options, &sampling);
    if (sampling.strict_time) sampling.max_time_s = options->method.max_time_s;
    if ((sampling.strict_time || sampling.min_time_s > 0) && sampling.samples != GS_AUTOMATIC &&
        dev == gs_first_working_device(dev->devices))
        gs_warn("%s does not apply: prof_iter asks for exactly %" PRId64 " launches",
                sampling.strict_time ? "--max-time" : "--min-time", sampling.samples);
    GS_TRY(choose_load(options, device, &sampling, err));
    int cache = options->method.cache == GS_AUTOMATIC ? sweep->cache : options->method.cache;
    if (cache == GS_AUTOMATIC) cache = GS_CACHE_COLD;
    *out = (gs_method){.sampling = sampling,
                       .seed = (uint64_t)options->method.seed,
                       .timeout_s = options->devices.timeout_s,
                       .cache = options->single_launch ? GS_CACHE_WARM : (gs_cache)cache,
                       .single_launch = options->single_launch,
                       .pins_candidate = options->method.candidate != GS_AUTOMATIC,
                       .candidate = (int)options->method.candidate};
    return GS_OK;
}

static bool has_page(const gs_run_options *options, const char *extension) {
    for (int i = 0; i < options->io.page_count; i++)
        if (gs_has_extension(options->io.pages[i], extension)) return true;
    return false;
}

/* Why a gate cannot run with these options, or NULL. */
static const char *why_gate_is_refused(const gs_run_options *options) {
    if (json_array_size(options->devices.providers) < 2)
        return "it needs two providers or more, the old one first, as in --provider "
               "mkl@OLD,mkl@NEW";
    if (options->load == GS_LOAD_SUSTAINED)
        return "it judges paired turns, but under --load sustained the providers do not take turns";
    if (options->prof_iter != GS_AUTOMATIC)
        return "it samples until it can decide, so it cannot obey --prof-iter; --max-time limits "
               "it";
    if (options->single_launch || options->skip_benchmark)
        return "it needs times, and --single-launch and --skip-benchmark measure none";
    if (options->resume) return "it cannot --resume, since stored rows do not keep their turns";
    if (options->totals) return "it prints verdicts, and not --totals";
    if (options->devices.scope == GS_ALL_DEVICES)
        return "it judges one device, so name one in place of --device all";
    if (has_page(options, "svg")) return "its pages are .md, .html and .xml, and not .svg";
    return NULL;
}

static gs_status check_gate_options(const gs_run_options *options, gs_error *err) {
    if (options->gate) {
        const char *reason = why_gate_is_refused(options);
        return reason ? gs_fail(err, GS_INVALID, "--gate: %s", reason) : GS_OK;
    }
    if (gs_given_among(&options->io, "--threshold"))
        return gs_fail(err, GS_INVALID, "--threshold needs --gate");
    if (has_page(options, "xml"))
        return gs_fail(err, GS_INVALID,
                       "--output: a JUnit file holds verdicts, so it needs --gate");
    return GS_OK;
}

static size_t count_values(const json_t *list) {
    return list ? json_array_size(list) : 1;
}

size_t gs_count_passes(const gs_run_options *options) {
    return count_values(options->thread_counts) * count_values(options->cache_modes);
}

gs_run_options gs_options_of_pass(const gs_run_options *options, size_t pass) {
    gs_run_options own = *options;
    size_t modes = count_values(options->cache_modes);
    if (options->thread_counts)
        own.devices.device.threads =
            (int)json_integer_value(json_array_get(options->thread_counts, pass / modes));
    if (options->cache_modes)
        own.method.cache =
            (int)json_integer_value(json_array_get(options->cache_modes, pass % modes));
    return own;
}

/* Any count makes the CPU the default device, so the first is stored as a single one would be. */
static gs_status parse_threads(const gs_option *option, const char *text, void *list,
                               gs_error *err) {
    gs_run_options *options = (gs_run_options *)((char *)list - option->offset);
    json_array_clear(options->thread_counts); /* As with a single count, the last flag wins. */
    GS_TRY(gs_counts_option(option, text, list, err));
    options->devices.device.threads =
        (int)json_integer_value(json_array_get(options->thread_counts, 0));
    return GS_OK;
}

static gs_status add_cache_mode(const gs_option *option, const char *item, void *member,
                                gs_error *err) {
    const json_t *list = *(json_t **)member;
    int mode = 0;
    GS_TRY(gs_choice_option(option, item, &mode, err));
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_integer_value(json_array_get(list, i)) == mode)
            return gs_refuse_text(item, "each mode once", err);
    gs_add_to_list(member, json_integer(mode));
    return GS_OK;
}

static gs_status parse_cache_modes(const gs_option *option, const char *text, void *list,
                                   gs_error *err) {
    json_array_clear(*(json_t **)list);
    return gs_parse_items(option, text, add_cache_mode, list, err);
}

static gs_status parse_csv(const gs_option *option, const char *path, void *options,
                           gs_error *err) {
    if (gs_has_extension(path, "csv")) return gs_output_option(option, path, options, err);
    return gs_refuse_text(path, "a name that ends in .csv", err);
}

static gs_status parse_resume(const gs_option *option, const char *path, void *options,
                              gs_error *err) {
    ((gs_run_options *)options)->resume = true;
    if (gs_has_extension(path, "jsonl") || gs_has_extension(path, "csv"))
        return gs_output_option(option, path, options, err);
    return path[0] ? gs_refuse_text(path, "a name that ends in .jsonl or .csv", err) : GS_OK;
}

static void set_defaults(void *target) {
    gs_run_options *options = target;
    options->warmup = options->prof_iter = GS_AUTOMATIC;
    options->threshold = GS_DEFAULT_THRESHOLD;
}

static gs_status check_calibration_options(const gs_run_options *options, const gs_io_options *io,
                                           gs_error *err) {
    const char *flag =
        gs_given_among(io, "--shape --quick --shards --single-launch --skip-benchmark");
    if (options->cases.config || flag)
        return gs_fail(err, GS_INVALID, "--calibrate times shapes of its own, so it cannot take %s",
                       gs_text_or(flag, "a file of cases"));
    if (!gs_ops[options->cases.op].is_gemm)
        return gs_fail(err, GS_INVALID, "--calibrate is for GEMMs");
    if (gs_options_of_pass(options, 0).method.cache == GS_CACHE_WARM)
        return gs_fail(err, GS_INVALID,
                       "--calibrate needs the operands to come from memory, not --cache warm");
    if (io->output_count == 0 && io->format == GS_TABLE)
        gs_warn("--calibrate: add --output FILE.jsonl to keep the rows for --calibration");
    return GS_OK;
}

static gs_status finish_options(void *target, const gs_io_options *io, gs_error *err) {
    gs_run_options *options = target;
    options->devices.device.keep_logs = options->single_launch;
    if (options->method.max_time_s > 0 && options->min_time_s > options->method.max_time_s)
        return gs_fail(err, GS_INVALID, "--min-time is more than --max-time");
    const char *timing_flag = gs_given_among(
        io,
        "--timer --no-trace --cache --load --warmup --prof-iter --min-time --max-time --totals");
    if (options->single_launch && (timing_flag || io->page_count > 0))
        return gs_fail(err, GS_INVALID, "%s does not apply: --single-launch times nothing",
                       gs_text_or(timing_flag, "a report"));
    const char *single_flag = gs_given_among(io, "--gate --calibrate --skip-benchmark");
    if (single_flag && gs_count_passes(options) > 1)
        return gs_fail(err, GS_INVALID, "%s takes one value for --threads and for --cache",
                       single_flag);
    if (options->calibrate) GS_TRY(check_calibration_options(options, io, err));
    if (options->resume && io->output_count == 0)
        return gs_fail(err, GS_INVALID,
                       "--resume: expected a file to continue, or --output with rows");
    if (options->print_kept && io->format == GS_TABLE)
        return gs_fail(err, GS_INVALID, "--print-kept needs --format csv or jsonl");
    return check_gate_options(options, err);
}

/* clang-format off */
#define OWN(member) GS_MEMBER(gs_run_options, member)
static const gs_option thread_options[] = {
    {"--threads", "N,...", "the threads (default: one for each core that may be used). A list, or a "
        "range such as 1..16, shows how the speed scales", parse_threads, OWN(thread_counts),
        .traits = GS_HOLDS_JSON, .least = 1, .most = GS_MAX_THREADS},
    {0},
};

static const gs_option sampling_options[] = {
    {"--cache", "MODE,...", GS_CACHE_HELP ". A list compares them", parse_cache_modes, OWN(cache_modes),
        .traits = GS_HOLDS_JSON, GS_CHOICES(gs_cache_names)},
    {"--load", "MODE", "on an NVIDIA GPU, burst (default) rests it before each short turn, and "
        "sustained times it after its clock has settled. Without this option, exact counts of "
        "launches run back to back",
        gs_choice_option, OWN(load), GS_CHOICES(gs_load_names), .least = GS_LOAD_BURST},
    {"--warmup", "N", "exactly N untimed launches (default: by time)",
        gs_integer_option, OWN(warmup), .most = GS_MAX_ITERATIONS},
    {"--prof-iter", "N", "exactly N timed launches (default: until the interval is tight)",
        gs_integer_option, OWN(prof_iter), .least = 1, .most = GS_MAX_ITERATIONS},
    {"--min-time", "TIME", "sample at least that long, however tight the interval; for `compare`",
        gs_duration_option, OWN(min_time_s)},
    {"--single-launch", NULL, "launch each case once, check it and time nothing, for an outside "
        "profiler", gs_switch_option, OWN(single_launch)},
    {"--calibrate", NULL, "time the 24 shapes from whose rows --calibration predicts others",
        gs_switch_option, OWN(calibrate)},
    {"--gate", NULL, "fail if a provider is slower than the first, judged from their paired turns",
        gs_switch_option, OWN(gate)},
    {"--threshold", "PERCENT", "with --gate, the change in time that matters (default 5%)",
        gs_percent_option, OWN(threshold)},
    {0},
};

static const gs_option file_options[] = {
    {"--csv", "FILE", "the same as --output FILE.csv", .parse = parse_csv},
    {"--resume", "[FILE]", "keep the rows that are in the outputs, or in FILE, and measure the rest",
        .parse = parse_resume},
    {"--print-kept", NULL, "with --format csv or jsonl, also print the rows that --resume keeps",
        gs_switch_option, OWN(print_kept)},
    {"--totals", NULL, GS_TOTALS_HELP, gs_switch_option, OWN(totals)},
    {"--skip-benchmark", NULL, "only describe the hardware, in the report too",
        gs_switch_option, OWN(skip_benchmark)},
    {0},
};

static const gs_option_set sampling_set = {NULL, sampling_options, set_defaults, finish_options};
static const gs_option_set thread_set = {.options = thread_options};
static const gs_option_set file_set = {.options = file_options};

const gs_command gs_run_command = {
    "run", "[FILE]", "verify and time GEMMs", sizeof(gs_run_options),
    {GS_USE(gs_case_set, gs_run_options, cases), GS_USE(gs_workload_set, gs_run_options, cases),
     GS_USE(gs_device_choice_set, gs_run_options, devices),
     GS_USE(gs_backend_set, gs_run_options, devices, .except = "--threads"), {.set = &thread_set},
     GS_USE(gs_method_set, gs_run_options, method, .except = "--cache"), {.set = &sampling_set},
     {.set = &gs_output_set}, {.set = &file_set}},
    .argument_flag = "--config", .extensions = "html md svg xml jsonl csv", .measures = true,
    .takes_many_devices = true, .run = gs_run_main,
    .group = "Measure",
    .examples = {"--shape 4096 --dtype bf16",
                 "--shape 128..4096 --provider native,openblas -o report.html",
                 "--shape 2048 --threads 1..8",
                 "config.json --tokens 1..64 -o rows.jsonl",
                 "--provider mkl@OLD,mkl@NEW --gate"}};
/* clang-format on */
