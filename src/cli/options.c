#include "cli/options.h"

#include "cli/option_values.h"

#include <getopt.h>
#include <math.h>
#include <string.h>
#include <strings.h>

typedef struct option_row {
    const char *flag;
    const char *argument; /* NULL for a switch; in brackets if optional. */
    unsigned commands;
    const char *help;
} option_row;

enum {
    CONFIGS = GS_RUN | GS_SHAPES | GS_ROOFLINE,
    MEASURING = GS_RUN | GS_TIMERS,
    CASES = CONFIGS | MEASURING,
    LOADING = GS_PEAK | GS_SOAK,
    GEMMS = CASES | LOADING,
    DEVICE = MEASURING | LOADING | GS_DEVICES,
    READING = GS_REPORT | GS_COMPARE | GS_FLEET,
    ALL = CASES | DEVICE | GS_TRACE | GS_INSPECT | READING
};

/* clang-format off */
static const option_row rows[GS_OPTION_COUNT] = {
    [GS_OPT_CONFIG] = {"--config", "FILE", CONFIGS, 
        "a JSON config, or a model, graph, profile, log or list of shapes"},
    [GS_OPT_SHAPE] = {"--shape", "MxNxK,...", CASES | GS_SOAK, "C[M,N] = A[M,K] B[K,N]"},
    [GS_OPT_DTYPE] = {"--dtype", "TYPE,...", GEMMS | GS_FLEET,
        "float64, float32 (default), tfloat32, bfloat16, float16, int8,\n"
        "                          float8_e4m3fn, float8_e5m2, mxfp8, mxfp4, nvfp4"},
    [GS_OPT_B_DTYPE] = {"--b-dtype", "TYPE,...", GEMMS, "B's type, if it is not A's"},
    [GS_OPT_OUT_DTYPE] = {"--out-dtype", "TYPE,...", GEMMS,
        "C's type (default: A's; int32 for int8; bfloat16 for narrower)"},
    [GS_OPT_LAYOUT] = {"--layout", "XY,...", GEMMS,
        "NN (default), NT, TN or TT; T is stored transposed"},
    [GS_OPT_BATCH] = {"--batch", "N,...", CASES | GS_SOAK, "products in one launch (default 1)"},
    [GS_OPT_SCALING] = {"--scaling", "NAME,...", GEMMS,
        "of FP8: tensor (default), row or block128"},
    [GS_OPT_FAST_ACCUM] = {"--fast-accum", NULL, GEMMS, "sum FP8 products faster, in fewer bits"},
    [GS_OPT_QUICK] = {"--quick", NULL, GS_RUN | GS_ROOFLINE,
        "a short sweep sized for the device (the default)"},

    [GS_OPT_FROM] = {"--from", "KIND", CONFIGS, "what the file is, if its content does not tell"},
    [GS_OPT_LARGEST] = {"--largest", "N", CONFIGS, "keep the cases with the most FLOPs in all"},
    [GS_OPT_TP] = {"--tp", "N", CONFIGS, "a model's tensor-parallel devices (default 1)"},
    [GS_OPT_PHASE] = {"--phase", "NAME", CONFIGS, "a model's: decode (default), prefill or train"},
    [GS_OPT_ASSUME] = {"--assume", "llama", CONFIGS, "read a model of an unknown family as that"},
    [GS_OPT_DIM] = {"--dim", "NAME=VALUE", CONFIGS, "a symbolic size in ONNX; repeatable"},

    [GS_OPT_OP] = {"--op", "NAME", CONFIGS,
        "gemm (default) or topk-softmax, which takes these four:"},
    [GS_OPT_TOKENS] = {"--tokens", "N,...", CASES,
        "rows of logits (default 1,64,4096); or the tokens in a model's\n"
        "                          step (default: 1 in decode, else 4096)"},
    [GS_OPT_EXPERTS] = {"--experts", "N,...", CASES, "logits in a row (default 128)"},
    [GS_OPT_TOPK] = {"--topk", "N,...", CASES, "experts to choose (default 8)"},
    [GS_OPT_RENORMALIZE] = {"--renormalize", NULL, CASES, "make the chosen weights add up to 1"},

    [GS_OPT_DEVICE] = {"--device", "NAME", DEVICE,
        "cpu, cpu:N, cuda:N, tpu:N or pjrt:N (default: the best one present);\n"
        "                          all or cuda:all for all at once; local for this rank's"},
    [GS_OPT_PROVIDER] = {"--provider", "NAME,...", DEVICE,
        "native, openblas, blis, mkl, onednn, cblas:PATH on a CPU;\n"
        "                          cublaslt, cublaslt-tuned, cublas, native, cutlass, triton:DIR,\n"
        "                          tilelang:DIR on CUDA; your own ./LIBRARY.so on either;\n"
        "                          xla, stablehlo:PATH on the others"},
    [GS_OPT_THREADS] = {"--threads", "N", DEVICE, "default: one for each core that may be used"},
    [GS_OPT_CORES] = {"--cores", "LIST", DEVICE, "only these of the CPU's, such as 0-3,8"},
    [GS_OPT_ISA] = {"--isa", "NAME", DEVICE, "hold native and onednn to one, such as avx512 or avx2"},
    [GS_OPT_DEVICE_TABLE] = {"--device-table", "FILE", DEVICE | GS_ROOFLINE | GS_REPORT,
        "add to the table of peaks, or override it"},
    [GS_OPT_KNOWN] = {"--known", NULL, GS_DEVICES, "list that table, and not what is here"},
    [GS_OPT_TARGET] = {"--target", "NAME,...", GS_ROOFLINE,
        "such as h100-sxm or tpu-v6e; `devices --known` lists them"},

    [GS_OPT_CUDA_LIB_DIR] = {"--cuda-lib-dir", "DIR", DEVICE, "take CUDA's libraries from here"},
    [GS_OPT_KERNEL_MODULE] = {"--kernel-module", "FILE", DEVICE,
        "our CUDA kernels as built for another vendor's GPU, or none"},

    [GS_OPT_PJRT_PLUGIN] = {"--pjrt-plugin", "PATH", DEVICE, "the library behind --device pjrt:N"},
    [GS_OPT_PJRT_OPTION] = {"--pjrt-option", "KEY=VALUE", DEVICE, "for its client; repeatable"},
    [GS_OPT_TPU_PRESET] = {"--tpu-preset", "peak", DEVICE, "set libtpu's flags for peak speed"},
    [GS_OPT_PRECISION] = {"--precision", "NAME", MEASURING | LOADING | GS_ROOFLINE,
        "of float32 on a TPU: default, high or highest"},
    [GS_OPT_SHARD] = {"--shard", "AXIS", GS_RUN | GS_ROOFLINE, "m (default), n or k"},
    [GS_OPT_SHARDS] = {"--shards", "N", GS_RUN | GS_ROOFLINE,
        "split each product over N devices along it"},
    [GS_OPT_NETWORK] = {"--network", "RATE", GS_ROOFLINE,
        "of each device beyond its own links: 400Gb/s (default), 50GB/s"},
    [GS_OPT_DUMP] = {"--dump", "DIR", GS_RUN, "save programs, optimised HLO and profiles"},

    [GS_OPT_TIMER] = {"--timer", "NAME", GS_RUN | LOADING,
        "host, event, trace or event-naive (default: the device's best)"},
    [GS_OPT_NO_TRACE] = {"--no-trace", NULL, MEASURING, "the same as --timer host"},
    [GS_OPT_CACHE] = {"--cache", "MODE", MEASURING | LOADING,
        "cold (default), warm, or weights (only B is cold; decode's default)"},
    [GS_OPT_WARMUP] = {"--warmup", "N", GS_RUN, "exactly N untimed launches (default: by time)"},
    [GS_OPT_PROF_ITER] = {"--prof-iter", "N", GS_RUN,
        "exactly N timed launches (default: until steady)"},
    [GS_OPT_MIN_TIME] = {"--min-time", "TIME", GS_RUN,
        "go on sampling that long, however steady; for `compare`"},
    [GS_OPT_MAX_TIME] = {"--max-time", "TIME", MEASURING,
        "sampling for each case and provider (default 1s)"},
    [GS_OPT_TIMEOUT] = {"--timeout", "TIME", DEVICE,
        "give up on a launch (default: 1m, more if it is large)"},
    [GS_OPT_SEED] = {"--seed", "N", MEASURING | LOADING, "of the operands (default 1)"},
    [GS_OPT_CANDIDATE] = {"--candidate", "N", GS_RUN | GS_SOAK,
        "of a provider's kernels, take this one (default: the fastest)"},
    [GS_OPT_SINGLE_LAUNCH] = {"--single-launch", NULL, GS_RUN,
        "launch each case once and time nothing, for an outside profiler"},

    [GS_OPT_TRACE] = {"--trace", "FILE", GS_TIMERS,
        "add a column from a profiler's export of the same run"},
    [GS_OPT_MATCH] = {"--match", "TEXT", GS_TRACE,
        "time the ops with TEXT in their tf_op, op path or name"},
    [GS_OPT_WHERE] = {"--where", "KEY=TEXT", GS_TRACE | GS_TIMERS,
        "those with TEXT in that stat, or line (== for all of it)"},

    [GS_OPT_KERNEL] = {"--kernel", "NAME", GS_INSPECT,
        "only that kernel, or else those with NAME in their name"},
    [GS_OPT_ARCH] = {"--arch", "NAME", GS_INSPECT, "only code for sm_90 (with sm_90a), gfx942..."},

    [GS_OPT_DURATION] = {"--duration", "TIME", LOADING, "of the load (default 1m)"},
    [GS_OPT_INTERVAL] = {"--interval", "TIME", GS_SOAK,
        "between rows (default: a tenth of that, from 1s to 10s)"},
    [GS_OPT_MIN_TFLOPS] = {"--min-tflops", "RATE", LOADING | GS_FLEET,
        "a device that sustains less is slow"},
    [GS_OPT_EXPECT_DEVICES] = {"--expect-devices", "N", GS_RUN | LOADING | GS_FLEET,
        "fail unless the host has that many"},
    [GS_OPT_EXPECT_SOAK] = {"--expect-soak", "TIME", GS_FLEET,
        "a device that has not finished a soak that long is missing"},
    [GS_OPT_EXPECT_HOSTS] = {"--expect-hosts", "FILE", GS_FLEET,
        "the hosts that must have results"},

    [GS_OPT_THRESHOLD] = {"--threshold", "PERCENT", GS_COMPARE | GS_FLEET,
        "the change in time that matters (default 5%)"},
    [GS_OPT_DRIFT] = {"--drift", "PERCENT", GS_COMPARE,
        "how far your repeats differ (default 5% for a net ratio, else 8%)"},
    [GS_OPT_FORCE] = {"--force", NULL, GS_COMPARE,
        "compare across timers, cache modes, math, providers and settings"},

    [GS_OPT_OUTPUT] = {"--output", "FILE", GEMMS | READING,
        "rows (.jsonl, .csv) or a report (.html, .md, .svg); repeatable"},
    [GS_OPT_CSV] = {"--csv", "FILE", GS_RUN, "the same as --output FILE.csv"},
    [GS_OPT_SKIP_BENCHMARK] = {"--skip-benchmark", NULL, GS_RUN,
        "only describe the hardware, in the report too"},
    [GS_OPT_RESUME] = {"--resume", "[FILE]", GS_RUN,
        "keep the rows in the output, and measure the rest"},
    [GS_OPT_FORMAT] = {"--format", "NAME", ALL & ~GS_REPORT,
        "of standard output: table (default), csv or jsonl"},
    [GS_OPT_HELP] = {"--help", NULL, ALL, "show this text"},
    [GS_OPT_VERSION] = {"--version", NULL, ALL, "show the version"},
};

/* Where an option has another default or meaning in one command. */
static const struct own_help {
    unsigned commands;
    gs_option option;
    const char *help;
} own_helps[] = {
    {GS_SOAK, GS_OPT_SHAPE, "the one GEMM (default: a cube sized for the device)"},
    {GS_PEAK, GS_OPT_DURATION, "of the whole search, shared among the types (default 1m)"},
    {LOADING, GS_OPT_DTYPE, "as for `run` (default: float32 on a CPU, else bfloat16)"},
    {LOADING, GS_OPT_PROVIDER, "one, as for `run`"},
    {LOADING, GS_OPT_TIMER, "event (CUDA's default) or host"},
    {LOADING, GS_OPT_CACHE, "warm (default), cold, or weights (only B is cold)"},
    {LOADING, GS_OPT_OUTPUT, "rows (.jsonl, .csv); {host} and {rank} are filled in; repeatable"},
    {GS_TIMERS | GS_DEVICES, GS_OPT_DEVICE, "cpu, cpu:N, cuda:N, tpu:N or pjrt:N"},
    {GS_TIMERS, GS_OPT_SHAPE, "the GEMMs (default: cubes sized for the device)"},
    {GS_TIMERS, GS_OPT_TOKENS, "rows of logits in the top-k softmaxes (default: sized likewise)"},
    {GS_TIMERS, GS_OPT_PROVIDER, "the one that runs the GEMMs"},
    {GS_TIMERS, GS_OPT_NO_TRACE, "leave out the trace timer, as under another profiler"},
    {GS_TIMERS, GS_OPT_CACHE, "warm (default), cold, or weights (only B is cold)"},
    {GS_TIMERS, GS_OPT_MAX_TIME, "sampling for each case and timer (default 0.3s)"},
    {GS_TIMERS, GS_OPT_WHERE, "which of its events are the device's, if it does not say"},
    {GS_TIMERS, GS_OPT_OUTPUT, "write rows to a .jsonl or .csv file; repeatable"},
    {GS_ROOFLINE, GS_OPT_QUICK, "the short sweep of `run` on an accelerator (the default)"},
    {GS_ROOFLINE, GS_OPT_SHARDS, "split each product over N devices along it; may be a list"},
    {GS_ROOFLINE, GS_OPT_OUTPUT, "a workload's totals, as .html or .md; repeatable"},
    {GS_SHAPES, GS_OPT_OUTPUT, "a .json config that gives the same cases"},
    {GS_REPORT, GS_OPT_DEVICE_TABLE, "peaks for rows that have none"},
    {GS_REPORT, GS_OPT_OUTPUT,
        ".html, .md, or .svg for the roofline alone; repeatable\n"
        "                          (default: Markdown on standard output)"},
    {GS_COMPARE, GS_OPT_OUTPUT, ".md, .html, .xml (JUnit), .jsonl or .csv; repeatable"},
    {GS_FLEET, GS_OPT_DTYPE, "the one type that --min-tflops is for, if the rows have several"},
    {GS_FLEET, GS_OPT_EXPECT_DEVICES, "on each host; any that it lacks are missing"},
    {GS_FLEET, GS_OPT_THRESHOLD, "a device further below its peers' median is slow (default 5%)"},
    {GS_FLEET, GS_OPT_OUTPUT, ".html, .md, .jsonl or .csv; repeatable"},
};
/* clang-format on */

/* What getopt_long returns. */
enum { POSITIONAL = 1, WELL_FORMED = 256 };

void gs_print_options(FILE *out, gs_command command) {
    for (const option_row *row = rows; row < rows + GS_COUNT(rows); row++) {
        if (!(row->commands & command)) continue;
        char usage[64];
        GS_FORMAT(usage, "%s %s", row->flag, row->argument ? row->argument : "");
        const char *help = row->help;
        for (const struct own_help *own = own_helps; own < own_helps + GS_COUNT(own_helps); own++)
            if (own->commands & command && own->option == row - rows) help = own->help;
        fprintf(out, "  %-24s%s\n", usage, help);
    }
}

/* getopt_long takes any unique prefix, which a later option would then break. */
static const option_row *row_named_by(const char *word) {
    size_t length = strcspn(word, "=");
    for (const option_row *row = rows; row < rows + GS_COUNT(rows); row++)
        if (length == strlen(row->flag) && strncmp(word, row->flag, length) == 0) return row;
    return NULL;
}

static bool names_results(const char *word) {
    return word && word[0] != '-' &&
           (gs_has_extension(word, "jsonl") || gs_has_extension(word, "csv"));
}

static gs_status take_option(const char *word, int code, char **argv, gs_options *out,
                             gs_error *err) {
    const option_row *row = row_named_by(word);
    if (!row) return gs_fail(err, GS_INVALID, "unknown option %.100s; see --help", word);
    if (!(row->commands & out->command))
        return gs_fail(err, GS_INVALID, "%s does not apply to this command", row->flag);
    if (code != WELL_FORMED)
        return gs_fail(err, GS_INVALID, "%s: expected %s", row->flag,
                       row->argument ? row->argument : "no value");
    gs_option option = (gs_option)(row - rows);
    if (row->commands & GS_RUN && option < GS_OPT_OUTPUT) out->measuring_flag = row->flag;
    if (option >= GS_OPT_TIMER && option <= GS_OPT_MAX_TIME) out->timing_flag = row->flag;
    const char *value = optarg;
    if (option == GS_OPT_RESUME && !value && names_results(argv[optind])) value = argv[optind++];
    if (gs_take_option(out, option, row->flag, value ? value : "", err) == GS_OK) return GS_OK;
    gs_add_context(err, "%s", row->flag);
    return err->status;
}

static gs_status take_positional(const char *word, gs_options *out, gs_error *err) {
    if (out->command & CONFIGS) return gs_take_option(out, GS_OPT_CONFIG, NULL, word, err);
    if (out->command & (READING | GS_INSPECT)) {
        if (!out->inputs) out->inputs = json_array();
        return json_array_append_new(out->inputs, json_string_nocheck(word)) == 0
                   ? GS_OK
                   : gs_out_of_memory(err);
    }
    if (out->command == GS_TRACE && !out->trace_path) {
        out->trace_path = word;
        return GS_OK;
    }
    if (out->command == GS_TIMERS && !out->rows_path) {
        out->rows_path = word;
        return GS_OK;
    }
    return gs_fail(err, GS_INVALID, "unexpected argument \"%.100s\"; see --help", word);
}

static gs_status check_together(const gs_options *options, gs_error *err) {
    if ((options->config != NULL) + (options->shapes != NULL) + options->quick > 1)
        return gs_fail(err, GS_INVALID, "give only one of a config, --shape and --quick");
    const gs_workload_options *workload = &options->workload;
    if (!options->config && (workload->from || workload->dims || workload->model_flag))
        return gs_fail(err, GS_INVALID, "%s needs a file",
                       workload->from   ? "--from"
                       : workload->dims ? "--dim"
                                        : workload->model_flag);
    if (workload->largest && !options->config && !options->shapes)
        return gs_fail(err, GS_INVALID, "--largest needs a file, or --shape");
    if (options->quick && options->op != GS_OP_GEMM)
        return gs_fail(err, GS_INVALID, "--quick is a sweep of GEMMs; leave it out for this op");
    const gs_device_options *device = &options->device;
    if ((device->cuda_lib_dir[0] || device->kernel_module[0]) &&
        strcasecmp(device->kind, "cuda") != 0)
        return gs_fail(err, GS_INVALID,
                       "--cuda-lib-dir and --kernel-module are for --device cuda:N");
    gs_reach reach = options->acceptance.reach;
    if (device->cores[0] && (device->numbered || reach != GS_ONE_DEVICE))
        return gs_fail(err, GS_INVALID,
                       "--cores names the device; give no number, all or local with it");
    if (reach == GS_ALL_DEVICES && (options->shards_given || device->dump[0]))
        return gs_fail(err, GS_INVALID, "%s does not apply to --device all",
                       device->dump[0] ? "--dump" : "--shards");
    if (options->shard_axis_given && !options->shards_given)
        return gs_fail(err, GS_INVALID, "--shard needs --shards N");
    if (options->network_gbps > 0 && !options->shards_given)
        return gs_fail(err, GS_INVALID, "--network needs --shards N");
    if (options->max_time_s > 0 && options->min_time_s > options->max_time_s)
        return gs_fail(err, GS_INVALID, "--min-time is more than --max-time");
    if (options->single_launch && (options->timing_flag || options->page_count > 0))
        return gs_fail(err, GS_INVALID, "%s does not apply: --single-launch times nothing",
                       options->timing_flag ? options->timing_flag : "a report");
    if (options->rows_path && options->measuring_flag)
        return gs_fail(err, GS_INVALID, "%s does not apply: with saved rows nothing is measured",
                       options->measuring_flag);
    if (options->where_count > 0 && options->command == GS_TIMERS && !options->trace_path)
        return gs_fail(err, GS_INVALID, "--where needs --trace FILE");
    if (options->resume && options->output_count == 0)
        return gs_fail(err, GS_INVALID,
                       "--resume: expected a file to continue, or --output with rows");
    return GS_OK;
}

gs_status gs_parse_options(gs_command command, int argc, char **argv, gs_options *out,
                           gs_error *err) {
    *out = (gs_options){.command = command,
                        .timer = GS_AUTOMATIC,
                        .cache = command == GS_TIMERS ? GS_CACHE_WARM : GS_AUTOMATIC,
                        .warmup = GS_AUTOMATIC,
                        .prof_iter = GS_AUTOMATIC,
                        .candidate = GS_AUTOMATIC,
                        .device.shards = 1,
                        .threshold = 0.05,
                        .drift = NAN,
                        .seed = 1};
    struct option table[GS_COUNT(rows) + 1] = {0};
    for (size_t i = 0; i < GS_COUNT(rows); i++) {
        table[i] = (struct option){rows[i].flag + 2, no_argument, NULL, WELL_FORMED};
        if (rows[i].argument)
            table[i].has_arg = rows[i].argument[0] == '[' ? optional_argument : required_argument;
    }
    opterr = 0;
    for (;;) {
        const char *word = argv[optind];
        int code = getopt_long(argc, argv, "-:h", table, NULL);
        if (code == -1) break;
        if (code == 'h')
            out->help = true;
        else
            GS_TRY(code == POSITIONAL ? take_positional(word, out, err)
                                      : take_option(word, code, argv, out, err));
    }
    for (; optind < argc; optind++)
        GS_TRY(take_positional(argv[optind], out, err));
    /* Options that only one kind of device takes name it. */
    gs_device_options *device = &out->device;
    if (!device->kind[0] && device->plugin[0]) GS_FORMAT(device->kind, "pjrt");
    if (!device->kind[0] && (device->cuda_lib_dir[0] || device->kernel_module[0]))
        GS_FORMAT(device->kind, "cuda");
    if (!device->kind[0] && (device->threads || device->isa[0] || device->cores[0]))
        GS_FORMAT(device->kind, "cpu");
    return check_together(out, err);
}

void gs_options_free(gs_options *options) {
    json_decref(options->shapes);
    json_decref(options->workload.dims);
    json_decref(options->providers);
    json_decref(options->targets);
    json_decref(options->shard_counts);
    json_decref(options->inputs);
    json_decref(options->output_names);
    for (int field = 0; field < GS_FIELDS; field++)
        json_decref(options->overrides.fields[field].values);
}
